//! Takes an upload to disk, so that memory does not grow with it.

use std::{fs::File, pin::pin, time::Duration};

use bytes::Bytes;
use futures::{Stream, StreamExt};
use tokio::{
    io::{AsyncWriteExt, BufWriter},
    time::timeout,
};

use crate::{
    access::{Caller, Registry},
    platform::error::{Code, Result},
};

const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// The file has no name, so nothing is left behind, even by a crash.
pub async fn receive<E>(
    registry: &Registry,
    caller: &Caller,
    announced_size: Option<u64>,
    body: impl Stream<Item = Result<Bytes, E>>,
) -> Result<File> {
    caller.may_upload()?;
    registry.limits.check_archive(announced_size.unwrap_or(0))?;
    let cut_off = || Code::InvalidRequest.because("The upload broke off. Send it again.");
    let mut file =
        BufWriter::with_capacity(256 << 10, tokio::fs::File::from_std(tempfile::tempfile_in(&registry.scratch)?));
    let (mut body, mut size) = (pin!(body), 0);
    while let Some(chunk) = timeout(LONGEST_SILENCE, body.next()).await.map_err(|_| cut_off())? {
        let chunk = chunk.map_err(|_| cut_off())?;
        size += chunk.len() as u64;
        registry.limits.check_archive(size)?;
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    Ok(file.into_inner().into_std().await)
}
