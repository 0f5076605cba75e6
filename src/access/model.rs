//! A workspace at one revision: all that a decision about access needs.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use super::settings::{ReviewPolicy, SkillBudget};
use super::{history::History, plugins::Plugins};
use crate::{
    clients::PerClient,
    git::ObjectId,
    package::{name::PluginName, version::VersionNumber},
};

pub const STABLE: &str = "stable";
pub const BETA: &str = "beta";

pub fn is_usual_channel(name: &str) -> bool {
    name == STABLE || name == BETA
}

macro_rules! ids {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub i64);
    )*};
}

ids!(WorkspaceId, MemberId, GroupId, TokenId, PluginId, VersionId, BuildId, CollectionId);

/// What a change leaves alone is shared with the snapshot before.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub workspace: Workspace,
    pub members: Arc<BTreeMap<MemberId, Arc<Member>>>,
    pub groups: BTreeMap<GroupId, String>,
    /// Those that cannot be changed by hand.
    pub managed_groups: BTreeMap<GroupId, Manager>,
    /// By hash.
    pub tokens: Arc<HashMap<Vec<u8>, Arc<Token>>>,
    /// Those that end by themselves, the soonest first.
    pub tokens_by_end: Arc<[Arc<Token>]>,
    pub plugins: Arc<Plugins>,
    pub collections: BTreeMap<CollectionId, Collection>,
    /// The members and groups that have each.
    pub duties: Vec<(Duty, Audience)>,
    /// How many versions await review.
    pub held: usize,
    pub history: History,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Workspace {
    pub id: WorkspaceId,
    pub name: String,
    pub display_name: String,
    pub public_sharing: bool,
    pub force_remove: bool,
    /// Whether a plain member may create plugins.
    pub member_publishing: bool,
    /// Those whose marketplace files its feeds hold.
    pub clients: PerClient<bool>,
    pub review: ReviewPolicy,
    pub skill_budget: SkillBudget,
    /// Since when the use of skills is counted, if it is.
    pub counting_since: Option<DateTime<Utc>>,
    pub revision: i64,
}

/// Each role may do what those before it may.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, sqlx::Type, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Role {
    /// Outside `everyone`, and sees no member list
    Guest,
    /// Gets what is shared with everyone
    Member,
    /// May create plugins
    Publisher,
    /// May do everything
    Admin,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub id: MemberId,
    pub email: String,
    pub role: Role,
    pub groups: BTreeSet<GroupId>,
    pub deactivated_revision: Option<i64>,
}

impl Member {
    pub fn is_active(&self) -> bool {
        self.deactivated_revision.is_none()
    }

    pub fn is_service_account(&self) -> bool {
        !self.email.contains('@')
    }
}

/// What a member may do beside their role.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, sqlx::Type, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Duty {
    /// Approves and rejects held versions
    Reviewer,
    /// Reads everything, and changes nothing
    Auditor,
}

/// What keeps a group's name and members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Manager {
    /// The identity provider's groups claim, at each sign-in.
    Sso,
    Scim,
}

/// Each scope includes those before it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, sqlx::Type, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Scope {
    /// Read and install
    Install,
    /// Also publish, move channels and share
    Publish,
    /// Also manage the workspace
    Admin,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub id: TokenId,
    /// The SHA-256 of the secret.
    pub hash: Vec<u8>,
    pub member: MemberId,
    pub scope: Scope,
    pub expires_at: Option<DateTime<Utc>>,
    pub revoked_revision: Option<i64>,
    /// If it is limited: the only plugins that it reads and changes.
    pub plugins: Option<Box<[String]>>,
    /// Whether a trusted CI job got it for its identity token.
    pub is_exchanged: bool,
}

impl Token {
    pub fn covers(&self, plugin: &str) -> bool {
        self.plugins.as_ref().is_none_or(|names| names.iter().any(|name| name_covers(name, plugin)))
    }
}

/// Only a trusted job's token has a name that ends in `*`.
pub fn name_covers(name: &str, plugin: &str) -> bool {
    name.strip_suffix('*').map_or(name == plugin, |start| plugin.starts_with(start))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plugin {
    pub id: PluginId,
    pub name: PluginName,
    pub was_public: bool,
    /// Whether only trusted CI jobs may publish it.
    pub requires_trust: bool,
    /// Whether members who do not get it can find it, and ask for it.
    pub is_listed: bool,
    /// Where its maintainers want faults reported.
    pub issues_url: Option<String>,
    /// Members and groups.
    pub maintainers: Vec<Audience>,
    /// Lowest first.
    pub versions: Vec<Arc<Version>>,
    /// Each channel's history, oldest first.
    pub channels: BTreeMap<String, Vec<Arc<Version>>>,
    /// The versions that a channel was taken back from. Nobody falls back on one.
    pub rolled_back: BTreeSet<VersionId>,
    /// Its own, and those of the collections that it is in.
    pub grants: Vec<Grant>,
    pub deprecation: Option<Deprecation>,
    /// This version, and all that were published before it, are given to nobody.
    pub withdrawn_up_to: Option<VersionId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Deprecation {
    pub message: String,
    /// The plugin to use instead.
    pub successor: Option<PluginName>,
}

#[derive(Clone, Debug)]
pub struct Collection {
    pub id: CollectionId,
    pub name: String,
    pub plugins: BTreeSet<PluginName>,
    pub grants: Vec<Grant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum VersionState {
    Released,
    /// Awaits review.
    Held,
    Rejected,
    /// It was held, and a higher version was approved in its place.
    Superseded,
    /// Served to nobody while a rule matches it.
    Blocked,
    /// Served to pins only.
    Yanked,
    /// Served to nobody.
    Recalled,
}

impl VersionState {
    /// Under the rules that match the version, and have no exception for its plugin.
    pub fn under_rules(self, is_held: bool, is_blocked: bool) -> Self {
        match self {
            Self::Recalled | Self::Rejected => self,
            _ if is_blocked => Self::Blocked,
            Self::Released | Self::Yanked if is_held => Self::Held,
            _ => self,
        }
    }
}

/// The author's files, which people, grants and channels speak of.
#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub id: VersionId,
    pub number: VersionNumber,
    /// With the rules applied.
    pub state: VersionState,
    /// As people have left it, and as it is again once no rule holds or blocks it.
    pub own_state: VersionState,
    /// It is recalled, and its files are gone.
    pub is_deleted: bool,
    /// The one that clients get.
    pub build: Arc<Build>,
    /// Earlier ones, and those that are held or were rejected.
    pub other_builds: Box<[Arc<Build>]>,
    /// The revision of the translator that the facts below are from.
    pub inspected_by: u32,
    /// In lowercase.
    pub category: Option<Arc<str>>,
    pub runs_code: bool,
    /// What its skills take of Codex's skill list.
    pub list_tokens: u64,
    /// The same, where Codex leaves descriptions out.
    pub list_tokens_bare: u64,
    /// The plugins of this workspace that Claude Code needs beside it.
    pub dependencies: Box<[String]>,
}

/// The tree that one revision of the translator made of a version, which is what clients see.
#[derive(Clone, Debug, PartialEq)]
pub struct Build {
    pub id: BuildId,
    /// The version's own for its first build, then as in `1.2.0+b.2`.
    pub number: VersionNumber,
    /// Released, held or rejected. A first build is released, and waits only for its version.
    pub state: VersionState,
    pub storage_key: String,
    pub objects_size: u64,
    pub objects_sha256: [u8; 32],
    pub tree: ObjectId,
    pub commit: ObjectId,
    pub files: u64,
    pub bytes: u64,
    /// False where Windows could not check it out, which would break the feed there.
    pub can_inline: bool,
    pub offered_to: PerClient<bool>,
}

impl Version {
    pub fn builds(&self) -> impl Iterator<Item = &Arc<Build>> {
        [&self.build].into_iter().chain(&self.other_builds)
    }

    /// The one that would take the served one's place, once an admin approves it.
    pub fn held_build(&self) -> Option<&Arc<Build>> {
        self.other_builds.iter().find(|build| build.state == VersionState::Held && self.is_served())
    }

    /// What it is served as, unless that is its own number.
    pub fn later_build_number(&self) -> Option<&VersionNumber> {
        Some(&self.build.number).filter(|&number| *number != self.number)
    }

    /// It was out, until a rule came to hold it.
    pub fn is_held_by_rule(&self) -> bool {
        self.state == VersionState::Held && self.own_state != VersionState::Held
    }

    /// Whether nobody gets its files, not even an admin.
    pub fn is_locked_away(&self) -> bool {
        matches!(self.state, VersionState::Recalled | VersionState::Blocked)
    }

    pub fn is_good(&self) -> bool {
        self.state == VersionState::Released
    }

    /// Whether it can be in a feed, if only for a pin.
    pub fn is_served(&self) -> bool {
        matches!(self.state, VersionState::Released | VersionState::Yanked)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Audience {
    Public,
    Everyone,
    Group(GroupId),
    Member(MemberId),
}

impl Audience {
    /// As tables hold it: the kind, the group and the member.
    pub fn columns(self) -> (&'static str, Option<i64>, Option<i64>) {
        match self {
            Self::Public => ("public", None, None),
            Self::Everyone => ("everyone", None, None),
            Self::Group(group) => ("group", Some(group.0), None),
            Self::Member(member) => ("member", None, Some(member.0)),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Channel(String),
    Pin(Arc<Version>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub audience: Audience,
    pub target: Target,
    pub is_default: bool,
    pub expires_at: Option<DateTime<Utc>>,
    pub made_by_admin: bool,
    /// `None` for a plugin's own.
    pub collection: Option<CollectionId>,
}

impl Deprecation {
    pub fn in_words(&self) -> String {
        let instead = self.successor.as_ref().map(|name| format!(" Use {name} instead.")).unwrap_or_default();
        let stop = if self.message.ends_with(['.', '!', '?']) { "" } else { "." };
        format!("Deprecated: {}{stop}{instead}", self.message)
    }
}

impl Grant {
    pub fn is_current(&self, now: DateTime<Utc>) -> bool {
        self.expires_at.is_none_or(|end| end > now)
    }
}

impl Snapshot {
    pub fn empty(workspace: Workspace) -> Self {
        let (members, groups, managed_groups, tokens, tokens_by_end, plugins, collections, duties, history) =
            Default::default();
        Self {
            workspace,
            members,
            groups,
            managed_groups,
            tokens,
            tokens_by_end,
            plugins,
            collections,
            duties,
            held: 0,
            history,
        }
    }

    pub fn member_named(&self, email: &str) -> Option<&Arc<Member>> {
        let email = email.trim().to_lowercase();
        self.members.values().find(|member| member.email == email)
    }

    pub fn group_named(&self, name: &str) -> Option<GroupId> {
        let name = name.trim().to_lowercase();
        self.groups.iter().find(|(_, own)| own.to_lowercase() == name).map(|(&id, _)| id)
    }

    /// As people write it: `everyone`, `group:NAME`.
    pub fn audience_name(&self, audience: Audience) -> String {
        match audience {
            Audience::Group(id) => format!("group:{}", self.groups[&id]),
            Audience::Member(id) => format!("member:{}", self.members[&id].email),
            Audience::Public | Audience::Everyone => audience.columns().0.into(),
        }
    }
}

impl Plugin {
    pub fn version(&self, number: &VersionNumber) -> Option<&Arc<Version>> {
        self.versions.binary_search_by(|version| version.number.cmp(number)).ok().map(|at| &self.versions[at])
    }

    pub fn build(&self, is_wanted: impl Fn(&Build) -> bool) -> Option<(&Arc<Version>, &Arc<Build>)> {
        self.versions.iter().rev().find_map(|version| Some((version, version.builds().find(|build| is_wanted(build))?)))
    }

    /// Of the old versions that a rule holds, only those wait that a channel or a pin would give.
    pub fn awaits_review(&self, version: &Version) -> bool {
        if !version.is_held_by_rule() {
            return version.state == VersionState::Held || version.held_build().is_some();
        }
        let is_latest = |history: &Vec<Arc<Version>>| {
            let latest = history.iter().rfind(|other| other.is_good() || other.is_held_by_rule());
            latest.is_some_and(|latest| latest.id == version.id)
        };
        let is_pinned = |grant: &Grant| matches!(&grant.target, Target::Pin(pin) if pin.id == version.id);
        self.channels.values().any(is_latest) || self.grants.iter().any(is_pinned)
    }

    pub fn awaiting_review(&self) -> impl Iterator<Item = &Arc<Version>> {
        self.versions.iter().filter(|version| self.awaits_review(version))
    }

    pub fn is_rolled_back(&self, version: &Version) -> bool {
        self.rolled_back.contains(&version.id)
    }

    /// Whether the name is one of the two usual ones, or the plugin has used it. Any other may be a typing mistake.
    pub fn knows_channel(&self, channel: &str) -> bool {
        let is_followed = |grant: &Grant| matches!(&grant.target, Target::Channel(followed) if followed == channel);
        is_usual_channel(channel) || self.channels.contains_key(channel) || self.grants.iter().any(is_followed)
    }

    /// Its own grant, not a collection's.
    pub fn grant_to(&self, audience: Audience) -> Option<&Grant> {
        self.grants.iter().find(|grant| grant.audience == audience && grant.collection.is_none())
    }
}
