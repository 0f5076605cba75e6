//! Approving and rejecting, one version or several at once.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::is_open_to_decision;
use crate::{
    access::{
        Caller, Change, Event, Snapshots,
        model::{Build, Duty, Member, MemberId, Plugin, Role, Version, VersionState},
        resolver::Resolver,
    },
    catalog::{
        channels,
        lifecycle::{self, Decision, StateChange},
    },
    jobs::{Job, Kind},
    package::name::PluginName,
    platform::{
        error::{Code, Result},
        words::wire_name,
    },
    policy::matches,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Ruling {
    Approve,
    Reject,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct HeldVersion {
    pub plugin: String,
    pub version: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Batch {
    pub versions: Vec<HeldVersion>,
    /// Needed to reject.
    pub reason: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Decided {
    pub plugin: PluginName,
    #[serde(flatten)]
    pub change: StateChange,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Decisions {
    pub items: Vec<Decided>,
}

impl Decisions {
    pub fn in_words(&self) -> String {
        Vec::from_iter(self.items.iter().map(|decided| decided.change.in_words(decided.plugin.as_str()))).join(" ")
    }
}

/// Whether the caller's approval of a version by this publisher would be their own, with others to give it.
pub fn needs_another_reviewer(caller: &Caller, publisher: MemberId) -> bool {
    let snapshot = &caller.snapshot;
    let reviews = |member: &Arc<Member>| {
        member.role == Role::Admin || Resolver::new(snapshot, Some(member), caller.now).has_duty(Duty::Reviewer)
    };
    let mut others = snapshot.members.values().filter(|member| member.id != publisher && member.is_active());
    caller.member().is_some_and(|own| own.id == publisher) && others.any(reviews)
}

pub async fn decide(
    snapshots: &Snapshots,
    caller: &Caller,
    ruling: Ruling,
    name: &str,
    number: &str,
    decision: Decision,
) -> Result<StateChange> {
    // A hidden plugin answers as an absent one, before anything says who may review.
    caller.plugin(name)?;
    let versions = vec![HeldVersion { plugin: name.into(), version: number.into() }];
    let mut decisions = decide_all(snapshots, caller, ruling, Batch { versions, reason: decision.reason }).await?;
    Ok(decisions.items.remove(0).change)
}

/// All of them or none.
pub async fn decide_all(snapshots: &Snapshots, caller: &Caller, ruling: Ruling, batch: Batch) -> Result<Decisions> {
    let (mut change, _reviewer) = Change::begin_as(snapshots, caller, Caller::as_reviewer).await?;
    let caller = change.caller.clone();
    let mut held = BTreeMap::new();
    for HeldVersion { plugin, version } in &batch.versions {
        let plugin = caller.plugin(plugin)?;
        let version = caller.version(plugin, version)?;
        if !is_open_to_decision(version) {
            let verb = if ruling == Ruling::Approve { "approved" } else { "rejected" };
            let state = wire_name(version.state);
            return Err(Code::VersionUnavailable.because(format!(
                "Version {} of {} is {state}, so it cannot be {verb}.",
                version.number, plugin.name
            )));
        }
        // Lowest first, so that a channel ends on the highest.
        held.insert((&plugin.name, &version.number), (plugin, version));
    }
    if held.is_empty() {
        return Err(Code::InvalidRequest.because("Choose at least one version."));
    }
    let decision = Decision { reason: batch.reason };
    let reason = if ruling == Ruling::Approve { decision.optional_reason()? } else { Some(decision.reason()?) };
    let mut events = Vec::new();
    let mut items = Vec::new();
    for (plugin, version) in held.into_values() {
        let name = plugin.name.as_str();
        let decided = match (version.held_build(), ruling) {
            (Some(build), _) => decide_build(&mut change, version, build, ruling, reason).await?,
            (None, Ruling::Approve) => approve(&mut change, plugin, version, reason).await?,
            (None, Ruling::Reject) => {
                lifecycle::set_state(&mut change, version, VersionState::Rejected, reason).await?
            }
        };
        let action = if ruling == Ruling::Approve { "version.approve" } else { "version.reject" };
        events.push(Event::new(action, name, json!(decided)));
        if let Some(channel) = &decided.channel {
            events.extend(supersede(&mut change, plugin, version, channel).await?);
        }
        items.push(Decided { plugin: plugin.name.clone(), change: decided });
    }
    change.commit_all(events).await?;
    Ok(Decisions { items })
}

/// It goes to the channel that it was published for, if it is still the higher version.
async fn approve(
    change: &mut Change<'_>,
    plugin: &Plugin,
    version: &Version,
    reason: Option<&str>,
) -> Result<StateChange> {
    record_approver(change, &version.build, "You published this version").await?;
    matches::approve(change.db(), version.id).await?;
    if version.is_held_by_rule() {
        // Its channels still have it.
        let kept = lifecycle::set_state(change, version, version.own_state, reason).await?;
        return Ok(StateChange { reason: reason.map(Into::into), ..kept });
    }
    sqlx::query!("update plugins set holds_imports = false where id = $1", plugin.id.0).execute(change.db()).await?;
    let asked = sqlx::query_scalar!("select asked_channel from versions where id = $1", version.id.0);
    let asked = asked.fetch_one(change.db()).await?;
    let mut approved = lifecycle::set_state(change, version, VersionState::Released, reason).await?;
    if let Some(channel) = channels::advanced_by(Some(plugin), asked.as_deref(), &version.number) {
        channels::record_move(change.db(), plugin.id, channel, version.id).await?;
        approved.channel = Some(channel.into());
    }
    Ok(approved)
}

/// The lower versions that wait for the same channel could no longer reach it. A backport for another channel stays.
async fn supersede(change: &mut Change<'_>, plugin: &Plugin, approved: &Version, channel: &str) -> Result<Vec<Event>> {
    let lower = plugin.versions.iter().filter(|other| other.number < approved.number);
    let ids: Vec<i64> = lower.map(|other| other.id.0).collect();
    let numbers = sqlx::query_scalar!(
        "update versions
         set state = 'superseded', reason = $3, decided_at = clock_timestamp()
         where id = any($1) and state = 'held' and coalesce(asked_channel, 'stable') = $2
         returning number",
        &ids,
        channel,
        format!("{} was approved in its place.", approved.number)
    );
    let mut numbers = numbers.fetch_all(change.db()).await?;
    numbers.sort();
    let event = |number| {
        Event::new("version.supersede", plugin.name.as_str(), json!({ "version": number, "by": approved.number }))
    };
    Ok(numbers.into_iter().map(event).collect())
}

/// The version stays as it is. After a rejection, its earlier build goes on being served.
async fn decide_build(
    change: &mut Change<'_>,
    version: &Version,
    build: &Build,
    ruling: Ruling,
    reason: Option<&str>,
) -> Result<StateChange> {
    let state = if ruling == Ruling::Approve { VersionState::Released } else { VersionState::Rejected };
    if ruling == Ruling::Approve {
        record_approver(change, build, "You asked for this build").await?;
    }
    sqlx::query!("update builds set state = $2 where id = $1", build.id.0, state as VersionState)
        .execute(change.db())
        .await?;
    // It may have waited through an upgrade.
    Job::new(Kind::RefreshInspections, change.snapshot().workspace.id.0).enqueue(change.db()).await?;
    Ok(StateChange {
        version: version.number.clone(),
        state,
        reason: reason.map(Into::into),
        channel: None,
        build: Some(build.number.clone()),
    })
}

/// `ownership` begins the refusal of one's own work.
async fn record_approver(change: &mut Change<'_>, build: &Build, ownership: &str) -> Result<()> {
    let approver = change.caller.actor().to_owned();
    let builder = sqlx::query_scalar!(
        "update builds set approved_by = $2 where id = $1 returning built_by",
        build.id.0,
        approver
    );
    let builder = MemberId(builder.fetch_one(change.db()).await?);
    if needs_another_reviewer(&change.caller, builder) {
        return Err(Code::OwnVersion.because(format!("{ownership}, so another admin or reviewer must approve it.")));
    }
    Ok(())
}
