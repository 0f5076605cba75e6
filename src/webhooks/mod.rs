//! Tells other programs of changes. An audit entry queues its deliveries in its own transaction; `delivery` sends them,
//! and `message` writes and signs each.

pub mod delivery;
mod message;
pub mod named;

use chrono::{DateTime, Utc};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{PgExecutor, PgPool};
use url::Url;
use utoipa::ToSchema;

use crate::{
    access::{Caller, Change, Event, Registry, Snapshots, not_found, permission::Admin, topic::Topic},
    platform::{
        error::Result,
        paging::{Page, Paging},
    },
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, sqlx::Type, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Format {
    /// The event as JSON
    #[default]
    Standard,
    /// One line, for Slack's incoming webhooks and those like them
    Slack,
}

#[derive(Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    pub url: String,
    #[arg(long, default_value = "standard")]
    #[serde(default)]
    pub format: Format,
    /// What to send; by default all but audit
    #[arg(long = "event", value_name = "EVENT", value_delimiter = ',')]
    #[serde(default)]
    pub events: Vec<Topic>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Webhook {
    pub id: i64,
    /// By which a workspace's file knows it.
    #[serde(default)]
    pub name: String,
    /// The URL's start. Its path is never shown, since it can be a secret.
    pub target: String,
    pub format: Format,
    pub events: Vec<Topic>,
    /// Whether its latest attempt failed.
    pub failing: bool,
    /// Only when it is made: the key of its signatures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Delivery {
    pub id: i64,
    pub event: String,
    pub subject: String,
    pub at: DateTime<Utc>,
    pub delivered: bool,
    pub attempts: i32,
    /// Of the last attempt.
    pub outcome: Option<String>,
    /// Null once it is delivered, or given up.
    pub next_attempt_at: Option<DateTime<Utc>>,
}

impl Delivery {
    pub fn state(&self) -> &'static str {
        match (self.delivered, self.next_attempt_at) {
            (true, _) => "delivered",
            (false, Some(_)) => "waiting",
            (false, None) => "failed",
        }
    }

    pub fn in_words(&self) -> String {
        format!(
            "The test {}. {}",
            if self.delivered { "arrived" } else { "failed" },
            self.outcome.as_deref().unwrap_or("")
        )
    }
}

pub async fn list(db: impl PgExecutor<'_>, caller: &Caller) -> Result<Vec<Webhook>> {
    caller.may_audit("see webhooks")?;
    let rows = sqlx::query!(
        r#"select id, name, target, format as "format: Format",
               topics as "topics: Vec<Topic>", (
                   select not has_arrived
                   from webhook_deliveries
                   where webhook_id = w.id and attempts > 0
                   order by id desc
                   limit 1
               ) as failing
           from webhooks w
           where workspace_id = $1
           order by id"#,
        caller.snapshot.workspace.id.0
    );
    let rows = rows.fetch_all(db).await?.into_iter();
    Ok(rows
        .map(|row| Webhook {
            id: row.id,
            name: row.name,
            target: row.target,
            format: row.format,
            events: row.topics,
            failing: row.failing == Some(true),
            secret: None,
        })
        .collect())
}

pub async fn find(db: impl PgExecutor<'_>, caller: &Caller, id: i64) -> Result<Webhook> {
    list(db, caller).await?.into_iter().find(|webhook| webhook.id == id).ok_or_else(|| not_found("such webhook"))
}

pub async fn create(registry: &Registry, admin: &Admin, new: NewWebhook) -> Result<Webhook> {
    registry.outbound.check(&new.url).await?;
    let mut change = Change::begin(&registry.snapshots, admin).await?;
    let name = named::free_name(&mut change, &registry.keyring).await?;
    let terms = named::Terms { url: new.url, secret: None, format: new.format, events: new.events };
    let (webhook, event) = named::write(&mut change, &registry.keyring, &name, terms).await?;
    change.commit_all(vec![event]).await?;
    Ok(webhook)
}

/// What has not been delivered yet goes with it. Returns whether there was one.
pub async fn remove(snapshots: &Snapshots, admin: &Admin, id: i64) -> Result<bool> {
    let mut change = Change::begin(snapshots, admin).await?;
    let found = list(change.db(), admin.caller()).await?.into_iter().find(|webhook| webhook.id == id);
    let Some(webhook) = found else { return Ok(false) };
    let event = named::erase(&mut change, &webhook.name).await?;
    change.commit_if(event).await
}

/// Sends one message now, which is not tried again.
pub async fn test(registry: &Registry, caller: &Caller, id: i64) -> Result<Delivery> {
    caller.as_admin()?;
    let mut transaction = registry.db.begin().await?;
    let subject = subject(id);
    find(&mut *transaction, caller, id).await?;
    Event::new("webhook.test", &subject, json!({})).write(&mut transaction, caller).await?;
    let queued = sqlx::query_scalar!(
        "insert into webhook_deliveries (webhook_id, entry_id, topic, due_at)
         values ($1, currval('audit_entries_id_seq'), 'test', null)
         returning id",
        id
    );
    let queued = queued.fetch_one(&mut *transaction).await?;
    transaction.commit().await?;
    delivery::attempt(registry, queued).await?;
    deliveries_before(&registry.db, id, queued + 1, 1).await?.pop().ok_or_else(|| not_found("such webhook"))
}

/// Newest first.
pub async fn log(db: &PgPool, caller: &Caller, id: i64, paging: &Paging) -> Result<Page<Delivery>> {
    find(db, caller, id).await?;
    let size = paging.size()?;
    Ok(Page::first(deliveries_before(db, id, paging.before()?, size + 1).await?, size, |delivery| {
        delivery.id.to_string()
    }))
}

async fn deliveries_before(db: &PgPool, webhook: i64, before: i64, most: usize) -> Result<Vec<Delivery>> {
    let deliveries = sqlx::query_as!(
        Delivery,
        "select d.id, topic as event, subject, at, has_arrived as delivered, attempts, outcome,
             due_at as next_attempt_at
         from webhook_deliveries d
         join audit_entries e on e.id = entry_id
         where webhook_id = $1 and d.id < $2
         order by d.id desc
         limit $3",
        webhook,
        before,
        most as i64
    );
    Ok(deliveries.fetch_all(db).await?)
}

/// In their usual order, each once.
pub fn topics(asked: &[Topic]) -> Vec<Topic> {
    if asked.is_empty() {
        return Topic::usual();
    }
    Topic::value_variants().iter().copied().filter(|topic| asked.contains(topic)).collect()
}

fn subject(id: i64) -> String {
    format!("webhook:{id}")
}

fn origin(url: &str) -> String {
    Url::parse(url.trim()).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
}
