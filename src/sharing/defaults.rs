//! Stops a plugin from being a default, and leaves it within everyone's reach.

use chrono::{DateTime, Utc};
use serde_json::json;

use crate::{
    access::{
        Caller, Change, Event, Snapshots,
        model::{CollectionId, Grant, Plugin},
    },
    platform::error::{Code, Result},
};

/// A collection's grant is for all of its plugins. So the plugin leaves each collection that makes it a default, and
/// gets grants of its own to that collection's audiences. Returns whether it was a default.
pub async fn stop(snapshots: &Snapshots, caller: &Caller, name: &str) -> Result<bool> {
    let permit = |caller: &Caller| {
        let maintainer = caller.as_maintainer(name)?;
        caller.as_admin_to("change what is a default")?;
        Ok(maintainer)
    };
    let (mut change, maintainer) = Change::begin_as(snapshots, caller, permit).await?;
    let plugin = maintainer.plugin();
    let snapshot = change.snapshot();
    let defaults: Vec<_> = plugin.grants.iter().filter(|grant| grant.is_default).collect();
    if defaults.is_empty() {
        return Ok(false);
    }
    let mut collections: Vec<CollectionId> = defaults.iter().filter_map(|grant| grant.collection).collect();
    collections.dedup();
    if let Some(grant) = in_doubt(plugin, &collections, caller.now) {
        return Err(Code::InvalidRequest.because(format!(
        "{name} is shared with {} in several ways that differ, so taking it out of its collection could change who gets which \
         version. Share it as it should be, and then remove it from the collection.",
        snapshot.audience_name(grant.audience)
    )));
    }
    let ids: Vec<i64> = collections.iter().map(|collection| collection.0).collect();

    sqlx::query!("update grants set is_default = false where plugin_id = $1", plugin.id.0).execute(change.db()).await?;
    // An audience's own grant stands, unless that has expired.
    sqlx::query!(
        "insert into grants (plugin_id, audience, group_id, member_id, channel, is_default, expires_at, made_by_admin)
         select distinct on (audience, group_id, member_id) $1, audience, group_id, member_id, channel, false, expires_at, true
         from collection_grants
         where collection_id = any($2)
         order by audience, group_id, member_id, expires_at desc nulls first
         on conflict on constraint one_grant_per_audience do update
         set channel = excluded.channel, version_id = null, expires_at = excluded.expires_at, made_by_admin = true
         where grants.expires_at <= now()",
        plugin.id.0, &ids
    ).execute(change.db()).await?;
    sqlx::query!("delete from collection_plugins where plugin_id = $1 and collection_id = any($2)", plugin.id.0, &ids)
        .execute(change.db())
        .await?;

    let audiences: Vec<String> = defaults.iter().map(|grant| snapshot.audience_name(grant.audience)).collect();
    let mut events = vec![Event::new("grant.stop_default", name, json!({ "audiences": audiences.join(", ") }))];
    events.extend(collections.iter().map(|id| {
        Event::new(
            "collection.remove_plugin",
            &format!("collection:{}", snapshot.collections[id].name),
            json!({ "plugin": name }),
        )
    }));
    change.commit_all(events).await?;
    Ok(true)
}

/// A grant of these collections that no one grant of the plugin's own could stand in for.
fn in_doubt<'a>(plugin: &'a Plugin, collections: &[CollectionId], now: DateTime<Utc>) -> Option<&'a Grant> {
    let in_force = || plugin.grants.iter().filter(|grant| grant.expires_at.is_none_or(|end| end > now));
    let mut leaving = in_force().filter(|grant| grant.collection.is_some_and(|id| collections.contains(&id)));
    leaving.find(|grant| {
        let rivals = || in_force().filter(|other| other.audience == grant.audience);
        let is_outranked_for_good = rivals().any(|other| other.collection.is_none() && other.expires_at.is_none());
        !is_outranked_for_good
            && rivals().any(|other| other.target != grant.target || other.expires_at != grant.expires_at)
    })
}

pub fn in_words(name: &str, was_default: bool) -> String {
    match was_default {
        true => format!(
            "{name} is no longer a default. It stays shared and within reach on demand, and whoever has it keeps it until they uninstall it."
        ),
        false => format!("{name} is nobody's default, so nothing changed."),
    }
}
