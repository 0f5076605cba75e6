//! What any server needs: a database, object storage, errors and logs.

pub mod batches;
pub mod cache;
pub mod csv;
pub mod database;
#[cfg(unix)]
mod embedded;
pub mod environment;
pub mod error;
pub mod input;
pub mod issuers;
pub mod listener;
pub mod location;
pub mod metrics;
pub mod migrations;
pub mod outbound;
pub mod paging;
mod pooler;
pub mod process;
pub mod proxy;
pub mod public_url;
pub mod relay;
pub mod secrets;
pub mod span;
pub mod storage;
pub mod telemetry;
pub mod text_file;
pub mod words;
pub mod work;

/// `bytes` random bytes, in hex.
pub fn random_hex(bytes: usize) -> std::io::Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(std::io::Error::other)?;
    Ok(hex::encode(random))
}
