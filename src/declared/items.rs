//! A file taken apart into the things that are added, changed and removed one by one. Two spellings of one thing
//! become equal here.

use std::{collections::BTreeMap, fmt};

use serde_json::{Value, json};

use super::{
    file::{DeclaredGrant, DeclaredMirror, DeclaredRule, WorkspaceFile, entries},
    mistakes::{KeyPath, Mistake},
    text,
};
use crate::{
    access::model::{Duty, STABLE},
    identity::trust,
    mirrors::settings::MirrorTerms,
    package::version::VersionNumber,
    platform::{
        error::{Code, Result},
        words::wire_name,
    },
    policy::rules::RuleTerms,
    webhooks,
};

/// By the name of the variable.
pub type Secrets = BTreeMap<String, String>;

/// In the order in which they are made, since a later kind can name an earlier one. Groups' names and addresses are
/// in lowercase.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    Setting(String),
    Member(String),
    Group(String),
    Membership { group: String, email: String },
    Duty { duty: Duty, who: String },
    Collection(String),
    Mirror(String),
    CollectionPlugin { collection: String, plugin: String },
    CollectionGrant { collection: String, audience: String },
    PluginSetting { plugin: String, name: String },
    Channel { plugin: String, channel: String },
    Maintainer { plugin: String, who: String },
    TrustedJob { holder: String, issuer: String, claims: BTreeMap<String, String> },
    TrustRequirement(String),
    Grant { plugin: String, audience: String },
    Rule(String),
    Exception { rule: String, plugin: String },
    Webhook(String),
}

pub struct Entry {
    /// Null for what is only there or not.
    pub terms: Value,
    /// By the field of `terms` that holds it: the variable that names each secret.
    pub variables: BTreeMap<&'static str, String>,
    pub place: KeyPath,
}

#[derive(Default)]
pub struct Items {
    pub entries: BTreeMap<Item, Entry>,
    pub mistakes: Vec<Mistake>,
}

impl Item {
    pub fn section(&self) -> &'static str {
        match self {
            Self::Setting(_) => "settings",
            Self::Member(_) => "members",
            Self::Group(_) | Self::Membership { .. } => "groups",
            Self::Duty { .. } => "duties",
            Self::Collection(_) | Self::CollectionPlugin { .. } | Self::CollectionGrant { .. } => "collections",
            Self::Mirror(_) => "mirrors",
            Self::PluginSetting { .. } => "plugins",
            Self::Channel { .. } => "channels",
            Self::Maintainer { .. } => "maintainers",
            Self::TrustedJob { .. } | Self::TrustRequirement(_) => "trust",
            Self::Grant { .. } => "grants",
            Self::Rule(_) | Self::Exception { .. } => "rules",
            Self::Webhook(_) => "webhooks",
        }
    }

    /// The plugin that it names.
    pub fn plugin(&self) -> Option<&str> {
        match self {
            Self::CollectionPlugin { plugin, .. }
            | Self::PluginSetting { plugin, .. }
            | Self::Channel { plugin, .. }
            | Self::Maintainer { plugin, .. }
            | Self::TrustRequirement(plugin)
            | Self::Grant { plugin, .. }
            | Self::Exception { plugin, .. } => Some(plugin),
            Self::TrustedJob { holder, .. } if !holder.contains([':', '*']) => Some(holder),
            _ => None,
        }
    }

    /// The member or group that it names.
    pub fn principal(&self) -> Option<Self> {
        let audience = match self {
            Self::Membership { email, .. } => return Some(Self::Member(email.clone())),
            Self::Duty { who, .. } | Self::Maintainer { who, .. } | Self::TrustedJob { holder: who, .. } => who,
            Self::CollectionGrant { audience, .. } | Self::Grant { audience, .. } => audience,
            _ => return None,
        };
        match audience.split_once(':')? {
            ("member", email) => Some(Self::Member(email.into())),
            ("group", name) => Some(Self::Group(name.into())),
            _ => None,
        }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setting(name) => write!(f, "setting {name}"),
            Self::Member(email) => write!(f, "member {email}"),
            Self::Group(name) => write!(f, "group {name}"),
            Self::Membership { group, email } => write!(f, "{email} in group {group}"),
            Self::Duty { duty, who } => write!(f, "{who} as {}", wire_name(duty)),
            Self::Collection(name) => write!(f, "collection {name}"),
            Self::Mirror(name) => write!(f, "mirror {name}"),
            Self::CollectionPlugin { collection, plugin } => write!(f, "{plugin} in collection {collection}"),
            Self::CollectionGrant { collection, audience } => {
                write!(f, "grant of collection {collection} to {audience}")
            }
            Self::PluginSetting { plugin, name } => write!(f, "{name} of {plugin}"),
            Self::Channel { plugin, channel } => write!(f, "channel {channel} of {plugin}"),
            Self::Maintainer { plugin, who } => write!(f, "{who} as maintainer of {plugin}"),
            Self::TrustedJob { holder, issuer, claims } => {
                write!(f, "trust of {holder} in the job {} at {issuer}", text::inline(&json!(claims)))
            }
            Self::TrustRequirement(plugin) => write!(f, "trusted publishing required for {plugin}"),
            Self::Grant { plugin, audience } => write!(f, "grant of {plugin} to {audience}"),
            Self::Rule(name) => write!(f, "rule {name}"),
            Self::Exception { rule, plugin } => write!(f, "exception of {plugin} from rule {rule}"),
            Self::Webhook(name) => write!(f, "webhook {name}"),
        }
    }
}

impl Items {
    pub fn of(file: &WorkspaceFile, secrets: &Secrets) -> Self {
        let mut items = Self::default();
        for (name, value) in text::fields(&json!(file.settings)) {
            items.add(Item::Setting(name.clone()), &[name], Ok(value.clone()));
        }
        items.add_people(file);
        items.add_sharing(file);
        items.add_policy(file, secrets);
        items.add_integrations(file, secrets);
        items
    }

    fn add_people(&mut self, file: &WorkspaceFile) {
        for (email, role) in entries(&file.members) {
            self.add(Item::Member(folded(email)), &[email], Ok(json!(role)));
        }
        for (name, emails) in entries(&file.groups) {
            self.add_bare(Item::Group(folded(name)), &[name]);
            for email in emails {
                let member = folded(email.strip_prefix("member:").unwrap_or(email));
                self.add_bare(Item::Membership { group: folded(name), email: member }, &[name, email]);
            }
        }
        if let Some(duties) = &file.duties {
            for (duty, holders) in [(Duty::Reviewer, &duties.reviewer), (Duty::Auditor, &duties.auditor)] {
                for who in holders {
                    self.add_bare(Item::Duty { duty, who: folded(who) }, &[&wire_name(duty), who]);
                }
            }
        }
    }

    fn add_sharing(&mut self, file: &WorkspaceFile) {
        for (name, collection) in entries(&file.collections) {
            self.add_bare(Item::Collection(name.clone()), &[name]);
            for plugin in &collection.plugins {
                self.add_bare(
                    Item::CollectionPlugin { collection: name.clone(), plugin: plugin.clone() },
                    &[name, "plugins", plugin],
                );
            }
            for (audience, grant) in &collection.grants {
                let item = Item::CollectionGrant { collection: name.clone(), audience: folded(audience) };
                self.add(item, &[name, "grants", audience], grant_terms(grant));
            }
        }
        for (plugin, settings) in entries(&file.plugins) {
            for (name, value) in text::fields(&json!(settings)) {
                self.add(
                    Item::PluginSetting { plugin: plugin.clone(), name: name.clone() },
                    &[plugin, name],
                    Ok(value.clone()),
                );
            }
        }
        for (plugin, grants) in entries(&file.grants) {
            for (audience, grant) in grants {
                self.add(
                    Item::Grant { plugin: plugin.clone(), audience: folded(audience) },
                    &[plugin, audience],
                    grant_terms(grant),
                );
            }
        }
        for (plugin, maintainers) in entries(&file.maintainers) {
            for who in maintainers {
                self.add_bare(Item::Maintainer { plugin: plugin.clone(), who: folded(who) }, &[plugin, who]);
            }
        }
        for (plugin, channels) in entries(&file.channels) {
            for (channel, version) in channels {
                let number = VersionNumber::parse(version).map(|number| json!(number)).map_err(Into::into);
                self.add(
                    Item::Channel { plugin: plugin.clone(), channel: channel.clone() },
                    &[plugin, channel],
                    number,
                );
            }
        }
    }

    fn add_policy(&mut self, file: &WorkspaceFile, secrets: &Secrets) {
        for (name, mirror) in entries(&file.mirrors) {
            let item = Item::Mirror(name.clone());
            self.add(item.clone(), &[name], mirror_terms(mirror));
            self.add_secret(&item, "credential", mirror.credential_env.as_ref(), secrets);
        }
        for (name, rule) in entries(&file.rules) {
            self.add(Item::Rule(name.clone()), &[name], rule_terms(rule));
            for (plugin, exception) in &rule.exceptions {
                let terms = json!({ "reason": exception.reason.trim(), "expires_at": exception.expires_at });
                self.add(
                    Item::Exception { rule: name.clone(), plugin: plugin.clone() },
                    &[name, "exceptions", plugin],
                    Ok(terms),
                );
            }
        }
    }

    fn add_integrations(&mut self, file: &WorkspaceFile, secrets: &Secrets) {
        for (holder, trust) in entries(&file.trust) {
            if let Some(required) = trust.required {
                self.add(Item::TrustRequirement(holder.clone()), &[holder, "required"], Ok(json!(required)));
            }
            for (at, job) in trust.jobs.iter().enumerate() {
                let place = ["trust", holder, "jobs", &at.to_string()].map(String::from).to_vec();
                match job.terms() {
                    // A plugin may trust one job twice.
                    Ok((issuer, mut claims)) => {
                        let terms = json!(trust::take_pinned_ids(&mut claims));
                        let item = Item::TrustedJob { holder: folded(holder), issuer, claims };
                        self.entries.insert(item, Entry { terms, variables: BTreeMap::new(), place });
                    }
                    Err(refusal) => self.mistakes.push(Mistake::of_refusal(&place, refusal)),
                }
            }
        }
        for (name, webhook) in entries(&file.webhooks) {
            let item = Item::Webhook(name.clone());
            self.add(
                item.clone(),
                &[name],
                Ok(json!({ "format": webhook.format, "events": webhooks::topics(&webhook.events) })),
            );
            self.add_secret(&item, "url", Some(&webhook.url_env), secrets);
            self.add_secret(&item, "secret", webhook.secret_env.as_ref(), secrets);
        }
    }

    fn add_bare(&mut self, item: Item, keys: &[&str]) {
        self.add(item, keys, Ok(Value::Null));
    }

    /// `keys` lead to it from its section.
    fn add(&mut self, item: Item, keys: &[&str], terms: Result<Value>) {
        let place = [&[item.section()], keys].concat().into_iter().map(String::from).collect();
        let terms = match self.entries.contains_key(&item) {
            true => Err(Code::InvalidRequest.because(format!("The file has this twice, in two spellings: {item}."))),
            false => terms,
        };
        match terms {
            Ok(terms) => drop(self.entries.insert(item, Entry { terms, variables: BTreeMap::new(), place })),
            Err(refusal) => self.mistakes.push(Mistake::of_refusal(&place, refusal)),
        }
    }

    fn add_secret(&mut self, item: &Item, field: &'static str, variable: Option<&String>, secrets: &Secrets) {
        let Some((entry, variable)) = self.entries.get_mut(item).zip(variable) else { return };
        let is_name = !variable.is_empty()
            && variable.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
        if !is_name || variable.starts_with("PLUGYARD_") {
            // It is not quoted, since it may be the secret itself.
            let place = [entry.place.clone(), vec![format!("{field}_env")]].concat();
            let fix =
                "Give a name such as SLACK_URL, in capitals and not starting with PLUGYARD_, and set that variable.";
            return self.mistakes.push(Mistake {
                place,
                message: format!("{field}_env takes the name of an environment variable."),
                fix: Some(fix.into()),
            });
        }
        entry.variables.insert(field, variable.clone());
        if let Some(secret) = secrets.get(variable) {
            entry.terms[field] = secret.trim().into();
        }
    }
}

fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

fn grant_terms(grant: &DeclaredGrant) -> Result<Value> {
    Ok(json!({
        "channel": grant.channel.as_ref().filter(|channel| *channel != STABLE || grant.version.is_some()),
        "version": grant.version.as_deref().map(VersionNumber::parse).transpose()?,
        "default": grant.default.filter(|&is_default| is_default),
        "expires_at": grant.expires_at,
    }))
}

fn mirror_terms(mirror: &DeclaredMirror) -> Result<Value> {
    Ok(json!(serde_json::from_value::<MirrorTerms>(json!(mirror))?.normalized()?))
}

fn rule_terms(rule: &DeclaredRule) -> Result<Value> {
    let terms: RuleTerms = serde_json::from_value(json!(rule))?;
    terms.condition.clone().condition()?;
    Ok(json!(RuleTerms { reason: terms.reason.trim().into(), ..terms }))
}
