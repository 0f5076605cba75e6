//! Splices packs from the objects that were compressed at publish time.

use std::{io, ops::Range, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use moka::future::Cache;

use super::commit::Commit;
use crate::{
    access::model::{Version, VersionId},
    catalog::stored::objects_key,
    git::{
        pack::Selection,
        stored::{FOOTER_LEN, Index, Placement},
    },
    platform::{error::Result, storage::Storage},
};

/// A larger version is read from storage as it is sent.
const LARGEST_CACHED: u64 = 4 << 20;

pub type Pack = BoxStream<'static, io::Result<Bytes>>;

pub struct Packs {
    storage: Storage,
    versions: Cache<VersionId, Arc<Stored>>,
}

struct Stored {
    key: String,
    index: Index,
    content: Option<Bytes>,
}

impl Packs {
    pub fn new(storage: Storage) -> Self {
        let weight = |_: &VersionId, stored: &Arc<Stored>| {
            (stored.content.as_ref().map_or(0, Bytes::len) + 64 * stored.index.objects.len()) as u32
        };
        Self { storage, versions: Cache::builder().max_capacity(96 << 20).weigher(weight).build() }
    }

    /// Every version is opened first, so that a fault is an error and not a broken download.
    pub async fn of_feed(&self, commit: &Commit) -> Result<Pack> {
        let opening = stream::iter(commit.inline.clone()).map(|version| async move { self.open(&version).await });
        let inline: Vec<Arc<Stored>> = opening.buffered(16).try_collect().await?;
        let mut selection = Selection::default();
        let own = commit.objects.iter().filter(|object| selection.is_new(object.id));
        let own: Vec<_> = own.map(|object| Ok(object.entry.clone())).collect();
        let stored = self.select(&mut selection, &inline, Placement::Inline);
        Ok(selection.into_pack(stream::iter(own).chain(stored)).boxed())
    }

    pub async fn of_version(&self, version: &Version) -> Result<Pack> {
        let mut selection = Selection::default();
        let stored = self.select(&mut selection, &[self.open(version).await?], Placement::Linked);
        Ok(selection.into_pack(stored).boxed())
    }

    fn select(&self, selection: &mut Selection, versions: &[Arc<Stored>], placement: Placement) -> Pack {
        let mut pieces: Vec<(Arc<Stored>, Range<u64>)> = Vec::new();
        for stored in versions {
            let ranges = selection.ranges(stored.index.objects_for(placement));
            pieces.extend(ranges.into_iter().map(|range| (stored.clone(), range)));
        }
        let storage = self.storage.clone();
        let read = move |(stored, range): (Arc<Stored>, Range<u64>)| match &stored.content {
            Some(content) => stream::iter([Ok(content.slice(range.start as usize..range.end as usize))]).boxed(),
            None => storage.stream(stored.key.clone(), range),
        };
        stream::iter(pieces).flat_map(read).boxed()
    }

    async fn open(&self, version: &Version) -> Result<Arc<Stored>> {
        Ok(self.versions.try_get_with(version.id, self.load(version)).await?)
    }

    async fn load(&self, version: &Version) -> Result<Arc<Stored>> {
        let (key, size) = (objects_key(&version.storage_key), version.objects_size);
        let content = if size <= LARGEST_CACHED { Some(self.storage.read(&key, 0..size).await?) } else { None };
        let read = async |range: Range<u64>| match &content {
            Some(content) => Ok(content.slice(range.start as usize..range.end as usize)),
            None => self.storage.read(&key, range).await,
        };
        let footer = read(size - FOOTER_LEN..size).await?;
        let index: Index = serde_json::from_slice(&read(Index::locate(size, &footer)?).await?)?;
        Ok(Arc::new(Stored { key, index: Index { files: Vec::new(), ..index }, content }))
    }
}
