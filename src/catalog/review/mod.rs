//! The versions that wait for a reviewer. `details` is what a reviewer is shown, and `decision` what they do.

pub mod decision;
pub mod details;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use utoipa::ToSchema;

use crate::{
    access::{
        Caller, Snapshot,
        model::{Plugin, Version, VersionState},
    },
    package::{name::PluginName, version::VersionNumber},
    platform::error::Result,
    policy::{matches, rules::Action},
};

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Waiting)]
pub struct PendingReview {
    pub plugin: PluginName,
    pub version: VersionNumber,
    /// The version to compare it with, if there is one.
    pub since: Option<VersionNumber>,
    /// If it is a new build of a released version that waits: its number. The fields below are then the build's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<VersionNumber>,
    pub held_because: Vec<String>,
    pub published_by: String,
    pub published_at: DateTime<Utc>,
}

/// What a new version is compared with. Never a held one, or an edit on top of it would carry it out unseen.
/// Nor one that was rolled back, whose powers may be the reason.
pub fn baseline(plugin: &Plugin) -> Option<&Version> {
    plugin
        .versions
        .iter()
        .map(|version| &**version)
        .rfind(|version| version.is_good() && !plugin.is_rolled_back(version))
}

fn held(snapshot: &Snapshot) -> impl Iterator<Item = (&Plugin, &Version)> {
    snapshot.plugins.values().flat_map(|plugin| plugin.awaiting_review().map(|version| (&**plugin, &**version)))
}

/// More than the queue has: what was superseded can still be approved, as when its successor is recalled.
fn is_open_to_decision(version: &Version) -> bool {
    matches!(version.state, VersionState::Held | VersionState::Superseded) || version.held_build().is_some()
}

/// Oldest first.
pub async fn queue(db: &PgPool, caller: &Caller) -> Result<Vec<PendingReview>> {
    caller.may_see_reviews()?;
    let mut queue = describe(db, held(&caller.snapshot).collect()).await?;
    queue.sort_by_key(|pending| pending.published_at);
    Ok(queue)
}

/// `None` if neither the version nor a build of it waits.
pub async fn pending(db: &PgPool, plugin: &Plugin, version: &Version) -> Result<Option<PendingReview>> {
    if !is_open_to_decision(version) {
        return Ok(None);
    }
    Ok(describe(db, vec![(plugin, version)]).await?.pop())
}

async fn describe(db: &PgPool, held: Vec<(&Plugin, &Version)>) -> Result<Vec<PendingReview>> {
    // A version's first build is its publisher's.
    let builds: Vec<i64> =
        held.iter().map(|(_, version)| version.held_build().unwrap_or(&version.build).id.0).collect();
    let rows = sqlx::query!(
        r#"select case when b.state = 'held' then b.held_because else v.held_because end as "held_because!",
               built_at, email
           from unnest($1::bigint[]) with ordinality wanted (id, place)
           join builds b using (id)
           join versions v on v.id = version_id
           join members m on m.id = built_by
           order by place"#,
        &builds
    );
    let mut pending = Vec::new();
    for (mut row, (plugin, version)) in rows.fetch_all(db).await?.into_iter().zip(held) {
        if version.is_held_by_rule() {
            let holds =
                matches::of_version(db, version).await?.into_iter().filter(|matched| matched.applies_as(Action::Hold));
            row.held_because = holds.map(|matched| matched.in_words()).collect();
        }
        pending.push(PendingReview {
            plugin: plugin.name.clone(),
            version: version.number.clone(),
            since: if version.is_served() { Some(version) } else { baseline(plugin) }.map(|since| since.number.clone()),
            build: version.held_build().map(|build| build.number.clone()),
            held_because: row.held_because,
            published_by: row.email,
            published_at: row.built_at,
        });
    }
    Ok(pending)
}
