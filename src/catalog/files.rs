//! Reads single files of what a version serves.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    sync::{Arc, LazyLock},
};

use bytes::Bytes;
use flate2::bufread::ZlibDecoder;

use super::{prepare, stored, stored::objects_key};
use crate::{
    access::{Caller, Registry, model::Build, not_found},
    git::{
        self, ObjectId,
        stored::{FOOTER_LEN, Index, IndexedFile},
    },
    package::digest,
    platform::{
        cache::Cache,
        error::{Code, Result},
        storage::Storage,
        work::Requester,
    },
};

/// A file is read whole, so a larger one is to be had only in the archive.
const LARGEST_READ: u64 = 8 << 20;
const LARGEST_TEXT: u64 = 1 << 20;
/// Enough for an icon or a README.
const LARGEST_CACHED: u64 = 256 << 10;

/// By the key in storage, under which nothing ever changes.
static INDEXES: LazyLock<Cache<String, Arc<Index>>> = LazyLock::new(|| {
    Cache::new("indexes", 8, |index| {
        let paths: usize = index.files.iter().map(|file| file.path.len()).sum();
        paths + size_of_val(&index.files[..]) + size_of_val(&index.objects[..])
    })
});
/// By that key and a position in its index.
static SMALL_FILES: LazyLock<Cache<(String, usize), Bytes>> = LazyLock::new(|| Cache::new("files", 8, Bytes::len));

#[derive(Default)]
pub struct Files {
    /// `None` for no files at all.
    place: Option<(Storage, String)>,
    index: Arc<Index>,
}

/// A file, as far as it can be shown.
pub enum Content {
    Text(String),
    Binary,
    TooLarge,
}

impl Files {
    pub async fn open(registry: &Registry, caller: &Caller, name: &str, number: &str) -> Result<Self> {
        Self::of(registry, &caller.download(name, number)?.1.build).await
    }

    /// Of a build that the caller may have.
    pub async fn of(registry: &Registry, build: &Build) -> Result<Self> {
        let key = objects_key(&build.storage_key);
        let size = build.objects_size;
        let load = || async {
            let footer = registry.storage.read(&key, size - FOOTER_LEN..size).await?;
            let index = registry.storage.read(&key, Index::locate(size, &footer)?).await?;
            Ok(Arc::new(serde_json::from_slice(&index)?))
        };
        let index = INDEXES.get_or_make(key.clone(), load).await?;
        Ok(Self { place: Some((registry.storage.clone(), key)), index })
    }

    /// By path.
    pub fn all(&self) -> &[IndexedFile] {
        &self.index.files
    }

    pub fn get(&self, path: &str) -> Option<&IndexedFile> {
        self.all().binary_search_by(|file| file.path.as_str().cmp(path)).ok().map(|at| &self.all()[at])
    }

    pub fn find(&self, path: &str) -> Result<&IndexedFile> {
        self.get(path).ok_or_else(|| not_found("such file in this version"))
    }

    /// Equal for equal content.
    pub fn id(&self, file: &IndexedFile) -> ObjectId {
        self.index.objects[file.object].id
    }

    pub async fn read(&self, file: &IndexedFile) -> Result<Bytes> {
        if file.size > LARGEST_READ {
            return Err(Code::InvalidRequest.because("This file is large. Download the archive."));
        }
        let (storage, key) = self.place.as_ref().expect("it has a file");
        if file.size > LARGEST_CACHED {
            return self.load(storage, key, file).await;
        }
        SMALL_FILES.get_or_make((key.clone(), file.object), || self.load(storage, key, file)).await
    }

    async fn load(&self, storage: &Storage, key: &str, file: &IndexedFile) -> Result<Bytes> {
        let entry = storage.read(key, self.index.objects[file.object].at.clone()).await?;
        let inflate = move || {
            let mut content = Vec::new();
            inflated(&entry[..])?.take(LARGEST_READ).read_to_end(&mut content)?;
            io::Result::Ok(content.into_boxed_slice().into())
        };
        Ok(tokio::task::spawn_blocking(inflate).await??)
    }

    /// Each file's SHA-256 by its path, from objects that are checked against their checksum.
    pub async fn digests(registry: &Registry, requester: Requester, build: &Build) -> Result<BTreeMap<String, String>> {
        let index = Self::of(registry, build).await?.index;
        let content =
            registry.storage.open(objects_key(&build.storage_key), build.objects_size, build.objects_sha256).await?;
        let mut objects = stored::spool(registry, content).await?;
        let digest_all = move || {
            let mut digests = BTreeMap::new();
            for file in &index.files {
                objects.seek(SeekFrom::Start(index.objects[file.object].at.start))?;
                digests.insert(file.path.clone(), digest::sha256(inflated(BufReader::new(&objects))?)?);
            }
            Ok(digests)
        };
        prepare::WORKERS.take(requester).await?.compute(digest_all).await?
    }

    pub async fn content(&self, file: &IndexedFile) -> Result<Content> {
        if file.size > LARGEST_TEXT {
            return Ok(Content::TooLarge);
        }
        let bytes = self.read(file).await?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        Ok(if text.contains('\0') { Content::Binary } else { Content::Text(text.into()) })
    }
}

/// The content of a pack entry.
fn inflated(mut entry: impl BufRead) -> io::Result<impl Read> {
    gix_pack::data::Entry::from_read(&mut entry, 0, git::HASH.len_in_bytes())?;
    Ok(ZlibDecoder::new(entry))
}
