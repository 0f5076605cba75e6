//! What a version names or has.
//!
//! A fact's key is words from the general to the particular, each followed by a space: `host example bad cdn `. So
//! whatever covers it, such as its domain or its package at any version, is a prefix, and one index serves all.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor};
use utoipa::ToSchema;

use crate::{
    access::model::VersionId,
    package::{
        inventory::{Inventory, Name, PackageUrl},
        powers::PowerKind,
    },
    platform::{error::Result, words::wire_name},
    translator::report::Report,
};

/// For a plugin that has a licence in neither its manifest nor a file.
const NO_LICENSE: &str = "none";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum FactKind {
    Host,
    Package,
    Image,
    Finding,
    Power,
    License,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Fact {
    pub kind: FactKind,
    /// A host's name, a package URL, a finding's code, a power's kind or a licence.
    pub value: String,
    #[serde(skip)]
    pub key: String,
    pub path: Option<String>,
    pub line: Option<i32>,
}

impl Fact {
    fn new(kind: FactKind, value: &str, key: String) -> Self {
        Self { kind, value: value.into(), key, path: None, line: None }
    }

    pub fn place(&self) -> String {
        place(self.path.as_deref(), self.line)
    }
}

/// `path:line`, as far as it is known.
pub fn place(path: Option<&str>, line: Option<i32>) -> String {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    format!("{}{line}", path.unwrap_or_default())
}

pub fn of(report: &Report, inventory: &Inventory) -> Vec<Fact> {
    let mut facts = Vec::new();
    for (name, places) in &inventory.names {
        let fact = match name {
            Name::Host(host) => Fact::new(FactKind::Host, host, host_key(host)),
            Name::Package(package) => {
                let kind = if package.is_image() { FactKind::Image } else { FactKind::Package };
                Fact::new(kind, &package.to_string(), package_key(package))
            }
        };
        for place in places {
            facts.push(Fact { path: Some(place.path.clone()), line: Some(place.line as i32), ..fact.clone() });
        }
    }
    let mut seen = HashSet::new();
    for finding in report.findings.iter().filter(|finding| seen.insert(&finding.code)) {
        let fact = Fact::new(FactKind::Finding, &finding.code, key(["finding", &finding.code]));
        facts.push(Fact { path: finding.path.clone(), line: finding.line.map(|line| line as i32), ..fact });
    }
    for kind in BTreeSet::from_iter(report.powers.iter().map(|power| power.kind)) {
        facts.push(Fact::new(FactKind::Power, &wire_name(kind), power_key(kind)));
    }
    for (path, license) in &inventory.licenses {
        facts.push(Fact { path: Some(path.clone()), ..Fact::new(FactKind::License, license, license_key(license)) });
    }
    let unlicensed = inventory.licenses.is_empty().then_some(NO_LICENSE);
    for license in licenses(report.about.license.as_deref().or(unlicensed).unwrap_or_default()) {
        facts.push(Fact::new(FactKind::License, &license, license_key(&license)));
    }
    facts
}

/// Each of an SPDX expression's.
fn licenses(expression: &str) -> Vec<String> {
    let words: Vec<&str> = expression.split([' ', '(', ')']).filter(|word| !word.is_empty()).collect();
    let terms = words.split(|word| ["OR", "AND"].contains(&word.to_uppercase().as_str()));
    terms.map(|term| term.join(" ")).filter(|term| !term.is_empty()).collect()
}

pub(super) fn key<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().flat_map(|word| [word, " "]).collect()
}

pub(super) fn host_key(host: &str) -> String {
    key(["host"].into_iter().chain(host.rsplit('.')))
}

pub(super) fn package_key(package: &PackageUrl) -> String {
    key(["package", &package.name, &wire_name(package.ecosystem)].into_iter().chain(package.version.as_deref()))
}

pub(super) fn power_key(kind: PowerKind) -> String {
    key(["power", &wire_name(kind)])
}

/// So `GPL` covers `GPL-3.0-only`, and not `LGPL-2.1`.
pub(super) fn license_key(license: &str) -> String {
    key(["license"].into_iter().chain(license.to_lowercase().split(['-', ' ', '+']).filter(|word| !word.is_empty())))
}

/// In place of those that the version has.
pub async fn store(db: &mut PgConnection, version: VersionId, facts: &[Fact]) -> Result<()> {
    sqlx::query!("delete from facts where version_id = $1", version.0).execute(&mut *db).await?;
    let kinds: Vec<FactKind> = facts.iter().map(|fact| fact.kind).collect();
    let values: Vec<&str> = facts.iter().map(|fact| fact.value.as_str()).collect();
    let keys: Vec<&str> = facts.iter().map(|fact| fact.key.as_str()).collect();
    let paths: Vec<Option<&str>> = facts.iter().map(|fact| fact.path.as_deref()).collect();
    let lines: Vec<Option<i32>> = facts.iter().map(|fact| fact.line).collect();
    sqlx::query!(
        "insert into facts (version_id, kind, value, key, path, line)
         select $1, *
         from unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::integer[])",
        version.0,
        &kinds as _,
        &values as _,
        &keys as _,
        &paths as _,
        &lines as _
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The hosts, packages and images that a version names and the other does not, each with its first place.
pub async fn inventory(db: impl PgExecutor<'_>, version: VersionId, other: Option<VersionId>) -> Result<Vec<Fact>> {
    let facts = sqlx::query_as!(
        Fact,
        r#"select distinct on (kind, value) kind as "kind: FactKind", value, key, path, line
           from facts
           where version_id = $1
             and kind in ('host', 'package', 'image')
             and value not in (select value from facts where version_id = $2)
           order by kind, value, path, line"#,
        version.0,
        other.map(|other| other.0)
    );
    Ok(facts.fetch_all(db).await?)
}

pub async fn of_version(db: impl PgExecutor<'_>, version: VersionId) -> Result<Vec<Fact>> {
    let facts = sqlx::query_as!(
        Fact,
        r#"select kind as "kind: FactKind", value, key, path, line from facts where version_id = $1"#,
        version.0
    );
    Ok(facts.fetch_all(db).await?)
}
