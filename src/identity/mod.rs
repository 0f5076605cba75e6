//! Workspaces, the members, groups and tokens in them, and how people sign in.

pub mod addresses;
mod codes;
pub mod connect;
pub mod device;
pub mod directory;
pub mod expiry;
pub mod groups;
pub mod invitations;
mod last_admin;
pub mod members;
pub mod names;
pub mod operator;
pub mod passwords;
pub mod pasted;
pub mod sessions;
pub mod sign_on;
pub mod tokens;
pub mod trust;
pub mod workspace_removal;
pub mod workspaces;

use sqlx::PgPool;

use crate::platform::error::Result;

pub async fn forget_expired(db: &PgPool) -> Result<()> {
    sqlx::query!(
        "with sessions as (delete from sessions where expires_at < now()),
         codes as (delete from one_time_codes where expires_at < now()),
         logins as (delete from device_logins where expires_at < now()),
         spent as (delete from spent_identity_tokens where expires_at < now() - interval '1 hour')
         delete from sign_in_attempts
         where expires_at < now()"
    )
    .execute(db)
    .await?;
    Ok(())
}
