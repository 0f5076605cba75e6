//! Puts on record what is sent to whom. A fetch writes; a poll, which sends nothing, does not.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use sha2::{Digest, Sha256};
use sqlx::{PgPool, postgres::PgQueryResult};

use crate::{
    access::{
        Caller,
        model::{MemberId, Token, TokenId, VersionId},
    },
    platform::error::Result,
};

/// The versions in one feed or download, on record. Members with equal views share it.
#[derive(Clone)]
pub struct VersionSet {
    digest: [u8; 32],
    ids: Arc<[i64]>,
}

impl VersionSet {
    pub async fn of(db: &PgPool, versions: &[VersionId]) -> Result<Self> {
        let ids: Arc<[i64]> = versions.iter().map(|version| version.0).collect();
        let digest = ids.iter().fold(Sha256::new(), |digest, id| digest.chain_update(id.to_be_bytes())).finalize();
        let set = Self { digest: digest.into(), ids };
        set.store(db).await?;
        Ok(set)
    }

    async fn store(&self, db: &PgPool) -> Result<()> {
        sqlx::query!("insert into parcels values ($1, $2) on conflict do nothing", &self.digest[..], &self.ids[..])
            .execute(db)
            .await?;
        Ok(())
    }

    pub async fn record_feed(self, db: &PgPool, token: &Token) -> Result<()> {
        let write = || {
            let record = sqlx::query!(
                "with latest as (
                     update tokens
                     set parcel = $1, fetched_at = now(), successor_id = null
                     where id = $3
                 )
                 insert into deliveries (parcel, member_id, token_id, is_feed)
                 values ($1, $2, $3, true)
                 on conflict on constraint one_delivery do update
                 set last_at = now()",
                &self.digest[..],
                token.member.0,
                token.id.0
            );
            record.execute(db)
        };
        with_sets_stored(db, vec![&self], write).await
    }

    /// Of one version's archive or repository. An anonymous caller leaves no record.
    pub async fn record_download(self, db: &PgPool, caller: &Caller) -> Result<()> {
        let Some(member) = caller.member() else { return Ok(()) };
        let token = caller.token().map(|token| token.id);
        record_downloads(db, &[Download { parcel: self, member: member.id, token }]).await
    }
}

pub struct Download {
    pub parcel: VersionSet,
    pub member: MemberId,
    /// `None` in a browser.
    pub token: Option<TokenId>,
}

pub async fn record_downloads(db: &PgPool, downloads: &[Download]) -> Result<()> {
    let parcels = Vec::from_iter(downloads.iter().map(|download| download.parcel.digest.to_vec()));
    let members = Vec::from_iter(downloads.iter().map(|download| download.member.0));
    let tokens = Vec::from_iter(downloads.iter().map(|download| download.token.map(|token| token.0)));
    let write = || {
        // Rows are locked in order, since other servers write the same ones.
        let record = sqlx::query!(
            "insert into deliveries (parcel, member_id, token_id, is_feed)
             select distinct parcel, member_id, token_id, false
             from unnest($1::bytea[], $2::bigint[], $3::bigint[]) new (parcel, member_id, token_id)
             order by parcel, member_id, token_id
             on conflict on constraint one_delivery do update
             set last_at = now()",
            &parcels,
            &members,
            &tokens as _
        );
        record.execute(db)
    };
    with_sets_stored(db, downloads.iter().map(|download| &download.parcel).collect(), write).await
}

/// Retention may have removed a set while a cache held it.
async fn with_sets_stored<F>(db: &PgPool, sets: Vec<&VersionSet>, write: impl Fn() -> F) -> Result<()>
where
    F: Future<Output = sqlx::Result<PgQueryResult>>,
{
    match write().await {
        Err(sqlx::Error::Database(error)) if error.is_foreign_key_violation() => {
            for set in sets {
                set.store(db).await?;
            }
            write().await?
        }
        written => written?,
    };
    Ok(())
}

/// Removes some records from before the cutoff, and returns how many. Those stay that hold a recalled version, a
/// token's latest feed, or another version that `plugyard sync` last found on its machine.
pub async fn forget_some(db: &PgPool, cutoff: DateTime<Utc>) -> Result<u64> {
    let removal = sqlx::query!(
        "delete from deliveries
         where last_at < $1 and ctid = any(array(
             select d.ctid
             from deliveries d
             join parcels sent on sent.sha256 = d.parcel
             left join tokens own on own.id = d.token_id
             left join tokens t on t.id = coalesce(own.successor_id, own.id)
             left join parcels latest on latest.sha256 = t.parcel
             where d.last_at < $1
                 and d.parcel not in (
                     select sha256
                     from parcels
                     where version_ids && array(select id from versions where state = 'recalled')
                 )
                 and d.parcel is distinct from t.parcel
                 and not sent.version_ids && array(select unnest(t.on_disk_ids) except select unnest(latest.version_ids))
             limit 2000
         ))",
        cutoff
    );
    Ok(removal.execute(db).await?.rows_affected())
}

/// Removes some of the sets that no record names, and returns how many.
pub async fn forget_some_unused_sets(db: &PgPool) -> Result<u64> {
    let removal = sqlx::query!(
        "delete from parcels
         where sha256 in (
             select sha256
             from parcels p
             where not exists (select from deliveries where parcel = p.sha256)
                 and not exists (select from tokens where parcel = p.sha256)
                 and not exists (select from tokens where confirmed_parcel = p.sha256)
             limit 100 for update skip locked
         )"
    );
    Ok(removal.execute(db).await?.rows_affected())
}
