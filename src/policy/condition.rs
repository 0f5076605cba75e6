//! What a rule, or a question to the inventory, is about.

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::facts;
use crate::{
    package::{
        inventory::{Ecosystem, PackageUrl, normalize_host},
        powers::PowerKind,
        report,
    },
    platform::{
        error::{Code, Error, Result},
        input,
        words::shorten,
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Host(String),
    Package(String),
    Finding(String),
    Power(String),
    License(String),
}

/// Exactly one of these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::Args)]
#[group(required = true, multiple = false)]
pub struct ConditionFields {
    /// A host, with its subdomains
    #[arg(long)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// A package or an image, by its name or as a package URL such as pkg:npm/NAME@1.2.3
    #[arg(long)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// A finding's code, such as piped_download
    #[arg(long, value_name = "CODE")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<String>,
    /// A kind of power, such as hook or local_server
    #[arg(long, value_name = "KIND")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub power: Option<String>,
    /// An SPDX identifier or its start, such as GPL; or none
    #[arg(long)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub license: Option<String>,
}

impl ConditionFields {
    pub fn condition(self) -> Result<Condition> {
        let given = [
            self.host.map(Condition::Host),
            self.package.map(Condition::Package),
            self.finding.map(Condition::Finding),
            self.power.map(Condition::Power),
            self.license.map(Condition::License),
        ];
        match &Vec::from_iter(given.into_iter().flatten())[..] {
            [one] => one.prefixes().map(|_| one.clone()),
            _ => Err(invalid("Give exactly one of `host`, `package`, `finding`, `power` and `license`.")),
        }
    }
}

impl From<&Condition> for ConditionFields {
    fn from(condition: &Condition) -> Self {
        serde_json::from_value(json!(condition)).expect("each kind is a field")
    }
}

impl ConditionFields {
    /// Of the field that is given.
    pub fn kind_and_value(&self) -> (String, String) {
        let fields = json!(self);
        let given = fields.as_object().and_then(|fields| fields.iter().next());
        given.map(|(kind, value)| (kind.clone(), value.as_str().unwrap_or_default().into())).unwrap_or_default()
    }

    pub fn in_words(&self) -> String {
        let (kind, value) = self.kind_and_value();
        format!("{kind} {value}")
    }
}

impl Condition {
    /// For a package at one version: the keys of its uses that name none, which may have fetched that one.
    pub fn unpinned_keys(&self) -> Result<Vec<String>> {
        let prefixes = if matches!(self, Self::Package(_)) { self.prefixes()? } else { Vec::new() };
        let pinned = prefixes.iter().filter(|prefix| prefix.split_whitespace().count() > 3);
        Ok(pinned.map(|prefix| facts::key(prefix.split_whitespace().take(3))).collect())
    }

    /// It matches the facts whose keys start with one of these.
    pub fn prefixes(&self) -> Result<Vec<String>> {
        match self {
            Self::Host(host) => host_prefix(input::label("host", host, 2000)?).map(|prefix| vec![prefix]),
            Self::Package(package) => package_prefixes(input::label("package", package, 500)?),
            Self::Finding(code)
                if report::Code::ALL.iter().any(|known| known.is_stored() && known.as_str() == code) =>
            {
                Ok(vec![facts::key(["finding", code])])
            }
            Self::Finding(_) => Err(invalid(
                "Give `finding` as the code of a finding about a version's own files, such as piped_download.",
            )),
            Self::Power(kind) => match serde_json::from_value::<PowerKind>(json!(kind)) {
                Ok(kind) => Ok(vec![facts::power_key(kind)]),
                Err(error) => Err(invalid(shorten(&format!("`power` is not right: {error}."), 400))),
            },
            Self::License(license) if license.contains(char::is_alphanumeric) => {
                Ok(vec![facts::license_key(input::label("license", license, 100)?)])
            }
            Self::License(_) => Err(invalid("Give `license` as an SPDX identifier, such as GPL-3.0, or as none.")),
        }
    }
}

/// People paste a URL, or write `*.example.com`.
fn host_prefix(written: &str) -> Result<String> {
    let address = written.split_once("://").map_or(written, |(_, rest)| rest).replace("*.", "").replace("[.]", ".");
    let url = url::Url::parse(&format!("https://{address}")).ok();
    let host = url.as_ref().and_then(url::Url::host_str).map(|host| host.trim_matches('.'));
    // A top-level domain names no host, and covers many.
    let is_top_level = |host: &&str| !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphabetic());
    let host = host.and_then(normalize_host).or(host.filter(is_top_level).map(Into::into));
    host.map(|host| facts::host_key(&host)).ok_or_else(|| invalid("Give `host` as a name such as cdn.example.com."))
}

/// A bare name stands for that name in every registry, as each would spell it.
fn package_prefixes(written: &str) -> Result<Vec<String>> {
    if written.starts_with("pkg:") {
        return Ok(vec![facts::package_key(&written.parse().map_err(invalid)?)]);
    }
    let readings = Ecosystem::ALL.into_iter().filter_map(|ecosystem| PackageUrl::of_spec(ecosystem, written));
    let readings: Vec<PackageUrl> = readings.filter(|_| !written.contains(' ')).collect();
    // With a version, a registry that would write it otherwise must not widen the question to every version.
    let has_version = readings.iter().any(|package| package.version.is_some());
    let meant = readings.iter().filter(|package| package.version.is_some() == has_version);
    let prefixes: Vec<String> = meant.map(facts::package_key).collect();
    if prefixes.is_empty() {
        return Err(invalid("Give `package` as a name such as firebase-tools, or as pkg:npm/firebase-tools."));
    }
    Ok(prefixes)
}

fn invalid(message: impl Into<String>) -> Error {
    Code::InvalidRequest.because(message)
}

#[test]
fn a_condition_covers_what_is_below_it_and_no_look_alike() {
    let covers =
        |condition: Condition, key: String| condition.prefixes().unwrap().iter().any(|one| key.starts_with(one));
    let host = |asked: &str, named| covers(Condition::Host(asked.into()), facts::host_key(named));
    for asked in ["bad.example", "*.Bad.Example.", "https://cdn.bad.example:8443/i.sh", "example", "bad[.]example"] {
        assert!(host(asked, "cdn.bad.example"), "{asked}");
    }
    assert!(!host("bad.example", "notbad.example") && !host("bad.example", "bad.example.com"));

    let package = |asked: &str, named: &str| {
        covers(Condition::Package(asked.into()), facts::package_key(&named.parse().unwrap()))
    };
    assert!(package("My_Tool", "pkg:pypi/my-tool@1.0") && package("@a/b", "pkg:npm/%40a/b"));
    assert!(package("ghcr.io/a/b", "pkg:docker/a/b@1") && package("a@1.2.3", "pkg:npm/a@1.2.3"));
    assert!(!package("lodash-get", "pkg:npm/lodash.get") && !package("fire", "pkg:npm/firebase"));
    assert!(!package("a@1.2.3", "pkg:npm/a@1.2.30") && !package("pkg:npm/a", "pkg:pypi/a"));

    let license = |asked: &str, named| covers(Condition::License(asked.into()), facts::license_key(named));
    assert!(license("gpl", "GPL-3.0-only") && license("GPL-3.0", "GPL-3.0+") && !license("GPL", "LGPL-2.1"));
}
