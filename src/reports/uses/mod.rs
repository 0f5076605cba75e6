//! Which skills are used. Everyone sees totals, and only a member sees what is kept about them.

pub mod counter;
pub mod metrics;
pub mod unused;

use std::collections::HashMap;

use chrono::{Days, NaiveDate};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use utoipa::{IntoParams, ToSchema};

use crate::{
    access::{
        Caller, Credential,
        model::{PluginId, Role},
    },
    catalog::visible::VisibleCatalog,
    platform::error::{Code, Result},
};

pub const CAVEAT: &str = "Each count is a lower bound. It misses machines without the companion or `plugyard sync`, \
    uses while the server was out of reach, and in Codex a skill that the model read by other means than cat or sed.";
/// Counts are deleted after this.
pub const KEPT_DAYS: u16 = 400;

#[derive(Clone, Serialize, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct UsesQuery {
    /// How many days back, today included: 30 by default, and at most 400.
    pub days: u16,
    /// Only this plugin's.
    pub plugin: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SkillUses {
    pub plugin: String,
    pub skill: String,
    pub uses: i64,
    /// How many used it.
    pub members: i64,
    /// The day, in UTC.
    pub last_used: NaiveDate,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DailyUses {
    pub plugin: String,
    pub skill: String,
    /// In UTC.
    pub day: NaiveDate,
    pub uses: i64,
}

impl Default for UsesQuery {
    fn default() -> Self {
        Self { days: 30, plugin: None }
    }
}

impl UsesQuery {
    pub fn first_day(&self, caller: &Caller) -> Result<NaiveDate> {
        if !(1..=KEPT_DAYS).contains(&self.days) {
            return Err(Code::InvalidRequest.because(format!("Set `days` from 1 to {KEPT_DAYS}.")));
        }
        Ok(caller.now.date_naive() - Days::new(u64::from(self.days) - 1))
    }

    /// Totals tell of colleagues, so an outsider has them only of what they maintain.
    async fn plugins(&self, caller: &Caller) -> Result<Vec<i64>> {
        let catalog = VisibleCatalog::of(caller).await;
        let plugins = match &self.plugin {
            Some(name) => vec![&**caller.plugin(name)?],
            None => catalog.listings().map(|(plugin, _)| plugin).collect(),
        };
        let shown =
            plugins.into_iter().filter(|plugin| caller.has_role(Role::Member) || caller.resolver().manages(plugin));
        Ok(shown.map(|plugin| plugin.id.0).collect())
    }
}

/// The most used first.
pub async fn totals(db: &PgPool, caller: &Caller, query: &UsesQuery) -> Result<Vec<SkillUses>> {
    caller.needs_no_limit()?;
    let totals = sqlx::query_as!(
        SkillUses,
        r#"select name as plugin, skill, sum(count)::bigint as "uses!", count(distinct member_id) as "members!",
               max(day) as "last_used!"
           from skill_uses
           join plugins p on p.id = plugin_id
           where plugin_id = any($1) and day >= $2
           group by name, skill
           order by 3 desc, name, skill"#,
        &query.plugins(caller).await?,
        query.first_day(caller)?
    );
    Ok(totals.fetch_all(db).await?)
}

/// Of one plugin, by day and skill. A day without a use is left out.
pub async fn by_day(db: &PgPool, caller: &Caller, name: &str, query: &UsesQuery) -> Result<Vec<DailyUses>> {
    let plugin = caller.managed_plugin(name)?;
    let days = sqlx::query_as!(
        DailyUses,
        r#"select $3::text as "plugin!", skill, day, sum(count)::bigint as "uses!"
           from skill_uses
           where plugin_id = $1 and day >= $2
           group by day, skill
           order by day, skill"#,
        plugin.id.0,
        query.first_day(caller)?,
        name
    );
    Ok(days.fetch_all(db).await?)
}

pub async fn of_workspace_by_day(db: &PgPool, caller: &Caller, query: &UsesQuery) -> Result<Vec<(NaiveDate, i64)>> {
    caller.may_audit("see the workspace's uses")?;
    let days = sqlx::query!(
        r#"select day, sum(count)::bigint as "uses!"
           from skill_uses
           where plugin_id = any($1) and day >= $2
           group by day"#,
        &query.plugins(caller).await?,
        query.first_day(caller)?
    );
    Ok(days.fetch_all(db).await?.into_iter().map(|row| (row.day, row.uses)).collect())
}

/// All that is kept about the caller, the latest first.
pub async fn own(db: &PgPool, caller: &Caller) -> Result<Vec<DailyUses>> {
    caller.needs_no_limit()?;
    let rows = sqlx::query_as!(
        DailyUses,
        "select name as plugin, skill, day, count as uses
         from skill_uses
         join plugins p on p.id = plugin_id
         where member_id = $1
         order by day desc, name, skill",
        caller.member().ok_or_else(Credential::missing)?.id.0
    );
    Ok(rows.fetch_all(db).await?)
}

/// In the last 30 days. A plugin without a use is left out.
pub async fn by_plugin(db: &PgPool, caller: &Caller) -> Result<HashMap<PluginId, i64>> {
    let query = UsesQuery::default();
    let rows = sqlx::query!(
        r#"select plugin_id, sum(count)::bigint as "uses!"
           from skill_uses
           where plugin_id = any($1) and day >= $2
           group by plugin_id"#,
        &query.plugins(caller).await?,
        query.first_day(caller)?
    );
    Ok(rows.fetch_all(db).await?.into_iter().map(|row| (PluginId(row.plugin_id), row.uses)).collect())
}

pub async fn forget_old(db: &PgPool) -> Result<()> {
    sqlx::query!("delete from skill_uses where day < current_date - $1::integer", i32::from(KEPT_DAYS))
        .execute(db)
        .await?;
    Ok(())
}
