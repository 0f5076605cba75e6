//! The catalog: plugins by their own words and those of their best skill, filtered and sorted.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use futures::future::try_join_all;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{
    SEARCHING, Search,
    passage::Passage,
    query::{self, Query},
    ranking::{Hit, Scores},
    schema::Class,
    view::View,
};
use crate::{
    access::Caller,
    catalog::{
        browse::{self, MatchedSkill, PluginSummary},
        categories, skills,
        visible::{Listing, VisibleCatalog},
    },
    clients::ClientId,
    platform::{
        error::Result,
        paging::{Page, Paging},
    },
    reports::uses,
    sharing::listings::{self, ListedPlugin},
    translator::report::Item,
};

/// Of a plugin's own words, against its best skill's. Keywords name a subject, and a request a task.
const OWN_WEIGHT_FOR_KEYWORDS: f32 = 4.0;
const OWN_WEIGHT_FOR_REQUESTS: f32 = 0.15;
/// Nearly every plugin has some word of a request. Those below this share of the best score are left out.
const LEAST_SHARE: f32 = 0.4;

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct CatalogQuery {
    /// A word, a prefix or a whole request, of up to 2,000 characters. A typo is forgiven.
    pub q: Option<String>,
    pub category: Option<String>,
    /// Only what this client can load.
    #[param(inline)]
    pub client: Option<ClientId>,
    /// Only what runs no code on the user's machine.
    pub no_code: bool,
    /// Only what the caller maintains.
    pub mine: bool,
    /// By default the best match comes first, or without `q`, the first by name.
    #[param(inline)]
    pub sort: Option<Sort>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    Name,
    /// The most used in the last 30 days first.
    Uses,
    /// The latest published first.
    Date,
}

pub struct Found {
    pub catalog: Arc<VisibleCatalog>,
    pub hits: Vec<PluginHit>,
    /// How many hits each category would give.
    pub categories: BTreeMap<String, usize>,
    searched: Option<(Arc<View>, Query)>,
}

#[derive(Clone, Copy)]
pub struct PluginHit {
    place: usize,
    best_skill: Option<Hit>,
}

#[derive(Clone, Default)]
struct Match {
    own_score: f32,
    best_skill: Option<Hit>,
    words: u8,
    is_exact_name: bool,
}

impl Search {
    pub async fn plugins(&self, caller: &Caller, asked: &CatalogQuery) -> Result<Found> {
        let mut found = match asked.q.as_deref().map(str::trim).filter(|text| !text.is_empty()) {
            Some(text) => self.matching(caller, text.into()).await?,
            None => {
                let catalog = VisibleCatalog::of(caller).await;
                let hits = (0..catalog.len()).map(|place| PluginHit { place, best_skill: None }).collect();
                Found { catalog, hits, categories: BTreeMap::new(), searched: None }
            }
        };
        let catalog = &found.catalog;
        let hits = &mut found.hits;
        hits.retain(|hit| asked.admits(caller, catalog.at(hit.place)));
        found.categories = match hits.len() == catalog.len() {
            true => catalog.categories.clone(),
            false => categories::count(hits.iter().map(|hit| catalog.at(hit.place).1)),
        };
        if let Some(category) = asked.category.as_deref().and_then(categories::key) {
            hits.retain(|hit| catalog.at(hit.place).1.category.as_deref() == Some(&category));
        }
        match asked.sort {
            None => {}
            Some(Sort::Name) => hits.sort_by_key(|hit| hit.place),
            // Ids rise with time.
            Some(Sort::Date) => hits.sort_by_key(|hit| Reverse(catalog.at(hit.place).1.id)),
            Some(Sort::Uses) => {
                let uses = uses::by_plugin(&self.registry.db, caller).await?;
                hits.sort_by_key(|hit| Reverse(uses.get(&catalog.at(hit.place).0.id)));
            }
        }
        Ok(found)
    }

    /// Only their names and descriptions are searched, and no filter can be answered without giving more away.
    pub async fn listed(&self, caller: &Caller, asked: &CatalogQuery) -> Result<Vec<ListedPlugin>> {
        let has_category = asked.category.as_deref().is_some_and(|category| !category.is_empty());
        if has_category || asked.client.is_some() || asked.no_code || asked.mine {
            return Ok(Vec::new());
        }
        listings::find(&self.registry.db, caller, asked.q.as_deref().unwrap_or_default()).await
    }

    pub async fn plugin_page(
        &self,
        caller: &Caller,
        asked: &CatalogQuery,
        paging: &Paging,
    ) -> Result<Page<PluginSummary>> {
        let found = self.plugins(caller, asked).await?;
        let name = |hit: &PluginHit| found.catalog.at(hit.place).0.name.as_str();
        let start = match found.searched.is_some() || asked.sort.is_some_and(|sort| sort != Sort::Name) {
            true => found.hits.iter().position(|hit| name(hit) == paging.after()).map_or(0, |last| last + 1),
            false => found.hits.partition_point(|hit| name(hit) <= paging.after()),
        };
        let page = Page::first(found.hits[start..].iter().copied(), paging.size()?, |hit| name(hit).into());
        Ok(Page { items: self.summaries(caller, &found, &page.items).await?, next: page.next })
    }

    pub async fn summaries(&self, caller: &Caller, found: &Found, hits: &[PluginHit]) -> Result<Vec<PluginSummary>> {
        let listings: Vec<Listing> = hits.iter().map(|hit| found.catalog.at(hit.place)).collect();
        let mut summaries = browse::summaries(&self.registry.db, caller, &listings).await?;
        for (summary, hit) in summaries.iter_mut().zip(hits) {
            summary.matched = found.best_skill(hit)?.map(|item| MatchedSkill { name: item.name, kind: item.kind });
        }
        Ok(summaries)
    }

    /// Of each hit's best skill: from its description if that has most of the query's words, and else from its text.
    pub async fn passages(&self, found: &Found, hits: &[PluginHit]) -> Result<Vec<Option<Passage>>> {
        let passage = async |hit: &PluginHit| {
            let Some((item, (_, query))) = found.best_skill(hit)?.zip(found.searched.as_ref()) else { return Ok(None) };
            let described = Passage::of(&item.description, query);
            if described.as_ref().is_some_and(|passage| !query.is_keywords() || 2 * passage.words > query.words.len()) {
                return Ok(described);
            }
            // A catalog can be searched while storage is away.
            let texts = skills::texts(&self.registry, found.catalog.at(hit.place).1, &[item]).await.unwrap_or_default();
            let in_text = texts.first().and_then(|text| Passage::of(skills::body(text), query));
            Ok(in_text.into_iter().chain(described).max_by_key(|passage| passage.words))
        };
        try_join_all(hits.iter().map(passage).collect::<Vec<_>>()).await
    }

    async fn matching(&self, caller: &Caller, text: String) -> Result<Found> {
        query::check(&text)?;
        let view = self.view(caller).await?;
        let search = move || {
            let query = Query::new(&text, &view)?;
            let hits = rank(&view, &query)?;
            Ok(Found {
                catalog: view.catalog.clone(),
                hits,
                categories: BTreeMap::new(),
                searched: Some((view, query)),
            })
        };
        SEARCHING.take(caller.requester()).await?.compute(search).await?
    }
}

impl CatalogQuery {
    fn admits(&self, caller: &Caller, (plugin, version): Listing) -> bool {
        let loads = self.client.is_none_or(|client| version.build.offered_to[client]);
        loads && !(self.no_code && version.runs_code) && (!self.mine || caller.resolver().maintains(plugin))
    }
}

impl Found {
    /// The words that were searched for, if a typo was corrected.
    pub fn corrected(&self) -> Option<String> {
        self.searched.as_ref()?.1.corrected.clone()
    }

    fn best_skill(&self, hit: &PluginHit) -> Result<Option<Item>> {
        hit.best_skill.zip(self.searched.as_ref()).map(|(skill, (view, _))| skill.item(view)).transpose()
    }
}

fn rank(view: &View, query: &Query) -> Result<Vec<PluginHit>> {
    let mut matches = vec![Match::default(); view.catalog.len()];
    for hit in Scores::of_skills_and_plugins(view, query)?.hits() {
        let plugin = &mut matches[hit.place];
        plugin.words |= hit.words;
        if hit.class == Class::Plugin {
            plugin.own_score = hit.score_without_name();
            plugin.is_exact_name = hit.is_exact_name;
        } else if plugin.best_skill.is_none_or(|best| hit.order(&best).is_lt()) {
            plugin.best_skill = Some(hit);
        }
    }
    let own_weight = if query.is_keywords() { OWN_WEIGHT_FOR_KEYWORDS } else { OWN_WEIGHT_FOR_REQUESTS };
    let score =
        |plugin: &Match| own_weight * plugin.own_score + plugin.best_skill.map_or(0.0, |hit| hit.score_without_name());
    let is_named = |plugin: &Match| (plugin.is_exact_name, plugin.best_skill.is_some_and(|hit| hit.is_exact_name));

    // Keywords narrow a list, unless nothing has them all.
    let has_all = |plugin: &Match| !query.words.is_empty() && plugin.words.count_ones() as usize == query.words.len();
    let narrows = matches.iter().any(has_all);
    let least = (LEAST_SHARE * matches.iter().map(score).fold(0.0, f32::max)).max(f32::MIN_POSITIVE);
    let is_kept = |plugin: &Match| {
        is_named(plugin) != (false, false) || if narrows { has_all(plugin) } else { score(plugin) >= least }
    };
    let mut kept: Vec<(usize, &Match)> = matches.iter().enumerate().filter(|(_, plugin)| is_kept(plugin)).collect();
    // No score is negative, so their bits sort as they do.
    kept.sort_by_cached_key(|(_, plugin)| Reverse((is_named(plugin), score(plugin).to_bits())));
    Ok(kept.into_iter().map(|(place, plugin)| PluginHit { place, best_skill: plugin.best_skill }).collect())
}
