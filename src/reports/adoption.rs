//! Which version of one plugin each machine last fetched, and which it has confirmed as installed.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    access::{Caller, Snapshots, model::MemberId, resolver::Resolver},
    package::version::VersionNumber,
    platform::{csv, error::Result},
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Adoption {
    /// Highest first. A member with two machines can count under two.
    pub versions: Vec<VersionCount>,
    /// By address.
    pub items: Vec<MachineVersion>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Tally)]
pub struct VersionCount {
    /// Null for those who get the plugin, and have fetched no feed with it.
    pub version: Option<VersionNumber>,
    pub members: usize,
    /// Those of them who have it installed, on the word of `plugyard sync`.
    pub confirmed: usize,
}

/// A token whose last feed or last sync had the plugin, or a member who gets it and has no such token.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Holder)]
pub struct MachineVersion {
    pub member: String,
    pub token: Option<String>,
    pub fetched: Option<VersionNumber>,
    pub fetched_at: Option<DateTime<Utc>>,
    pub synced_at: Option<DateTime<Utc>>,
    /// What the next sync brings; null if it takes the plugin away.
    pub due: Option<VersionNumber>,
    /// What `plugyard sync` found installed, in any client; null if it has never run.
    pub confirmed: Option<Vec<VersionNumber>>,
    pub confirmed_at: Option<DateTime<Utc>>,
}

impl MachineVersion {
    pub fn confirmed_in_words(&self) -> String {
        match self.confirmed.as_deref() {
            Some([]) => "not installed".into(),
            versions => versions.unwrap_or_default().iter().map(ToString::to_string).collect::<Vec<_>>().join(" "),
        }
    }
}

pub async fn of(snapshots: &Snapshots, caller: &Caller, name: &str) -> Result<Adoption> {
    let plugin = caller.may_see_recipients(name)?;
    let snapshot = &caller.snapshot;
    snapshots.token_use.write(&snapshots.db).await?;
    let numbers: HashMap<i64, &VersionNumber> =
        plugin.versions.iter().map(|version| (version.id.0, &version.number)).collect();
    let rows = sqlx::query!(
        r#"with having_it as materialized (
               select sha256, (select id from unnest(version_ids) id where id = any($1) limit 1) version_id
               from parcels
               where version_ids && $1 and sha256 in (select parcel from tokens)
           )
           select member_id, name, version_id as "version_id?", fetched_at, synced_at, confirmed_at,
               revoked_at is null and coalesce(expires_at > now(), true) as "works!",
               array(select id from unnest(installed_ids) id where id = any($1)) as "installed!"
           from tokens t
           left join having_it on t.parcel = having_it.sha256
           where version_id is not null or installed_ids && $1
           order by t.id"#,
        &numbers.keys().copied().collect::<Vec<_>>()
    );
    let mut tokens = HashMap::<MemberId, Vec<_>>::new();
    for row in rows.fetch_all(&snapshots.db).await? {
        tokens.entry(MemberId(row.member_id)).or_default().push(row);
    }

    let mut items = Vec::new();
    for member in snapshot.members.values() {
        let due = Resolver::new(snapshot, Some(member), caller.now).choice(plugin).map(|choice| &choice.version.number);
        let unfetched = || MachineVersion {
            member: member.email.clone(),
            token: None,
            fetched: None,
            fetched_at: None,
            synced_at: None,
            due: due.cloned(),
            confirmed: None,
            confirmed_at: None,
        };
        match tokens.remove(&member.id) {
            None => items.extend(due.map(|_| unfetched())),
            Some(tokens) => items.extend(tokens.into_iter().map(|token| MachineVersion {
                token: Some(token.name),
                fetched: token.version_id.map(|id| numbers[&id].clone()),
                confirmed: token.confirmed_at.map(|_| token.installed.iter().map(|id| numbers[id].clone()).collect()),
                confirmed_at: token.confirmed_at,
                fetched_at: token.fetched_at,
                synced_at: token.synced_at,
                due: due.filter(|_| token.works).cloned(),
                ..unfetched()
            })),
        }
    }
    items.sort_by(|a, b| a.member.cmp(&b.member));

    let mut members = BTreeMap::<_, BTreeMap<_, bool>>::new();
    for holder in &items {
        let is_confirmed = holder.confirmed.iter().flatten().any(|version| holder.fetched.as_ref() == Some(version));
        *members.entry(holder.fetched.clone()).or_default().entry(&holder.member).or_default() |= is_confirmed;
    }
    let tallies = members.into_iter().rev().map(|(version, members)| VersionCount {
        version,
        members: members.len(),
        confirmed: members.into_values().filter(|&is_confirmed| is_confirmed).count(),
    });
    let versions = tallies.collect();
    Ok(Adoption { versions, items })
}

impl Adoption {
    pub fn csv(&self) -> Vec<u8> {
        let rows = self.items.iter().map(|row| {
            let [fetched, due] = [&row.fetched, &row.due].map(|version| csv::optional(version.as_ref()));
            [
                row.member.clone(),
                csv::optional(row.token.as_ref()),
                fetched,
                csv::time(row.fetched_at),
                csv::time(row.synced_at),
                due,
                row.confirmed_in_words(),
                csv::time(row.confirmed_at),
            ]
        });
        csv::file(["member", "token", "fetched", "fetched_at", "synced_at", "due", "confirmed", "confirmed_at"], rows)
    }
}
