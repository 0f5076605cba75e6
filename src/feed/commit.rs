//! Builds a feed's one commit. It mounts the stored trees, so only a few objects are new.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use bytesize::ByteSize;
use gix_object::Kind;
use serde_json::Value;
use sqlx::types::Json;

use super::{Client, claude, codex, recipe::Recipe};
use crate::{
    access::{Registry, Snapshot, model::Version},
    git::{ATTRIBUTES, ATTRIBUTES_PATH, ObjectId, object::Object, tree::TreeBuilder},
    package::{
        name::PluginName,
        report::{About, shorten},
    },
    platform::error::{Error, Result},
};

/// Clients download a whole feed at every change, but show icons and skills only of what is in it.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Feeds")]
pub struct InlineBudget {
    /// How much of a feed's plugins it holds itself; the rest it links to
    #[arg(long, env = "PLUGYARD_INLINE_SIZE", value_name = "SIZE", default_value = "16MiB")]
    inline_size: ByteSize,
    /// The same, in files
    #[arg(long, env = "PLUGYARD_INLINE_FILES", value_name = "COUNT", default_value_t = 2500)]
    inline_files: u64,
}

/// Claude Code reads at most 5 MiB of a JSON feed.
const LONGEST_DESCRIPTION: usize = 500;

/// A marketplace, before it is written in a client's format.
pub struct Marketplace<'a> {
    pub name: &'a str,
    pub recipe: &'a Recipe,
    pub entries: Vec<Entry<'a>>,
    pub tombstones: &'a [PluginName],
}

pub struct Entry<'a> {
    pub name: &'a PluginName,
    pub version: &'a Arc<Version>,
    pub about: About,
    pub is_default: bool,
    pub place: Place,
}

pub enum Place {
    /// A folder of the feed.
    Inline(String),
    /// The URL of the version's own repository.
    Linked(String),
}

pub struct Commit {
    pub id: ObjectId,
    pub recipe: Recipe,
    pub objects: Vec<Object>,
    pub inline: Vec<Arc<Version>>,
}

impl Commit {
    pub async fn build(registry: &Registry, snapshot: &Snapshot, recipe: Recipe, budget: InlineBudget) -> Result<Self> {
        let mut marketplace = Marketplace::linked(registry, snapshot, &recipe).await?;
        marketplace.tombstones = &recipe.tombstones;
        marketplace.inline_within(budget);

        let (mut tree, mut objects, mut inline) = (TreeBuilder::default(), Vec::new(), Vec::new());
        for entry in &marketplace.entries {
            if let Place::Inline(folder) = &entry.place {
                tree.add_tree(folder, entry.version.tree);
                inline.push(entry.version.clone());
            }
        }
        for (path, content) in [
            (codex::PATH, &marketplace.write(Client::Codex)?[..]),
            (claude::PATH, &marketplace.write(Client::Claude)?[..]),
            (ATTRIBUTES_PATH, ATTRIBUTES),
            (codex::TOMBSTONE_FILE, b""),
        ] {
            let blob = Object::new(Kind::Blob, content)?;
            tree.add_file(path, blob.id, false);
            objects.push(blob);
        }
        let root = tree.build(&mut objects)?;
        let commit = Object::commit(root.id, &format!("Plugins of {}", snapshot.workspace.name))?;
        let id = commit.id;
        objects.extend([root, commit]);
        Ok(Self { id, recipe, objects, inline })
    }

    /// Roughly the bytes of memory that it takes.
    pub fn weight(&self) -> u32 {
        let objects: usize = self.objects.iter().map(|object| object.entry.len()).sum();
        (objects + 96 * (self.recipe.offers.len() + self.recipe.tombstones.len() + self.objects.len())) as u32
    }
}

pub async fn linked_document(
    registry: &Registry,
    snapshot: &Snapshot,
    recipe: &Recipe,
    client: Client,
) -> Result<Bytes> {
    Ok(Marketplace::linked(registry, snapshot, recipe).await?.write(client)?.into())
}

impl<'a> Marketplace<'a> {
    /// Fails rather than leave a plugin out, which would unload it.
    async fn linked(registry: &Registry, snapshot: &'a Snapshot, recipe: &'a Recipe) -> Result<Self> {
        let ids: Vec<i64> = recipe.offers.iter().map(|offer| offer.version.0).collect();
        let rows = sqlx::query!(r#"select id, about as "about: Json<About>" from versions where id = any($1)"#, &ids);
        let mut abouts: HashMap<i64, About> =
            rows.fetch_all(&registry.db).await?.into_iter().map(|row| (row.id, row.about.0)).collect();
        let name = &snapshot.workspace.name;
        let entries = recipe.offers.iter().map(|offer| {
            let (plugin, version) = offer.find(snapshot)?;
            let about = abouts.remove(&version.id.0)?;
            let noted = |text: &str| offer.notice.as_ref().map_or(text.into(), |notice| format!("{notice} {text}"));
            Some(Entry {
                name: &plugin.name,
                version,
                about: About {
                    description: shorten(&noted(&about.description), LONGEST_DESCRIPTION),
                    short_description: noted(&about.short_description),
                    ..about
                },
                is_default: offer.is_default,
                place: Place::Linked(registry.public_url.version_repository(name, &plugin.name, &version.number)),
            })
        });
        let entries =
            entries.collect::<Option<_>>().ok_or_else(|| Error::internal("a recipe names an unknown version"))?;
        Ok(Self { name, recipe, entries, tombstones: &[] })
    }

    /// Smallest first.
    fn inline_within(&mut self, budget: InlineBudget) {
        let mut candidates: Vec<&mut Entry> =
            self.entries.iter_mut().filter(|entry| entry.version.can_inline).collect();
        candidates.sort_by_key(|entry| (entry.version.bytes, entry.name));
        let (mut bytes, mut files) = (budget.inline_size.0, budget.inline_files);
        for entry in candidates {
            if entry.version.bytes <= bytes && entry.version.files <= files {
                (bytes, files) = (bytes - entry.version.bytes, files - entry.version.files);
                entry.place = Place::Inline(format!("plugins/{}", entry.name));
            }
        }
    }

    fn write(&self, client: Client) -> Result<Vec<u8>> {
        let document: Value = match client {
            Client::Codex => codex::marketplace(self),
            Client::Claude => claude::marketplace(self),
        };
        let mut text = serde_json::to_vec_pretty(&document)?;
        text.push(b'\n');
        Ok(text)
    }
}

/// Clients refuse a null where they expect text, so a field with nothing to say is left out.
pub fn without_empty_fields(mut entry: Value) -> Value {
    if let Some(fields) = entry.as_object_mut() {
        fields.retain(|_, value| !(value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)));
    }
    entry
}
