//! Sends one message. Each arrives at least once, and no faster than its receiver takes them.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use reqwest::{
    Method, Response, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER},
};
use serde_json::Value;
use sqlx::PgPool;

use super::{
    Format,
    message::{Message, signature},
};
use crate::{
    access::Registry,
    audit::AuditEntry,
    jobs::{Job, Kind, Next},
    platform::{error::Result, outbound},
};

/// In seconds, after each failed attempt: a little over a day in all.
const PAUSES: [u64; 8] = [5, 30, 300, 1800, 2 * 3600, 5 * 3600, 10 * 3600, 10 * 3600];
/// Slack takes one message a second on an incoming webhook.
const SLACK_GAP: Duration = Duration::from_secs(1);
/// After a 429 that names no time.
const DEFAULT_WAIT: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// From this age of a message, being asked to wait counts as a failure, so that the queue has an end.
const PATIENCE: TimeDelta = TimeDelta::days(3);

/// A delivery, with its webhook and its audit entry.
struct Queued {
    id: i64,
    webhook_id: i64,
    encrypted_url: String,
    encrypted_secret: String,
    format: Format,
    topic: String,
    message_id: String,
    failures: i32,
    workspace: String,
    entry_id: i64,
    at: DateTime<Utc>,
    actor: String,
    action: String,
    subject: String,
    details: Value,
}

/// The answer's body is not kept, so a webhook cannot be used to read anything.
struct Outcome {
    has_arrived: bool,
    in_words: String,
    /// For how long the receiver wants nothing more.
    asked_wait: Option<Duration>,
}

pub async fn attempt(registry: &Registry, id: i64) -> Result<Next> {
    let db = &registry.db;
    let Some(queued) = Queued::load(db, id).await? else { return Ok(Next::Done) };
    let is_test = queued.topic == "test";
    if !is_test && !queued.take_turn(db).await? {
        return queued.wait_for_turn(db).await;
    }
    let outcome = match queued.post(registry).await {
        Ok(answer) => Outcome::of(&answer),
        Err(error) => Outcome { has_arrived: false, in_words: error.message, asked_wait: None },
    };
    if let Some(wait) = outcome.asked_wait {
        queued.keep_quiet(db, wait).await?;
    }

    let is_throttled = outcome.asked_wait.is_some() && Utc::now() - queued.at < PATIENCE;
    let pause = if outcome.has_arrived || is_test {
        None
    } else if is_throttled {
        outcome.asked_wait
    } else {
        PAUSES.get(queued.failures as usize).copied().map(Duration::from_secs)
    };
    sqlx::query!(
        "update webhook_deliveries
         set attempts = attempts + 1, throttled_attempts = throttled_attempts + $2, tried_at = now(),
             has_arrived = $3, outcome = $4, due_at = now() + make_interval(secs => $5)
         where id = $1",
        id,
        i32::from(is_throttled),
        outcome.has_arrived,
        outcome.in_words,
        pause.map(|pause| pause.as_secs_f64())
    )
    .execute(db)
    .await?;
    match pause {
        None => Ok(Next::Done),
        Some(_) if is_throttled => queued.wait_for_turn(db).await,
        Some(pause) => Ok(Next::AgainIn(pause)),
    }
}

impl Queued {
    async fn load(db: &PgPool, id: i64) -> Result<Option<Self>> {
        let queued = sqlx::query_as!(
            Self,
            r#"select d.id, webhook_id, url as encrypted_url, secret as encrypted_secret, format as "format: Format",
                   topic, message_id::text as "message_id!", attempts - throttled_attempts as "failures!",
                   w.name as workspace, entry_id, at, actor, action, subject, details
               from webhook_deliveries d
               join webhooks h on h.id = webhook_id
               join audit_entries e on e.id = entry_id
               join workspaces w on w.id = h.workspace_id
               where d.id = $1"#,
            id
        );
        Ok(queued.fetch_optional(db).await?)
    }

    /// Whether the webhook may be sent a message now. The pace is in the database, so that all servers keep it.
    async fn take_turn(&self, db: &PgPool) -> Result<bool> {
        // One that was queued during a pause is due before those that were postponed to its end.
        if self.job().is_ahead_of_its_turn(db).await? {
            return Ok(false);
        }
        let gap = if self.format == Format::Slack { SLACK_GAP } else { Duration::ZERO };
        let taken = sqlx::query!(
            "update webhooks
             set quiet_until = clock_timestamp() + make_interval(secs => $2)
             where id = $1 and quiet_until <= clock_timestamp()",
            self.webhook_id,
            gap.as_secs_f64()
        );
        Ok(taken.execute(db).await?.rows_affected() == 1)
    }

    async fn keep_quiet(&self, db: &PgPool, wait: Duration) -> Result<()> {
        sqlx::query!(
            "update webhooks
             set quiet_until = greatest(quiet_until, now() + make_interval(secs => $2))
             where id = $1",
            self.webhook_id,
            wait.as_secs_f64()
        )
        .execute(db)
        .await?;
        Ok(())
    }

    /// The webhook's other messages wait too, and keep their order.
    async fn wait_for_turn(&self, db: &PgPool) -> Result<Next> {
        let until = sqlx::query_scalar!(
            r#"select greatest(quiet_until, now()) as "until!" from webhooks where id = $1"#,
            self.webhook_id
        );
        let Some(until) = until.fetch_optional(db).await? else { return Ok(Next::Done) };
        self.job().postpone_lane(db, until).await
    }

    fn job(&self) -> Job {
        Job { kind: Kind::DeliverWebhook, subject: self.id, lane: self.webhook_id }
    }

    async fn post(&self, registry: &Registry) -> Result<Response> {
        let url = registry.keyring.decrypt(&self.encrypted_url, "This webhook's URL")?;
        let secret = registry.keyring.decrypt(&self.encrypted_secret, "This webhook's secret")?;
        let body = self.message(registry).body(self.format);
        let now = Utc::now().timestamp();
        let request = (registry.outbound.request(Method::POST, &url).await?)
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", &self.message_id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", signature(secret.as_bytes(), &self.message_id, now, &body));
        outbound::send(request.body(body)).await
    }

    fn message(&self, registry: &Registry) -> Message {
        let page = match self.subject.split_once(':') {
            Some((kind @ ("mirror" | "rule"), name)) => format!("admin/{kind}s/{name}"),
            Some(("request", _)) => "requests".into(),
            None if !self.action.starts_with("workspace.") => format!("plugins/{}", self.subject),
            _ => "admin/audit".into(),
        };
        Message {
            topic: self.topic.clone(),
            workspace: self.workspace.clone(),
            url: format!("{}/{page}", registry.public_url.workspace(&self.workspace)),
            entry: AuditEntry {
                id: self.entry_id,
                at: self.at,
                actor: self.actor.clone(),
                token_id: None,
                action: self.action.clone(),
                subject: self.subject.clone(),
                details: self.details.clone(),
            },
        }
    }
}

impl Outcome {
    fn of(answer: &Response) -> Self {
        let status = answer.status();
        let header = answer.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        let retry_after = header.and_then(|value| retry_after(value, Utc::now()));
        let asked_wait = match status {
            StatusCode::TOO_MANY_REQUESTS => retry_after.or(Some(DEFAULT_WAIT)),
            StatusCode::SERVICE_UNAVAILABLE => retry_after,
            _ => None,
        };
        let remark = if status.is_redirection() { ", and no redirect is followed" } else { "" };
        Self { has_arrived: status.is_success(), in_words: format!("It answered {status}{remark}."), asked_wait }
    }
}

/// The header holds seconds or a date.
fn retry_after(value: &str, now: DateTime<Utc>) -> Option<Duration> {
    let wait = match value.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => (DateTime::parse_from_rfc2822(value).ok()?.to_utc() - now).to_std().unwrap_or_default(),
    };
    Some(wait.clamp(Duration::from_secs(1), LONGEST_WAIT))
}

/// Removes some of those that ended before the cutoff. Returns how many.
pub async fn forget_some(db: &PgPool, cutoff: DateTime<Utc>) -> Result<u64> {
    let removal = sqlx::query!(
        "delete from webhook_deliveries
         where id in (select id from webhook_deliveries where due_at is null and tried_at < $1 limit 5000)",
        cutoff
    );
    Ok(removal.execute(db).await?.rows_affected())
}

#[test]
fn retry_after_is_seconds_or_a_date_within_bounds() {
    let now = "1999-12-31T23:58:00Z".parse().unwrap();
    for (value, seconds) in [
        ("120", Some(120)),
        ("Fri, 31 Dec 1999 23:59:59 GMT", Some(119)),
        ("Fri, 31 Dec 1999 00:00:00 GMT", Some(1)),
        ("0", Some(1)),
        ("18446744073709551615", Some(3600)),
        ("-1", None),
        ("soon", None),
    ] {
        assert_eq!(retry_after(value, now), seconds.map(Duration::from_secs), "{value}");
    }
}
