//! The operator's outbound proxy, and which hosts are reached through it.

use std::net::IpAddr;

use anyhow::{Context, Result};
use ipnet::IpNet;
use url::{Host, Url};

use super::input;

#[derive(Clone, Default, clap::Args)]
pub struct ProxyOptions {
    /// Reach webhooks, identity providers and mirrors through this proxy: http://[USER:PASSWORD@]HOST:PORT, or https://
    #[arg(long, env = "PLUGYARD_OUTBOUND_PROXY", hide_env_values = true, value_name = "URL")]
    outbound_proxy: Option<String>,
    /// Domains, addresses or networks to reach without that proxy, with commas between
    #[arg(long, env = "PLUGYARD_NO_PROXY", value_name = "LIST", value_delimiter = ',', value_parser = HostPattern::parse)]
    no_proxy: Vec<HostPattern>,
    /// Domains to trust the proxy with although this server cannot look them up, with commas between; * for all
    #[arg(long, env = "PLUGYARD_PROXY_RESOLVES", value_name = "LIST", value_delimiter = ',', value_parser = HostPattern::parse)]
    proxy_resolves: Vec<HostPattern>,
}

pub struct Proxy {
    pub settings: reqwest::Proxy,
    bypassed: Vec<HostPattern>,
    resolved: Vec<HostPattern>,
}

/// As in `NO_PROXY`. A network covers only URLs that hold an address, and a domain covers its subdomains.
#[derive(Clone)]
enum HostPattern {
    Any,
    Network(IpNet),
    Domain(String),
}

impl ProxyOptions {
    pub fn proxy(&self) -> Result<Option<Proxy>> {
        let Some(raw) = self.outbound_proxy.as_deref().filter(|raw| !raw.is_empty()) else { return Ok(None) };
        // Not checked by clap, whose error would show the password.
        let url = Url::parse(raw).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let settings = url.and_then(|url| reqwest::Proxy::all(url).ok());
        Ok(Some(Proxy {
            settings: settings
                .context("write --outbound-proxy as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT")?,
            bypassed: self.no_proxy.clone(),
            resolved: self.proxy_resolves.clone(),
        }))
    }
}

impl Proxy {
    pub fn carries(&self, url: &Url) -> bool {
        !self.bypassed.iter().any(|pattern| pattern.covers(url))
    }

    /// Whether the operator leaves it to the proxy where this URL's name leads.
    pub fn is_trusted_with(&self, url: &Url) -> bool {
        self.resolved.iter().any(|pattern| pattern.covers(url))
    }
}

impl HostPattern {
    fn parse(raw: &str) -> Result<Self, &'static str> {
        let raw = raw.trim();
        if raw == "*" {
            return Ok(Self::Any);
        }
        if let Ok(network) = input::network(raw) {
            return Ok(Self::Network(network));
        }
        match Host::parse(raw.trim_start_matches("*.").trim_matches('.')) {
            Ok(Host::Domain(domain)) => Ok(Self::Domain(domain)),
            _ => Err("write example.com, 10.0.0.7, 10.0.0.0/8 or *"),
        }
    }

    fn covers(&self, url: &Url) -> bool {
        match (self, url.host()) {
            (Self::Any, _) => true,
            (Self::Network(network), Some(Host::Ipv4(address))) => network.contains(&IpAddr::from(address)),
            (Self::Network(network), Some(Host::Ipv6(address))) => network.contains(&IpAddr::from(address)),
            (Self::Domain(domain), Some(Host::Domain(name))) => {
                let start = name.trim_end_matches('.').strip_suffix(domain.as_str());
                start.is_some_and(|start| start.is_empty() || start.ends_with('.'))
            }
            _ => false,
        }
    }
}

#[test]
fn a_pattern_covers_its_subdomains_or_addresses_and_no_look_alike() {
    let covers = |pattern: &str, host: &str| {
        HostPattern::parse(pattern).unwrap().covers(&format!("https://{host}:8443/").parse().unwrap())
    };
    for pattern in ["example.com", ".Example.com", "*.example.com"] {
        assert!(covers(pattern, "example.com") && covers(pattern, "id.EXAMPLE.com."), "{pattern}");
        assert!(!covers(pattern, "badexample.com") && !covers(pattern, "example.com.other.test"), "{pattern}");
    }
    assert!(covers("10.0.0.0/8", "10.1.2.3") && covers("fd00::/8", "[fd00::1]") && covers("*", "anything"));
    assert!(!covers("10.0.0.0/8", "11.1.2.3"));
    assert!(HostPattern::parse("https://example.com").is_err() && HostPattern::parse("").is_err());
}
