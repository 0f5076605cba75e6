//! When each token was last used. Gathered in memory and written in batches, so that a poll writes nothing.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use chrono::{DateTime, Utc};
use sqlx::PgPool;

use super::model::TokenId;
use crate::platform::error::Result;

#[derive(Default)]
pub struct TokenUse(Mutex<HashMap<TokenId, DateTime<Utc>>>);

impl TokenUse {
    pub(super) fn note(&self, token: TokenId, at: DateTime<Utc>) {
        self.unwritten().insert(token, at);
    }

    pub async fn write(&self, db: &PgPool) -> Result<()> {
        let batch = self.unwritten().clone();
        if batch.is_empty() {
            return Ok(());
        }
        let (ids, times): (Vec<i64>, Vec<_>) = batch.iter().map(|(token, at)| (token.0, *at)).unzip();
        // Rows are locked in order, since other servers write the same ones.
        sqlx::query!(
            "update tokens set used_at = greatest(used_at, at)
             from unnest($1::bigint[], $2::timestamptz[]) seen (token, at)
             where id = token and id in (select id from tokens where id = any($1) order by id for no key update)",
            &ids,
            &times
        )
        .execute(db)
        .await?;
        self.unwritten().retain(|token, at| batch.get(token) != Some(at));
        Ok(())
    }

    fn unwritten(&self) -> MutexGuard<'_, HashMap<TokenId, DateTime<Utc>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
