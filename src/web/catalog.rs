//! The plugins that a visitor can see, as cards.

use askama::Template;
use axum::{extract::Query, response::Response};
use serde::Deserialize;

use super::{
    filters,
    frame::{Frame, show},
    pager::{ListQuery, Pager},
    plugin::Icon,
    visit::Visit,
};
use crate::{
    catalog::{
        browse::{self, PluginSummary},
        search::{self, ClientName, Search},
        shelf::Shelf,
    },
    platform::error::Result,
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
}

#[derive(Template)]
#[template(path = "catalog.html")]
struct Catalog {
    frame: Frame,
    query: String,
    chosen: Filters,
    cards: Vec<(PluginSummary, Icon)>,
    pager: Pager,
    categories: Vec<(String, usize)>,
    corrected: Option<String>,
    /// Whether there is nothing to find, whatever is asked.
    is_empty: bool,
}

pub async fn page(
    visit: Visit,
    uri: axum::http::Uri,
    Query(list): Query<ListQuery>,
    Query(mut chosen): Query<Filters>,
) -> Result<Response> {
    // The session's cookie is sent only below the workspace's own path.
    if uri.path() != format!("/{}", visit.workspace()) {
        return Ok(visit.redirect(visit.here.trim_start_matches('/')));
    }
    chosen.category = search::category_key(&chosen.category).unwrap_or_default();
    let clients = [("codex", ClientName::Codex), ("claude", ClientName::Claude)];
    let search = Search {
        q: Some(list.q.clone()),
        category: Some(chosen.category.clone()),
        client: clients.into_iter().find_map(|(name, client)| (chosen.client == name).then_some(client)),
        no_code: chosen.no_code,
        mine: chosen.mine,
    };
    let shelf = Shelf::of(&visit.caller).await;
    let mut found = search.run(visit.db(), &visit.caller, &shelf).await?;
    if !chosen.category.is_empty() {
        found.categories.entry(chosen.category.clone()).or_default();
    }
    let categories = found.categories.into_iter().collect();
    let (hits, pager) = list.page_of(found.hits, CARDS);
    let card = |plugin: PluginSummary| {
        let icon = Icon::of(&visit, &plugin.name, &plugin.version, plugin.icon.as_deref());
        (plugin, icon)
    };
    show(&Catalog {
        frame: Frame::new(&visit, "Plugins").await?,
        cards: browse::summaries(visit.db(), &visit.caller, &hits).await?.into_iter().map(card).collect(),
        is_empty: shelf.headlines().next().is_none(),
        corrected: found.corrected,
        query: list.q,
        chosen,
        pager,
        categories,
    })
}
