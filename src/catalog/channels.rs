//! A channel points at a version, and remembers where it has pointed.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;
use utoipa::ToSchema;

use crate::{
    access::{
        Caller, Change, Event, Snapshots,
        model::{Plugin, PluginId, STABLE, Version, VersionId},
        permission::Maintainer,
    },
    package::{name::is_slug, version::VersionNumber},
    platform::{
        error::{Code, Result},
        words::wire_name,
    },
};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ChannelTarget {
    pub version: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ChannelMove {
    pub channel: String,
    pub version: VersionNumber,
    /// Where it pointed before.
    pub previous: Option<VersionNumber>,
}

impl ChannelMove {
    pub fn in_words(&self) -> String {
        let before = self.previous.iter().filter(|&previous| *previous != self.version);
        let before: String = before.map(|previous| format!(" (it was {previous})")).collect();
        format!("The {} channel gives {}{before}.", self.channel, self.version)
    }
}

pub fn name(raw: &str) -> Result<&str> {
    if !is_slug(raw) {
        return Err(Code::InvalidRequest
            .because("A channel's name has 1 to 64 lowercase letters, digits and single hyphens, as in beta."));
    }
    Ok(raw)
}

pub fn unavailable(version: &Version) -> String {
    format!("Version {} is {}. Choose a released one.", version.number, wire_name(version.state))
}

/// The channel that a new release moves. Publishing only ever moves one forward.
pub(super) fn advanced_by<'a>(
    plugin: Option<&Plugin>,
    asked: Option<&'a str>,
    number: &VersionNumber,
) -> Option<&'a str> {
    let channel = asked.or((!number.is_prerelease()).then_some(STABLE))?;
    let current = plugin.and_then(|plugin| plugin.on_channel(channel));
    current.is_none_or(|current| current.number < *number).then_some(channel)
}

/// Promotes, or goes to any released version.
pub async fn set(
    snapshots: &Snapshots,
    caller: &Caller,
    plugin_name: &str,
    channel: &str,
    target: ChannelTarget,
) -> Result<ChannelMove> {
    let (mut change, maintainer) =
        Change::begin_as(snapshots, caller, |caller| caller.as_maintainer(plugin_name)).await?;
    let (moved, event) = write(&mut change, &maintainer, channel, &target.version).await?;
    change.commit_if(event).await.map(|_| moved)
}

pub async fn write(
    change: &mut Change<'_>,
    maintainer: &Maintainer,
    channel: &str,
    number: &str,
) -> Result<(ChannelMove, Option<Event>)> {
    let version = change.caller.version(maintainer.plugin(), number)?;
    if !version.is_good() {
        return Err(Code::VersionUnavailable.because(unavailable(version)));
    }
    point(change, maintainer.plugin(), name(channel)?, version, "channel.move").await
}

pub async fn roll_back(
    snapshots: &Snapshots,
    caller: &Caller,
    plugin_name: &str,
    channel: &str,
) -> Result<ChannelMove> {
    let (mut change, maintainer) =
        Change::begin_as(snapshots, caller, |caller| caller.as_maintainer(plugin_name)).await?;
    let version = maintainer.plugin().before_on_channel(name(channel)?).ok_or_else(|| {
        Code::VersionUnavailable
            .because(format!("No lower released version has been on {channel}, so there is none to go back to."))
    })?;
    let (moved, event) = point(&mut change, maintainer.plugin(), channel, version, "channel.rollback").await?;
    change.commit_if(event).await.map(|_| moved)
}

async fn point(
    change: &mut Change<'_>,
    plugin: &Plugin,
    channel: &str,
    version: &Version,
    action: &str,
) -> Result<(ChannelMove, Option<Event>)> {
    let previous = plugin.on_channel(channel).map(|previous| previous.number.clone());
    let moved = ChannelMove { channel: channel.into(), version: version.number.clone(), previous };
    let last = plugin.channels.get(channel).and_then(|history| history.last());
    let is_there = last.is_some_and(|last| last.id == version.id);
    let ends_rollback = channel == STABLE && plugin.is_rolled_back(version);
    if is_there && !ends_rollback {
        return Ok((moved, None));
    }
    write_move(change.db(), plugin.id, channel, version.id, true).await?;
    let event = Event::new(action, plugin.name.as_str(), json!(moved));
    Ok((moved, Some(event)))
}

/// With its history. Its followers then get what `stable` gives. Returns whether there was such a channel.
pub async fn delete(snapshots: &Snapshots, caller: &Caller, plugin_name: &str, channel: &str) -> Result<bool> {
    let permit = |caller: &Caller| caller.as_maintainer(plugin_name);
    let (mut change, maintainer) = Change::begin_as(snapshots, caller, permit).await?;
    let plugin = maintainer.plugin();
    if name(channel)? == STABLE {
        return Err(Code::InvalidRequest.because("The stable channel cannot be deleted. Yank its versions instead."));
    }
    let Some(history) = plugin.channels.get(channel) else { return Ok(false) };
    if let Some(version) = history.iter().find(|version| version.is_good() && plugin.is_rolled_back(version)) {
        return Err(Code::InvalidRequest.because(format!(
            "{} was rolled back, which would be forgotten with this channel's history. Yank it first.",
            version.number
        )));
    }
    sqlx::query!("delete from channel_moves where plugin_id = $1 and channel = $2", plugin.id.0, channel)
        .execute(change.db())
        .await?;
    let previous = plugin.on_channel(channel).map(|version| &version.number);
    change.commit("channel.delete", plugin_name, json!({ "channel": channel, "previous": previous })).await?;
    Ok(true)
}

/// The move that a publish or an approval makes.
pub(super) async fn record_move(db: &mut PgConnection, plugin: PluginId, channel: &str, to: VersionId) -> Result<()> {
    write_move(db, plugin, channel, to, false).await
}

/// A withdrawal ends when a version that came after it reaches `stable`.
async fn write_move(
    db: &mut PgConnection,
    plugin: PluginId,
    channel: &str,
    to: VersionId,
    is_by_hand: bool,
) -> Result<()> {
    if channel == STABLE {
        sqlx::query!(
            "update plugins set withdrawn_up_to = null where id = $1 and withdrawn_up_to < $2",
            plugin.0,
            to.0
        )
        .execute(&mut *db)
        .await?;
    }
    append(db, plugin, channel, to, is_by_hand).await
}

/// Only adds to the channel's history.
pub(super) async fn append(
    db: &mut PgConnection,
    plugin: PluginId,
    channel: &str,
    to: VersionId,
    is_by_hand: bool,
) -> Result<()> {
    sqlx::query!(
        "insert into channel_moves (plugin_id, channel, version_id, is_by_hand) values ($1, $2, $3, $4)",
        plugin.0,
        channel,
        to.0,
        is_by_hand
    )
    .execute(db)
    .await?;
    Ok(())
}
