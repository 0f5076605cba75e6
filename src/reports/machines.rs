//! Which machines keep in step: each token's last sync, and the members who never connected.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    access::{Caller, Snapshots},
    platform::{csv, error::Result, words::wire_name},
};

#[derive(Clone, Copy, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct StaleAfter {
    /// After how many days without a sync a machine is stale
    #[arg(long, value_name = "DAYS", default_value_t = Self::default().stale_days)]
    pub stale_days: u16,
}

impl Default for StaleAfter {
    fn default() -> Self {
        Self { stale_days: 14 }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Machine {
    pub member: String,
    /// Null for a member who never connected.
    pub token: Option<String>,
    pub synced_at: Option<DateTime<Utc>>,
    pub health: Health,
    /// When `plugyard sync` last said what it has.
    pub confirmed_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// Its token no longer works, and it has not fetched the feed that withdraws its plugins.
    CutOff,
    Stale,
    /// The member has had a machine, and has none now whose token works.
    Disconnected,
    NeverConnected,
    InStep,
}

impl Health {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::CutOff => "Cut off, with plugins",
            Self::Stale => "Stale",
            Self::Disconnected => "No longer connected",
            Self::NeverConnected => "Never connected",
            Self::InStep => "Polling",
        }
    }
}

/// Those that need attention first. A service account that only publishes is no machine.
pub async fn list(snapshots: &Snapshots, caller: &Caller, stale_after: StaleAfter) -> Result<Vec<Machine>> {
    caller.may_audit("see everyone's machines")?;
    snapshots.token_use.write(&snapshots.db).await?;
    let rows = sqlx::query!(
        r#"select email, t.name as "token?", synced_at, confirmed_at, deactivated_revision is null as "is_active!",
               coalesce(revoked_at is not null or expires_at < now(), false) as "has_ended!",
               coalesce(
                   case when confirmed_at >= coalesce(fetched_at, confirmed_at) then cardinality(on_disk_ids)
                       else cardinality(version_ids) end > 0,
                   false
               ) as "has_plugins!"
           from members m
           left join tokens t on t.member_id = m.id
               and synced_at is not null
               and (provenance is null or expires_at > now())
           left join parcels p on p.sha256 = parcel
           where workspace_id = $1
           order by synced_at, email"#,
        caller.snapshot.workspace.id.0
    );
    let stale_before = caller.now - TimeDelta::days(stale_after.stale_days.into());
    let machines = rows.fetch_all(&snapshots.db).await?.into_iter().filter_map(|row| {
        let health = match row.synced_at {
            None => (row.is_active && row.email.contains('@')).then_some(Health::NeverConnected)?,
            Some(_) if (row.has_ended || !row.is_active) && row.has_plugins => Health::CutOff,
            Some(_) if row.has_ended || !row.is_active => row.is_active.then_some(Health::Disconnected)?,
            Some(at) if at < stale_before => Health::Stale,
            Some(_) => Health::InStep,
        };
        Some(Machine {
            member: row.email,
            token: row.token,
            synced_at: row.synced_at,
            health,
            confirmed_at: row.confirmed_at,
        })
    });
    let mut machines: Vec<Machine> = machines.collect();
    // Such a member is listed once, by their last machine, and only if they have no other row.
    let others = machines.iter().filter(|machine| machine.health != Health::Disconnected);
    let mut listed: std::collections::HashSet<String> = others.map(|machine| machine.member.clone()).collect();
    machines.reverse();
    machines.retain(|machine| machine.health != Health::Disconnected || listed.insert(machine.member.clone()));
    machines.reverse();
    machines.sort_by_key(|machine| machine.health);
    Ok(machines)
}

pub fn csv(machines: &[Machine]) -> Vec<u8> {
    let row = |row: &Machine| {
        [
            row.member.clone(),
            csv::optional(row.token.as_ref()),
            csv::time(row.synced_at),
            wire_name(row.health),
            csv::time(row.confirmed_at),
        ]
    };
    csv::file(["member", "token", "synced_at", "health", "confirmed_at"], machines.iter().map(row))
}
