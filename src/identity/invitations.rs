//! Links with which people choose a password: the first admin's, invitations and resets.
//!
//! No API route makes one. A password outlives any token, and a token makes nothing that outlives it.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;
use serde_json::json;
use sqlx::{PgConnection, PgPool};

use super::{
    codes::{self, OneTimeCode, Purpose},
    groups, members,
    names::Email,
    passwords::{self, Hash},
    sessions::{self, SessionSecret},
    sign_on,
};
use crate::{
    access::{
        Caller, Change, Event, Snapshots,
        model::{Member, Role},
        permission::Admin,
    },
    platform::{
        error::{Code, Error, Result},
        public_url::PublicUrl,
    },
};

const INVITATION_LIFE: TimeDelta = TimeDelta::days(7);
const RESET_LIFE: TimeDelta = TimeDelta::days(1);

#[derive(Serialize)]
pub struct Link {
    pub email: Option<String>,
    pub url: String,
    pub expires_at: DateTime<Utc>,
}

/// Whom a link is for.
pub enum Invitee {
    FirstAdmin,
    Member(Arc<Member>),
}

#[derive(Default)]
pub struct Invited {
    pub links: Vec<Link>,
    /// Members who can sign in already, and so get no link.
    pub present: Vec<String>,
    /// Members who were here already, with another role than the one asked for. They keep it.
    pub with_another_role: Vec<String>,
}

/// For the operator. It works until some admin has signed in.
pub async fn first_admin_link(db: &PgPool, url: &PublicUrl, operator: &Caller) -> Result<Link> {
    let mut transaction = db.begin().await?;
    let link = issue(&mut transaction, url, operator, None, RESET_LIFE).await?;
    let event = Event::new("workspace.setup_link", &operator.snapshot.workspace.name, json!({}));
    event.write(&mut transaction, operator).await?;
    transaction.commit().await?;
    Ok(link)
}

/// An invitation, or a reset if the member has a password. It replaces their earlier link.
pub async fn link_for(snapshots: &Snapshots, url: &PublicUrl, admin: &Admin, email: &str) -> Result<Link> {
    let mut change = Change::begin(snapshots, admin).await?;
    let member = change.caller.named_member(email)?.clone();
    check_may_sign_in(&member)?;
    // The operator's link is the way back in when the identity provider is down.
    if !admin.caller().is_operator() {
        sign_on::check_allows_passwords(change.db(), &admin.caller().snapshot).await?;
    }
    let (action, life) = match passwords::is_stored(change.db(), member.id).await? {
        true => ("member.reset_link", RESET_LIFE),
        false => ("member.invite", INVITATION_LIFE),
    };
    let link = issue(change.db(), url, admin.caller(), Some(&member), life).await?;
    change.commit_all(vec![Event::about(&member, action, json!({ "expires_at": link.expires_at }))]).await?;
    Ok(link)
}

/// Adds everyone whose address is in the pasted text, or nobody.
pub async fn invite(
    snapshots: &Snapshots,
    url: &PublicUrl,
    admin: &Admin,
    pasted: &str,
    role: Role,
    group: Option<&str>,
) -> Result<Invited> {
    let mut change = Change::begin(snapshots, admin).await?;
    let snapshot = change.snapshot();
    let group = group.map(|name| groups::find_editable(&snapshot, name)).transpose()?;
    let mut invited = Invited::default();
    let mut events = Vec::new();
    let allows_passwords = sign_on::sign_in_methods(change.db(), &snapshot).await?.passwords;
    for email in super::pasted::addresses(pasted, |_| false)? {
        let member = match snapshot.member_named(email.as_str()) {
            Some(member) => Member::clone(member),
            None => members::insert(&mut change, email.as_str(), role, &mut events).await?,
        };
        check_may_sign_in(&member)?;
        invited.with_another_role.extend((member.role != role).then(|| member.email.clone()));
        if let Some(group) = group {
            events.extend(groups::write_membership(&mut change, group, &member, true).await?);
        }
        if !allows_passwords || passwords::is_stored(change.db(), member.id).await? {
            invited.present.push(member.email);
            continue;
        }
        let link = issue(change.db(), url, admin.caller(), Some(&member), INVITATION_LIFE).await?;
        events.push(Event::about(&member, "member.invite", json!({ "expires_at": link.expires_at })));
        invited.links.push(link);
    }
    change.commit_all(events).await?;
    Ok(invited)
}

/// Looking does not use the link up: chat programs open links to preview them.
pub async fn invitee(db: &PgPool, visitor: &Caller, secret: &str) -> Result<Invitee> {
    let code = OneTimeCode::find(db, &visitor.snapshot, secret).await?.ok_or_else(spent)?;
    match (code.purpose, code.member.and_then(|id| visitor.snapshot.members.get(&id))) {
        (Purpose::Password, Some(member)) => Ok(Invitee::Member(member.clone())),
        (Purpose::Setup, _) if !an_admin_can_sign_in(db, visitor).await? => Ok(Invitee::FirstAdmin),
        _ => Err(spent()),
    }
}

/// Sets the password and signs in. `email` counts only for the first admin.
pub async fn accept(
    snapshots: &Snapshots,
    visitor: &Caller,
    secret: &str,
    email: &str,
    password: &str,
) -> Result<SessionSecret> {
    let invitee = invitee(&snapshots.db, visitor, secret).await?;
    let hash = Hash::of_new(password).await?;
    let snapshot = visitor.snapshot.clone();
    let Invitee::Member(member) = invitee else {
        return make_first_admin(snapshots, &Caller::operator(snapshot), secret, email.parse()?, &hash).await;
    };
    let caller = Caller::signed_in(snapshot, member.id).ok_or_else(spent)?;
    let mut transaction = snapshots.db.begin().await?;
    if !codes::use_up(&mut transaction, secret).await? {
        return Err(spent());
    }
    hash.store(&mut transaction, &caller.snapshot, member.id).await?;
    let session = sessions::start(&mut transaction, member.id).await?;
    Event::about(&member, "member.set_password", json!({})).write(&mut transaction, &caller).await?;
    transaction.commit().await?;
    Ok(session)
}

async fn make_first_admin(
    snapshots: &Snapshots,
    operator: &Caller,
    secret: &str,
    email: Email,
    hash: &Hash,
) -> Result<SessionSecret> {
    let mut change = Change::begin(snapshots, &operator.as_admin()?).await?;
    if !codes::use_up(change.db(), secret).await? || an_admin_can_sign_in(change.db(), operator).await? {
        return Err(spent());
    }
    let snapshot = change.snapshot();
    let mut events = Vec::new();
    let member = match snapshot.member_named(email.as_str()) {
        Some(member) => Member::clone(member),
        None => members::insert(&mut change, email.as_str(), Role::Admin, &mut events).await?,
    };
    check_may_sign_in(&member)?;
    sqlx::query!("update members set role = 'admin' where id = $1", member.id.0).execute(change.db()).await?;
    hash.store(change.db(), &snapshot, member.id).await?;
    let session = sessions::start(change.db(), member.id).await?;
    events.push(Event::about(&member, "member.first_admin", json!({})));
    change.commit_all(events).await?;
    Ok(session)
}

pub async fn an_admin_can_sign_in(db: impl sqlx::PgExecutor<'_>, caller: &Caller) -> Result<bool> {
    let found = sqlx::query!(
        "select
         from members
         where workspace_id = $1 and role = 'admin' and signed_in_at is not null
         limit 1",
        caller.snapshot.workspace.id.0
    );
    Ok(found.fetch_optional(db).await?.is_some())
}

async fn issue(
    db: &mut PgConnection,
    url: &PublicUrl,
    by: &Caller,
    to: Option<&Member>,
    life: TimeDelta,
) -> Result<Link> {
    if let Some(member) = to {
        codes::withdraw_for(db, member.id).await?;
    }
    let purpose = if to.is_some() { Purpose::Password } else { Purpose::Setup };
    let code = OneTimeCode { purpose, member: to.map(|member| member.id), token_name: None, expires_at: by.now + life };
    // In the query, which is not logged.
    let url = format!("{}/join?code={}", url.workspace(&by.snapshot.workspace.name), code.issue(db, by).await?);
    Ok(Link { email: to.map(|member| member.email.clone()), url, expires_at: code.expires_at })
}

fn check_may_sign_in(member: &Member) -> Result<()> {
    let email = &member.email;
    if member.is_service_account() {
        return Err(Code::InvalidRequest
            .because(format!("{email} is no e-mail address. A service account has tokens, and no password.")));
    }
    if !member.is_active() {
        return Err(Code::InvalidRequest.because(format!("{email} is deactivated. Reactivate them first.")));
    }
    Ok(())
}

fn spent() -> Error {
    Code::Forbidden.because("This link is used or has expired. Ask an admin for a new one.")
}
