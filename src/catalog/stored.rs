//! A version's two objects in storage. Both are primary data, and neither ever changes.

use std::io;

use bytes::Bytes;
use futures::{StreamExt, stream, stream::BoxStream};

use crate::{
    access::{Caller, Registry},
    platform::error::Result,
    usage::deliveries,
};

/// The author's files.
pub fn archive_key(storage_key: &str) -> String {
    format!("{storage_key}.tar.gz")
}

/// The served tree, as [`crate::git::stored`] writes it.
pub fn objects_key(storage_key: &str) -> String {
    format!("{storage_key}.objects")
}

pub struct Archive {
    pub file_name: String,
    pub size: u64,
    pub sha256: String,
    pub content: BoxStream<'static, io::Result<Bytes>>,
}

pub async fn archive(registry: &Registry, caller: &Caller, name: &str, number: &str) -> Result<Archive> {
    let (plugin, version) = caller.download(name, number)?;
    let row = sqlx::query!("select archive_size, archive_sha256 from versions where id = $1", version.id.0);
    let row = row.fetch_one(&registry.db).await?;
    let (key, size) = (archive_key(&version.storage_key), row.archive_size as u64);
    // Read before the answer starts, so that a missing object is an error rather than a short file.
    let head = registry.storage.read(&key, 0..size.min(1 << 20)).await?;
    deliveries::record_download(&registry.db, caller, version.id).await?;
    let rest = registry.storage.stream(key, head.len() as u64..size);
    Ok(Archive {
        file_name: format!("{}-{}.tar.gz", plugin.name, version.number),
        size,
        sha256: row.archive_sha256,
        content: stream::iter([Ok(head)]).chain(rest).boxed(),
    })
}
