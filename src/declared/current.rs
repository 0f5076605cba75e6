//! The workspace as it is, in the file's shape. What has expired, and deactivated members, are no part of it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use chrono::Utc;
use serde_json::json;
use sqlx::PgConnection;

use super::{
    file::{
        DeclaredCollection, DeclaredDuties, DeclaredGrant, DeclaredMirror, DeclaredTrust, DeclaredWebhook, Moment,
        WorkspaceFile,
    },
    items::{Item, Secrets},
};
use crate::{
    access::{
        Snapshot,
        model::{Audience, Duty, Grant, Member, Role, STABLE, Target},
    },
    identity::{
        groups, members,
        trust::{self, NewJob},
        workspaces::WorkspaceUpdate,
    },
    mirrors,
    platform::{error::Result, secrets::Keyring},
    policy::rules,
    sharing::listings::PluginUpdate,
    webhooks,
};

#[derive(Default)]
pub struct Current {
    pub file: WorkspaceFile,
    /// By the variables that `file` names. One that the server cannot decrypt is empty.
    pub secrets: Secrets,
    /// What a directory or a mirror has made. It need not be in the file, and is never pruned.
    pub managed: BTreeSet<Item>,
}

impl Current {
    pub async fn read(db: &mut PgConnection, keyring: &Keyring, snapshot: &Snapshot) -> Result<Self> {
        let mut current = Self::default();
        current.file.settings = Some(WorkspaceUpdate::of(&snapshot.workspace));
        current.read_members(db, snapshot).await?;
        current.read_groups(db, snapshot).await?;
        current.read_sharing(snapshot);
        current.read_plugins(snapshot);
        current.read_mirrors(db, keyring, snapshot).await?;
        current.read_rules(db, snapshot).await?;
        current.read_trust(db, snapshot).await?;
        current.read_webhooks(db, keyring, snapshot).await?;
        Ok(current)
    }

    async fn read_members(&mut self, db: &mut PgConnection, snapshot: &Snapshot) -> Result<()> {
        let rows = sqlx::query!(
            r#"select email, scim is not null as "is_provisioned!"
               from members m
               where workspace_id = $1 and (scim is not null or exists (select from identities where member_id = m.id))"#,
            snapshot.workspace.id.0
        );
        let mut provisioned = HashSet::new();
        for row in rows.fetch_all(db).await? {
            provisioned.extend(row.is_provisioned.then(|| row.email.clone()));
            self.managed.insert(Item::Member(row.email));
        }
        // A directory knows no roles, so any but the usual one is the admins' doing.
        let is_listed = |member: &&Member| {
            let is_the_directorys = provisioned.contains(&member.email) && member.role == Role::Member;
            !is_the_directorys && !members::SYSTEM_ACCOUNTS.contains(&member.email.as_str())
        };
        self.file.members =
            Some(active(snapshot).filter(is_listed).map(|member| (member.email.clone(), member.role)).collect());
        Ok(())
    }

    async fn read_groups(&mut self, db: &mut PgConnection, snapshot: &Snapshot) -> Result<()> {
        let mut declared = BTreeMap::new();
        for (&id, name) in &snapshot.groups {
            let within = active(snapshot).filter(|member| member.groups.contains(&id));
            let mut emails: BTreeSet<String> = within.map(|member| member.email.clone()).collect();
            if snapshot.managed_groups.contains_key(&id) {
                self.managed.insert(Item::Group(name.to_lowercase()));
                for email in groups::added_by_directory(&mut *db, id).await? {
                    emails.remove(&email);
                    self.managed.insert(Item::Membership { group: name.to_lowercase(), email });
                }
            }
            declared.insert(name.clone(), emails);
        }
        self.file.groups = Some(declared);
        Ok(())
    }

    fn read_sharing(&mut self, snapshot: &Snapshot) {
        let holders =
            |duty| names(snapshot, snapshot.duties.iter().filter(|(own, _)| *own == duty).map(|&(_, holder)| holder));
        self.file.duties = Some(DeclaredDuties { reviewer: holders(Duty::Reviewer), auditor: holders(Duty::Auditor) });

        let collections = self.file.collections.insert(BTreeMap::new());
        for collection in snapshot.collections.values() {
            let plugins = collection.plugins.iter().map(ToString::to_string).collect();
            collections.insert(
                collection.name.clone(),
                DeclaredCollection { plugins, grants: grants(snapshot, &collection.grants) },
            );
        }

        let mut all_grants = BTreeMap::new();
        let mut maintainers = BTreeMap::new();
        let mut channels = BTreeMap::new();
        for plugin in
            snapshot.plugins.values().filter(|plugin| plugin.versions.iter().any(|version| !version.is_deleted))
        {
            let name = plugin.name.to_string();
            all_grants.insert(
                name.clone(),
                grants(snapshot, plugin.grants.iter().filter(|grant| grant.collection.is_none())),
            );
            maintainers.insert(name.clone(), names(snapshot, plugin.maintainers.iter().copied()));
            let heads = plugin
                .channels
                .keys()
                .filter_map(|channel| Some((channel.clone(), plugin.on_channel(channel)?.number.to_string())));
            channels.insert(name, BTreeMap::from_iter(heads));
        }
        all_grants.retain(|_, grants| !grants.is_empty());
        maintainers.retain(|_, names| !names.is_empty());
        channels.retain(|_, heads| !heads.is_empty());
        self.file.grants = Some(all_grants);
        self.file.maintainers = Some(maintainers);
        self.file.channels = Some(channels);
    }

    fn read_plugins(&mut self, snapshot: &Snapshot) {
        let with_settings = snapshot.plugins.values().filter(|plugin| plugin.is_listed || plugin.issues_url.is_some());
        let settings = with_settings.map(|plugin| {
            let listed = plugin.is_listed.then_some(true);
            (plugin.name.to_string(), PluginUpdate { listed, issues_url: plugin.issues_url.clone() })
        });
        self.file.plugins = Some(settings.collect());
    }

    async fn read_mirrors(&mut self, db: &mut PgConnection, keyring: &Keyring, snapshot: &Snapshot) -> Result<()> {
        let mut declared = BTreeMap::new();
        for mirror in mirrors::settings::all(&mut *db, snapshot.workspace.id).await? {
            if let Some(collection) = &mirror.terms.collection {
                for plugin in mirrors::status::plugins_of(&mut *db, &mirror).await? {
                    if mirror.terms.takes(&plugin) {
                        self.managed.insert(Item::CollectionPlugin { collection: collection.clone(), plugin });
                    }
                }
            }
            let credential =
                mirror.encrypted_credential.map(|stored| keyring.decrypt(&stored, "It").unwrap_or_default());
            let terms = mirror.terms;
            let entry = DeclaredMirror {
                url: terms.url,
                r#ref: terms.revision,
                only: terms.only,
                every: terms.every,
                cooldown: terms.cooldown,
                review: terms.review,
                collection: terms.collection,
                credential_env: credential.map(|secret| self.variable("mirror", &mirror.name, "credential", secret)),
            };
            declared.insert(mirror.name, entry);
        }
        self.file.mirrors = Some(declared);
        Ok(())
    }

    async fn read_rules(&mut self, db: &mut PgConnection, snapshot: &Snapshot) -> Result<()> {
        let declared = self.file.rules.insert(BTreeMap::new());
        for rule in rules::views(db, snapshot.workspace.id).await? {
            let mut entry = json!(rule.terms);
            for exception in rule.exceptions.iter().filter(|exception| exception.expires_at > Utc::now()) {
                entry["exceptions"][&exception.plugin] =
                    json!({ "reason": exception.reason, "expires_at": exception.expires_at });
            }
            declared.insert(rule.name, serde_json::from_value(entry)?);
        }
        Ok(())
    }

    async fn read_trust(&mut self, db: &mut PgConnection, snapshot: &Snapshot) -> Result<()> {
        let declared = self.file.trust.insert(BTreeMap::<_, DeclaredTrust>::new());
        for plugin in snapshot.plugins.values().filter(|plugin| plugin.requires_trust) {
            declared.entry(plugin.name.to_string()).or_default().required = Some(true);
        }
        for (holder, job) in trust::all(db, snapshot.workspace.id).await? {
            let job = NewJob { issuer: Some(job.issuer), claims: job.claims, ..NewJob::default() };
            declared.entry(holder).or_default().jobs.push(job);
        }
        Ok(())
    }

    async fn read_webhooks(&mut self, db: &mut PgConnection, keyring: &Keyring, snapshot: &Snapshot) -> Result<()> {
        let mut declared = BTreeMap::new();
        for (name, terms) in webhooks::named::all(db, keyring, snapshot.workspace.id).await? {
            let short = name.strip_prefix("webhook-").filter(|rest| rest.parse::<u64>().is_ok()).unwrap_or(&name);
            let secret_env = self.variable("webhook", short, "secret", terms.secret.unwrap_or_default());
            let entry = DeclaredWebhook {
                url_env: self.variable("webhook", short, "url", terms.url),
                secret_env: Some(secret_env),
                format: terms.format,
                events: terms.events,
            };
            declared.insert(name, entry);
        }
        self.file.webhooks = Some(declared);
        Ok(())
    }

    /// Keeps the secret, and returns the name that stands for it.
    fn variable(&mut self, kind: &str, name: &str, part: &str, secret: String) -> String {
        let mut variable = format!("{kind}_{name}_{part}").to_uppercase().replace('-', "_");
        while self.secrets.contains_key(&variable) {
            variable.push('_');
        }
        self.secrets.insert(variable.clone(), secret);
        variable
    }
}

fn active(snapshot: &Snapshot) -> impl Iterator<Item = &Member> {
    snapshot.members.values().map(|member| &**member).filter(|member| member.is_active())
}

fn is_there(snapshot: &Snapshot, audience: Audience) -> bool {
    !matches!(audience, Audience::Member(id) if !snapshot.members[&id].is_active())
}

fn names(snapshot: &Snapshot, audiences: impl Iterator<Item = Audience>) -> BTreeSet<String> {
    audiences
        .filter(|&audience| is_there(snapshot, audience))
        .map(|audience| snapshot.audience_name(audience))
        .collect()
}

fn grants<'a>(snapshot: &Snapshot, grants: impl IntoIterator<Item = &'a Grant>) -> BTreeMap<String, DeclaredGrant> {
    let standing =
        grants.into_iter().filter(|grant| grant.is_current(Utc::now()) && is_there(snapshot, grant.audience));
    let declared = standing.map(|grant| {
        let (channel, version) = match &grant.target {
            Target::Channel(channel) => (Some(channel.clone()).filter(|channel| channel != STABLE), None),
            Target::Pin(pin) => (None, Some(pin.number.to_string())),
        };
        let terms = DeclaredGrant {
            channel,
            version,
            default: grant.is_default.then_some(true),
            expires_at: grant.expires_at.map(Moment),
        };
        (snapshot.audience_name(grant.audience), terms)
    });
    declared.collect()
}
