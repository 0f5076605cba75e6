//! Calls a workspace's API.

use std::{env, time::Duration};

use anyhow::{Context, Result, bail};
use reqwest::{
    Method,
    blocking::RequestBuilder,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
    redirect::Policy,
};
use serde::{Serialize, de::DeserializeOwned};
use url::Url;

use crate::{
    api::Problem,
    platform::paging::{MAX_SIZE, Page},
};

pub struct Client {
    http: reqwest::blocking::Client,
    /// `…/api/v1/workspaces/WORKSPACE`.
    api: Url,
}

impl Client {
    pub fn from_environment() -> Result<Self> {
        let variable =
            |name| env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let advice = "set PLUGYARD_URL to your workspace's address, such as https://plugins.example.com/acme";
        let api = variable("PLUGYARD_URL").and_then(|url| api_of(&url)).context(advice)?;
        let token = variable("PLUGYARD_TOKEN").and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
        let mut token =
            token.context("set PLUGYARD_TOKEN to your token; an admin or `plugyard admin token` makes one")?;
        token.set_sensitive(true);
        let mut http = reqwest::blocking::Client::builder()
            .user_agent(concat!("plugyard/", env!("CARGO_PKG_VERSION")))
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, token)]))
            // A redirect would turn a POST into a GET that seems to succeed.
            .redirect(Policy::none())
            .connect_timeout(Duration::from_secs(15))
            .timeout(Duration::from_secs(30 * 60));
        if api.scheme() == "http" {
            http = http.tls_certs_only([]);
        }
        Ok(Self { http: http.build()?, api })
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
        let server = self.api.origin().ascii_serialization();
        let response = request.send().map_err(reqwest::Error::without_url);
        let response = response.with_context(|| format!("cannot reach {server}"))?;
        let status = response.status();
        let body = response.bytes().with_context(|| format!("the answer of {server} broke off"))?;
        if status.is_success() {
            return serde_json::from_slice(&body)
                .with_context(|| format!("{server} does not answer as this Plugyard does"));
        }
        match serde_json::from_slice::<Problem>(&body) {
            Ok(problem) => Err(problem.into()),
            Err(_) => bail!("{server} answered {status}; check PLUGYARD_URL, and any proxy in front of the server"),
        }
    }

    pub fn call<T: DeserializeOwned>(&self, method: Method, path: &[&str]) -> Result<T> {
        self.send(self.request(method, path))
    }

    pub fn call_with<T: DeserializeOwned>(&self, method: Method, path: &[&str], body: &impl Serialize) -> Result<T> {
        self.send(self.request(method, path).json(body))
    }

    /// Every page of a list, as one.
    pub fn list<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Page<T>> {
        let (mut items, mut cursor) = (Vec::new(), None);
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

/// The workspace's address is also taken in the form that feeds have, with `.git`.
fn api_of(workspace_url: &str) -> Option<Url> {
    let mut url = Url::parse(workspace_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let path = url.path().trim_end_matches('/').to_owned();
    let (prefix, workspace) = path.strip_suffix(".git").unwrap_or(&path).rsplit_once('/')?;
    url.set_path(&format!("{prefix}/api/v1/workspaces/{workspace}"));
    Some(url)
}
