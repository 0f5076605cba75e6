//! The server's address as clients reach it. Every generated URL starts here, never at a Host header.

use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr},
    str::FromStr,
};

use url::Url;

/// Without a final slash.
#[derive(Clone, Debug)]
pub struct PublicUrl(String);

impl PublicUrl {
    pub fn of_listener(mut address: SocketAddr) -> Self {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Self(format!("http://{address}"))
    }

    /// What a proxy puts before every path: empty, or as in `/registry`.
    pub fn prefix(&self) -> &str {
        self.0.match_indices('/').nth(2).map_or("", |(start, _)| &self.0[start..])
    }

    pub fn origin(&self) -> &str {
        &self.0[..self.0.len() - self.prefix().len()]
    }

    pub fn workspace(&self, workspace: &str) -> String {
        format!("{self}/{workspace}")
    }

    pub fn feed(&self, workspace: &str) -> String {
        format!("{self}/{workspace}.git")
    }

    pub fn version_repository(&self, workspace: &str, plugin: impl fmt::Display, version: impl fmt::Display) -> String {
        format!("{self}/{workspace}/plugins/{plugin}/{version}.git")
    }
}

impl FromStr for PublicUrl {
    type Err = &'static str;

    fn from_str(raw: &str) -> Result<Self, Self::Err> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().or(url.query()).or(url.fragment()).is_none()
        };
        let url = Url::parse(raw).ok().filter(is_plain);
        let url = url.ok_or("write it as https://plugins.example.com, without credentials or a query")?;
        Ok(Self(url.as_str().trim_end_matches('/').into()))
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
