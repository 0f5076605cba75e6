//! How a mirror stands: its last run, how far behind it is, and what upstream offers.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{PgExecutor, PgPool};
use utoipa::ToSchema;

use super::{
    cooldown,
    offers::{self, Offer, Summary},
    settings::{self, Mirror, MirrorTerms},
};
use crate::{
    access::{
        Caller, Snapshot, Snapshots,
        model::{Plugin, STABLE, Version, VersionState},
    },
    package::version::VersionNumber,
    platform::{
        error::Result,
        words::{self, count},
    },
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct MirrorView {
    pub name: String,
    #[serde(flatten)]
    pub terms: MirrorTerms,
    pub has_credential: bool,
    /// When the last run ended, and why it failed, if it did.
    pub ran_at: Option<DateTime<Utc>>,
    pub error: Option<String>,
    /// When upstream was last read, and at which commit.
    pub read_at: Option<DateTime<Utc>>,
    pub commit: Option<String>,
    /// Whether a run is due or under way.
    pub running: bool,
    pub next_run_at: Option<DateTime<Utc>>,
    /// How many chosen plugins have something upstream that members are not given, and since when the first has.
    pub behind: usize,
    pub behind_since: Option<DateTime<Utc>>,
    /// By name. Empty in a list of mirrors.
    pub plugins: Vec<OfferView>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct OfferView {
    pub name: String,
    pub chosen: bool,
    pub status: OfferStatus,
    /// Whether upstream has added it since the mirror's settings were saved.
    pub new: bool,
    /// The version here that has upstream's latest content.
    pub taken_as: Option<String>,
    /// When the next of its releases has waited out the cooldown.
    pub cooling_until: Option<DateTime<Utc>>,
    pub renamed_to: Option<String>,
    pub error: Option<String>,
    /// Null until it has been inspected.
    pub summary: Option<Summary>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OfferStatus {
    /// It is not chosen.
    Offered,
    /// It is chosen, and the run has not come to it yet.
    Pending,
    Cooling,
    Held,
    Blocked,
    /// Upstream's latest was rejected, recalled or yanked here, or `stable` is on another version.
    NotServed,
    Current,
    Failed,
    /// Upstream no longer lists it. It stays here, and shared.
    Removed,
    Renamed,
}

impl OfferStatus {
    fn is_behind(self) -> bool {
        !matches!(self, Self::Offered | Self::Current | Self::Removed | Self::Renamed)
    }
}

impl OfferView {
    pub fn is_gone(&self) -> bool {
        matches!(self.status, OfferStatus::Removed | OfferStatus::Renamed)
    }

    pub fn in_words(&self) -> String {
        let taken = self.taken_as.as_deref().unwrap_or_default();
        match self.status {
            OfferStatus::Offered => "On offer".into(),
            OfferStatus::Pending => "Not taken yet".into(),
            OfferStatus::Cooling => format!("Waits until {}", words::expiry(self.cooling_until)),
            OfferStatus::Held => format!("{taken} waits for review"),
            OfferStatus::Blocked => format!("{taken} is blocked"),
            OfferStatus::NotServed => format!("{taken} is here, and not on stable"),
            OfferStatus::Current => format!("Up to date at {taken}"),
            OfferStatus::Failed => "Cannot be taken".into(),
            OfferStatus::Removed => "Removed upstream".into(),
            OfferStatus::Renamed => format!("Renamed to {}", self.renamed_to.as_deref().unwrap_or_default()),
        }
    }
}

impl MirrorView {
    pub fn lag_in_words(&self) -> String {
        match (self.read_at, self.behind_since) {
            (None, _) => "Not read yet".into(),
            (_, None) if self.behind == 0 => "Up to date when last read".into(),
            (_, since) => format!(
                "{} behind, since {}",
                count(self.behind, "plugin"),
                since.map_or("just now".into(), words::ago)
            ),
        }
    }
}

pub async fn list(db: &PgPool, caller: &Caller) -> Result<Vec<MirrorView>> {
    caller.may_audit("see mirrors")?;
    let mut views = Vec::new();
    for mirror in settings::all(db, caller.snapshot.workspace.id).await? {
        views.push(MirrorView { plugins: Vec::new(), ..view(db, &caller.snapshot, mirror).await? });
    }
    Ok(views)
}

pub async fn show(snapshots: &Snapshots, caller: &Caller, name: &str) -> Result<MirrorView> {
    caller.may_audit("see mirrors")?;
    let mirror = settings::find(&snapshots.db, caller.snapshot.workspace.id, name).await?;
    // Another server may have run it within this second.
    let snapshot = snapshots.reread_by_id(mirror.workspace).await?.unwrap_or_else(|| caller.snapshot.clone());
    view(&snapshots.db, &snapshot, mirror).await
}

async fn view(db: &PgPool, snapshot: &Snapshot, mirror: Mirror) -> Result<MirrorView> {
    let due_at =
        sqlx::query_scalar!("select due_at from jobs where kind = 'follow_mirror' and subject = $1", mirror.id);
    let due_at = due_at.fetch_optional(db).await?;
    let cooling = cooldown::ends(db, &mirror).await?;
    let mut plugins = Vec::new();
    let mut lags = Vec::new();
    for offer in offers::of(db, &mirror).await? {
        let chosen = mirror.terms.takes(&offer.name);
        let cooling_until = cooling.get(&offer.name).copied().filter(|_| chosen);
        let status = status(snapshot, &offer, chosen, cooling_until.is_some());
        lags.extend((chosen && status.is_behind()).then_some(offer.ahead_since));
        plugins.push(OfferView {
            name: offer.name,
            chosen,
            status,
            new: offer.appeared_at > Some(mirror.saved_at),
            taken_as: offer.taken_as,
            cooling_until,
            renamed_to: offer.renamed_to,
            error: offer.error,
            summary: offer.summary.map(|summary| summary.0),
        });
    }
    Ok(MirrorView {
        name: mirror.name,
        terms: mirror.terms,
        has_credential: mirror.encrypted_credential.is_some(),
        ran_at: mirror.ran_at,
        error: mirror.error,
        read_at: mirror.read_at,
        commit: mirror.read_commit,
        running: due_at.is_some_and(|due_at| due_at <= Utc::now()),
        next_run_at: due_at,
        behind: lags.len(),
        behind_since: lags.into_iter().flatten().min(),
        plugins,
    })
}

fn status(snapshot: &Snapshot, offer: &Offer, is_chosen: bool, is_cooling: bool) -> OfferStatus {
    match taken(snapshot, offer).map(|(_, version)| version.state) {
        _ if offer.renamed_to.is_some() => OfferStatus::Renamed,
        _ if offer.removed_at.is_some() => OfferStatus::Removed,
        _ if offer.error.is_some() => OfferStatus::Failed,
        _ if !is_chosen => OfferStatus::Offered,
        None if is_cooling => OfferStatus::Cooling,
        None => OfferStatus::Pending,
        Some(VersionState::Held) => OfferStatus::Held,
        Some(VersionState::Blocked) => OfferStatus::Blocked,
        Some(_) if is_current(snapshot, offer) => OfferStatus::Current,
        Some(_) => OfferStatus::NotServed,
    }
}

fn taken<'a>(snapshot: &'a Snapshot, offer: &Offer) -> Option<(&'a Plugin, &'a Version)> {
    let plugin = snapshot.plugins.get(offer.name.as_str())?;
    Some((plugin, plugin.version(&VersionNumber::parse(offer.taken_as.as_ref()?).ok()?)?))
}

/// Whether `stable` gives upstream's latest.
pub(super) fn is_current(snapshot: &Snapshot, offer: &Offer) -> bool {
    taken(snapshot, offer)
        .is_some_and(|(plugin, version)| plugin.given_on(STABLE).is_some_and(|given| given.id == version.id))
}

/// No publish moves a channel down, so somebody must be told when upstream does.
pub(super) fn taken_back(snapshot: &Snapshot, offer: &Offer) -> Option<String> {
    let (plugin, upstream) = taken(snapshot, offer).filter(|_| offer.removed_at.is_none())?;
    let served = &plugin.given_on(STABLE).filter(|served| served.number > upstream.number)?.number;
    let name = &plugin.name;
    Some(format!(
        "{name}: upstream has gone back to {}, and members still get {served}. Recall that, or move stable.",
        upstream.number
    ))
}

/// Those whose latest version the mirror took.
pub async fn plugins_of(db: impl PgExecutor<'_>, mirror: &Mirror) -> Result<BTreeSet<String>> {
    let names = sqlx::query_scalar!(
        "select name
         from plugins p
         where workspace_id = $1
           and (select mirror from versions where plugin_id = p.id order by id desc limit 1) = $2",
        mirror.workspace.0,
        mirror.name
    );
    Ok(names.fetch_all(db).await?.into_iter().collect())
}
