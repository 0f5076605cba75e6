//! Taking back what was released: yank, recall, withdraw, deprecate.

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    access::{
        Caller, Change, Event, Snapshots,
        model::{Deprecation, Plugin, Version, VersionState},
        not_found,
    },
    package::{name::PluginName, version::VersionNumber},
    platform::{
        error::{Code, Result},
        input,
        words::wire_name,
    },
};

const LONGEST_REASON: usize = 1000;
/// It goes before the description in every feed.
const LONGEST_DEPRECATION: usize = 200;

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Decision {
    /// Needed to reject.
    pub reason: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recall {
    #[schema(required)]
    pub reason: String,
    /// Give the plugin to nobody until a later version reaches `stable`. Needs an admin.
    pub withdraw: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StateChange {
    pub version: VersionNumber,
    pub state: VersionState,
    pub reason: Option<String>,
    /// The channel that an approval moved.
    pub channel: Option<String>,
    /// The build that was approved or rejected, where it was that and not the version. `state` is then the build's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<VersionNumber>,
}

impl StateChange {
    pub fn in_words(&self, plugin: &str) -> String {
        let channel = self.channel.as_ref().map(|channel| format!(", and on {channel}")).unwrap_or_default();
        format!("{plugin} {} is {}{channel}.", self.build.as_ref().unwrap_or(&self.version), wire_name(self.state))
    }
}

impl Decision {
    pub(super) fn reason(&self) -> Result<&str> {
        let reason = self.reason.as_deref().unwrap_or("");
        if reason.trim().is_empty() {
            return Err(Code::InvalidRequest.because("Give a reason, which its maintainers will see."));
        }
        input::label("reason", reason, LONGEST_REASON)
    }

    pub fn optional_reason(&self) -> Result<Option<&str>> {
        self.reason.as_ref().filter(|reason| !reason.trim().is_empty()).map(|_| self.reason()).transpose()
    }
}

/// Channels pass over it; pins keep it.
pub async fn yank(
    snapshots: &Snapshots,
    caller: &Caller,
    name: &str,
    number: &str,
    decision: Decision,
) -> Result<StateChange> {
    switch(snapshots, caller, (name, number), VersionState::Yanked, decision.optional_reason()?).await
}

pub async fn unyank(
    snapshots: &Snapshots,
    caller: &Caller,
    name: &str,
    number: &str,
    decision: Decision,
) -> Result<StateChange> {
    switch(snapshots, caller, (name, number), VersionState::Released, decision.optional_reason()?).await
}

async fn switch(
    snapshots: &Snapshots,
    caller: &Caller,
    (name, number): (&str, &str),
    to: VersionState,
    reason: Option<&str>,
) -> Result<StateChange> {
    let (mut change, maintainer) = Change::begin_as(snapshots, caller, |caller| caller.as_maintainer(name)).await?;
    let (action, verb) =
        if to == VersionState::Yanked { ("version.yank", "yanked") } else { ("version.unyank", "put back") };
    let served = [VersionState::Released, VersionState::Yanked];
    let version = in_state(&change.caller, maintainer.plugin(), number, &served, verb)?;
    let switched = set_state(&mut change, version, to, reason).await?;
    if version.state != to {
        change.commit(action, name, json!(switched)).await?;
    }
    Ok(switched)
}

/// For good. Recalling again keeps the first reason and time, and can add the withdrawal.
pub async fn recall(
    snapshots: &Snapshots,
    caller: &Caller,
    name: &str,
    number: &str,
    recall: Recall,
) -> Result<StateChange> {
    let (mut change, maintainer) = Change::begin_as(snapshots, caller, |caller| caller.as_maintainer(name)).await?;
    let plugin = maintainer.plugin();
    let reason = input::label("reason", &recall.reason, LONGEST_REASON)?;
    let version = change.caller.version(plugin, number)?;
    let mut events = Vec::new();
    let recalled = set_state(&mut change, version, VersionState::Recalled, Some(reason)).await?;
    if version.state != VersionState::Recalled {
        events.push(Event::new("version.recall", name, json!(recalled)));
    }
    if recall.withdraw {
        events.push(write_withdrawal(&mut change, plugin, Some(version), reason).await?);
    }
    change.commit_all(events).await?;
    Ok(recalled)
}

/// Without a recall. A plugin that is withdrawn stays as it is.
pub async fn withdraw(snapshots: &Snapshots, caller: &Caller, name: &str, reason: &str) -> Result<()> {
    let (mut change, maintainer) = Change::begin_as(snapshots, caller, |caller| caller.as_maintainer(name)).await?;
    if maintainer.plugin().withdrawn_up_to.is_some() {
        return Ok(());
    }
    let event = write_withdrawal(&mut change, maintainer.plugin(), None, reason).await?;
    change.commit_all(vec![event]).await
}

async fn write_withdrawal(
    change: &mut Change<'_>,
    plugin: &Plugin,
    recalled: Option<&Version>,
    reason: &str,
) -> Result<Event> {
    change.caller.as_admin_to("withdraw a plugin altogether")?;
    // A fix that awaits its review already counts as coming after.
    let out =
        plugin.versions.iter().map(|version| &**version).filter(|version| version.own_state != VersionState::Held);
    let last = out.chain(recalled).map(|version| version.id.0).max();
    sqlx::query!("update plugins set withdrawn_up_to = $2, holds_imports = true where id = $1", plugin.id.0, last)
        .execute(change.db())
        .await?;
    Ok(Event::new("plugin.withdraw", plugin.name.as_str(), json!({ "reason": reason })))
}

/// Ends a withdrawal without a new version. Returns whether there was one.
pub async fn restore(snapshots: &Snapshots, caller: &Caller, name: &str) -> Result<bool> {
    let (mut change, maintainer) = Change::begin_as(snapshots, caller, |caller| caller.as_maintainer(name)).await?;
    change.caller.as_admin_to("end a withdrawal")?;
    let plugin = maintainer.plugin();
    if plugin.withdrawn_up_to.is_some() {
        sqlx::query!("update plugins set withdrawn_up_to = null where id = $1", plugin.id.0)
            .execute(change.db())
            .await?;
        change.commit("plugin.restore", name, json!({})).await?;
    }
    Ok(plugin.withdrawn_up_to.is_some())
}

/// Nobody loses the plugin. `None` takes the notice away. Returns whether that changed anything.
pub async fn deprecate(
    snapshots: &Snapshots,
    caller: &Caller,
    name: &str,
    notice: Option<&Deprecation>,
) -> Result<bool> {
    let (mut change, maintainer) = Change::begin_as(snapshots, caller, |caller| caller.as_maintainer(name)).await?;
    let plugin = maintainer.plugin();
    let message = notice.map(|notice| input::label("message", &notice.message, LONGEST_DEPRECATION)).transpose()?;
    let successor = notice.and_then(|notice| notice.successor.as_ref());
    let id_of = |name: &PluginName| {
        change
            .caller
            .plugin(name.as_str())
            .map(|found| found.id)
            .map_err(|_| not_found("plugin of the successor's name"))
    };
    let successor = successor.map(id_of).transpose()?;
    if successor == Some(plugin.id) {
        return Err(Code::InvalidRequest.because("A plugin cannot succeed itself."));
    }
    if plugin.deprecation.as_ref() == notice {
        return Ok(false);
    }
    sqlx::query!(
        "update plugins set deprecation = $2, successor_id = $3 where id = $1",
        plugin.id.0,
        message,
        successor.map(|id| id.0)
    )
    .execute(change.db())
    .await?;
    let (action, details) =
        notice.map_or(("plugin.undeprecate", json!({})), |notice| ("plugin.deprecate", json!(notice)));
    change.commit(action, name, details).await?;
    Ok(true)
}

fn in_state<'a>(
    caller: &Caller,
    plugin: &'a Plugin,
    number: &str,
    states: &[VersionState],
    verb: &str,
) -> Result<&'a Version> {
    let version = caller.version(plugin, number)?;
    if !states.contains(&version.state) {
        return Err(Code::VersionUnavailable.because(format!(
            "Version {} is {}, so it cannot be {verb}.",
            version.number,
            wire_name(version.state)
        )));
    }
    Ok(version)
}

/// A version that is in that state already keeps its reason.
pub(super) async fn set_state(
    change: &mut Change<'_>,
    version: &Version,
    state: VersionState,
    reason: Option<&str>,
) -> Result<StateChange> {
    let reason = sqlx::query_scalar!(
        "with changed as (
             update versions
             set state = $2, reason = $3, decided_at = clock_timestamp()
             where id = $1 and state <> $2
         )
         select case when state = $2 then reason else $3 end
         from versions
         where id = $1",
        version.id.0,
        state as VersionState,
        reason
    );
    Ok(StateChange {
        version: version.number.clone(),
        state,
        reason: reason.fetch_one(change.db()).await?,
        channel: None,
        build: None,
    })
}
