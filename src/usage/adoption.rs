//! Which version of one plugin each machine last fetched.

use std::collections::{BTreeMap, BTreeSet, HashMap};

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
    pub versions: Vec<Tally>,
    /// By address.
    pub items: Vec<Holder>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Tally {
    /// Null for those who get the plugin, and have fetched no feed with it.
    pub version: Option<VersionNumber>,
    pub members: usize,
}

/// A token whose last feed had the plugin, or a member who gets it and has no such token.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Holder {
    pub member: String,
    pub token: Option<String>,
    pub fetched: Option<VersionNumber>,
    pub fetched_at: Option<DateTime<Utc>>,
    pub synced_at: Option<DateTime<Utc>>,
    /// What the next sync brings; null if it takes the plugin away.
    pub due: Option<VersionNumber>,
}

pub async fn of(snapshots: &Snapshots, caller: &Caller, name: &str) -> Result<Adoption> {
    let (plugin, snapshot) = (caller.managed_plugin(name)?, &caller.snapshot);
    caller.may_see_members()?;
    snapshots.token_use.write(&snapshots.db).await?;
    let numbers: HashMap<i64, &VersionNumber> =
        plugin.versions.iter().map(|version| (version.id.0, &version.number)).collect();
    let rows = sqlx::query!(
        r#"with having_it as materialized (
               select sha256, (select id from unnest(version_ids) id where id = any($1) limit 1) version_id from parcels
               where version_ids && $1 and sha256 in (select parcel from tokens)
           )
           select member_id, name, version_id as "version_id!", fetched_at, synced_at, revoked_at
           from having_it join tokens t on t.parcel = having_it.sha256 order by id"#,
        &numbers.keys().copied().collect::<Vec<_>>()
    );
    let mut tokens = HashMap::<MemberId, Vec<_>>::new();
    for row in rows.fetch_all(&snapshots.db).await? {
        tokens.entry(MemberId(row.member_id)).or_default().push(row);
    }

    let mut items = Vec::new();
    for member in snapshot.members.values() {
        let due = Resolver::new(snapshot, Some(member), caller.now).choice(plugin).map(|choice| &choice.version.number);
        let unfetched = || Holder {
            member: member.email.clone(),
            token: None,
            fetched: None,
            fetched_at: None,
            synced_at: None,
            due: due.cloned(),
        };
        match tokens.remove(&member.id) {
            None => items.extend(due.map(|_| unfetched())),
            Some(tokens) => items.extend(tokens.into_iter().map(|token| Holder {
                token: Some(token.name),
                fetched: Some(numbers[&token.version_id].clone()),
                fetched_at: token.fetched_at,
                synced_at: token.synced_at,
                due: due.filter(|_| token.revoked_at.is_none()).cloned(),
                ..unfetched()
            })),
        }
    }
    items.sort_by(|a, b| a.member.cmp(&b.member));

    let mut members = BTreeMap::<_, BTreeSet<_>>::new();
    for holder in &items {
        members.entry(holder.fetched.clone()).or_default().insert(&holder.member);
    }
    let versions =
        members.into_iter().rev().map(|(version, members)| Tally { version, members: members.len() }).collect();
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
            ]
        });
        csv::file(["member", "token", "fetched", "fetched_at", "synced_at", "due"], rows)
    }
}
