//! Builds a feed's one commit. It mounts the stored trees, so only a few objects are new.

use std::{sync::Arc, time::Instant};

use bytesize::ByteSize;
use gix_object::Kind;

use super::{
    marketplace::{self, EncodedEntry},
    recipe::{Offer, Recipe},
};
use crate::{
    access::model::Build,
    clients::marketplace::{PLUGINS_FOLDER, TOMBSTONE_FILE},
    git::{
        ATTRIBUTES, ATTRIBUTES_PATH, ObjectId,
        object::Object,
        tree::{self, TreeBuilder},
    },
    platform::{error::Result, metrics::METRICS},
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

impl InlineBudget {
    /// For each offer, whether it is inline. The smallest are.
    pub(super) fn place(self, offers: &[Offer]) -> Vec<bool> {
        let candidates = offers.iter().enumerate().filter(|(_, offer)| offer.build.can_inline);
        let mut candidates: Vec<_> = candidates.map(|(at, offer)| (offer.build.bytes, at, offer.build.files)).collect();
        candidates.sort_unstable();
        let mut inline = vec![false; offers.len()];
        let mut bytes_left = self.inline_size.0;
        let mut files_left = self.inline_files;
        for (bytes, at, files) in candidates {
            if bytes <= bytes_left && files <= files_left {
                inline[at] = true;
                bytes_left -= bytes;
                files_left -= files;
            }
        }
        inline
    }
}

pub struct Commit {
    pub id: ObjectId,
    pub objects: Vec<Object>,
    pub inline: Vec<Arc<Build>>,
}

impl Commit {
    /// `inline` and `entries` have one item for each offer.
    pub fn build(workspace: &str, recipe: &Recipe, inline: &[bool], entries: &[EncodedEntry]) -> Result<Self> {
        let start = Instant::now();
        let mut tree = TreeBuilder::default();
        let mut objects = Vec::<Object>::new();
        let inline = || recipe.offers.iter().zip(inline).filter_map(|(offer, is_inline)| is_inline.then_some(offer));
        let folders = Vec::from_iter(inline().map(|offer| (offer.plugin.as_str(), offer.build.tree)));
        let file = |client| marketplace::file(client, workspace, recipe, entries, &recipe.tombstones);
        let marketplaces = recipe.clients.clients().map(|client| (client.marketplace_path(), file(client)));
        let others = [(ATTRIBUTES_PATH, ATTRIBUTES.into()), (TOMBSTONE_FILE, Vec::new())];
        for (path, content) in marketplaces.chain(others) {
            // Two clients often get the same file, and hashing it is much of a build.
            let same = objects.iter().find(|blob| blob.content() == content).map(|blob| blob.id);
            let id = same.unwrap_or_else(|| objects.push_mut(Object::new(Kind::Blob, content)).id);
            tree.add_file(path, id, false);
        }
        if !folders.is_empty() {
            let plugins = tree::of_folders(&folders)?;
            tree.add_tree(PLUGINS_FOLDER, plugins.id);
            objects.push(plugins);
        }
        let root = tree.build(&mut objects)?;
        let commit = Object::commit(root.id, &format!("Plugins of {workspace}"));
        let id = commit.id;
        objects.extend([root, commit]);
        METRICS.feed_builds.observe(start.elapsed().as_secs_f64());
        Ok(Self { id, objects, inline: inline().map(|offer| offer.build.clone()).collect() })
    }
}
