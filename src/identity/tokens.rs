//! Tokens: shown once, stored hashed.

use std::ops::Range;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::trust::exchange::Provenance;
use crate::{
    access::{
        Caller, Change, Credential, Snapshots,
        model::{Member, Role, Scope},
        not_found,
        permission::TokenManager,
        resolver::Resolver,
        token_hash, token_secret,
    },
    package::name::PluginName,
    platform::{
        error::{Code, Result},
        input,
        words::wire_name,
    },
};

/// For a token that can change things. An `install` token does not expire unless asked to.
const USUAL_LIFE: TimeDelta = TimeDelta::days(90);
/// Every token of a workspace is held in memory.
const MOST_PER_MEMBER: usize = 1000;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TokenView {
    pub id: i64,
    pub name: String,
    pub scope: Scope,
    pub created_at: DateTime<Utc>,
    pub expires_at: Option<DateTime<Utc>>,
    pub revoked_at: Option<DateTime<Utc>>,
    /// Up to half a minute behind, where there are several servers.
    pub used_at: Option<DateTime<Utc>>,
    /// When a client last asked for its feed with it.
    pub synced_at: Option<DateTime<Utc>>,
    /// If it is limited to some.
    pub plugins: Option<Vec<String>>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// Where it will be used, such as `laptop`.
    pub name: String,
    /// `install` by default.
    pub scope: Option<Scope>,
    /// By default never for `install`, and in 90 days otherwise; at the latest when the caller's token does.
    pub expires_at: Option<DateTime<Utc>>,
    /// Limits a token of scope `publish` to these plugins, which need not exist yet. It then has no feed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugins: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CreatedToken {
    /// The secret. It is not shown again.
    pub token: String,
    pub member: String,
    #[serde(flatten)]
    pub details: TokenView,
}

impl TokenView {
    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|end| end <= Utc::now())
    }
}

/// Whom a token is made for.
#[derive(Clone, Copy)]
pub(super) enum Holder<'a> {
    /// Its secret is shown, and may be put anywhere.
    Anyone,
    /// Its secret goes straight to one machine.
    Machine,
    Job(&'a Provenance),
}

pub async fn list(snapshots: &Snapshots, caller: &Caller, email: &str) -> Result<Vec<TokenView>> {
    let owner = caller.may_see_tokens_of(email)?;
    snapshots.token_use.write(&snapshots.db).await?;
    let tokens = sqlx::query_as!(
        TokenView,
        r#"select id, name, scope as "scope: Scope", created_at, expires_at, revoked_at, used_at, synced_at, plugins
           from tokens
           where member_id = $1 and (provenance is null or expires_at > now())
           order by id"#,
        owner.id.0
    );
    Ok(tokens.fetch_all(&snapshots.db).await?)
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct OwnedToken {
    pub member: String,
    #[serde(flatten)]
    pub token: TokenView,
}

/// Everyone's that work, those that end first before the others.
pub async fn all(snapshots: &Snapshots, caller: &Caller) -> Result<Vec<OwnedToken>> {
    caller.may_audit("list everyone's tokens")?;
    snapshots.token_use.write(&snapshots.db).await?;
    let rows = sqlx::query!(
        r#"select email, t.id, name, scope as "scope: Scope", t.created_at, expires_at, used_at, synced_at, plugins
           from tokens t
           join members m on m.id = member_id
           where workspace_id = $1
               and deactivated_revision is null
               and revoked_at is null
               and coalesce(expires_at > now(), true)
           order by expires_at, email, t.id"#,
        caller.snapshot.workspace.id.0
    );
    let owned = rows.fetch_all(&snapshots.db).await?.into_iter().map(|row| OwnedToken {
        member: row.email,
        token: TokenView {
            id: row.id,
            name: row.name,
            scope: row.scope,
            created_at: row.created_at,
            expires_at: row.expires_at,
            revoked_at: None,
            used_at: row.used_at,
            synced_at: row.synced_at,
            plugins: row.plugins,
        },
    });
    Ok(owned.collect())
}

/// How many [`list`] has.
pub async fn count(snapshots: &Snapshots, caller: &Caller, email: &str) -> Result<usize> {
    let owner = caller.may_see_tokens_of(email)?;
    let count = sqlx::query_scalar!(
        r#"select count(*) as "count!" from tokens where member_id = $1 and (provenance is null or expires_at > now())"#,
        owner.id.0
    );
    Ok(count.fetch_one(&snapshots.db).await? as usize)
}

/// Some of [`list`], in another order: those that work first, then the newest.
pub async fn part_of_list(
    snapshots: &Snapshots,
    caller: &Caller,
    email: &str,
    places: Range<usize>,
) -> Result<Vec<TokenView>> {
    let owner = caller.may_see_tokens_of(email)?;
    snapshots.token_use.write(&snapshots.db).await?;
    let tokens = sqlx::query_as!(
        TokenView,
        r#"select id, name, scope as "scope: Scope", created_at, expires_at, revoked_at, used_at, synced_at, plugins
           from tokens
           where member_id = $1 and (provenance is null or expires_at > now())
           order by revoked_at is not null, coalesce(expires_at <= now(), false), id desc
           offset $2
           limit $3"#,
        owner.id.0,
        places.start as i64,
        places.len() as i64
    );
    Ok(tokens.fetch_all(&snapshots.db).await?)
}

pub async fn name_of(snapshots: &Snapshots, manager: &TokenManager, id: i64) -> Result<String> {
    let name =
        sqlx::query_scalar!("select name from tokens where id = $1 and member_id = $2", id, manager.owner().id.0);
    name.fetch_optional(&snapshots.db).await?.ok_or_else(|| not_found("such token"))
}

pub async fn create(snapshots: &Snapshots, caller: &Caller, email: &str, new: NewToken) -> Result<CreatedToken> {
    let (change, manager) = Change::begin_as(snapshots, caller, |caller| caller.as_token_manager(email)).await?;
    check_and_issue(change, &manager, new, Holder::Anyone).await
}

/// For a machine that connects or logs in.
pub(super) async fn create_in(change: Change<'_>, manager: &TokenManager, new: NewToken) -> Result<CreatedToken> {
    check_and_issue(change, manager, new, Holder::Machine).await
}

async fn check_and_issue(
    change: Change<'_>,
    manager: &TokenManager,
    new: NewToken,
    holder: Holder<'_>,
) -> Result<CreatedToken> {
    let usual = if new.plugins.is_some() { Scope::Publish } else { Scope::Install };
    let owner = manager.owner();
    let scope = new.scope.unwrap_or(usual);
    check_may_have(&change.caller, manager, scope)?;
    if let Some(plugins) = &new.plugins {
        let is_valid =
            (1..=100).contains(&plugins.len()) && plugins.iter().all(|name| PluginName::try_from(name.clone()).is_ok());
        if !is_valid || scope != Scope::Publish {
            return Err(Code::InvalidRequest
                .because("To limit a token, give it the scope publish and the names of 1 to 100 plugins."));
        }
    }
    let new = NewToken { scope: Some(scope), expires_at: expiry(&change.caller, scope, new.expires_at)?, ..new };
    issue(change, owner, new, holder).await
}

/// For terms that are checked already.
pub(super) async fn issue(
    mut change: Change<'_>,
    owner: &Member,
    new: NewToken,
    holder: Holder<'_>,
) -> Result<CreatedToken> {
    let job = if let Holder::Job(job) = holder { Some(job) } else { None };
    let token = token_secret()?;
    let name = input::label("name", &new.name, 100)?;
    let details = sqlx::query_as!(
        TokenView,
        r#"insert into tokens (member_id, name, scope, sha256, expires_at, plugins, provenance, is_for_machine)
           values ($1, $2, $3, $4, $5, $6, $7, $8)
           returning id, name, scope as "scope: Scope", created_at, expires_at, revoked_at, used_at, synced_at,
               plugins"#,
        owner.id.0,
        name,
        new.scope as Option<Scope>,
        token_hash(&token),
        new.expires_at,
        new.plugins.as_deref(),
        job.map(|job| json!(job)),
        matches!(holder, Holder::Machine)
    )
    .fetch_one(change.db())
    .await?;
    let audited = json!({
        "id": details.id, "name": name, "scope": new.scope, "expires_at": new.expires_at, "plugins": new.plugins, "job": job,
    });
    let action = if job.is_some() { "token.exchange" } else { "token.create" };
    change.commit(action, &format!("member:{}", owner.email), audited).await?;
    Ok(CreatedToken { token, member: owner.email.clone(), details })
}

pub(super) fn check_may_have(caller: &Caller, manager: &TokenManager, scope: Scope) -> Result<()> {
    let owner = manager.owner();
    let scope_name = wire_name(scope);
    let email = &owner.email;
    if !owner.is_active() {
        return Err(Code::Forbidden.because(format!("{email} is deactivated. Reactivate them first.")));
    }
    if scope > widest_for(caller, owner) {
        return Err(Code::Forbidden.because(format!(
            "The role of {email}, {}, allows no token of scope {scope_name}.",
            wire_name(owner.role)
        )));
    }
    if scope > caller.scope() {
        return Err(
            Code::InsufficientScope.because("A token makes no token wider than itself. Make it on your Account page.")
        );
    }
    if scope > manager.widest() {
        return Err(Code::Forbidden.because(
            "For another person, an admin makes install tokens only. They make their own on their Account page. \
         For a script, add a service account.",
        ));
    }
    let in_use = caller.snapshot.tokens.values().filter(|token| {
        token.member == owner.id
            && token.revoked_revision.is_none()
            && token.expires_at.is_none_or(|end| end > caller.now)
    });
    if in_use.count() >= MOST_PER_MEMBER {
        return Err(Code::Forbidden.because(format!("{email} has {MOST_PER_MEMBER} tokens. Revoke some.")));
    }
    Ok(())
}

/// The widest scope that would let the member do more than a narrower one.
pub fn widest_for(caller: &Caller, owner: &Member) -> Scope {
    let resolver = Resolver::new(&caller.snapshot, Some(owner), caller.now);
    match owner.role {
        Role::Admin => Scope::Admin,
        Role::Guest if !resolver.maintains_any() => Scope::Install,
        _ => Scope::Publish,
    }
}

fn expiry(caller: &Caller, scope: Scope, asked: Option<DateTime<Utc>>) -> Result<Option<DateTime<Utc>>> {
    let parent = caller.token().and_then(|token| token.expires_at);
    let Some(asked) = asked else {
        let usual = (scope > Scope::Install && !caller.is_operator()).then(|| caller.now.trunc_subsecs(0) + USUAL_LIFE);
        return Ok([usual, parent].into_iter().flatten().min());
    };
    match (input::expiry(asked, caller.now)?, parent) {
        (asked, Some(parent)) if asked > parent => {
            Err(Code::Forbidden.because(format!("A token makes none that outlives it, and yours expires at {parent}.")))
        }
        (asked, _) => Ok(Some(asked)),
    }
}

/// Returns whether the token was still unrevoked.
pub async fn revoke(snapshots: &Snapshots, caller: &Caller, email: &str, id: i64) -> Result<bool> {
    let (mut change, manager) = Change::begin_as(snapshots, caller, |caller| caller.as_token_manager(email)).await?;
    let snapshot = change.snapshot();
    let owner = manager.owner();
    let token = snapshot.tokens.values().find(|token| token.id.0 == id && token.member == owner.id);
    let token = token.ok_or_else(|| not_found(format_args!("token {id} of {}", owner.email)))?;
    if token.scope > change.caller.scope() {
        return Err(Code::InsufficientScope.because("A token revokes no token wider than itself."));
    }
    if token.revoked_revision.is_some() {
        return Ok(false);
    }
    let name = sqlx::query_scalar!(
        "update tokens set revoked_at = now(), revoked_revision = $2 where id = $1 returning name",
        id,
        change.revision()
    )
    .fetch_one(change.db())
    .await?;
    change.commit("token.revoke", &format!("member:{}", owner.email), json!({ "id": id, "name": name })).await?;
    Ok(true)
}

/// Revokes the token that the caller's has replaced on a machine, if it was made for that machine. Any other may be
/// in use elsewhere. The former token revokes itself, so it may be another member's, or of a wider scope.
pub async fn retire(snapshots: &Snapshots, caller: &Caller, former_secret: &str) -> Result<()> {
    let former = sqlx::query_scalar!(
        "select id from tokens where sha256 = $1 and is_for_machine and id <> $2",
        token_hash(former_secret),
        caller.machine_token()?.id.0
    );
    let Some(id) = former.fetch_optional(&snapshots.db).await? else { return Ok(()) };
    let revoked = async {
        let credential = Credential::Token(former_secret.into());
        let holder = snapshots.authenticate(&caller.snapshot.workspace.name, &credential).await?.active()?;
        revoke(snapshots, &holder, "me", id).await
    };
    match revoked.await {
        Err(error) if error.status.is_server_error() => Err(error),
        // A refusal says that it has ended already, or is another workspace's.
        _ => Ok(()),
    }
}
