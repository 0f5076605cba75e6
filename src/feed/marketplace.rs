//! Writes each client's marketplace file. An entry is written once, and shared by every feed that has it.

use std::{collections::HashMap, sync::Arc};

use sqlx::types::Json;

use super::recipe::{Offer, Recipe};
use crate::{
    access::{Registry, model::BuildId},
    clients::{
        ClientId, PerClient,
        marketplace::{Entry, Head, Place, folder},
    },
    package::{name::PluginName, report::About},
    platform::{
        cache::QuickCache,
        error::{Error, Result},
        words::shorten,
    },
};

/// Claude Code reads at most 5 MiB of a JSON feed.
const LONGEST_DESCRIPTION: usize = 500;

/// As JSON; `None` for a client that is not offered it.
pub type EncodedEntry = Arc<PerClient<Option<Box<str>>>>;

/// By build, whether it is inline, whether it is a default, and its notice.
pub struct Entries(QuickCache<(BuildId, bool, bool, Option<String>), EncodedEntry>);

impl Entries {
    pub fn new() -> Self {
        let size = |entry: &EncodedEntry| entry.iter().flat_map(|(_, text)| text).map(|text| text.len()).sum();
        Self(QuickCache::new("entries", 24, size))
    }

    /// One for each offer. Fails rather than leave a plugin out, which would unload it.
    pub async fn of(
        &self,
        registry: &Registry,
        workspace: &str,
        offers: &[Offer],
        inline: &[bool],
    ) -> Result<Vec<EncodedEntry>> {
        let key = |at: usize| (offers[at].build.id, inline[at], offers[at].is_default, offers[at].notice.clone());
        let mut written = Vec::with_capacity(offers.len());
        let mut missing = HashMap::new();
        for at in 0..offers.len() {
            written.push(self.0.get(&key(at)));
            if written[at].is_none() {
                missing.insert(offers[at].build.id.0, at);
            }
        }
        if !missing.is_empty() {
            let ids: Vec<i64> = missing.keys().copied().collect();
            let rows = sqlx::query!(r#"select id, about as "about: Json<About>" from builds where id = any($1)"#, &ids);
            for row in rows.fetch_all(&registry.snapshots.poll_pools.feeds).await? {
                let at = missing[&row.id];
                let offer = &offers[missing[&row.id]];
                let place = match inline[at] {
                    true => Place::Inline(folder(&offer.plugin)),
                    false => Place::Linked(registry.public_url.version_repository(
                        workspace,
                        &offer.plugin,
                        &offer.build.number,
                    )),
                };
                self.0.insert(key(at), written[at].insert(write(offer, row.about.0, place)).clone());
            }
        }
        written.into_iter().collect::<Option<_>>().ok_or_else(|| Error::internal("a recipe names an unknown build"))
    }
}

fn write(offer: &Offer, about: About, place: Place) -> EncodedEntry {
    let noted = |text: &str| offer.notice.as_ref().map_or(text.into(), |notice| format!("{notice} {text}"));
    let about = About {
        description: shorten(&noted(&about.description), LONGEST_DESCRIPTION),
        short_description: noted(&about.short_description),
        ..about
    };
    let build = &offer.build;
    let entry = Entry {
        name: &offer.plugin,
        version: &build.number,
        commit: build.commit,
        about,
        is_default: offer.is_default,
        place,
    };
    Arc::new(PerClient::from_fn(|client| build.offered_to[client].then(|| client.entry(&entry).to_string().into())))
}

/// With one entry on each line.
pub fn file(
    client: ClientId,
    name: &str,
    recipe: &Recipe,
    entries: &[EncodedEntry],
    tombstones: &[PluginName],
) -> Vec<u8> {
    let head = client.head(&Head { name, display_name: &recipe.display_name, force_remove: recipe.force_remove });
    let is_offered = |name: &PluginName| {
        let position = recipe.offers.binary_search_by(|offer| offer.plugin.cmp(name));
        position.is_ok_and(|at| recipe.offers[at].build.offered_to[client])
    };
    let withdrawn = tombstones.iter().filter(|name| !is_offered(name));
    let tombstones: Vec<String> = withdrawn.filter_map(|name| Some(client.tombstone(name)?.to_string())).collect();
    let offered = entries.iter().filter_map(|entry| entry[client].as_deref());
    let lines = offered.chain(tombstones.iter().map(String::as_str));
    let head = head.to_string();
    let mut pieces = vec![head.strip_suffix('}').expect("an object"), ",\"plugins\":[\n"];
    pieces.extend(lines.flat_map(|line| [",\n", line]).skip(1));
    pieces.push("\n]}\n");
    pieces.concat().into()
}
