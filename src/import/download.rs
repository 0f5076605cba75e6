//! Downloads of a bounded size, and their digests.

use std::{
    fs::File,
    io::{self, Read, Seek},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use reqwest::blocking::{Client, RequestBuilder};
use sha2::Digest;
use url::{Host, Url};

use super::confinement::Confinement;

const QUIET_LIMIT: Duration = Duration::from_secs(60);
const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

pub fn request(url: &Url, confinement: Option<&Confinement>) -> Result<RequestBuilder> {
    ensure!(matches!(url.scheme(), "http" | "https"), "{} is no http or https URL", shown(url));
    if let Some(confinement) = confinement {
        return confinement.request(reqwest::Method::GET, url.as_str());
    }
    let client = Client::builder()
        .user_agent(concat!("plugyard/", env!("CARGO_PKG_VERSION")))
        // A redirect must not give up TLS.
        .https_only(url.scheme() == "https")
        .referer(false)
        .timeout(QUIET_LIMIT);
    Ok(client.build()?.get(url.clone()))
}

/// The answer's body, in a temporary file.
pub fn save(request: RequestBuilder, limit: ByteSize) -> Result<File> {
    let mut response = request.send().map_err(reqwest::Error::without_url)?;
    ensure!(response.status().is_success(), "the server answered {}", response.status());
    ensure!(response.content_length().is_none_or(|size| size <= limit.0), "it is larger than {limit}");

    let started = Instant::now();
    let mut file = tempfile::tempfile()?;
    let mut size = 0;
    loop {
        let copied = io::copy(&mut response.by_ref().take(4096), &mut file).context("the download broke off")?;
        if copied == 0 {
            file.rewind()?;
            return Ok(file);
        }
        size += copied;
        ensure!(size <= limit.0, "it is larger than {limit}");
        ensure!(started.elapsed() < TIME_LIMIT, "the download takes too long");
    }
}

pub fn digest<D: Digest>(mut file: &File) -> io::Result<Vec<u8>> {
    let mut hash = D::new();
    let mut buffer = vec![0; 64 << 10];
    file.rewind()?;
    loop {
        match file.read(&mut buffer)? {
            0 => break,
            count => hash.update(&buffer[..count]),
        }
    }
    file.rewind()?;
    Ok(hash.finalize().to_vec())
}

pub fn check_sha256(file: &File, expected: &str) -> Result<()> {
    let actual = hex::encode(digest::<sha2::Sha256>(file)?);
    if !actual.eq_ignore_ascii_case(expected.trim_start_matches("sha256:")) {
        bail!("its SHA-256 digest is {actual}, not {expected}");
    }
    Ok(())
}

/// Whether someone on the way could change what comes from there.
pub fn is_unprotected(url: &Url) -> bool {
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    url.scheme() == "http" && !is_loopback
}

/// Without credentials, which a signed URL has in its query.
pub fn shown(url: &Url) -> String {
    let mut url = url.clone();
    url.set_query(None);
    url.set_fragment(None);
    super::git::without_credentials(url.as_str())
}
