//! What a mirror's upstream offers, as of its last run.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{PgPool, types::Json};
use utoipa::ToSchema;

use super::{reader::Listing, settings::Mirror};
use crate::{
    clients::{PerClient, verdict::Verdict},
    package::{powers::Power, report::Severity, version::VersionNumber},
    platform::{error::Result, words::shorten},
    translator::report::Report,
};

const MOST_POWERS: usize = 50;

/// What inspection says of upstream's latest.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = OfferSummary)]
pub struct Summary {
    pub version: VersionNumber,
    pub description: String,
    pub license: Option<String>,
    pub verdicts: PerClient<Verdict>,
    /// The first 50, gravest first.
    pub powers: Vec<Power>,
    pub power_count: usize,
    /// The codes of its errors and warnings.
    pub findings: BTreeSet<String>,
    /// What upstream has and the plugin lacks here.
    pub remarks: Vec<String>,
}

impl Summary {
    pub(super) fn of(report: &Report, remarks: &[String]) -> Self {
        let grave = report.findings.iter().filter(|finding| finding.severity < Severity::Note);
        Self {
            version: report.version.clone(),
            description: shorten(&report.about.description, 300),
            license: report.about.license.clone(),
            verdicts: report.verdicts.clone(),
            powers: report.powers.iter().take(MOST_POWERS).cloned().collect(),
            power_count: report.powers.len(),
            findings: grave.map(|finding| finding.code.clone()).collect(),
            remarks: remarks.iter().take(5).map(|remark| super::reader::printable(remark, 300)).collect(),
        }
    }
}

pub(super) struct Offer {
    pub name: String,
    pub appeared_at: Option<DateTime<Utc>>,
    pub stamp: Option<String>,
    pub summary: Option<Json<Summary>>,
    pub error: Option<String>,
    pub taken_as: Option<String>,
    pub ahead_since: Option<DateTime<Utc>>,
    pub removed_at: Option<DateTime<Utc>>,
    pub renamed_to: Option<String>,
}

/// What a run made of one plugin.
#[derive(Default)]
pub(super) struct Outcome {
    pub summary: Option<Summary>,
    pub error: Option<String>,
    /// The version here that has upstream's latest content.
    pub taken_as: Option<VersionNumber>,
}

/// By name.
pub(super) async fn of(db: &PgPool, mirror: &Mirror) -> Result<Vec<Offer>> {
    let offers = sqlx::query_as!(
        Offer,
        r#"select name, appeared_at, stamp, summary as "summary: Json<Summary>", error, taken_as, ahead_since,
               removed_at, renamed_to
           from mirror_offers
           where mirror_id = $1
           order by name"#,
        mirror.id
    );
    Ok(offers.fetch_all(db).await?)
}

/// One that upstream no longer lists is remembered only if it was chosen or is here.
pub(super) async fn note_listing(db: &PgPool, mirror: &Mirror, listing: &Listing) -> Result<()> {
    let renames = listing.renames.iter().filter_map(|rename| Some((rename.from.to_string(), rename.to.as_ref()?)));
    let mut transaction = db.begin().await?;
    sqlx::query!(
        "insert into mirror_offers (mirror_id, name, appeared_at)
         select $1, unnest($2::text[]), case when $3 then clock_timestamp() end
         on conflict (mirror_id, name) do update
         set removed_at = null, renamed_to = null, stamp = null
         where mirror_offers.removed_at is not null",
        mirror.id,
        &listing.names,
        mirror.read_at.is_some()
    )
    .execute(&mut *transaction)
    .await?;
    sqlx::query!(
        "delete from mirror_offers o
         using mirrors m
         where m.id = $1 and mirror_id = $1 and o.name <> all($2)
           and not (o.name = any(coalesce(chosen, '{}')) or (chosen is null and taken_as is not null))",
        mirror.id,
        &listing.names
    )
    .execute(&mut *transaction)
    .await?;
    sqlx::query!(
        "update mirror_offers
         set removed_at = coalesce(removed_at, now()), renamed_to = $3::jsonb->>name, error = null
         where mirror_id = $1 and name <> all($2)",
        mirror.id,
        &listing.names,
        json!(BTreeMap::from_iter(renames))
    )
    .execute(&mut *transaction)
    .await?;
    sqlx::query!("delete from cooling_releases where mirror_id = $1 and name <> all($2)", mirror.id, &listing.names)
        .execute(&mut *transaction)
        .await?;
    sqlx::query!("update mirrors set read_at = now(), read_commit = $2 where id = $1", mirror.id, listing.commit)
        .execute(&mut *transaction)
        .await?;
    Ok(transaction.commit().await?)
}

/// `was_current` says whether members had upstream's latest until now.
pub(super) async fn note_outcome(
    db: &PgPool,
    mirror: &Mirror,
    name: &str,
    stamp: Option<String>,
    outcome: Outcome,
    was_current: bool,
) -> Result<()> {
    sqlx::query!(
        "update mirror_offers
         set stamp = $3, summary = coalesce($4, summary), error = $5, taken_as = $6,
             ahead_since = case when $7 then now() else coalesce(ahead_since, now()) end
         where mirror_id = $1 and name = $2",
        mirror.id,
        name,
        stamp,
        outcome.summary.map(Json) as _,
        outcome.error,
        outcome.taken_as.map(String::from),
        was_current
    )
    .execute(db)
    .await?;
    Ok(())
}
