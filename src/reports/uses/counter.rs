//! Counts uses in memory, and writes them in batches. Counting takes no lock of the workspace and raises no revision.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use chrono::NaiveDate;
use sqlx::PgPool;

use crate::{
    access::{
        Caller,
        model::{MemberId, PluginId},
    },
    catalog::skills,
    platform::{error::Result, work::run_to_end},
    translator::report::Item,
};

type Counts = HashMap<Key, i64>;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    plugin: PluginId,
    day: NaiveDate,
    skill: String,
    member: MemberId,
}

#[derive(Default)]
pub struct Counter {
    unwritten: Mutex<Counts>,
    /// So that a report, or a stop, waits for the batch that is on its way.
    writing: tokio::sync::Mutex<()>,
}

impl Counter {
    /// Only where the workspace counts uses, and only a skill that the caller is given: `is_meant` picks it by name.
    /// So no text from outside is ever kept.
    pub async fn count(
        &self,
        db: &PgPool,
        caller: &Caller,
        plugin: &str,
        is_meant: impl Fn(&str) -> bool,
        times: i64,
    ) -> Result<()> {
        let Some(member) = caller.member().filter(|_| caller.snapshot.workspace.counting_since.is_some()) else {
            return Ok(());
        };
        let Some(choice) = caller.snapshot.plugins.get(plugin).and_then(|plugin| caller.resolver().choice(plugin))
        else {
            return Ok(());
        };
        if let Some(item) = Item::find(&skills::items(db, choice.version).await?, is_meant) {
            let key = Key {
                plugin: choice.plugin.id,
                day: caller.now.date_naive(),
                skill: item.name.clone(),
                member: member.id,
            };
            *self.unwritten().entry(key).or_default() += times;
        }
        Ok(())
    }

    /// A batch is no longer in the counter, so its write goes on if the caller is cancelled.
    pub async fn write(self: &Arc<Self>, db: &PgPool) -> Result<()> {
        let counter = self.clone();
        let db = db.clone();
        run_to_end(async move { counter.write_batch(&db).await }).await?
    }

    /// What cannot be written is kept for the next time.
    async fn write_batch(&self, db: &PgPool) -> Result<()> {
        let _turn = self.writing.lock().await;
        let batch = std::mem::take(&mut *self.unwritten());
        if batch.is_empty() {
            return Ok(());
        }
        let written = insert(db, &batch).await;
        if written.is_err() {
            let mut unwritten = self.unwritten();
            batch.into_iter().for_each(|(key, count)| *unwritten.entry(key).or_default() += count);
        }
        written
    }

    fn unwritten(&self) -> MutexGuard<'_, Counts> {
        self.unwritten.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn insert(db: &PgPool, batch: &Counts) -> Result<()> {
    let plugins: Vec<i64> = batch.keys().map(|key| key.plugin.0).collect();
    let days: Vec<NaiveDate> = batch.keys().map(|key| key.day).collect();
    let skills: Vec<String> = batch.keys().map(|key| key.skill.clone()).collect();
    let members: Vec<i64> = batch.keys().map(|key| key.member.0).collect();
    let counts: Vec<i64> = batch.values().copied().collect();
    // Rows are locked in order, since other servers write the same ones.
    sqlx::query!(
        "insert into skill_uses (plugin_id, day, skill, member_id, count)
         select *
         from unnest($1::bigint[], $2::date[], $3::text[], $4::bigint[], $5::bigint[])
         order by 1, 2, 3, 4
         on conflict (plugin_id, day, skill, member_id) do update set count = skill_uses.count + excluded.count",
        &plugins,
        &days,
        &skills,
        &members,
        &counts
    )
    .execute(db)
    .await?;
    Ok(())
}
