//! One workspace's index on this server's disk, kept in step with its snapshot.
//!
//! It is derived from the stored builds, and each document bears its build's key. So whatever a kill, a restore or
//! another server has left behind, the cure is the same: drop the keys that are not wanted, and add those that are missing.

use std::{
    collections::HashMap,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    panic::catch_unwind,
    path::{Path, PathBuf},
    sync::{
        Arc, PoisonError, RwLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use futures::{StreamExt, TryStreamExt, stream};
use tantivy::{
    Index, IndexSettings, IndexWriter, TantivyDocument, Term,
    directory::MmapDirectory,
    merge_policy::{LogMergePolicy, NoMergePolicy},
};
use tokio::{sync::Mutex, task::spawn_blocking};

use super::{
    schema::{self, FIELDS},
    view::Generation,
};
use crate::{
    access::{
        Registry, Snapshot,
        model::{Plugin, Version},
    },
    catalog::{browse, skills, visible},
    platform::error::{Code, Error, Result},
};

const WRITER_MEMORY: usize = 24 << 20;
/// How many documents are held before they are committed.
const BATCH: usize = 1000;
const READS_AT_ONCE: usize = 8;
/// In bytes. Each hit that is shown unpacks a block of its own.
const STORED_BLOCK: usize = 2048;

pub struct WorkspaceIndex {
    folder: PathBuf,
    /// With the revision that it answers for.
    current: RwLock<Option<(i64, Arc<Generation>)>>,
    /// `None` until it is opened, and after a failure.
    open: Mutex<Option<Index>>,
    /// How many versions had been deleted when removed documents were last cleared from the disk.
    purged_at: AtomicUsize,
}

/// It changes with all that decides a version's documents. A storage key is never used twice, as an id is after a restore.
pub fn key_of(plugin: &Plugin, version: &Version) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&version.build.storage_key, version.inspected_by, plugin.gives_out(version)).hash(&mut hasher);
    hasher.finish()
}

impl WorkspaceIndex {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, current: RwLock::default(), open: Mutex::default(), purged_at: AtomicUsize::new(0) }
    }

    /// `None` if it is behind that revision.
    pub fn at(&self, revision: i64) -> Option<Arc<Generation>> {
        let current = self.current.read().unwrap_or_else(PoisonError::into_inner);
        current.as_ref().filter(|(own, _)| *own >= revision).map(|(_, generation)| generation.clone())
    }

    pub async fn catch_up(
        self: Arc<Self>,
        registry: Arc<Registry>,
        snapshot: Arc<Snapshot>,
    ) -> Result<Arc<Generation>> {
        let revision = snapshot.workspace.revision;
        let mut open = self.open.lock().await;
        if let Some(generation) = self.at(revision) {
            return Ok(generation);
        }
        let (index, mut generation) = match open.take().zip(self.at(0)) {
            Some(opened) => opened,
            None => {
                let folder = self.folder.clone();
                let index = spawn_blocking(move || open_or_make(&folder)).await??;
                (index.clone(), read(index).await?)
            }
        };

        let listable = snapshot
            .plugins
            .values()
            .flat_map(|plugin| visible::listable(plugin).map(move |version| (plugin, version)));
        let wanted: HashMap<u64, _> =
            listable.map(|(plugin, version)| (key_of(plugin, version), (plugin, version))).collect();
        let unwanted: Vec<u64> = generation.keys.iter().copied().filter(|key| !wanted.contains_key(key)).collect();
        let missing = wanted.into_iter().filter(|(key, _)| !generation.keys.contains(key));
        let missing: Vec<_> = missing.map(|(key, (plugin, version))| (key, plugin.clone(), version.clone())).collect();
        // A deleted version may have held a secret, which must leave the disk and not only the results.
        let deleted = count_deleted(&snapshot);
        let purges = deleted != self.purged_at.load(Ordering::Relaxed);
        if purges || !unwanted.is_empty() || !missing.is_empty() {
            let writer = writer(&index)?;
            for key in unwanted {
                writer.delete_term(Term::from_field_u64(FIELDS.key, key));
            }
            let writer = add(writer, &registry, missing).await?;
            let merged = index.clone();
            spawn_blocking(move || finish(writer, &merged, purges)).await??;
            self.purged_at.store(deleted, Ordering::Relaxed);
            generation = read(index.clone()).await?;
        }
        *self.current.write().unwrap_or_else(PoisonError::into_inner) = Some((revision, generation.clone()));
        *open = Some(index);
        Ok(generation)
    }
}

/// Whether an index is missing, half made or damaged, a new one takes its place.
fn open_or_make(folder: &Path) -> Result<Index> {
    let open = || -> tantivy::Result<Index> {
        fs::create_dir_all(folder)?;
        let settings = IndexSettings { docstore_blocksize: STORED_BLOCK, ..IndexSettings::default() };
        let builder = Index::builder().schema(FIELDS.schema.clone()).settings(settings);
        let index = builder.open_or_create(MmapDirectory::open(folder)?)?;
        schema::register_tokenizers(&index);
        Ok(index)
    };
    let is_whole =
        |index: &Index| index.validate_checksum().is_ok_and(|damaged| damaged.is_empty()) && index.reader().is_ok();
    // tantivy panics over some truncated files.
    if let Ok(Some(index)) = catch_unwind(|| open().ok().filter(is_whole)) {
        return Ok(index);
    }
    tracing::warn!(folder = %folder.display(), "making the search index anew");
    fs::remove_dir_all(folder)?;
    Ok(open()?)
}

async fn read(index: Index) -> Result<Arc<Generation>> {
    Ok(Arc::new(spawn_blocking(move || Generation::of(&index)).await??))
}

fn writer(index: &Index) -> Result<IndexWriter> {
    // One thread, so that a build's documents stay in order, and polls keep a core.
    let writer = index.writer_with_num_threads(1, WRITER_MEMORY)?;
    // Each segment costs every word of a query a look-up, so there are few.
    let mut policy = LogMergePolicy::default();
    policy.set_min_num_segments(3);
    policy.set_min_layer_size(BATCH as u32);
    policy.set_del_docs_ratio_before_merge(0.3);
    writer.set_merge_policy(Box::new(policy));
    Ok(writer)
}

fn count_deleted(snapshot: &Snapshot) -> usize {
    snapshot.plugins.values().flat_map(|plugin| &plugin.versions).filter(|version| version.is_deleted).count()
}

/// A build's documents are committed together, so a kill leaves all of them or none.
async fn add(
    mut writer: IndexWriter,
    registry: &Arc<Registry>,
    builds: Vec<(u64, Arc<Plugin>, Arc<Version>)>,
) -> Result<IndexWriter> {
    let registry = registry.clone();
    let read = move |(key, plugin, version)| documents(registry.clone(), key, plugin, version);
    let mut builds = stream::iter(builds).map(read).buffer_unordered(READS_AT_ONCE);
    loop {
        let mut batch = Vec::new();
        while batch.len() < BATCH
            && let Some(documents) = builds.try_next().await?
        {
            batch.extend(documents);
        }
        let is_last = batch.len() < BATCH;
        let commit = move || -> Result<IndexWriter> {
            for document in batch {
                writer.add_document(document)?;
            }
            writer.commit()?;
            Ok(writer)
        };
        writer = spawn_blocking(commit).await??;
        if is_last {
            return Ok(writer);
        }
    }
}

async fn documents(
    registry: Arc<Registry>,
    key: u64,
    plugin: Arc<Plugin>,
    version: Arc<Version>,
) -> Result<Vec<TantivyDocument>> {
    let report = browse::report_of(&registry.db, &version).await?;
    let mut documents = vec![schema::of_plugin(key, &report)];
    if plugin.gives_out(&version) {
        let items = report.contents.items();
        let texts = match skills::texts(&registry, &version, &items).await {
            // It is logged, and must not keep everything else from being found.
            Err(error) if error.is(Code::DamagedObject) => vec![String::new(); items.len()],
            texts => texts?,
        };
        documents.extend(items.iter().zip(texts).map(|(item, text)| schema::of_item(key, &report, item, &text)));
    }
    Ok(documents)
}

fn finish(writer: IndexWriter, index: &Index, purges: bool) -> Result<()> {
    writer.wait_merging_threads()?;
    if purges {
        let mut writer = self::writer(index)?;
        writer.set_merge_policy(Box::new(NoMergePolicy));
        let segments = index.searchable_segment_metas()?.into_iter().filter(|segment| segment.has_deletes());
        // Only their ids are kept: a segment's files stay for as long as anything holds its description.
        for segment in segments.map(|segment| segment.id()).collect::<Vec<_>>() {
            writer.merge(&[segment]).wait()?;
        }
        writer.wait_merging_threads()?;
    }
    Ok(())
}

impl From<tantivy::TantivyError> for Error {
    fn from(error: tantivy::TantivyError) -> Self {
        match error {
            tantivy::TantivyError::IoError(cause) => std::io::Error::new(cause.kind(), cause).into(),
            other => Self::internal(other),
        }
    }
}
