//! Objects that no version or build names (the table `loose_objects`), and their removal.
//!
//! Only what is on this list is ever deleted. So a server that is given the wrong database cannot empty a bucket.

use sqlx::{PgConnection, PgPool};

use super::stored::{archive_key, objects_key};
use crate::platform::{
    error::{Code, Result},
    storage::Storage,
};

/// Far longer than any publish takes.
const GRACE_HOURS: i32 = 6;
/// Shared by whoever reads all objects. No workspace has this id.
const READERS_LOCK: i64 = -1;

/// Before the objects are written, so that a crash leaves none that nobody knows of.
pub async fn announce(db: &PgPool, key: &str) -> Result<()> {
    announce_for(db, key, GRACE_HOURS).await
}

/// For objects that are kept so long, and never claimed.
pub async fn announce_for(db: &PgPool, key: &str, hours: i32) -> Result<()> {
    sqlx::query!("insert into loose_objects values ($1, now() + make_interval(hours => $2))", key, hours)
        .execute(db)
        .await?;
    Ok(())
}

/// In the transaction that names the objects. Either this or their collection gets the row, never both.
pub async fn claim(db: &mut PgConnection, key: &str) -> Result<()> {
    let claimed =
        sqlx::query!("delete from loose_objects where storage_key = $1 and collect_after > clock_timestamp()", key);
    if claimed.execute(db).await?.rows_affected() != 1 {
        return Err(Code::Unavailable.because("The publish took too long. Send it again."));
    }
    Ok(())
}

/// For objects that were announced and will never be claimed. If this fails, they are collected later.
pub async fn abandon(db: &PgPool, storage: &Storage, key: &str) {
    if delete(storage, key).await.is_ok() {
        let _ = sqlx::query!("delete from loose_objects where storage_key = $1", key).execute(db).await;
    }
}

/// Nothing is collected until this connection closes.
pub async fn hold_off_collection(db: &mut PgConnection) -> Result<()> {
    sqlx::query!("select from pg_advisory_lock_shared($1)", READERS_LOCK).execute(db).await?;
    Ok(())
}

/// Returns of how many uploads it removed the objects. It does nothing while a backup runs or another server collects.
pub async fn collect(db: &PgPool, storage: &Storage) -> Result<usize> {
    let mut collected = 0;
    loop {
        let mut transaction = db.begin().await?;
        let is_alone = sqlx::query_scalar!(r#"select pg_try_advisory_xact_lock($1) as "is_alone!""#, READERS_LOCK);
        if !is_alone.fetch_one(&mut *transaction).await? {
            return Ok(collected);
        }
        let due = sqlx::query_scalar!(
            "delete from loose_objects
             where storage_key in (
                 select storage_key from loose_objects
                 where collect_after <= now()
                 limit 50 for update skip locked
             )
             returning storage_key"
        );
        let due = due.fetch_all(&mut *transaction).await?;
        for key in &due {
            delete(storage, key).await?;
        }
        transaction.commit().await?;
        if due.is_empty() {
            return Ok(collected);
        }
        collected += due.len();
    }
}

pub async fn is_any_due(db: &PgPool) -> Result<bool> {
    Ok(sqlx::query!("select from loose_objects where collect_after <= now() limit 1")
        .fetch_optional(db)
        .await?
        .is_some())
}

async fn delete(storage: &Storage, key: &str) -> Result<()> {
    storage.delete(&archive_key(key)).await?;
    storage.delete(&objects_key(key)).await
}
