//! Reads the audit log. [`crate::access::Change`] writes it.

use chrono::{DateTime, Datelike, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::PgPool;
use utoipa::{IntoParams, ToSchema};

use crate::{
    access::Caller,
    platform::{
        csv,
        error::{Code, Result},
        input,
        paging::{Page, Paging},
    },
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub id: i64,
    pub at: DateTime<Utc>,
    /// The member's address at the time, or `operator`.
    pub actor: String,
    /// The token that was used.
    pub token_id: Option<i64>,
    pub action: String,
    /// A plugin's or the workspace's name, `member:EMAIL` or `group:NAME`.
    pub subject: String,
    #[schema(value_type = Object)]
    pub details: Value,
}

impl AuditEntry {
    /// The details that fit on a line.
    pub fn gist(&self) -> String {
        let fields = self.details.as_object().into_iter().flatten().filter(|(key, _)| *key != "sha256");
        let shown = fields.filter_map(|(key, value)| match value {
            Value::String(text) => Some(format!("{key}={text}")),
            Value::Number(_) | Value::Bool(true) => Some(format!("{key}={value}")),
            _ => None,
        });
        shown.collect::<Vec<_>>().join(" ")
    }
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    /// Only what this member did
    #[arg(long, value_name = "EMAIL")]
    pub actor: Option<String>,
    /// Only this action (grant.put), or this kind of action (grant)
    #[arg(long)]
    pub action: Option<String>,
    /// Only what was done to this plugin, member:EMAIL or group:NAME
    #[arg(long)]
    pub subject: Option<String>,
    /// From this day on, in UTC
    #[arg(long, value_name = "DATE")]
    pub from: Option<NaiveDate>,
    /// Up to and including this day
    #[arg(long, value_name = "DATE")]
    pub to: Option<NaiveDate>,
}

/// Newest first.
pub async fn list(db: &PgPool, caller: &Caller, filter: &AuditFilter, paging: &Paging) -> Result<Page<AuditEntry>> {
    caller.may_audit("read the audit log")?;
    let size = paging.size()?;
    let before = paging.before()?;
    let term = |field, value: &Option<String>| {
        let given = value.as_deref().filter(|value| !value.is_empty());
        given.map(|value| input::label(field, value, 300).map(str::to_lowercase)).transpose()
    };
    let is_plausible = [filter.from, filter.to].iter().flatten().all(|day| (1..=9999).contains(&day.year()));
    if !is_plausible {
        return Err(Code::InvalidRequest.because("Write `from` and `to` as 2030-01-31."));
    }
    let entries = sqlx::query_as!(
        AuditEntry,
        "select id, at, actor, token_id, action, subject, details
         from audit_entries
         where workspace_id = $1
             and id < $2
             and ($3::text is null or actor = $3)
             and ($4::text is null or $4 in (action, split_part(action, '.', 1)))
             and ($5::text is null or $5 in (lower(subject), split_part(lower(subject), ':', 2)))
             and (at at time zone 'UTC')::date between coalesce($7::date, '-infinity') and coalesce($8::date, 'infinity')
         order by id desc
         limit $6",
        caller.snapshot.workspace.id.0,
        before,
        term("actor", &filter.actor)?,
        term("action", &filter.action)?,
        term("subject", &filter.subject)?,
        size as i64 + 1,
        filter.from,
        filter.to
    );
    Ok(Page::first(entries.fetch_all(db).await?, size, |entry| entry.id.to_string()))
}

pub fn csv_head() -> Vec<u8> {
    csv::head(["id", "time", "actor", "token", "action", "subject", "details"])
}

pub fn csv_lines(entries: Vec<AuditEntry>) -> Vec<u8> {
    csv::lines(entries.into_iter().map(|entry| {
        let time = csv::time(Some(entry.at));
        let token = csv::optional(entry.token_id);
        let details = entry.details.to_string();
        [entry.id.to_string(), time, entry.actor, token, entry.action, entry.subject, details]
    }))
}

/// Removes some entries from before the cutoff, and leaves one that says so. An entry stays while a webhook's delivery
/// needs it. Returns in how many workspaces it removed any.
pub async fn forget_some(db: &PgPool, cutoff: DateTime<Utc>) -> Result<u64> {
    let removal = sqlx::query!(
        "with removed as (
             delete from audit_entries
             where id in (
                 select id
                 from audit_entries e
                 where at < $1 and not exists (select from webhook_deliveries where entry_id = e.id)
                 limit 20000
             )
             returning workspace_id, at
         )
         insert into audit_entries (workspace_id, actor, action, subject, details)
         select w.id, 'operator', 'audit.expire', w.name, jsonb_build_object('entries', count(*), 'up_to', max(at))
         from removed
         join workspaces w on w.id = workspace_id
         group by w.id",
        cutoff
    );
    Ok(removal.execute(db).await?.rows_affected())
}
