//! What a reviewer needs beside the diff.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{PgPool, types::Json};
use utoipa::ToSchema;

use super::PendingReview;
use crate::{
    access::Caller,
    catalog::browse,
    import::upstream::Commit,
    package::report::Finding,
    platform::error::Result,
    policy::{
        facts::{self, Fact},
        matches::{self, RuleMatch},
    },
};

/// How long a recall stays in a plugin's reviews.
const RECENT_DAYS: i32 = 90;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ReviewDetails {
    #[serde(flatten)]
    pub pending: PendingReview,
    pub findings: Vec<Finding>,
    pub rules: Vec<RuleMatch>,
    /// The hosts, packages and images that the version in `since` does not name.
    pub gained: Vec<Fact>,
    /// Upstream's, since the version in `since`, newest first. Only a mirror knows them.
    pub commits: Vec<Commit>,
    /// Of this plugin in the last 90 days, newest first.
    pub recalls: Vec<RecentRecall>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RecentRecall {
    pub version: String,
    pub reason: String,
    pub at: DateTime<Utc>,
}

/// `None` if there is nothing to decide.
pub async fn of(db: &PgPool, caller: &Caller, name: &str, number: &str) -> Result<Option<ReviewDetails>> {
    let plugin = caller.overseen_plugin(name)?;
    let version = caller.version(plugin, number)?;
    let Some(pending) = super::pending(db, plugin, version).await? else { return Ok(None) };
    let since = pending.since.as_ref().and_then(|since| plugin.version(since)).map(|since| since.id);
    let recalls = sqlx::query_as!(
        RecentRecall,
        r#"select number as version, coalesce(reason, '') as "reason!", decided_at as "at!"
           from versions
           where plugin_id = $1 and state = 'recalled' and decided_at > now() - make_interval(days => $2)
           order by decided_at desc"#,
        plugin.id.0,
        RECENT_DAYS
    );
    // Each version has the commits since the one before it, which may be held or recalled too.
    let histories = sqlx::query_scalar!(
        r#"select upstream_commits as "commits: Json<Vec<Commit>>"
           from versions
           where plugin_id = $1 and id > $2 and id <= $3
           order by id desc
           limit 20"#,
        plugin.id.0,
        since.map_or(0, |since| since.0),
        version.id.0
    );
    let mut seen = HashSet::new();
    let commits = histories.fetch_all(db).await?.into_iter().flat_map(|history| history.0);
    let commits = commits.filter(|commit| seen.insert(commit.id.clone())).collect();
    Ok(Some(ReviewDetails {
        findings: browse::report_of(db, version).await?.findings,
        rules: matches::of_version(db, version).await?,
        gained: facts::inventory(db, version.id, since).await?,
        recalls: recalls.fetch_all(db).await?,
        commits,
        pending,
    }))
}
