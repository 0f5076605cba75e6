//! A rule warns of, holds or blocks every version that it matches, whenever that was published.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::{PgConnection, PgExecutor, PgPool, types::Json};
use utoipa::ToSchema;

use super::{
    condition::{Condition, ConditionFields},
    exceptions::{self, Exception},
    matches,
};
use crate::{
    access::{Caller, Change, Event, Snapshots, model::WorkspaceId, not_found, permission::Admin},
    package::name::is_slug,
    platform::{
        error::{Code, Result},
        input,
        words::count,
    },
};

const MOST_PER_WORKSPACE: usize = 1000;
pub(super) const LONGEST_REASON: usize = 1000;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, sqlx::Type, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[schema(as = RuleAction)]
pub enum Action {
    /// Tell the publisher, and serve it
    Warn,
    /// Serve it once a reviewer has approved it
    Hold,
    /// Serve it to nobody
    Block,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, clap::Args)]
pub struct RuleTerms {
    pub action: Action,
    #[command(flatten)]
    #[serde(flatten)]
    pub condition: ConditionFields,
    /// Why; publishers are told this
    #[arg(long)]
    pub reason: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RuleView {
    pub name: String,
    #[serde(flatten)]
    pub terms: RuleTerms,
    /// How many versions it matches, whatever their state.
    pub versions: usize,
    pub exceptions: Vec<Exception>,
}

pub struct Rule {
    pub id: i64,
    pub name: String,
    pub action: Action,
    pub reason: String,
    pub condition: Condition,
}

impl Rule {
    pub fn terms(&self) -> RuleTerms {
        RuleTerms { action: self.action, condition: (&self.condition).into(), reason: self.reason.clone() }
    }
}

impl Action {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Warn => "warns of",
            Self::Hold => "holds",
            Self::Block => "blocks",
        }
    }
}

impl RuleView {
    pub fn in_words(&self) -> String {
        let RuleTerms { action, condition, .. } = &self.terms;
        let versions = count(self.versions, "version");
        format!("The rule {} {} {}, and matches {versions}.", self.name, action.verb(), condition.in_words())
    }
}

/// By name.
pub async fn all(db: impl PgExecutor<'_>, workspace: WorkspaceId) -> Result<Vec<Rule>> {
    let rows = sqlx::query!(
        r#"select id, name, action as "action: Action", reason, condition as "condition: Json<Condition>"
           from rules
           where workspace_id = $1
           order by name"#,
        workspace.0
    );
    let rules = rows.fetch_all(db).await?.into_iter().map(|row| Rule {
        id: row.id,
        name: row.name,
        action: row.action,
        reason: row.reason,
        condition: row.condition.0,
    });
    Ok(rules.collect())
}

pub(super) async fn find(db: impl PgExecutor<'_>, workspace: WorkspaceId, name: &str) -> Result<Rule> {
    all(db, workspace).await?.into_iter().find(|rule| rule.name == name).ok_or_else(|| not_found("such rule"))
}

pub async fn list(db: &PgPool, caller: &Caller) -> Result<Vec<RuleView>> {
    caller.may_audit("see the rules")?;
    views(&mut *db.acquire().await?, caller.snapshot.workspace.id).await
}

pub async fn show(db: &PgPool, caller: &Caller, name: &str) -> Result<RuleView> {
    list(db, caller).await?.into_iter().find(|rule| rule.name == name).ok_or_else(|| not_found("such rule"))
}

pub async fn views(db: &mut PgConnection, workspace: WorkspaceId) -> Result<Vec<RuleView>> {
    let counts = matches::count_by_rule(&mut *db, workspace).await?;
    let mut exceptions = exceptions::by_rule(&mut *db, workspace).await?;
    let views = all(db, workspace).await?.into_iter().map(|rule| RuleView {
        terms: rule.terms(),
        versions: counts.get(&rule.id).copied().unwrap_or(0),
        exceptions: exceptions.remove(&rule.id).unwrap_or_default(),
        name: rule.name,
    });
    Ok(views.collect())
}

/// Replaces the rule of that name, which keeps its exceptions.
pub async fn put(snapshots: &Snapshots, admin: &Admin, name: &str, terms: RuleTerms) -> Result<RuleView> {
    let mut change = Change::begin(snapshots, admin).await?;
    let workspace = change.snapshot().workspace.id;
    let event = write(&mut change, name, terms).await?;
    let view = views(change.db(), workspace).await?.into_iter().find(|rule| rule.name == name);
    change.commit_all(Vec::from_iter(event)).await?;
    Ok(view.expect("it was just written"))
}

pub async fn write(change: &mut Change<'_>, name: &str, terms: RuleTerms) -> Result<Option<Event>> {
    change.caller.as_admin()?;
    if !is_slug(name) {
        return Err(Code::InvalidRequest
            .because("A rule's name has 1 to 64 lowercase letters, digits and single hyphens, as in no-bad-cdn."));
    }
    let reason = input::label("reason", &terms.reason, LONGEST_REASON)?.to_owned();
    let condition = terms.condition.condition()?;
    let workspace = change.snapshot().workspace.id;
    let existing = all(change.db(), workspace).await?;
    let before = existing.iter().find(|rule| rule.name == name);
    if before.is_none() && existing.len() >= MOST_PER_WORKSPACE {
        return Err(Code::InvalidRequest.because(format!("There are {MOST_PER_WORKSPACE} rules already. Remove one.")));
    }
    let id = sqlx::query_scalar!(
        "insert into rules (workspace_id, name, action, reason, condition)
         values ($1, $2, $3, $4, $5)
         on conflict (workspace_id, name) do update set (action, reason, condition) = ($3, $4, $5)
         returning id",
        workspace.0,
        name,
        terms.action as Action,
        reason,
        Json(&condition) as _
    );
    let rule =
        Rule { id: id.fetch_one(change.db()).await?, name: name.into(), action: terms.action, reason, condition };
    if before.is_some_and(|before| before.terms() == rule.terms()) {
        return Ok(None);
    }
    // A new reason alone must not undo what reviewers have approved.
    if before.is_none_or(|before| before.action != rule.action || before.condition != rule.condition) {
        matches::find_for_rule(change.db(), workspace, &rule).await?;
    }
    let mut details = json!(rule.terms());
    details["before"] = json!(before.map(Rule::terms));
    Ok(Some(event("rule.put", name, details)))
}

/// What it held or blocked is served again. Returns whether there was one.
pub async fn delete(snapshots: &Snapshots, admin: &Admin, name: &str) -> Result<bool> {
    let mut change = Change::begin(snapshots, admin).await?;
    let event = erase(&mut change, name).await?;
    change.commit_if(event).await
}

pub async fn erase(change: &mut Change<'_>, name: &str) -> Result<Option<Event>> {
    change.caller.as_admin()?;
    let workspace = change.snapshot().workspace.id;
    let Some(rule) = all(change.db(), workspace).await?.into_iter().find(|rule| rule.name == name) else {
        return Ok(None);
    };
    sqlx::query!("delete from rules where id = $1", rule.id).execute(change.db()).await?;
    Ok(Some(event("rule.delete", name, json!(rule.terms()))))
}

pub(super) fn event(action: &str, rule: &str, details: Value) -> Event {
    Event::new(action, &format!("rule:{rule}"), details)
}
