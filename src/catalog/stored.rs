//! The objects in storage: one for each version, and one for each build. All are primary data, and none ever changes.

use bytes::Bytes;
use futures::{TryStreamExt, stream::BoxStream};
use hex::FromHex;
use tokio::io::AsyncWriteExt;

use super::deliveries::VersionSet;
use crate::{
    access::{
        Caller, Registry,
        model::{Plugin, Version},
    },
    platform::error::{Error, Result},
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
    pub content: BoxStream<'static, Result<Bytes>>,
}

/// For a download, which goes on record.
pub async fn archive(registry: &Registry, caller: &Caller, name: &str, number: &str) -> Result<Archive> {
    let (plugin, version) = caller.download(name, number)?;
    let archive = open_archive(registry, plugin, version).await?;
    VersionSet::of(&registry.db, &[version.id]).await?.record_download(&registry.db, caller).await?;
    Ok(archive)
}

pub(super) async fn open_archive(registry: &Registry, plugin: &Plugin, version: &Version) -> Result<Archive> {
    let row =
        sqlx::query!("select storage_key, archive_size, archive_sha256 from versions where id = $1", version.id.0);
    let row = row.fetch_one(&registry.db).await?;
    let size = row.archive_size as u64;
    let sha256 = FromHex::from_hex(&row.archive_sha256).map_err(Error::internal)?;
    Ok(Archive {
        file_name: format!("{}-{}.tar.gz", plugin.name, version.number),
        size,
        content: registry.storage.open(archive_key(&row.storage_key), size, sha256).await?,
        sha256: row.archive_sha256,
    })
}

/// Into a file that has no name.
pub async fn spool(registry: &Registry, mut content: BoxStream<'static, Result<Bytes>>) -> Result<std::fs::File> {
    let mut file = tokio::fs::File::from_std(tempfile::tempfile_in(&registry.scratch)?);
    while let Some(piece) = content.try_next().await? {
        file.write_all(&piece).await?;
    }
    file.flush().await?;
    Ok(file.into_std().await)
}
