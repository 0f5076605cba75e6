//! Objects that never change: in the data directory, or in an S3 bucket.

use std::{fs, io, ops::Range, path::Path, sync::Arc};

use anyhow::Context;
use bytes::Bytes;
use futures::{StreamExt, stream, stream::BoxStream};
use object_store::{
    ObjectStore, ObjectStoreExt, aws::AmazonS3Builder, buffered::BufWriter, local::LocalFileSystem, prefix::PrefixStore,
};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncSeekExt, AsyncWriteExt, BufReader};
use url::Url;

use super::{
    error::{Code, Error, Result},
    metrics::METRICS,
};

/// S3's smallest part.
const UPLOAD_PART: usize = 5 << 20;
/// A slow reader holds this much memory, and no connection to the store.
const DOWNLOAD_PIECE: u64 = 512 << 10;

#[derive(Clone)]
pub struct Storage(Arc<dyn ObjectStore>);

impl Storage {
    pub fn in_folder(folder: &Path) -> anyhow::Result<Self> {
        let store = LocalFileSystem::new_with_prefix(folder)?.with_fsync(true);
        Ok(Self(Arc::new(store)))
    }

    /// Keys, region and endpoint come from the usual `AWS_*` variables.
    pub async fn in_bucket(url: &Url) -> anyhow::Result<Self> {
        let bucket =
            url.host_str().filter(|_| url.scheme() == "s3").context("write --storage as s3://BUCKET/PREFIX")?;
        let store = AmazonS3Builder::from_env().with_bucket_name(bucket).build()?;
        let store = PrefixStore::new(store, object_store::path::Path::from_url_path(url.path())?);
        store.list_with_delimiter(None).await.with_context(|| format!("cannot list the bucket {bucket}"))?;
        Ok(Self(Arc::new(store)))
    }

    /// Returns once the object is durable.
    pub async fn put(&self, key: &str, file: fs::File) -> Result<()> {
        let mut file = tokio::fs::File::from_std(file);
        file.rewind().await?;
        let mut object = BufWriter::with_capacity(self.0.clone(), key.into(), UPLOAD_PART).with_max_concurrency(2);
        let copied = tokio::io::copy_buf(&mut BufReader::with_capacity(256 << 10, file), &mut object).await;
        if let Err(error) = copied {
            object.abort().await?;
            return Err(Error::unavailable("storage", error));
        }
        object.shutdown().await.map_err(|error| Error::unavailable("storage", error))
    }

    pub async fn read(&self, key: &str, range: Range<u64>) -> Result<Bytes> {
        let length = range.end - range.start;
        let bytes = self.0.get_range(&key.into(), range).await?;
        if bytes.len() as u64 != length {
            return Err(damaged(key));
        }
        Ok(bytes)
    }

    /// Reads only as fast as the stream is polled.
    pub fn stream(&self, key: String, range: Range<u64>) -> BoxStream<'static, io::Result<Bytes>> {
        let storage = self.clone();
        let pieces = (range.start..range.end).step_by(DOWNLOAD_PIECE as usize);
        let read = move |start: u64| {
            let (storage, key) = (storage.clone(), key.clone());
            async move { storage.read(&key, start..range.end.min(start + DOWNLOAD_PIECE)).await.map_err(io::Error::other) }
        };
        stream::iter(pieces).then(read).boxed()
    }

    /// A whole object. If it is damaged, an error takes the place of its last piece.
    pub fn checked_stream(&self, key: String, size: u64, sha256: [u8; 32]) -> BoxStream<'static, Result<Bytes>> {
        let read_on = move |(storage, key, start, digest): (Self, String, u64, Sha256)| async move {
            if start == size {
                return Ok(None);
            }
            let end = size.min(start + DOWNLOAD_PIECE);
            let piece = storage.read(&key, start..end).await?;
            let digest = digest.chain_update(&piece);
            if end == size && digest.clone().finalize()[..] != sha256 {
                return Err(damaged(&key));
            }
            Ok(Some((piece, (storage, key, end, digest))))
        };
        stream::try_unfold((self.clone(), key, 0, Sha256::new()), read_on).boxed()
    }

    /// For an object that no row names. One that stays behind wastes space and harms nothing.
    pub async fn discard(&self, key: &str) {
        match self.0.delete(&key.into()).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
            Err(error) => tracing::warn!(key, cause = error.to_string(), "an unused object stays in storage"),
        }
    }
}

fn damaged(key: &str) -> Error {
    tracing::error!(key, "a stored object is damaged; run plugyard admin verify");
    METRICS.damaged_objects.inc();
    Code::DamagedObject.because("A stored file is damaged, so it is not served. Tell the server's operator.")
}
