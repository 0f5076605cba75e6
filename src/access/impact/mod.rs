//! Whom a change would move, and from which version to which.
//!
//! The real operation is run and then rolled back, so a preview cannot differ from what it previews. Its fingerprint
//! holds the confirmed change to it, whatever happens in between.

mod warnings;

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

pub use self::warnings::about_new_channel;
use super::{
    Caller,
    model::{Plugin, Role, Snapshot, Version},
    resolver::Resolver,
};
use crate::{
    package::{name::PluginName, version::VersionNumber},
    platform::error::{Code, Result},
};

const MOST_NAMED: usize = 20;
/// Beyond those, so that a change of every plugin for everyone stays small.
const MOST_NAMED_IN_ALL: usize = 20_000;

/// Keeps what one change came to.
#[derive(Clone)]
pub(super) struct ImpactRecorder {
    pub is_dry_run: bool,
    /// The fingerprint of the preview that the caller has agreed to.
    confirmed: Option<String>,
    record: Arc<OnceLock<Record>>,
}

#[derive(Clone)]
pub(super) struct Record {
    pub before: Arc<Snapshot>,
    pub after: Arc<Snapshot>,
    /// The audit entries. They say what changes where nobody's plugins do.
    pub events: Value,
}

impl ImpactRecorder {
    /// Fails if the change is not the one that was confirmed. It is called under the workspace's lock.
    pub(super) async fn keep(&self, record: Record, caller: &Caller) -> Result<()> {
        let record = self.record.get_or_init(|| record);
        let Some(confirmed) = &self.confirmed else { return Ok(()) };
        if *confirmed != fingerprint(&record.impact(caller).await?, Some(record)) {
            return Err(Code::PreviewOutdated.because(
                "Something has changed since the preview, so the outcome would differ. Nothing was done. Preview it again.",
            ));
        }
        Ok(())
    }
}

impl Record {
    async fn impact(&self, caller: &Caller) -> Result<Impact> {
        let record = self.clone();
        let caller = caller.clone();
        Ok(tokio::task::spawn_blocking(move || between(&record.before, &record.after, &caller)).await?)
    }
}

/// Of the outcome alone, so that a change elsewhere in the workspace leaves a preview good.
fn fingerprint(impact: &Impact, record: Option<&Record>) -> String {
    let outcome = json!([impact, record.map(|record| &record.events)]);
    hex::encode(&Sha256::digest(outcome.to_string())[..16])
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Impact {
    /// How many members get something else than before.
    pub members: usize,
    pub moves: Vec<Move>,
    /// Of what may not be meant, such as a misspelt channel or a dependency that someone would lack.
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Move {
    pub plugin: PluginName,
    /// Null for those who did not get the plugin.
    pub from: Option<VersionNumber>,
    /// Null for those who lose it.
    pub to: Option<VersionNumber>,
    pub members: usize,
    /// The first 20 of them; none for a guest.
    pub names: Vec<String>,
    /// The others, for a page.
    #[serde(skip)]
    pub more_names: Vec<String>,
    /// Whether the public feed moves so too.
    pub public: bool,
}

impl Caller {
    /// The same caller, whose change has an [`Impact`] afterwards. A dry run is rolled back.
    pub fn with_impact(self, is_dry_run: bool) -> Self {
        self.confirming(None, is_dry_run)
    }

    /// The same, and with the fingerprint of a preview, the change is refused unless it comes out as that one did.
    pub fn confirming(self, fingerprint: Option<String>, is_dry_run: bool) -> Self {
        Self { recorder: Some(ImpactRecorder { is_dry_run, confirmed: fingerprint, record: Arc::default() }), ..self }
    }

    pub fn is_dry_run(&self) -> bool {
        self.recorder.as_ref().is_some_and(|recorder| recorder.is_dry_run)
    }

    fn record(&self) -> Option<&Record> {
        self.recorder.as_ref()?.record.get()
    }

    /// False if all was as asked already.
    pub fn has_changed_anything(&self) -> bool {
        self.record().is_some()
    }

    /// Of the change that this caller has made.
    pub async fn impact(&self) -> Result<Impact> {
        match self.record() {
            Some(record) => record.impact(self).await,
            None => Ok(Impact::default()),
        }
    }

    /// Of the change that this caller has made, which had this impact.
    pub fn fingerprint(&self, impact: &Impact) -> String {
        fingerprint(impact, self.record())
    }

    /// The caller as the workspace stands after their change.
    pub fn afterwards(&self) -> Option<Self> {
        Self::signed_in(self.record()?.after.clone(), self.member()?.id)
    }
}

fn between(before: &Snapshot, after: &Snapshot, caller: &Caller) -> Impact {
    let is_sweeping = before.workspace.public_sharing != after.workspace.public_sharing;
    let all: Vec<(&Plugin, &Plugin)> =
        before.plugins.iter().filter_map(|(name, old)| Some((&**old, &**after.plugins.get(name)?))).collect();
    let changed: Vec<_> = all.iter().copied().filter(|(old, new)| is_sweeping || !std::ptr::eq(*old, *new)).collect();
    let members = after.members.values().map(|new| (before.members.get(&new.id).map(|old| &**old), Some(&**new)));

    let mut moves = BTreeMap::new();
    let mut moved = 0;
    let mut more_named = 0;
    for (old_self, new_self) in members.chain([(None, None)]) {
        let was = Resolver::new(before, old_self, caller.now);
        let is = Resolver::new(after, new_self, caller.now);
        let was_there = old_self.is_some() || new_self.is_none();
        let mut has_moved = false;
        for &(old, new) in if old_self == new_self { &changed } else { &all } {
            let got = was.choice(old).filter(|_| was_there).map(|choice| &**choice.version);
            let gets = is.choice(new).map(|choice| &**choice.version);
            let (from, to) = numbers(got, gets);
            if from == to {
                continue;
            }
            let fresh = Move {
                plugin: old.name.clone(),
                from,
                to,
                members: 0,
                names: Vec::new(),
                more_names: Vec::new(),
                public: false,
            };
            let step = moves.entry((&old.name, fresh.from.clone(), fresh.to.clone())).or_insert(fresh);
            let Some(member) = old_self.or(new_self) else {
                step.public = true;
                continue;
            };
            has_moved = true;
            step.members += 1;
            if caller.has_role(Role::Member) && step.names.len() < MOST_NAMED {
                step.names.push(member.email.clone());
            } else if caller.has_role(Role::Member) && more_named < MOST_NAMED_IN_ALL {
                step.more_names.push(member.email.clone());
                more_named += 1;
            }
        }
        moved += usize::from(has_moved);
    }
    Impact { members: moved, moves: moves.into_values().collect(), warnings: warnings::between(before, after, caller) }
}

/// The versions' numbers, or within one version, those of its builds.
fn numbers(from: Option<&Version>, to: Option<&Version>) -> (Option<VersionNumber>, Option<VersionNumber>) {
    let is_same_version = from.map(|version| version.id) == to.map(|version| version.id);
    let number =
        |version: &Version| if is_same_version { version.build.number.clone() } else { version.number.clone() };
    (from.map(number), to.map(number))
}
