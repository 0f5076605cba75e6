//! Creating a workspace, and its settings.

use chrono::SubsecRound;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;
use sqlx::PgPool;
use utoipa::ToSchema;

use super::names::WorkspaceName;
use crate::{
    access::{
        Caller, Change, Event, Registry,
        model::{Role, Scope, Workspace},
        permission::Admin,
        settings::{BudgetBasis, ReviewPolicy, SkillBudget},
    },
    clients::{ClientId, PerClient},
    platform::{
        error::{Code, Result},
        input,
    },
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct WorkspaceView {
    /// The marketplace's name in every client. It never changes.
    pub name: String,
    pub display_name: String,
    pub feed_url: String,
    /// Whether grants to `public` count.
    pub public_sharing: bool,
    /// Whether Claude Code also uninstalls what leaves a feed, which deletes the plugin's data.
    pub force_remove_deleted_plugins: bool,
    pub review: ReviewPolicy,
    pub skill_budget: SkillBudget,
    /// Whether the use of skills is counted.
    #[serde(default)]
    pub count_uses: bool,
    /// Whether any member may publish, and share with named members and their own groups.
    #[serde(default)]
    pub member_publishing: bool,
    /// Those whose marketplace files the feeds hold.
    #[serde(default = "PerClient::required")]
    pub clients: PerClient<bool>,
    pub you: Option<You>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct You {
    pub email: String,
    pub role: Role,
    pub scope: Scope,
}

#[derive(Default, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceUpdate {
    /// The name that Codex shows
    #[arg(long, value_name = "NAME")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display_name: Option<String>,
    /// Whether grants to `public` count
    #[arg(long, value_name = "BOOL")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_sharing: Option<bool>,
    /// Whether Claude Code also uninstalls what leaves a feed, which deletes the plugin's data
    #[arg(long, value_name = "BOOL")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub force_remove_deleted_plugins: Option<bool>,
    /// Which new versions wait for a review
    #[arg(long, value_name = "POLICY")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewPolicy>,
    /// The room for skills in Codex, as window:272000, characters:8000 or tokens:5000
    #[arg(long, value_name = "BASIS:SIZE")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill_budget: Option<SkillBudget>,
    /// Whether to count the use of skills, by skill, member and day
    #[arg(long, value_name = "BOOL")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count_uses: Option<bool>,
    /// Whether any member may publish, and share with named members and their own groups
    #[arg(long, value_name = "BOOL")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member_publishing: Option<bool>,
    /// The clients to serve, as in codex,claude,copilot. At a change, Codex reinstalls every plugin once
    #[arg(long, value_name = "CLIENTS", value_delimiter = ',')]
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "in_usual_order")]
    pub clients: Option<Vec<ClientId>>,
}

impl WorkspaceUpdate {
    /// Every setting, as the workspace has it.
    pub fn of(workspace: &Workspace) -> Self {
        Self {
            display_name: Some(workspace.display_name.clone()),
            public_sharing: Some(workspace.public_sharing),
            force_remove_deleted_plugins: Some(workspace.force_remove),
            review: Some(workspace.review),
            member_publishing: Some(workspace.member_publishing),
            skill_budget: Some(workspace.skill_budget),
            count_uses: Some(workspace.counting_since.is_some()),
            clients: Some(workspace.clients.clients().collect()),
        }
    }
}

/// For the operator. Returns whether it is new.
pub async fn create(db: &PgPool, name: &WorkspaceName) -> Result<bool> {
    let created = sqlx::query!(
        "with created as (
             insert into workspaces (name, display_name, clients)
             values ($1, $1, $2)
             on conflict do nothing
             returning id
         )
         insert into audit_entries (workspace_id, actor, action, subject, details)
         select id, 'operator', 'workspace.create', $1, '{}'
         from created",
        name.as_str(),
        &PerClient::from_fn(|_| true).programs()
    );
    Ok(created.execute(db).await?.rows_affected() == 1)
}

pub async fn default_name(db: &PgPool) -> Result<Option<String>> {
    Ok(sqlx::query_scalar!("select name from workspaces where is_default").fetch_optional(db).await?)
}

/// For the operator: chooses the workspace that the server's bare URL stands for.
pub async fn make_default(db: &PgPool, name: &WorkspaceName) -> Result<()> {
    let mut transaction = db.begin().await?;
    // Servers that start together take turns. No workspace has the id 0.
    sqlx::query!("select from pg_advisory_xact_lock(0::bigint)").execute(&mut *transaction).await?;
    sqlx::query!("update workspaces set is_default = false where is_default and name <> $1", name.as_str())
        .execute(&mut *transaction)
        .await?;
    sqlx::query!(
        "with chosen as (update workspaces set is_default = true where name = $1 and not is_default returning id)
         insert into audit_entries (workspace_id, actor, action, subject, details)
         select id, 'operator', 'workspace.make_default', $1, '{}'
         from chosen",
        name.as_str()
    )
    .execute(&mut *transaction)
    .await?;
    Ok(transaction.commit().await?)
}

pub fn show(registry: &Registry, caller: &Caller) -> WorkspaceView {
    view(registry, caller, &caller.snapshot.workspace)
}

pub async fn update(registry: &Registry, admin: &Admin, update: WorkspaceUpdate) -> Result<WorkspaceView> {
    let mut change = Change::begin(&registry.snapshots, admin).await?;
    let (after, event) = write(&mut change, update).await?;
    change.commit_if(event).await?;
    Ok(view(registry, admin.caller(), &after))
}

pub async fn write(change: &mut Change<'_>, update: WorkspaceUpdate) -> Result<(Workspace, Option<Event>)> {
    change.caller.as_admin()?;
    let before = change.snapshot().workspace.clone();
    let display_name = update.display_name.as_deref().unwrap_or(&before.display_name);
    let after = Workspace {
        display_name: input::label("display_name", display_name, 100)?.into(),
        public_sharing: update.public_sharing.unwrap_or(before.public_sharing),
        force_remove: update.force_remove_deleted_plugins.unwrap_or(before.force_remove),
        clients: update.clients.as_deref().map_or(Ok(before.clients), client_set)?,
        review: update.review.unwrap_or(before.review),
        member_publishing: update.member_publishing.unwrap_or(before.member_publishing),
        skill_budget: update.skill_budget.unwrap_or(before.skill_budget),
        counting_since: match update.count_uses {
            Some(true) => before.counting_since.or(Some(change.caller.now.trunc_subsecs(0))),
            Some(false) => None,
            None => before.counting_since,
        },
        ..before.clone()
    };
    if after.skill_budget.tokens() == 0 || after.skill_budget.size > 1_000_000_000 {
        return Err(Code::InvalidRequest
            .because("Give the skill budget a size that leaves room for a token, and is at most a billion."));
    }
    if after == before {
        return Ok((after, None));
    }
    sqlx::query!(
        "update workspaces
             set display_name = $2, public_sharing = $3, force_remove = $4, review = $5, skill_budget_basis = $6,
                 skill_budget_size = $7, counting_since = $8, member_publishing = $9, clients = $10
             where id = $1",
        after.id.0,
        after.display_name,
        after.public_sharing,
        after.force_remove,
        after.review as ReviewPolicy,
        after.skill_budget.basis as BudgetBasis,
        after.skill_budget.size as i32,
        after.counting_since,
        after.member_publishing,
        &after.clients.programs()
    )
    .execute(change.db())
    .await?;
    let mut details = json!(update);
    let earlier = json!(WorkspaceUpdate::of(&before));
    let changed = details.as_object().into_iter().flatten().filter(|(name, value)| earlier[*name] != **value);
    details["before"] = changed.map(|(name, _)| (name.clone(), earlier[name].clone())).collect();
    Ok((after, Some(Event::new("workspace.update", &before.name, details))))
}

/// So that a declared list in another order is no drift.
fn in_usual_order<S: Serializer>(clients: &Option<Vec<ClientId>>, serializer: S) -> Result<S::Ok, S::Error> {
    let is_listed = |client: &ClientId| clients.iter().flatten().any(|listed| listed == client);
    serializer.collect_seq(ClientId::ALL.into_iter().filter(is_listed))
}

fn client_set(chosen: &[ClientId]) -> Result<PerClient<bool>> {
    let required = PerClient::required();
    if required.clients().any(|client| !chosen.contains(&client)) {
        let required = required.programs().join(" and ");
        return Err(
            Code::InvalidRequest.because(format!("Every feed serves {required}, so name them among the clients."))
        );
    }
    Ok(PerClient::from_fn(|client| chosen.contains(&client)))
}

fn view(registry: &Registry, caller: &Caller, workspace: &Workspace) -> WorkspaceView {
    WorkspaceView {
        name: workspace.name.clone(),
        display_name: workspace.display_name.clone(),
        feed_url: registry.public_url.feed(&workspace.name),
        public_sharing: workspace.public_sharing,
        force_remove_deleted_plugins: workspace.force_remove,
        review: workspace.review,
        member_publishing: workspace.member_publishing,
        skill_budget: workspace.skill_budget,
        count_uses: workspace.counting_since.is_some(),
        clients: workspace.clients,
        you: caller.member().map(|member| You {
            email: member.email.clone(),
            role: member.role,
            scope: caller.scope(),
        }),
    }
}
