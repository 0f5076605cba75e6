//! A package or an image, as a package URL (https://github.com/package-url/purl-spec).

use std::{fmt, str::FromStr, sync::LazyLock};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::pattern;
use crate::{package::refusal::Result, platform::words::wire_name};

const LONGEST: usize = 250;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'/').remove(b':');

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ecosystem {
    Npm,
    Pypi,
    Cargo,
    Golang,
    Gem,
    Nuget,
    Brew,
    Deb,
    Github,
    #[serde(alias = "oci")]
    Docker,
}

impl Ecosystem {
    pub const ALL: [Self; 10] = [
        Self::Npm,
        Self::Pypi,
        Self::Cargo,
        Self::Golang,
        Self::Gem,
        Self::Nuget,
        Self::Brew,
        Self::Deb,
        Self::Github,
        Self::Docker,
    ];
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PackageUrl {
    pub ecosystem: Ecosystem,
    /// With its scope or namespace, spelt as its registry compares names.
    pub name: String,
    /// Only an exact one, or an image's tag.
    pub version: Option<String>,
    /// Of an image that is not on the default one.
    pub registry: Option<String>,
}

impl PackageUrl {
    /// `None` for what cannot be a package's name, such as a path or a placeholder.
    pub fn new(ecosystem: Ecosystem, name: &str, version: Option<&str>) -> Option<Self> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)^@?[A-Za-z0-9][\w.+-]*(/\w[\w.+-]*)*$"));
        static EXACT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)^v?[0-9]+\.[0-9]+[\w.+-]*$"));
        static SEPARATORS: LazyLock<Regex> = LazyLock::new(|| pattern(r"[-_.]+"));
        let slashes = name.matches('/').count();
        let has_right_shape = match ecosystem {
            Ecosystem::Npm => slashes == usize::from(name.starts_with('@')),
            Ecosystem::Golang => slashes > 0 && name.split('/').next().is_some_and(|host| host.contains('.')),
            Ecosystem::Github => slashes == 1,
            Ecosystem::Brew | Ecosystem::Docker => !name.starts_with('@'),
            _ => slashes == 0 && !name.starts_with('@'),
        };
        if !has_right_shape || name.len() > LONGEST || !NAME.is_match(name) {
            return None;
        }
        let name = match ecosystem {
            Ecosystem::Pypi => SEPARATORS.replace_all(name, "-").to_lowercase(),
            Ecosystem::Docker => name.strip_prefix("library/").unwrap_or(name).to_lowercase(),
            _ => name.to_lowercase(),
        };
        let is_tag = |version: &str| version != "latest" && NAME.is_match(&version.replace(':', "-"));
        let version = version.filter(|version| match ecosystem {
            Ecosystem::Docker | Ecosystem::Github => is_tag(version),
            _ => EXACT.is_match(version) && !version.ends_with(".x"),
        });
        let version = version.filter(|version| version.len() <= LONGEST).map(Into::into);
        Some(Self { ecosystem, name, version, registry: None })
    }

    /// As an installer takes it: `name@1.2.3`, `name[extra]==1.2` or `host/name:tag`.
    pub fn of_spec(ecosystem: Ecosystem, spec: &str) -> Option<Self> {
        match ecosystem {
            Ecosystem::Docker => Self::of_image(spec),
            Ecosystem::Pypi => {
                let name = spec.split(['[', '=', '<', '>', '~', '!', '@', ';', ' ']).next()?;
                let version = spec.split_once("==").or(spec.split_once('@')).map(|(_, rest)| rest.trim_start());
                let is_file = [".txt", ".whl", ".py", ".toml", ".gz"].iter().any(|ending| name.ends_with(ending));
                let version = version.and_then(|version| version.split([';', ' ', ',']).next());
                Self::new(ecosystem, name, version).filter(|_| !is_file)
            }
            Ecosystem::Npm if spec.starts_with("github:") => {
                let repository = &spec["github:".len()..];
                let (name, commit) = repository.split_once('#').map_or((repository, None), |(a, b)| (a, Some(b)));
                Self::new(Ecosystem::Github, name, commit)
            }
            // An alias installs the package after it.
            _ => match spec.rsplit("npm:").next()?.rsplit_once('@') {
                Some((name, version)) if !name.is_empty() => Self::new(ecosystem, name, Some(version)),
                _ => Self::new(ecosystem, spec.rsplit("npm:").next()?, None),
            },
        }
    }

    fn of_image(spec: &str) -> Option<Self> {
        let (registry, rest) = match spec.split_once('/') {
            Some((first, rest)) if first.contains(['.', ':']) && !first.starts_with('.') => (Some(first), rest),
            _ => (None, spec),
        };
        let name = rest.split([':', '@']).next()?;
        let version = rest.split_once('@').or(rest.split_once(':')).map(|(_, version)| version);
        if registry.is_some_and(|host| super::hosts::of_address(host).is_none()) {
            return None;
        }
        let registry = registry.filter(|host| !matches!(*host, "docker.io" | "index.docker.io"));
        Some(Self { registry: registry.map(str::to_lowercase), ..Self::new(Ecosystem::Docker, name, version)? })
    }

    pub fn is_image(&self) -> bool {
        self.ecosystem == Ecosystem::Docker
    }
}

impl fmt::Display for PackageUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pkg:{}/{}", wire_name(self.ecosystem), utf8_percent_encode(&self.name, ESCAPED))?;
        if let Some(version) = &self.version {
            write!(f, "@{}", utf8_percent_encode(version, ESCAPED))?;
        }
        if let Some(registry) = &self.registry {
            write!(f, "?repository_url={registry}")?;
        }
        Ok(())
    }
}

impl FromStr for PackageUrl {
    type Err = &'static str;

    fn from_str(raw: &str) -> Result<Self, Self::Err> {
        let malformed = "Write a package URL as pkg:npm/NAME or pkg:pypi/NAME@1.2.3.";
        let (body, qualifiers) = raw.split_once('?').unwrap_or((raw, ""));
        let (kind, rest) = body.strip_prefix("pkg:").and_then(|body| body.split_once('/')).ok_or(malformed)?;
        let ecosystem = serde_json::from_value(kind.to_lowercase().into())
            .map_err(|_| "The inventory knows npm, pypi, cargo, golang, gem, nuget, brew, deb, github and docker.")?;
        let rest = percent_decode_str(rest).decode_utf8_lossy();
        let (name, version) = match rest.rsplit_once('@') {
            Some((name, version)) if !name.is_empty() => (name, Some(version)),
            _ => (&*rest, None),
        };
        let package = Self::new(ecosystem, name, version).ok_or(malformed)?;
        if package.version.as_deref() != version {
            return Err("Give the package an exact version, such as 1.2.3, or none.");
        }
        let registry = qualifiers.split('&').find_map(|pair| pair.strip_prefix("repository_url="));
        Ok(Self { registry: registry.map(Into::into), ..package })
    }
}
