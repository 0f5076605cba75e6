//! The public URLs that the server has had, by which a machine follows it to a new one.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::PgPool;
use utoipa::ToSchema;

use crate::{
    access::Caller,
    platform::{error::Result, public_url::PublicUrl},
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CurrentAddress {
    /// The workspace's.
    pub url: String,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct FormerAddresses {
    /// The workspace's.
    pub urls: Vec<String>,
    /// One for each token of the caller's. A machine sends a token that it holds for a former address only to a server
    /// that shows in this way that it knows the token already.
    pub token_proofs: Vec<String>,
}

/// Puts the server's URL on record, with those that the operator says it had. Returns all but the present one.
pub async fn remember(db: &PgPool, present: &PublicUrl, declared: &[PublicUrl]) -> Result<Vec<PublicUrl>> {
    let urls: Vec<String> = declared.iter().chain([present]).map(PublicUrl::to_string).collect();
    let added = sqlx::query_scalar!(
        "insert into public_urls select unnest($1::text[]) on conflict do nothing returning url",
        &urls
    );
    let added = added.fetch_all(db).await?;
    let present = present.to_string();
    let former = sqlx::query_scalar!("select url from public_urls where url <> $1 order by url", present);
    let former = former.fetch_all(db).await?;
    if added.contains(&present) && !former.is_empty() {
        tracing::info!(
            former = former.join(" "),
            "the public URL is new; `plugyard sync` moves machines over, and the companion, managed settings, \
             single sign-on and trusted jobs need the new one"
        );
    }
    Ok(former.iter().filter_map(|url| url.parse().ok()).collect())
}

pub fn former(present: &PublicUrl, former: &[PublicUrl], caller: &Caller) -> Result<FormerAddresses> {
    caller.needs_no_limit()?;
    let workspace = &caller.snapshot.workspace.name;
    let address = present.workspace(workspace);
    let member = caller.member().map(|member| member.id);
    let own = caller.snapshot.tokens.values().filter(|token| Some(token.member) == member && !token.is_exchanged);
    let mut token_proofs: Vec<String> = own.map(|token| token_proof(&address, &token.hash)).collect();
    token_proofs.sort();
    Ok(FormerAddresses { urls: former.iter().map(|url| url.workspace(workspace)).collect(), token_proofs })
}

/// It holds for one address, so a server elsewhere cannot pass it on as its own.
pub fn token_proof(address: &str, token_hash: &[u8]) -> String {
    hex::encode(Sha256::new().chain_update(address).chain_update(b"\n").chain_update(token_hash).finalize())
}
