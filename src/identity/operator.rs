//! The way in for whoever can reach the database, when nobody else can let them in.

use anyhow::{Context, Result};

use super::{
    members::{self, MemberUpdate, NewMember},
    names::{Email, WorkspaceName},
    workspaces,
};
use crate::{
    access::{
        Caller, Snapshots,
        model::{Role, Scope},
    },
    platform::error::Code,
};

pub struct Admission {
    /// Of the workspace, as it stands afterwards.
    pub operator: Caller,
    pub has_created_workspace: bool,
    pub has_promoted: bool,
}

/// Makes the address a member who can use the scope, in the named workspace or the default one.
pub async fn admit(
    snapshots: &Snapshots,
    workspace: Option<&WorkspaceName>,
    email: &Email,
    scope: Scope,
) -> Result<Admission> {
    let db = &snapshots.db;
    let mut has_created_workspace = false;
    let workspace = match workspace {
        Some(name) => {
            has_created_workspace = workspaces::create(db, name).await?;
            name.to_string()
        }
        None => workspaces::default_name(db).await?.context("there is no workspace yet; name one with --workspace")?,
    };
    let operator = of(snapshots, &workspace).await?;
    let email = email.as_str();
    let mut has_promoted = false;
    match operator.snapshot.member_named(email) {
        None => {
            let role = match scope {
                Scope::Install => Role::Member,
                Scope::Publish => Role::Publisher,
                Scope::Admin => Role::Admin,
            };
            match members::add(snapshots, &operator.as_admin()?, NewMember { email: email.into(), role: Some(role) })
                .await
            {
                // Replicas that start together may each run this command.
                Err(error) if error.is(Code::AlreadyExists) => {}
                added => drop(added?),
            }
        }
        Some(before) if scope == Scope::Admin => {
            let promotion = MemberUpdate { email: None, role: Some(Role::Admin), active: Some(true) };
            members::update(snapshots, &operator.as_admin()?, email, promotion).await?;
            has_promoted = before.role < Role::Admin || !before.is_active();
        }
        Some(_) => {}
    }
    Ok(Admission { operator: of(snapshots, &workspace).await?, has_created_workspace, has_promoted })
}

pub async fn workspace_names(snapshots: &Snapshots) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar!("select name from workspaces order by name").fetch_all(&snapshots.db).await?)
}

pub async fn of(snapshots: &Snapshots, workspace: &str) -> Result<Caller> {
    Ok(Caller::operator(snapshots.get(workspace).await?.with_context(|| format!("there is no workspace {workspace}"))?))
}
