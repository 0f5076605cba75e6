//! Asking for a plugin, for a wider audience, or for a repository that is not here yet.
//!
//! `asking` makes a request, and `answering` decides one. This file reads them.

pub mod answering;
pub mod asking;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{PgExecutor, PgPool};
use utoipa::ToSchema;

use crate::{
    access::{
        Caller, Event,
        model::{Duty, MemberId, Role},
        not_found,
    },
    platform::{
        error::Result,
        paging::{Page, Paging},
    },
};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema, sqlx::Type, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum RequestState {
    Open,
    Approved,
    Declined,
    /// By the asker
    Withdrawn,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RequestView {
    pub id: i64,
    pub asked_by: String,
    pub asked_at: DateTime<Utc>,
    pub plugin: Option<String>,
    /// Whom the plugin is to be shared with; null for the asker.
    pub audience: Option<String>,
    pub url: Option<String>,
    /// The plugins of that repository; null for all.
    pub only: Option<Vec<String>>,
    pub reason: String,
    pub state: RequestState,
    pub answered_by: Option<String>,
    pub answered_at: Option<DateTime<Utc>>,
    pub answer: Option<String>,
    #[serde(skip)]
    member_id: i64,
}

impl RequestView {
    /// What it asks for.
    pub fn what(&self) -> String {
        match (&self.plugin, &self.audience, &self.only) {
            (Some(plugin), Some(audience), _) => format!("{plugin} for {audience}"),
            (Some(plugin), None, _) => plugin.clone(),
            (None, _, Some(only)) => format!("{} from {}", only.join(", "), self.url.as_deref().unwrap_or_default()),
            (None, _, None) => format!("everything from {}", self.url.as_deref().unwrap_or_default()),
        }
    }

    pub fn is_asked_by(&self, caller: &Caller) -> bool {
        caller.member().is_some_and(|member| member.id == MemberId(self.member_id))
    }

    /// A plugin's maintainers say who gets it. All else is for admins.
    pub fn is_addressed_to(&self, caller: &Caller) -> bool {
        let plugin = self.plugin.as_deref().filter(|_| self.audience.is_none());
        let plugin = plugin.and_then(|name| caller.snapshot.plugins.get(name));
        caller.has_role(Role::Admin)
            || (caller.has_role(Role::Member) && plugin.is_some_and(|plugin| caller.resolver().maintains(plugin)))
    }

    fn is_seen_by(&self, caller: &Caller) -> bool {
        self.is_asked_by(caller) || self.is_addressed_to(caller) || caller.has_duty(Duty::Auditor)
    }

    fn event(&self, action: &str) -> Event {
        let details = json!({ "for": self.what(), "asked_by": self.asked_by, "reason": self.answer.as_ref().or((self.state == RequestState::Open).then_some(&self.reason)) });
        Event::new(action, &format!("request:{}", self.id), details)
    }
}

/// Newest first. A deactivated member's no longer count.
async fn load(
    db: impl PgExecutor<'_>,
    caller: &Caller,
    id: Option<i64>,
    state: Option<RequestState>,
) -> Result<Vec<RequestView>> {
    caller.needs_no_limit()?;
    let requests = sqlx::query_as!(
        RequestView,
        r#"select r.id, member_id, email as asked_by, asked_at, p.name as "plugin?", audience, url, chosen as only,
               reason, state as "state: RequestState", answered_by, answered_at, answer
           from requests r
           join members m on m.id = member_id
           left join plugins p on p.id = plugin_id
           where r.workspace_id = $1
               and deactivated_revision is null
               and ($2::bigint is null or r.id = $2)
               and ($3::text is null or state = $3)
           order by r.id desc"#,
        caller.snapshot.workspace.id.0,
        id,
        state as Option<RequestState>
    );
    Ok(requests.fetch_all(db).await?.into_iter().filter(|request| request.is_seen_by(caller)).collect())
}

pub async fn find(db: impl PgExecutor<'_>, caller: &Caller, id: i64) -> Result<RequestView> {
    load(db, caller, Some(id), None).await?.pop().ok_or_else(|| not_found("such request"))
}

/// The caller's own, and those that are theirs to answer. Newest first.
pub async fn list(
    db: &PgPool,
    caller: &Caller,
    state: Option<RequestState>,
    paging: &Paging,
) -> Result<Page<RequestView>> {
    let before = paging.before()?;
    let requests = load(db, caller, None, state).await?.into_iter().filter(|request| request.id < before);
    Ok(Page::first(requests, paging.size()?, |request| request.id.to_string()))
}

/// Those that wait for the caller's answer, newest first.
pub async fn inbox(db: &PgPool, caller: &Caller) -> Result<Vec<RequestView>> {
    let mut open = load(db, caller, None, Some(RequestState::Open)).await?;
    open.retain(|request| request.is_addressed_to(caller));
    Ok(open)
}

/// Those in the caller's inbox, and the answers that they have yet to see.
pub async fn count_news(db: &PgPool, caller: &Caller) -> Result<usize> {
    let Some(member) = caller.member() else { return Ok(0) };
    let counts = sqlx::query!(
        r#"select count(*) filter (where state = 'open') as "open!",
               count(*) filter (where is_answer_unseen and member_id = $2) as "answers!"
           from requests
           where workspace_id = $1 and (state = 'open' or is_answer_unseen)"#,
        caller.snapshot.workspace.id.0,
        member.id.0
    );
    let counts = counts.fetch_one(db).await?;
    let waiting = if counts.open > 0 { inbox(db, caller).await?.len() } else { 0 };
    Ok(waiting + counts.answers as usize)
}

pub async fn mark_answers_seen(db: &PgPool, member: MemberId) -> Result<()> {
    sqlx::query!("update requests set is_answer_unseen = false where is_answer_unseen and member_id = $1", member.0)
        .execute(db)
        .await?;
    Ok(())
}
