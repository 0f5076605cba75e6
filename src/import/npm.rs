//! Downloads a package from an npm registry. It is never installed, so none of its scripts runs.

use std::{
    collections::HashMap,
    env,
    fs::{self, File},
    io::BufReader,
    path::PathBuf,
    process::Command,
    sync::LazyLock,
};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytesize::ByteSize;
use regex::{Captures, Regex};
use reqwest::{
    blocking::RequestBuilder,
    header::{ACCEPT, AUTHORIZATION},
};
use serde::Deserialize;
use url::Url;

use super::{confinement::Confinement, download};
use crate::{package::range::VersionRange, platform::process};

const LARGEST_INDEX: ByteSize = ByteSize::mib(64);

pub struct Tarball {
    pub file: File,
    pub version: String,
}

/// What a registry says of a package.
#[derive(Deserialize)]
struct Packument {
    #[serde(rename = "dist-tags", default)]
    tags: HashMap<String, String>,
    #[serde(default)]
    versions: HashMap<String, Release>,
}

#[derive(Deserialize)]
struct Release {
    dist: Distribution,
}

#[derive(Deserialize)]
struct Distribution {
    tarball: String,
    integrity: Option<String>,
    shasum: Option<String>,
}

/// `wanted` is a version, range or tag.
pub fn fetch(
    package: &str,
    wanted: Option<&str>,
    registry: Option<&str>,
    limit: ByteSize,
    confinement: Option<&Confinement>,
) -> Result<Tarball> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)^(@[\w-][\w.-]*/)?[\w-][\w.-]*$").expect("valid"));
    ensure!(NAME.is_match(package), "that is not the name of a package in a registry");
    // A server's own credentials are not for a workspace to use.
    let settings = if confinement.is_some() { Settings(HashMap::new()) } else { Settings::read() };
    let registry = match registry {
        Some(named) => named.into(),
        None => settings.registry_of(package)?,
    };
    let index = format!("{}/{}", registry.trim_end_matches('/'), package.replace('/', "%2f"));
    let index = Url::parse(&index).context("its registry is no URL")?;

    let request =
        settings.request(&index, confinement)?.header(ACCEPT, "application/vnd.npm.install-v1+json, application/json");
    let answer = download::save(request, LARGEST_INDEX).with_context(|| download::shown(&index))?;
    let packument: Packument =
        serde_json::from_reader(BufReader::new(answer)).context("the answer is not an npm registry's")?;
    let wanted = wanted.unwrap_or("latest");
    let (version, release) = packument.choose(wanted).with_context(|| format!("it has no version {wanted}"))?;

    let url = index.join(&release.dist.tarball).context("its tarball has no valid URL")?;
    let file = download::save(settings.request(&url, confinement)?, limit).with_context(|| download::shown(&url))?;
    release.dist.check(&file)?;
    Ok(Tarball { file, version: version.clone() })
}

impl Packument {
    /// As npm does: a tag's version, or `latest` if it is in the range, or the highest that is.
    fn choose(&self, wanted: &str) -> Option<(&String, &Release)> {
        let tagged = |tag: &str| self.versions.get_key_value(self.tags.get(tag)?);
        if let Some(found) = tagged(wanted) {
            return Some(found);
        }
        let range = VersionRange::parse(wanted)?;
        if let Some(latest) = tagged("latest").filter(|(version, _)| range.admits(version)) {
            return Some(latest);
        }
        let admitted = self.versions.iter().filter(|(version, _)| range.admits(version));
        admitted.max_by_key(|(version, _)| semver::Version::parse(version).ok())
    }
}

impl Distribution {
    /// Against the strongest digest that the registry gives.
    fn check(&self, file: &File) -> Result<()> {
        let stated = |prefix: &str| {
            let encoded = self.integrity.as_deref()?.split_whitespace().find_map(|hash| hash.strip_prefix(prefix))?;
            Some(BASE64_STANDARD.decode(encoded).unwrap_or_default())
        };
        let shasum = self.shasum.as_ref().map(|digest| hex::decode(digest).unwrap_or_default());
        let matches = if let Some(digest) = stated("sha512-") {
            digest == download::digest::<sha2::Sha512>(file)?
        } else if let Some(digest) = stated("sha256-") {
            digest == download::digest::<sha2::Sha256>(file)?
        } else if let Some(digest) = stated("sha1-").or(shasum) {
            digest == download::digest::<sha1::Sha1>(file)?
        } else {
            bail!("the registry gives no digest of its tarball");
        };
        ensure!(matches, "its tarball does not have the digest that the registry gives");
        Ok(())
    }
}

/// The user's `.npmrc`. A marketplace's own is never read: it could send the user's variables anywhere.
struct Settings(HashMap<String, String>);

impl Settings {
    fn read() -> Self {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{(\w+)\??\}").expect("valid"));
        let path = variable("userconfig").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".npmrc")));
        let text = path.and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default();
        let text = VARIABLE.replace_all(&text, |found: &Captures| env::var(&found[1]).unwrap_or_default());
        let settings = text.lines().filter_map(|line| line.split_once('='));
        Self(settings.map(|(key, value)| (key.trim().into(), value.trim().trim_matches(['"', '\'']).into())).collect())
    }

    fn registry_of(&self, package: &str) -> Result<String> {
        let of_scope = package.split_once('/').and_then(|(scope, _)| self.0.get(&format!("{scope}:registry")));
        let named = of_scope.cloned().or_else(|| variable("registry")).or_else(|| self.0.get("registry").cloned());
        if let Some(registry) = named {
            return Ok(registry);
        }
        let unknown = "no registry is known; install npm, or set NPM_CONFIG_REGISTRY";
        let mut npm = Command::new(which::which("npm").ok().context(unknown)?);
        let answer = process::run(npm.args(["config", "get", "registry", "--global"])).context(unknown)?;
        Ok(answer.trim().into())
    }

    /// With the credential of the longest setting, such as `//HOST/PATH/:_authToken`, that covers the URL.
    fn request(&self, url: &Url, confinement: Option<&Confinement>) -> Result<RequestBuilder> {
        ensure!(!download::is_unprotected(url), "{} is plain http; use https", download::shown(url));
        let address = format!("//{}", &url[url::Position::BeforeHost..url::Position::AfterPath]);
        let credentials = self.0.iter().filter_map(|(key, secret)| {
            let (prefix, scheme) = match key.rsplit_once(':')? {
                (prefix, "_authToken") => (prefix, "Bearer"),
                (prefix, "_auth") => (prefix, "Basic"),
                _ => return None,
            };
            let covers = prefix.starts_with("//") && address.starts_with(&format!("{}/", prefix.trim_end_matches('/')));
            covers.then(|| (prefix.len(), format!("{scheme} {secret}")))
        });
        let request = download::request(url, confinement)?;
        Ok(match credentials.max() {
            Some((_, credential)) => request.header(AUTHORIZATION, credential),
            None => request,
        })
    }
}

fn variable(setting: &str) -> Option<String> {
    let name = format!("npm_config_{setting}");
    env::var(&name).or_else(|_| env::var(name.to_uppercase())).ok().filter(|value| !value.is_empty())
}
