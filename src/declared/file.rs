//! The file's shape. A section that is left out is not managed by the file.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, NaiveDate, NaiveTime, SubsecRound, Utc};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::{Value, json};
use utoipa::{PartialSchema, ToSchema};

use crate::{
    access::{
        model::{ReviewPolicy, Role},
        topic::Topic,
    },
    identity::{trust::NewJob, workspaces::WorkspaceUpdate},
    platform::span::Span,
    policy::rules::Action,
    sharing::listings::PluginUpdate,
    webhooks::Format,
};

/// By name.
pub type Section<T> = Option<BTreeMap<String, T>>;

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceFile {
    pub settings: Option<WorkspaceUpdate>,
    /// Each address, or service account's name, with its role.
    pub members: Option<BTreeMap<String, Role>>,
    /// Each group's members.
    pub groups: Option<BTreeMap<String, BTreeSet<String>>>,
    pub duties: Option<DeclaredDuties>,
    /// By plugin.
    pub plugins: Option<BTreeMap<String, PluginUpdate>>,
    pub collections: Option<BTreeMap<String, DeclaredCollection>>,
    /// By plugin, and then by `public`, `everyone`, `group:NAME` or `member:EMAIL`.
    pub grants: Option<BTreeMap<String, BTreeMap<String, DeclaredGrant>>>,
    /// By plugin, as `group:NAME` or `member:EMAIL`.
    pub maintainers: Option<BTreeMap<String, BTreeSet<String>>>,
    /// By plugin: each channel's version. Publishing moves channels, so this is only for rebuilding a workspace.
    pub channels: Option<BTreeMap<String, BTreeMap<String, String>>>,
    pub mirrors: Option<BTreeMap<String, DeclaredMirror>>,
    pub rules: Option<BTreeMap<String, DeclaredRule>>,
    /// By plugin, or by `member:NAME` for a service account.
    pub trust: Option<BTreeMap<String, DeclaredTrust>>,
    pub webhooks: Option<BTreeMap<String, DeclaredWebhook>>,
}

/// As `group:NAME` or `member:EMAIL`.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DeclaredDuties {
    pub reviewer: BTreeSet<String>,
    pub auditor: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DeclaredCollection {
    pub plugins: BTreeSet<String>,
    /// By audience.
    pub grants: BTreeMap<String, DeclaredGrant>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclaredGrant {
    /// The channel to follow; `stable` by default.
    pub channel: Option<String>,
    /// A version to pin instead.
    pub version: Option<String>,
    /// Marks a default install.
    pub default: Option<bool>,
    pub expires_at: Option<Moment>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclaredMirror {
    pub url: String,
    /// A branch, tag or commit.
    pub r#ref: Option<String>,
    /// The plugins to take; all, if left out.
    pub only: Option<BTreeSet<String>>,
    pub every: Option<Span>,
    pub cooldown: Option<Span>,
    pub review: Option<ReviewPolicy>,
    pub collection: Option<String>,
    /// The environment variable that holds `TOKEN` or `USER:TOKEN`.
    pub credential_env: Option<String>,
}

/// With exactly one of `host`, `package`, `finding`, `power` and `license`.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclaredRule {
    pub action: Action,
    pub host: Option<String>,
    pub package: Option<String>,
    pub finding: Option<String>,
    pub power: Option<String>,
    pub license: Option<String>,
    pub reason: String,
    /// By plugin.
    #[serde(default)]
    pub exceptions: BTreeMap<String, DeclaredException>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclaredException {
    pub reason: String,
    pub expires_at: Moment,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DeclaredTrust {
    /// Whether only these jobs may publish the plugin.
    pub required: Option<bool>,
    pub jobs: Vec<NewJob>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclaredWebhook {
    /// The environment variable that holds its URL.
    pub url_env: String,
    /// The one that holds the secret of its signatures, as `whsec_…`.
    pub secret_env: Option<String>,
    #[serde(default)]
    pub format: Format,
    /// All but `audit`, if left out.
    #[serde(default)]
    pub events: Vec<Topic>,
}

/// A date, which counts from its start in UTC, or a time such as `2030-01-31T17:00:00Z`.
#[derive(Clone, Copy, Serialize, ToSchema)]
#[schema(value_type = String)]
pub struct Moment(pub DateTime<Utc>);

/// With or without quotes.
impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text,
            other => other.to_string(),
        };
        let day = written.parse::<NaiveDate>().map(|day| day.and_time(NaiveTime::MIN).and_utc());
        let moment = day.or(written.parse::<DateTime<Utc>>());
        moment
            .map(|moment| Self(moment.trunc_subsecs(6)))
            .map_err(|_| D::Error::custom("write it as 2030-01-31 or 2030-01-31T17:00:00Z"))
    }
}

impl WorkspaceFile {
    /// The names of the environment variables that hold its secrets.
    pub fn variables(&self) -> BTreeSet<&str> {
        let credentials = entries(&self.mirrors).filter_map(|(_, mirror)| mirror.credential_env.as_deref());
        let webhooks =
            entries(&self.webhooks).flat_map(|(_, webhook)| [Some(&webhook.url_env), webhook.secret_env.as_ref()]);
        credentials.chain(webhooks.flatten().map(String::as_str)).collect()
    }

    /// For editors.
    pub fn json_schema() -> Value {
        let mut parts = Vec::new();
        Self::schemas(&mut parts);
        let mut schema = json!(Self::schema());
        schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
        schema["components"] = json!({ "schemas": BTreeMap::from_iter(parts) });
        schema
    }
}

pub fn entries<T>(section: &Section<T>) -> impl Iterator<Item = (&String, &T)> {
    section.iter().flatten()
}
