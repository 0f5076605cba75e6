//! The registry's signed word on one build, as an in-toto statement (https://github.com/in-toto/attestation).

use std::{collections::BTreeMap, sync::LazyLock};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{envelope::Envelope, keys};
use crate::{
    access::{Caller, Registry, model::VersionState},
    catalog::{browse, files::Files},
    identity::trust::exchange::Provenance,
    package::{digest, name::PluginName, version::VersionNumber},
    platform::{
        cache::Cache,
        error::{Code, Error, Result},
        words::wire_name,
    },
};

pub const PREDICATE_TYPE: &str = "urn:plugyard:attestation:build:v1";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";

/// By the key in storage, under which nothing ever changes.
static DIRECTORY_DIGESTS: LazyLock<Cache<String, String>> = LazyLock::new(|| Cache::new("digests", 1, String::len));

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    #[serde(rename = "_type")]
    kind: String,
    /// The author's archive, and the served files.
    pub subject: Vec<Subject>,
    pub predicate_type: String,
    pub predicate: Predicate,
}

#[derive(Serialize, Deserialize)]
pub struct Subject {
    pub name: String,
    /// By algorithm.
    pub digest: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Predicate {
    /// The workspace's URL.
    pub registry: String,
    pub plugin: PluginName,
    pub version: VersionNumber,
    /// The number that clients get it under.
    pub build: VersionNumber,
    pub translator: i32,
    pub built_at: DateTime<Utc>,
    /// On the publisher's word, unless `mirror` says that the server fetched it.
    pub origin: Option<String>,
    pub origin_commit: Option<String>,
    pub mirror: Option<String>,
    /// What the issuer of a trusted CI job said of it.
    pub trusted_job: Option<Provenance>,
    /// Null for a guest, as the approver is.
    pub publisher: Option<String>,
    pub published_at: DateTime<Utc>,
    pub reviewed: bool,
    pub approver: Option<String>,
}

impl Statement {
    pub fn has_digest(&self, algorithm: &str, value: &str) -> bool {
        self.subject.iter().any(|subject| subject.digest.get(algorithm).is_some_and(|own| own == value))
    }
}

/// Of the build that is served of a version, or of a later build by its own number.
pub async fn of(registry: &Registry, caller: &Caller, name: &str, number: &str) -> Result<Envelope> {
    let plugin = caller.plugin(name)?;
    let (version, build) = match caller.version(plugin, number) {
        Ok(_) => caller.download(name, number).map(|(_, version)| (version, &version.build))?,
        Err(_) => caller.download_build(name, number)?,
    };
    // A signature would pass for an approval.
    if let Some(state) = [version.state, build.state]
        .into_iter()
        .find(|state| !matches!(state, VersionState::Released | VersionState::Yanked))
    {
        return Err(Code::VersionUnavailable
            .because(format!("{name} {number} is {}, and only what is served is attested.", wire_name(state))));
    }
    let view = browse::version(registry, caller, name, &version.number.to_string(), None).await?;
    let row = sqlx::query!(
        "select translator, built_at,
             coalesce(approved_by, (select approved_by from builds where version_id = $2 order by id limit 1)) as approver
         from builds
         where id = $1",
        build.id.0, version.id.0
    );
    let row = row.fetch_one(&registry.db).await?;
    let digest_files =
        || async { Ok(digest::of_directory(&Files::digests(registry, caller.requester(), build).await?)) };
    let files = DIRECTORY_DIGESTS.get_or_make(build.storage_key.clone(), digest_files).await?;
    let archive =
        Subject { name: format!("{name}-{}.tar.gz", version.number), digest: [("sha256".into(), view.sha256)].into() };
    let served = Subject {
        name: format!("{name}@{}", build.number),
        digest: [
            ("dirHash".into(), files),
            ("gitTree".into(), build.tree.to_string()),
            ("gitCommit".into(), build.commit.to_string()),
        ]
        .into(),
    };
    let predicate = Predicate {
        registry: registry.public_url.workspace(&caller.snapshot.workspace.name),
        plugin: plugin.name.clone(),
        version: version.number.clone(),
        build: build.number.clone(),
        translator: row.translator,
        built_at: row.built_at,
        origin: view.origin,
        origin_commit: view.origin_commit,
        mirror: view.mirror,
        trusted_job: view.provenance,
        publisher: view.published_by,
        published_at: view.published_at,
        reviewed: row.approver.is_some(),
        approver: row.approver.filter(|_| browse::sees_people(caller, plugin)),
    };
    let statement = Statement {
        kind: STATEMENT_TYPE.into(),
        subject: vec![archive, served],
        predicate_type: PREDICATE_TYPE.into(),
        predicate,
    };
    Envelope::sign(&serde_json::to_vec(&statement)?, &keys::current(&registry.db, &registry.keyring).await?)
        .map_err(Error::internal)
}
