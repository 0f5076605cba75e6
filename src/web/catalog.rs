//! The plugins that a visitor can see, as cards.

use askama::Template;
use axum::{extract::Query, response::Response};
use serde::Deserialize;

use super::{
    context::PageContext,
    filters,
    frame::{Frame, show},
    pager::{ListQuery, Pager},
    plugin::Icon,
};
use crate::{
    access::model::Role,
    catalog::{browse::PluginSummary, categories},
    clients::ClientId,
    platform::error::Result,
    search::{
        LONGEST_QUERY,
        passage::Passage,
        plugins::{CatalogQuery, Sort},
    },
    sharing::listings::ListedPlugin,
};

const CARDS: usize = 24;

/// A form sends an empty text for a choice that is left open.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filters {
    category: String,
    client: String,
    no_code: bool,
    mine: bool,
    sort: String,
}

#[derive(Template)]
#[template(path = "catalog.html")]
struct Catalog {
    frame: Frame,
    query: String,
    chosen: Filters,
    cards: Vec<(PluginSummary, Icon, Option<Passage>)>,
    pager: Pager,
    listed: Vec<ListedPlugin>,
    categories: Vec<(String, usize)>,
    corrected: Option<String>,
    /// Whether there is nothing to find, whatever is asked.
    is_empty: bool,
    counts_uses: bool,
}

pub async fn page(
    context: PageContext,
    uri: axum::http::Uri,
    Query(list): Query<ListQuery>,
    Query(mut chosen): Query<Filters>,
) -> Result<Response> {
    // The session's cookie is sent only below the workspace's own path.
    if uri.path() != format!("/{}", context.workspace()) {
        return Ok(context.redirect(context.here.trim_start_matches('/')));
    }
    chosen.category = categories::key(&chosen.category).unwrap_or_default();
    let sorts = [("name", Sort::Name), ("uses", Sort::Uses), ("date", Sort::Date)];
    let asked = CatalogQuery {
        q: Some(list.q.clone()),
        category: Some(chosen.category.clone()),
        client: ClientId::named(&chosen.client),
        no_code: chosen.no_code,
        mine: chosen.mine,
        sort: sorts.into_iter().find_map(|(name, sort)| (chosen.sort == name).then_some(sort)),
    };
    let search = &context.app.search;
    let listed = search.listed(&context.caller, &asked).await?;
    let mut found = search.plugins(&context.caller, &asked).await?;
    if !chosen.category.is_empty() {
        found.categories.entry(chosen.category.clone()).or_default();
    }
    let categories = std::mem::take(&mut found.categories).into_iter().collect();
    let (hits, pager) = list.page_of(std::mem::take(&mut found.hits), CARDS);
    let summaries = search.summaries(&context.caller, &found, &hits).await?;
    let cards = summaries.into_iter().zip(search.passages(&found, &hits).await?).map(|(plugin, passage)| {
        let icon = Icon::of(&context, &plugin.name, &plugin.version, plugin.icon.as_deref());
        (plugin, icon, passage)
    });
    show(&Catalog {
        cards: cards.collect(),
        frame: Frame::new(&context, "Plugins").await?,
        is_empty: found.catalog.is_empty() && listed.is_empty() && list.q.is_empty(),
        listed,
        counts_uses: context.caller.snapshot.workspace.counting_since.is_some()
            && context.caller.has_role(Role::Member),
        corrected: found.corrected(),
        query: list.q,
        chosen,
        pager,
        categories,
    })
}
