//! A workspace's API, from the calling side.

pub mod ci;
pub mod import;
pub mod login;
pub mod publish;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::{
    Certificate, Method,
    blocking::RequestBuilder,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
    redirect::Policy,
};
use serde::{Serialize, de::DeserializeOwned};
use url::Url;

use crate::{
    api::Removal,
    clients::address::Address,
    http::problem::Problem,
    platform::{
        error::Code,
        paging::{MAX_SIZE, Page},
    },
};

pub struct ApiClient {
    http: reqwest::blocking::Client,
    /// `…/api/v1/workspaces/WORKSPACE`.
    api: Url,
}

impl ApiClient {
    pub fn new(address: &Address, token: Option<&str>) -> Result<Self> {
        let api = address.api();
        let mut headers = HeaderMap::new();
        if let Some(token) = token {
            let mut value = HeaderValue::try_from(format!("Bearer {token}"))
                .context("the token holds a character that no token has; copy it again")?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let mut http = reqwest::blocking::Client::builder()
            .user_agent(concat!("plugyard/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            // A redirect would turn a POST into a GET that seems to succeed.
            .redirect(Policy::none())
            .connect_timeout(Duration::from_secs(15))
            .timeout(Duration::from_secs(30 * 60));
        if api.scheme() == "http" {
            // Without a tunnel, some proxies close a connection after one answer, and a request that reuses it fails.
            http = http.tls_certs_only([]).pool_max_idle_per_host(0);
        } else if let Some(authorities) = login::authorities_of(address) {
            http = http.tls_certs_merge(Certificate::from_pem_bundle(&authorities)?);
        }
        Ok(Self { http: http.build()?, api })
    }

    /// For the small calls of a scheduled run, which must not hang on a network that has gone quiet.
    pub fn call_briefly<T: DeserializeOwned>(&self, method: Method, path: &[&str], body: &impl Serialize) -> Result<T> {
        self.send(self.request(method, path).timeout(Duration::from_secs(60)).json(body))
    }

    /// Each part of `path` is escaped.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.api.clone();
        // The library would drop a part made of dots, and so address something else.
        let parts = path.iter().map(|&part| if matches!(part, "" | "." | "..") { "-" } else { part });
        url.path_segments_mut().expect("an HTTP URL").extend(parts);
        self.http.request(method, url)
    }

    pub fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let server = self.server();
        let body = self.open(request)?.bytes().with_context(|| format!("the answer of {server} broke off"))?;
        serde_json::from_slice(&body).with_context(|| format!("{server} does not answer as this Plugyard does"))
    }

    /// A successful answer, whose body is still to be read.
    pub fn open(&self, request: RequestBuilder) -> Result<reqwest::blocking::Response> {
        let server = self.server();
        let response = request.send().map_err(reqwest::Error::without_url);
        let response = response.map_err(anyhow::Error::new).map_err(|error| {
            match format!("{error:#}").contains("UnknownIssuer") {
                true => error.context(format!(
                    "the certificate of {server} is not trusted; use the Connect page's paste, or add your organisation's CA to the system's store"
                )),
                false => error.context(format!("cannot reach {server}")),
            }
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.bytes().with_context(|| format!("the answer of {server} broke off"))?;
        match serde_json::from_slice::<Problem>(&body) {
            Ok(problem) => Err(problem.into()),
            Err(_) => bail!("{server} answered {status}; check the address, and any proxy in front of the server"),
        }
    }

    fn server(&self) -> String {
        self.api.origin().ascii_serialization()
    }

    pub fn call<T: DeserializeOwned>(&self, method: Method, path: &[&str]) -> Result<T> {
        self.send(self.request(method, path))
    }

    pub fn call_with<T: DeserializeOwned>(&self, method: Method, path: &[&str], body: &impl Serialize) -> Result<T> {
        self.send(self.request(method, path).json(body))
    }

    pub fn delete(&self, path: &[&str]) -> Result<Removal> {
        self.call(Method::DELETE, path)
    }

    /// Every page of a list, as one.
    pub fn list<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Page<T>> {
        let mut items = Vec::new();
        let mut cursor = None;
        loop {
            let request = self.request(Method::GET, path).query(query).query(&[("limit", MAX_SIZE)]);
            let page: Page<T> = self.send(request.query(&[("cursor", cursor)]))?;
            items.extend(page.items);
            if page.next.is_none() {
                return Ok(Page::whole(items));
            }
            cursor = page.next;
        }
    }
}

/// Whether the server refused with this code.
pub fn is_refusal(error: &anyhow::Error, code: Code) -> bool {
    error.downcast_ref::<Problem>().is_some_and(|problem| problem.code == code.as_str())
}
