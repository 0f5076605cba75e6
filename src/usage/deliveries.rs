//! Puts on record what is sent to whom. A fetch writes; a poll, which sends nothing, does not.

use sha2::{Digest, Sha256};
use sqlx::PgPool;

use crate::{
    access::{
        Caller,
        model::{MemberId, Token, TokenId, VersionId},
    },
    platform::error::Result,
};

pub async fn record_feed(db: &PgPool, token: &Token, versions: &[VersionId]) -> Result<()> {
    record(db, token.member, Some(token.id), versions, true).await
}

/// Of one version's archive or repository. An anonymous caller leaves no record.
pub async fn record_download(db: &PgPool, caller: &Caller, version: VersionId) -> Result<()> {
    let Some(member) = caller.member() else { return Ok(()) };
    record(db, member.id, caller.token().map(|token| token.id), &[version], false).await
}

async fn record(
    db: &PgPool,
    member: MemberId,
    token: Option<TokenId>,
    versions: &[VersionId],
    is_feed: bool,
) -> Result<()> {
    let ids: Vec<i64> = versions.iter().map(|version| version.0).collect();
    let parcel = ids.iter().fold(Sha256::new(), |digest, id| digest.chain_update(id.to_be_bytes())).finalize();
    sqlx::query!(
        "with packed as (insert into parcels values ($1, $2) on conflict do nothing),
              latest as (update tokens set parcel = $1, fetched_at = now() where id = $4 and $5)
         insert into deliveries (parcel, member_id, token_id, is_feed) values ($1, $3, $4, $5)
         on conflict on constraint one_delivery do update set last_at = now()",
        &parcel[..],
        &ids,
        member.0,
        token.map(|token| token.0),
        is_feed
    )
    .execute(db)
    .await?;
    Ok(())
}
