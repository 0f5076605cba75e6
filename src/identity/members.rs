//! People and service accounts. A member is deactivated, never deleted: their feed must go on withdrawing.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgPool;
use utoipa::ToSchema;

use super::{codes, last_admin, names::Email, sessions};
use crate::{
    access::{
        Caller, Change, Event, Snapshot, Snapshots,
        model::{Member, MemberId, Role},
        permission::Admin,
    },
    platform::{
        error::{Code, Result},
        paging::{Page, Paging},
    },
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct MemberView {
    pub id: i64,
    pub email: String,
    pub role: Role,
    pub active: bool,
    pub service_account: bool,
    pub groups: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMember {
    /// A person's address, or a bare name for a service account.
    pub email: String,
    /// `member` by default.
    pub role: Option<Role>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MemberUpdate {
    pub email: Option<String>,
    pub role: Option<Role>,
    pub active: Option<bool>,
}

impl MemberView {
    pub fn of(snapshot: &Snapshot, member: &Member) -> Self {
        let mut groups: Vec<String> = member.groups.iter().map(|id| snapshot.groups[id].clone()).collect();
        groups.sort();
        Self {
            id: member.id.0,
            email: member.email.clone(),
            role: member.role,
            active: member.is_active(),
            service_account: member.is_service_account(),
            groups,
        }
    }
}

pub fn list(caller: &Caller, paging: &Paging) -> Result<Page<MemberView>> {
    caller.may_see_members()?;
    let mut members: Vec<_> =
        caller.snapshot.members.values().filter(|member| *member.email > *paging.after()).collect();
    members.sort_by_key(|member| &member.email);
    let views = members.into_iter().map(|member| MemberView::of(&caller.snapshot, member));
    Ok(Page::first(views, paging.size()?, |member| member.email.clone()))
}

pub fn show(caller: &Caller, email: &str) -> Result<MemberView> {
    Ok(MemberView::of(&caller.snapshot, caller.named_member(email)?))
}

pub async fn add(snapshots: &Snapshots, admin: &Admin, new: NewMember) -> Result<MemberView> {
    let mut change = Change::begin(snapshots, admin).await?;
    let snapshot = change.snapshot();
    let mut events = Vec::new();
    let member = insert(&mut change, &new.email, new.role.unwrap_or(Role::Member), &mut events).await?;
    change.commit_all(events).await?;
    Ok(MemberView::of(&snapshot, &member))
}

pub async fn insert(change: &mut Change<'_>, email: &str, role: Role, events: &mut Vec<Event>) -> Result<Member> {
    let email = unused(&change.snapshot(), email)?;
    insert_unchecked(change, email, role, events).await
}

/// For an address that this change has set free, which the snapshot does not know yet.
pub(super) async fn insert_unchecked(
    change: &mut Change<'_>,
    email: String,
    role: Role,
    events: &mut Vec<Event>,
) -> Result<Member> {
    let snapshot = change.snapshot();
    let id = sqlx::query_scalar!(
        "insert into members (workspace_id, email, role) values ($1, $2, $3) returning id",
        snapshot.workspace.id.0,
        email,
        role as Role
    );
    let id = MemberId(id.fetch_one(change.db()).await?);
    let member = Member { id, email, role, groups: [].into(), deactivated_revision: None };
    events.push(Event::about(&member, "member.add", json!({ "role": role })));
    Ok(member)
}

/// When each of these members last signed in; one who never has is left out.
pub async fn last_sign_ins(db: &PgPool, members: &[i64]) -> Result<HashMap<i64, DateTime<Utc>>> {
    let rows = sqlx::query!("select id, signed_in_at from members where id = any($1)", members).fetch_all(db).await?;
    Ok(rows.into_iter().filter_map(|row| Some((row.id, row.signed_in_at?))).collect())
}

pub async fn update(snapshots: &Snapshots, admin: &Admin, email: &str, update: MemberUpdate) -> Result<MemberView> {
    let mut change = Change::begin(snapshots, admin).await?;
    let snapshot = change.snapshot();
    let before = change.caller.named_member(email)?.clone();
    let mut events = Vec::new();
    let after = write_update(&mut change, &before, update, &mut events).await?;
    change.commit_all(events).await?;
    Ok(MemberView::of(&snapshot, &after))
}

pub async fn write_update(
    change: &mut Change<'_>,
    before: &Member,
    update: MemberUpdate,
    events: &mut Vec<Event>,
) -> Result<Member> {
    let snapshot = change.snapshot();
    let mut after = Member { role: update.role.unwrap_or(before.role), ..before.clone() };
    if let Some(active) = update.active.filter(|&active| active != before.is_active()) {
        after.deactivated_revision = (!active).then_some(change.revision());
    }
    if let Some(email) = update.email.filter(|email| email.trim().to_lowercase() != before.email) {
        after.email = unused(&snapshot, &email)?;
    }
    check_update(change, before, &after).await?;

    if after != *before {
        sqlx::query!(
            "update members set email = $2, role = $3, deactivated_revision = $4 where id = $1",
            after.id.0,
            after.email,
            after.role as Role,
            after.deactivated_revision
        )
        .execute(change.db())
        .await?;
        if !after.is_active() || after.email != before.email {
            sessions::end_all(change.db(), after.id).await?;
            codes::withdraw_for(change.db(), after.id).await?;
        }
        if !after.is_active() || after.role < before.role {
            codes::withdraw_made_by(change.db(), after.id).await?;
        }
        let action = match (before.is_active(), after.is_active()) {
            (true, false) => "member.deactivate",
            (false, true) => "member.reactivate",
            _ => "member.update",
        };
        let details = json!({ "role": after.role, "before": { "email": before.email, "role": before.role } });
        events.push(Event::about(&after, action, details));
    }
    Ok(after)
}

async fn check_update(change: &mut Change<'_>, before: &Member, after: &Member) -> Result<()> {
    // Admins make any token for a service account, so this would let them act in a person's name.
    if after.is_service_account() != before.is_service_account() {
        return Err(Code::InvalidRequest
            .because("A person cannot become a service account, nor the reverse. Add a new member."));
    }
    if last_admin::is_admin(before) && !last_admin::is_admin(after) {
        last_admin::check_has_successor(change, before).await?;
    }
    Ok(())
}

fn unused(snapshot: &Snapshot, raw: &str) -> Result<String> {
    let email: Email = raw.parse()?;
    match snapshot.member_named(email.as_str()) {
        None => Ok(email.to_string()),
        Some(member) if member.is_active() => Err(Code::AlreadyExists.because(format!("{email} is a member already."))),
        Some(_) => Err(Code::AlreadyExists.because(format!("{email} is a deactivated member. Reactivate them."))),
    }
}

pub const TRUSTED_PUBLISHER: &str = "trusted-publishing";
pub const SYSTEM_ACCOUNTS: [&str; 2] = [TRUSTED_PUBLISHER, crate::access::permission::MIRROR_ACCOUNT];

/// The service account in whose name the server does something. It is added at its first use, with no rights.
pub async fn system_account(change: &mut Change<'_>, name: &str) -> Result<Member> {
    if let Some(member) = change.snapshot().member_named(name) {
        return Ok(Member::clone(member));
    }
    let caller = change.caller.clone();
    let mut events = Vec::new();
    let member = insert(change, name, Role::Guest, &mut events).await?;
    for event in events {
        event.write(change.db(), &caller).await?;
    }
    Ok(member)
}
