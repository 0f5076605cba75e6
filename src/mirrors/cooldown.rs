//! Lets a release wait, so that the world finds a bad one first.
//!
//! It waits from when this server saw it, since a commit's dates are its author's word. Each release waits for itself,
//! so a busy upstream is followed at a distance, and not never.

use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    sync::LazyLock,
};

use chrono::{DateTime, Utc};
use hex::FromHex;
use regex::Regex;
use serde::{Deserialize, Serialize};
use sqlx::{PgPool, types::Json};

use super::settings::Mirror;
use crate::{
    access::Registry,
    catalog::{orphans, prepare::Inspected, stored},
    import::upstream::Commit,
    package::{powers::PowerKind, report},
    platform::{
        error::{Error, Result},
        random_hex,
        span::Span,
    },
    policy::facts::{Fact, FactKind},
    translator::report::Report,
};

/// How long after its cooldown a release's archive is kept, for a server that is down meanwhile.
const SPARE_HOURS: i64 = 7 * 24;

/// Where a plugin's files came from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sourcing {
    pub origin: String,
    pub commit: Option<String>,
    /// For a plugin whose own files give none.
    pub version: Option<String>,
    pub category: Option<String>,
    pub commits: Vec<Commit>,
}

#[derive(Serialize, Deserialize)]
struct Release {
    sourcing: Sourcing,
    content_sha256: String,
    storage_key: String,
    archive_size: u64,
    archive_sha256: String,
    reach: BTreeSet<String>,
}

struct Waiting {
    id: i64,
    seen_at: DateTime<Utc>,
    release: Json<Release>,
}

pub struct Cooled {
    pub archive: File,
    pub sourcing: Sourcing,
    pub is_latest: bool,
    id: i64,
}

pub struct Cooldown<'a> {
    pub registry: &'a Registry,
    pub mirror: &'a Mirror,
    pub workspace: &'a str,
    pub plugin: &'a str,
    pub length: Span,
}

/// What a release names and can do, without packages' versions, which move on in every release.
pub fn reach(facts: &[Fact], report: &Report) -> BTreeSet<String> {
    let name = |fact: &Fact| match fact.kind {
        FactKind::Package | FactKind::Image => fact.value.split('@').next().unwrap_or_default().to_owned(),
        _ => fact.value.clone(),
    };
    static VERSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(@|==)v?[0-9][\w.+-]*").expect("valid"));
    // Scripts come and go in ordinary releases.
    let starting = report.powers.iter().filter(|power| power.kind < PowerKind::Binary);
    let powers = starting.map(|power| format!("{} {}", power.in_words(), power.detail));
    let pipes = report.findings.iter().filter(|finding| finding.code == report::Code::PipedDownload.as_str());
    let deeds = powers.chain(pipes.map(|finding| finding.message.clone()));
    facts.iter().map(name).chain(deeds.map(|deed| VERSION.replace_all(&deed, "").into_owned())).collect()
}

impl Cooldown<'_> {
    /// Notes upstream's latest, and returns the newest release that has waited long enough. `served` is the reach of
    /// what members have.
    pub async fn advance(
        &self,
        latest: &Inspected,
        sourcing: Sourcing,
        served: &BTreeSet<String>,
    ) -> Result<Option<Cooled>> {
        let db = &self.registry.db;
        let content = &latest.checksums.content;
        match self.waiting().await?.iter().find(|waiting| waiting.release.content_sha256 == *content) {
            // Upstream has gone back to it, or not moved.
            Some(same) => {
                sqlx::query!(
                    "delete from cooling_releases where mirror_id = $1 and name = $2 and id > $3",
                    self.mirror.id,
                    self.plugin,
                    same.id
                )
                .execute(db)
                .await?;
            }
            None => self.keep(latest, sourcing).await?,
        }
        // What a release brought, and upstream has since taken out, is what a cooldown is there to keep away.
        let tolerated = served | &reach(&latest.facts, &latest.report);
        let is_ready = |waiting: &Waiting| {
            waiting.seen_at + self.length.delta() <= Utc::now() && waiting.release.reach.is_subset(&tolerated)
        };
        let Some(Waiting { id, release: Json(release), .. }) = self.waiting().await?.into_iter().rfind(is_ready) else {
            return Ok(None);
        };
        let is_latest = release.content_sha256 == *content;
        let archive = if is_latest { Some(latest.archive.try_clone()?) } else { self.open(&release).await? };
        Ok(archive.map(|archive| Cooled { archive, sourcing: release.sourcing, is_latest, id }))
    }

    /// Forgets that release and those before it, or without one, all.
    pub async fn forget(&self, up_to: Option<&Cooled>) -> Result<()> {
        sqlx::query!(
            "delete from cooling_releases where mirror_id = $1 and name = $2 and id <= $3",
            self.mirror.id,
            self.plugin,
            up_to.map_or(i64::MAX, |cooled| cooled.id)
        )
        .execute(&self.registry.db)
        .await?;
        Ok(())
    }

    /// Oldest first.
    async fn waiting(&self) -> Result<Vec<Waiting>> {
        let waiting = sqlx::query_as!(
            Waiting,
            r#"select id, seen_at, release as "release: Json<Release>"
               from cooling_releases
               where mirror_id = $1 and name = $2
               order by id"#,
            self.mirror.id,
            self.plugin
        );
        Ok(waiting.fetch_all(&self.registry.db).await?)
    }

    async fn keep(&self, latest: &Inspected, sourcing: Sourcing) -> Result<()> {
        let db = &self.registry.db;
        let release = Release {
            sourcing,
            content_sha256: latest.checksums.content.clone(),
            storage_key: format!("{}/{}", self.workspace, random_hex(16)?),
            archive_size: latest.archive.metadata()?.len(),
            archive_sha256: latest.checksums.download.clone(),
            reach: reach(&latest.facts, &latest.report),
        };
        orphans::announce_for(db, &release.storage_key, (self.length.delta().num_hours() + SPARE_HOURS) as i32).await?;
        self.registry.storage.put(&stored::archive_key(&release.storage_key), latest.archive.try_clone()?).await?;
        sqlx::query!(
            "insert into cooling_releases (mirror_id, name, release) values ($1, $2, $3)",
            self.mirror.id,
            self.plugin,
            Json(release) as _
        )
        .execute(db)
        .await?;
        Ok(())
    }

    /// `None` after a restore: no backup holds these archives. A later release then takes its turn.
    async fn open(&self, release: &Release) -> Result<Option<File>> {
        let storage = &self.registry.storage;
        let key = stored::archive_key(&release.storage_key);
        if storage.size(&key).await?.is_none() {
            return Ok(None);
        }
        let sha256 = FromHex::from_hex(&release.archive_sha256).map_err(Error::internal)?;
        stored::spool(self.registry, storage.open(key, release.archive_size, sha256).await?).await.map(Some)
    }
}

/// For each plugin with a release that waits: when the next has waited long enough.
pub async fn ends(db: &PgPool, mirror: &Mirror) -> Result<HashMap<String, DateTime<Utc>>> {
    let rows = sqlx::query!(
        r#"select name, min(seen_at + make_interval(secs => $2)) as "end!"
           from cooling_releases
           where mirror_id = $1 and seen_at + make_interval(secs => $2) > $3
           group by name"#,
        mirror.id,
        mirror.terms.cooldown.unwrap_or_default().0 as f64,
        mirror.read_at
    );
    Ok(rows.fetch_all(db).await?.into_iter().map(|row| (row.name, row.end)).collect())
}
