//! A browser's stay in one workspace. It opens the pages, and neither the API nor a feed.

use std::sync::Arc;

use serde_json::{Value, json};
use sqlx::{PgConnection, PgPool};

use crate::{
    access::{
        Caller, Event, Snapshot, Snapshots,
        model::{MemberId, Role},
        token_hash,
    },
    platform::{
        error::{Code, Result},
        random_hex,
    },
};

pub const DAYS: i32 = 14;

/// What the cookie holds. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone)]
pub struct SessionSecret(pub String);

#[derive(Clone)]
pub struct Session {
    secret: SessionSecret,
    pub owner: Caller,
    /// The member whose pages an admin is looking at.
    pub viewing_as: Option<Caller>,
    pub has_notice: bool,
    /// Whether the workspace has a request that is open, or whose answer is unseen. If not, a page need not count them.
    pub has_requests: bool,
}

pub(super) async fn start(db: &mut PgConnection, member: MemberId) -> Result<SessionSecret> {
    let secret = random_hex(32)?;
    sqlx::query!(
        "with seen as (update members set signed_in_at = now() where id = $2)
         insert into sessions (sha256, member_id, expires_at)
         values ($1, $2, now() + make_interval(days => $3))",
        token_hash(&secret),
        member.0,
        DAYS
    )
    .execute(db)
    .await?;
    Ok(SessionSecret(secret))
}

/// It outlasts switching passwords off.
pub(super) async fn start_from_provider(db: &mut PgConnection, member: MemberId) -> Result<SessionSecret> {
    let secret = start(db, member).await?;
    sqlx::query!("update sessions set is_from_provider = true where sha256 = $1", token_hash(&secret.0))
        .execute(db)
        .await?;
    Ok(secret)
}

pub(super) async fn end_all(db: &mut PgConnection, member: MemberId) -> Result<()> {
    sqlx::query!("delete from sessions where member_id = $1", member.0).execute(db).await?;
    Ok(())
}

impl Session {
    pub async fn find(snapshots: &Snapshots, snapshot: &Arc<Snapshot>, secret: SessionSecret) -> Result<Option<Self>> {
        let row = sqlx::query!(
            r#"select member_id, viewing_as, notice is not null as "has_notice!", w.revision,
                   exists (
                       select from requests r where r.workspace_id = $2 and (state = 'open' or is_answer_unseen)
                   ) as "has_requests!"
               from sessions
               join members m on m.id = member_id
               join workspaces w on w.id = workspace_id
               where sha256 = $1 and workspace_id = $2 and expires_at > now()"#,
            token_hash(&secret.0),
            snapshot.workspace.id.0
        );
        let Some(row) = row.fetch_optional(&snapshots.db).await? else { return Ok(None) };
        // The page after a form must show its change, whichever server made it.
        let is_behind = row.revision > snapshot.workspace.revision;
        let fresher = if is_behind { snapshots.reread(&snapshot.workspace.name).await? } else { None };
        let caller = |member| Caller::signed_in(fresher.as_ref().unwrap_or(snapshot).clone(), MemberId(member));
        Ok(caller(row.member_id).map(|owner| Self {
            viewing_as: row.viewing_as.filter(|_| owner.has_role(Role::Admin)).and_then(caller),
            secret,
            owner,
            has_notice: row.has_notice,
            has_requests: row.has_requests,
        }))
    }

    /// What each form carries, to show that it came from one of this session's pages.
    pub fn form_key(&self) -> String {
        hex::encode(token_hash(&format!("form {}", self.secret.0)))
    }

    pub fn check_form_key(&self, sent: &str) -> Result<()> {
        // Comparing hashes takes a time that says nothing about the key.
        if token_hash(sent) != token_hash(&self.form_key()) {
            return Err(Code::Forbidden
                .because("This form is from an earlier sign-in. Go back, reload the page and try again."));
        }
        Ok(())
    }

    pub async fn end(&self, db: &PgPool) -> Result<()> {
        sqlx::query!("delete from sessions where sha256 = $1", self.key()).execute(db).await?;
        Ok(())
    }

    /// `None` returns to the admin's own pages.
    pub async fn view_as(&self, db: &PgPool, email: Option<&str>) -> Result<()> {
        let mut transaction = db.begin().await?;
        let mut viewed = None;
        if let Some(email) = email {
            self.owner.as_admin()?;
            let member = self.owner.named_member(email)?;
            if !member.is_active() {
                return Err(Code::InvalidRequest.because(format!("{email} is deactivated, and sees nothing.")));
            }
            Event::about(member, "member.view_as", json!({})).write(&mut transaction, &self.owner).await?;
            viewed = Some(member.id.0);
        }
        sqlx::query!("update sessions set viewing_as = $2 where sha256 = $1", self.key(), viewed)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    pub async fn leave_notice(&self, db: &PgPool, notice: Value) -> Result<()> {
        sqlx::query!("update sessions set notice = $2 where sha256 = $1", self.key(), notice).execute(db).await?;
        Ok(())
    }

    pub async fn take_notice(&self, db: &PgPool) -> Result<Option<Value>> {
        let notice = sqlx::query_scalar!(
            "update sessions new
             set notice = null
             from sessions old
             where new.sha256 = $1 and old.sha256 = $1
             returning old.notice",
            self.key()
        );
        Ok(notice.fetch_optional(db).await?.flatten())
    }

    fn key(&self) -> Vec<u8> {
        token_hash(&self.secret.0)
    }
}
