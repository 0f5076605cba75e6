//! The one queue of background work, in Postgres. A job joins the transaction that calls for it, and runs at least
//! once, on any server: each must be safe to run twice. `server/background.rs` says what each kind does.

pub mod runner;

use std::time::Duration;

use chrono::{DateTime, Utc};
use sqlx::PgExecutor;

use crate::platform::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Kind {
    /// Of one delivery, in its webhook's lane.
    DeliverWebhook,
    /// Of one workspace.
    RefreshInspections,
    /// Removes what has expired, in all workspaces.
    CleanUp,
    /// Removes the records that are older than the operator keeps them.
    ApplyRetention,
    /// Of one exception to a rule, at its end.
    EndException,
    /// Of one mirror, in its workspace's lane.
    FollowMirror,
}

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub kind: Kind,
    /// The id of what it works on.
    pub subject: i64,
    /// A server runs one job of a kind and lane at a time, so that a slow lane holds up no other.
    pub lane: i64,
}

/// What a job says when it ends without an error.
pub enum Next {
    Done,
    AgainIn(Duration),
}

impl Job {
    pub fn new(kind: Kind, subject: i64) -> Self {
        Self { kind, subject, lane: 0 }
    }

    /// One that is queued already becomes due now. One that is running runs once more.
    pub async fn enqueue(self, db: impl PgExecutor<'_>) -> Result<()> {
        Self::enqueue_all(db, self.kind, &[self.subject], &[self.lane]).await
    }

    /// One for each subject, in the lane beside it, and in this order.
    pub async fn enqueue_all(db: impl PgExecutor<'_>, kind: Kind, subjects: &[i64], lanes: &[i64]) -> Result<()> {
        sqlx::query!(
            "insert into jobs (kind, subject, lane)
             select $1, subject, lane
             from unnest($2::bigint[], $3::bigint[]) with ordinality new (subject, lane, place)
             order by place
             on conflict (kind, subject) do update set due_at = clock_timestamp()",
            kind as Kind,
            subjects,
            lanes
        )
        .execute(db)
        .await?;
        Ok(())
    }

    /// In place of the time that it had.
    pub async fn enqueue_for(self, db: impl PgExecutor<'_>, time: DateTime<Utc>) -> Result<()> {
        sqlx::query!(
            "insert into jobs (kind, subject, lane, due_at) values ($1, $2, $3, $4)
             on conflict (kind, subject) do update set due_at = $4",
            self.kind as Kind,
            self.subject,
            self.lane,
            time
        )
        .execute(db)
        .await?;
        Ok(())
    }

    /// Whether an older job is due in its lane, and no server runs it.
    pub async fn is_ahead_of_its_turn(self, db: impl PgExecutor<'_>) -> Result<bool> {
        let older = sqlx::query!(
            "select
             from jobs
             where kind = $1 and lane = $2 and due_at <= now() and leased_until < now()
                 and id < (select id from jobs where kind = $1 and subject = $3)
             limit 1",
            self.kind as Kind,
            self.lane,
            self.subject
        );
        Ok(older.fetch_optional(db).await?.is_some())
    }

    /// For a running job to end with. It and those that wait in its lane become due together, and so run oldest first.
    pub async fn postpone_lane(self, db: impl PgExecutor<'_>, until: DateTime<Utc>) -> Result<Next> {
        sqlx::query!(
            "update jobs
             set due_at = $4
             where id in (
                 select id
                 from jobs
                 where kind = $1 and lane = $2 and due_at < $4 and (subject = $3 or leased_until < now())
                 for update skip locked
             )",
            self.kind as Kind,
            self.lane,
            self.subject,
            until
        )
        .execute(db)
        .await?;
        // The runner leaves a `due_at` that has changed.
        Ok(Next::AgainIn(Duration::ZERO))
    }
}
