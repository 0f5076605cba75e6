//! Requests to URLs that a workspace supplies: webhooks, identity providers and mirrors. They must not become a way into the
//! server's own network.
//!
//! A name is judged as it is resolved for the connection, so it cannot answer one address to a check and another to
//! the request. For the same reason no redirect is followed. A proxy resolves names itself, so there a name is judged
//! before each request: plain http then goes to the address that was judged, and with https the host must still prove
//! the name by its certificate.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::{Arc, LazyLock, OnceLock},
    time::Duration,
};

use ipnet::IpNet;
use reqwest::{
    Client, ClientBuilder, Method, RequestBuilder, Response,
    dns::{Addrs, Name, Resolve, Resolving},
    header::HOST,
    redirect::Policy,
};
use serde::de::DeserializeOwned;
use tokio::{net::lookup_host, time::timeout};
use url::{Host, Position, Url};

use super::{
    error::{Code, Error, Result},
    input,
    proxy::{Proxy, ProxyOptions},
};

pub const TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: usize = 1 << 20;

/// What IANA sets apart of IPv4 and of IPv6's global range, and Azure's host address.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let networks = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12 \
        192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
        2001::/23 2001:db8::/32 2002::/16 3fff::/20";
    networks.split(' ').map(|network| network.parse().expect("it is valid")).collect()
});

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Outside requests")]
pub struct Targets {
    /// Private addresses or networks that webhooks, identity providers and mirrors may be at, with commas between
    #[arg(long, env = "PLUGYARD_ALLOWED_TARGETS", value_name = "LIST", value_delimiter = ',', value_parser = input::network)]
    allowed_targets: Vec<IpNet>,
    #[command(flatten)]
    proxy: ProxyOptions,
}

#[derive(Clone)]
struct Guard {
    allowed: Arc<[IpNet]>,
    /// Without TLS, only what the operator has named is reached.
    has_tls: bool,
}

impl Guard {
    fn admits(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        self.allowed.iter().any(|network| network.contains(&address)) || (self.has_tls && is_public(address))
    }

    fn refusal(&self) -> Error {
        let what = if self.has_tls { "A private or loopback address" } else { "Plain http" };
        Code::TargetRefused.because(format!(
            "{what} is refused. Use a public https URL, or ask the operator to list its address in --allowed-targets."
        ))
    }

    async fn addresses_of(&self, name: &str) -> Result<Vec<SocketAddr>> {
        let found = look_up(name).await;
        let found = found.ok_or_else(|| Code::TargetFailed.because(format!("The name {name} is not known.")))?;
        let admitted: Vec<SocketAddr> = found.into_iter().filter(|address| self.admits(address.ip())).collect();
        if admitted.is_empty() { Err(self.refusal()) } else { Ok(admitted) }
    }

    /// The URL to ask the proxy for.
    async fn for_proxy(&self, proxy: &Proxy, url: &Url) -> Result<Url> {
        let mut judged = url.clone();
        let Some(name) = url.domain() else { return Ok(judged) };
        if !self.has_tls {
            let admitted = self.addresses_of(name).await?;
            judged.set_ip_host(admitted[0].ip()).expect("an http URL has a host");
            return Ok(judged);
        }
        match look_up(name).await {
            // The proxy may choose any of them.
            Some(found) if found.iter().all(|address| self.admits(address.ip())) => Ok(judged),
            Some(_) => Err(self.refusal()),
            None if proxy.is_trusted_with(url) => Ok(judged),
            None => Err(Code::TargetFailed.because(format!(
                "The name {name} is not known. If only the proxy can look it up, ask the operator to list it in \
                 --proxy-resolves."
            ))),
        }
    }
}

async fn look_up(name: &str) -> Option<Vec<SocketAddr>> {
    let found: Vec<SocketAddr> = timeout(TIMEOUT, lookup_host((name, 0))).await.ok()?.ok()?.collect();
    (!found.is_empty()).then_some(found)
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.clone();
        Box::pin(async move { Ok(Box::new(guard.addresses_of(name.as_str()).await?.into_iter()) as Addrs) })
    }
}

fn is_public(address: IpAddr) -> bool {
    if let IpAddr::V6(six) = address {
        match six.segments() {
            // NAT64 leads to the IPv4 address in its last bits.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => return is_public(Ipv4Addr::from_bits(six.to_bits() as u32).into()),
            [0x2000..0x4000, ..] => {}
            _ => return false,
        }
    }
    !NOT_PUBLIC.iter().any(|network| network.contains(&address))
}

pub struct Outbound {
    allowed: Arc<[IpNet]>,
    proxy: Option<Proxy>,
    /// Without TLS and with it. Made at their first use, so that a server which calls nobody needs no certificates.
    direct_clients: [OnceLock<reqwest::Result<Client>>; 2],
    proxied_client: OnceLock<reqwest::Result<Client>>,
}

impl Outbound {
    pub fn new(targets: &Targets) -> anyhow::Result<Self> {
        Ok(Self {
            allowed: targets.allowed_targets.as_slice().into(),
            proxy: targets.proxy.proxy()?,
            direct_clients: Default::default(),
            proxied_client: OnceLock::new(),
        })
    }

    /// For a quick answer when a URL is saved. A name that is not known yet passes.
    pub async fn check(&self, raw: &str) -> Result<()> {
        let (url, guard) = self.judge(raw)?;
        let Some(name) = url.domain() else { return Ok(()) };
        let verdict = match self.proxy_for(&url) {
            Some(proxy) => guard.for_proxy(proxy, &url).await.map(drop),
            None => guard.addresses_of(name).await.map(drop),
        };
        match verdict {
            Err(error) if error.is(Code::TargetRefused) => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn request(&self, method: Method, raw: &str) -> Result<RequestBuilder> {
        let (url, guard) = self.judge(raw)?;
        let Some(proxy) = self.proxy_for(&url) else { return Ok(self.direct_client(guard)?.request(method, url)) };
        let judged = guard.for_proxy(proxy, &url).await?;
        let client = self.proxied_client.get_or_init(|| client_builder().proxy(proxy.settings.clone()).build());
        let client = client.as_ref().map_err(Error::internal)?;
        if judged == url {
            return Ok(client.request(method, url));
        }
        Ok(client.request(method, judged).header(HOST, &url[Position::BeforeHost..Position::AfterPort]))
    }

    fn proxy_for(&self, url: &Url) -> Option<&Proxy> {
        self.proxy.as_ref().filter(|proxy| proxy.carries(url))
    }

    fn direct_client(&self, guard: Guard) -> Result<&Client> {
        let client = self.direct_clients[usize::from(guard.has_tls)].get_or_init(|| {
            let client = if guard.has_tls { client_builder() } else { client_builder().tls_certs_only([]) };
            client.dns_resolver(guard).build()
        });
        client.as_ref().map_err(Error::internal)
    }

    /// An address in the URL itself never reaches the resolver, so it is judged here.
    fn judge(&self, raw: &str) -> Result<(Url, Guard)> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
        };
        let url = Url::parse(input::label("url", raw, 2000)?).ok().filter(is_plain);
        let url = url.ok_or_else(|| {
            Code::InvalidRequest.because("Give a URL that starts with https://, without credentials.")
        })?;
        let guard = Guard { allowed: self.allowed.clone(), has_tls: url.scheme() == "https" };
        match url.host() {
            Some(Host::Ipv4(address)) if !guard.admits(address.into()) => Err(guard.refusal()),
            Some(Host::Ipv6(address)) if !guard.admits(address.into()) => Err(guard.refusal()),
            _ => Ok((url, guard)),
        }
    }
}

/// It takes no proxy from the environment, which would get past the guard.
fn client_builder() -> ClientBuilder {
    let client = Client::builder().user_agent(concat!("plugyard/", env!("CARGO_PKG_VERSION")));
    // Some proxies close a connection after one answer without saying so, and a request that reuses it fails.
    let client = client.pool_max_idle_per_host(0);
    client.no_proxy().redirect(Policy::none()).timeout(TIMEOUT)
}

/// No error has the URL, which can be a secret.
pub async fn send(request: RequestBuilder) -> Result<Response> {
    request.send().await.map_err(failure)
}

pub async fn json<T: DeserializeOwned>(mut response: Response) -> Result<T> {
    let mut body = Vec::new();
    let status = response.status();
    while let Some(chunk) = response.chunk().await.map_err(failure)? {
        body.extend_from_slice(&chunk);
        if body.len() > LARGEST_ANSWER {
            return Err(Code::TargetFailed.because("Its answer is too large."));
        }
    }
    serde_json::from_slice(&body)
        .map_err(|_| Code::TargetFailed.because(format!("It answered {status}, without the expected JSON.")))
}

fn failure(error: reqwest::Error) -> Error {
    let error = anyhow::Error::new(error.without_url());
    let own = error.chain().find_map(|cause| cause.downcast_ref::<Error>()).cloned();
    own.unwrap_or_else(|| Code::TargetFailed.because(format!("It gave no answer: {}.", error.root_cause())))
}

#[test]
fn only_public_addresses_and_those_that_the_operator_names_are_admitted() {
    // Judging makes no connection.
    let targets = Targets { allowed_targets: vec!["10.1.0.0/16".parse().unwrap()], proxy: ProxyOptions::default() };
    let outbound = Outbound::new(&targets).unwrap();
    let refused = "127.0.0.1 127.1 2130706433 0x7f.1 017700000001 0.0.0.0 10.2.0.1 172.31.0.1 192.168.0.1 100.64.0.1 169.254.1.1 \
        224.0.0.1 255.255.255.255 [::] [::1] [::ffff:127.0.0.1] [::7f00:1] [fd00::1] [fe80::1] [ff02::1] [64:ff9b::a00:1] \
        [64:ff9b:1::1] [2002:7f00:1::] [2001::1]";
    for host in refused.split(' ') {
        assert!(
            outbound.judge(&format!("https://{host}/")).is_err_and(|error| error.is(Code::TargetRefused)),
            "{host}"
        );
    }
    for host in "11.0.0.1 172.32.0.1 [2a00::1] [64:ff9b::b00:1]".split(' ') {
        assert!(
            outbound.judge(&format!("https://{host}/")).is_ok() && outbound.judge(&format!("http://{host}/")).is_err(),
            "{host}"
        );
    }
    assert!(outbound.judge("http://10.1.2.3/").is_ok() && outbound.judge("http://[::ffff:10.1.2.3]/").is_ok());
    assert!(
        ["file:///x", "ftp://11.0.0.1/", "https://a:b@11.0.0.1/", ""].iter().all(|url| outbound.judge(url).is_err())
    );
}
