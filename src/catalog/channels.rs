//! A channel points at a version, and remembers where it has pointed.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;
use utoipa::ToSchema;

use crate::{
    access::{
        Caller, Change, Snapshots,
        model::{Plugin, PluginId, STABLE, Version, VersionId},
    },
    package::{name::is_slug, report::wire_name, version::VersionNumber},
    platform::error::{Code, Result},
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

pub fn name(raw: &str) -> Result<&str> {
    Code::InvalidRequest.unless(is_slug(raw), || {
        "A channel's name has 1 to 64 lowercase letters, digits and single hyphens, as in beta.".into()
    })?;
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

/// Promotes or rolls back.
pub async fn set(
    snapshots: &Snapshots,
    caller: &Caller,
    plugin_name: &str,
    channel: &str,
    target: ChannelTarget,
) -> Result<ChannelMove> {
    let (mut change, maintainer) = Change::begin(snapshots, caller, |caller| caller.as_maintainer(plugin_name)).await?;
    let (plugin, channel) = (maintainer.plugin(), name(channel)?);
    let version = change.caller.version(plugin, &target.version)?;
    Code::VersionUnavailable.unless(version.is_good(), || unavailable(version))?;
    let previous = plugin.on_channel(channel).map(|previous| previous.number.clone());
    let moved = ChannelMove { channel: channel.into(), version: version.number.clone(), previous };
    if plugin.channels.get(channel).and_then(|history| history.last()).is_none_or(|last| last.id != version.id) {
        record_move(change.db(), plugin.id, channel, version.id).await?;
        change.commit("channel.move", plugin_name, json!(moved)).await?;
    }
    Ok(moved)
}

pub(super) async fn record_move(db: &mut PgConnection, plugin: PluginId, channel: &str, to: VersionId) -> Result<()> {
    sqlx::query!(
        "insert into channel_moves (plugin_id, channel, version_id) values ($1, $2, $3)",
        plugin.0,
        channel,
        to.0
    )
    .execute(db)
    .await?;
    Ok(())
}
