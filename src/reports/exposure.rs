//! Everyone who was ever sent a version: the list that a recall needs.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    access::{Caller, Snapshots, model::VersionState},
    package::version::VersionNumber,
    platform::{csv, error::Result, words::wire_name},
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Exposure {
    pub version: VersionNumber,
    pub state: VersionState,
    pub reason: Option<String>,
    pub recalled_at: Option<DateTime<Utc>>,
    /// If so, people whom the list cannot name may have it too.
    pub was_public: bool,
    /// Those who need attention first.
    pub items: Vec<Recipient>,
}

/// One token of a member, or their browser.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Recipient {
    pub member: String,
    pub token_id: Option<i64>,
    pub token: Option<String>,
    pub first_sent_at: DateTime<Utc>,
    pub last_sent_at: DateTime<Utc>,
    /// When the token last fetched a feed, with this version in it or without.
    pub fetched_at: Option<DateTime<Utc>>,
    /// When `plugyard sync` last said what the machine has.
    pub confirmed_at: Option<DateTime<Utc>>,
    pub progress: Progress,
}

/// A fetch does not say what a machine runs: Claude Code keeps a version until `claude plugin update`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// `plugyard sync` last found the version's files on the machine.
    OnDisk,
    /// The last feed that it fetched has the version.
    NotFetched,
    /// It took the files apart from any feed, so no feed corrects it.
    Downloaded,
    /// Its feed had dropped the version before the recall, and has not changed since.
    MovedBefore,
    /// It has fetched a feed without the version since the recall.
    FetchedSince,
    /// `plugyard sync` has found neither the version's files nor a feed with it on the machine.
    Confirmed,
}

impl Progress {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::OnDisk => "Had its files at the last sync",
            Self::NotFetched => "Has not fetched a feed without it",
            Self::Downloaded => "Downloaded it outside a feed",
            Self::MovedBefore => "Has fetched a feed without it",
            Self::FetchedSince => "Has fetched the corrected feed",
            Self::Confirmed => "Confirmed: its files are gone",
        }
    }
}

/// Of any version, recalled or not.
pub async fn of(snapshots: &Snapshots, caller: &Caller, name: &str, number: &str) -> Result<Exposure> {
    let plugin = caller.may_see_recipients(name)?;
    let db = &snapshots.db;
    let version = caller.version(plugin, number)?;
    let decision =
        sqlx::query!("select reason, decided_at from versions where id = $1", version.id.0).fetch_one(db).await?;
    let recalled_at = decision.decided_at.filter(|_| version.state == VersionState::Recalled);
    let rows = sqlx::query!(
        r#"select email, token_id, own.name as "token?", t.fetched_at, t.confirmed_at, first_at as "first_at!",
               last_at as "last_at!", in_feed as "in_feed!",
               coalesce($1 = any(latest.version_ids), false) as "is_in_latest!",
               coalesce($1 = any(t.on_disk_ids), false) as "is_on_disk!",
               coalesce($1 = any(own.project_ids), false) as "was_in_project!",
               coalesce($1 = any(confirmed.version_ids), false) as "is_in_confirmed!"
           from (
               select member_id, token_id, min(first_at) first_at, max(last_at) last_at, bool_or(is_feed) in_feed
               from parcels
               join deliveries on parcel = sha256
               where version_ids @> array[$1::bigint]
               group by 1, 2
           ) sent
           join members m on m.id = sent.member_id
           left join tokens own on own.id = token_id
           left join tokens t on t.id = coalesce(own.successor_id, own.id)
           left join parcels latest on latest.sha256 = t.parcel
           left join parcels confirmed on confirmed.sha256 = t.confirmed_parcel
           order by email, token_id"#,
        version.id.0
    );
    let recipients = rows.fetch_all(db).await?.into_iter().map(|row| Recipient {
        progress: match (row.in_feed, row.is_in_latest) {
            _ if row.is_on_disk => Progress::OnDisk,
            (false, _) if row.was_in_project && row.confirmed_at > Some(row.last_at) => Progress::Confirmed,
            (false, _) => Progress::Downloaded,
            (_, true) => Progress::NotFetched,
            // While its feed still had the version, it could be installed after the sync.
            _ if !row.is_in_confirmed && row.confirmed_at > Some(row.last_at) => Progress::Confirmed,
            _ if recalled_at.is_some() && row.fetched_at > recalled_at => Progress::FetchedSince,
            _ => Progress::MovedBefore,
        },
        member: row.email,
        token_id: row.token_id,
        token: row.token,
        first_sent_at: row.first_at,
        last_sent_at: row.last_at,
        fetched_at: row.fetched_at,
        confirmed_at: row.confirmed_at,
    });
    let mut items: Vec<Recipient> = recipients.collect();
    items.sort_by_key(|recipient| recipient.progress);
    let state = version.state;
    let was_public = plugin.was_public;
    Ok(Exposure { version: version.number.clone(), state, reason: decision.reason, recalled_at, was_public, items })
}

impl Exposure {
    pub const CAVEAT: &str = "Fetched does not say what runs: Claude Code keeps the version that it has until \
        `claude plugin update`, and clients that share a token count as one. \
        Confirmed is the word of `plugyard sync` on that machine. Nothing here undoes what a \
        version has done.";

    pub fn csv(&self) -> Vec<u8> {
        let rows = self.items.iter().map(|row| {
            let [first, last, fetched] =
                [Some(row.first_sent_at), Some(row.last_sent_at), row.fetched_at].map(csv::time);
            [
                row.member.clone(),
                csv::optional(row.token_id),
                csv::optional(row.token.as_ref()),
                first,
                last,
                fetched,
                wire_name(row.progress),
                csv::time(row.confirmed_at),
            ]
        });
        csv::file(
            [
                "member",
                "token_id",
                "token",
                "first_sent_at",
                "last_sent_at",
                "last_fetched_feed_at",
                "progress",
                "confirmed_at",
            ],
            rows,
        )
    }
}
