//! A grant gives a plugin to an audience. There is at most one for each pair.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::{
    access::{
        Caller, Change, Event, Snapshot, Snapshots,
        model::{Audience, Grant, Plugin, PluginId, STABLE, Target},
        permission::{Admin, Maintainer},
    },
    catalog::channels,
    package::version::VersionNumber,
    platform::{
        database::ROWS_AT_ONCE,
        error::{Code, Result},
        input, words,
    },
};

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GrantTerms {
    /// The channel to follow; `stable` by default.
    pub channel: Option<String>,
    /// A version to pin instead.
    pub version: Option<String>,
    /// Marks a default install. Needs an admin.
    pub default: Option<bool>,
    pub expires_at: Option<DateTime<Utc>>,
}

#[derive(PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GrantView {
    pub audience: String,
    pub channel: Option<String>,
    /// The pinned version.
    pub version: Option<VersionNumber>,
    /// The version that the channel or pin stands for now, if there is one.
    pub gives: Option<VersionNumber>,
    pub default: bool,
    pub expires_at: Option<DateTime<Utc>>,
    /// Only an admin can change such a grant.
    pub made_by_admin: bool,
    /// The collection whose grant this is; null for a plugin's own.
    pub collection: Option<String>,
}

impl GrantView {
    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|end| end <= Utc::now())
    }

    pub fn in_words(&self) -> String {
        let terms = match (&self.channel, &self.gives) {
            (Some(channel), Some(version)) => format!("following {channel}, now {version}"),
            (Some(channel), None) if self.collection.is_some() => format!("following {channel}"),
            (Some(channel), None) => format!("following {channel}, which gives no version now"),
            (None, Some(version)) => match self.version.as_ref().filter(|pin| *pin != version) {
                Some(pin) => format!("pinned to {pin}, which is not served and falls back on {version}"),
                None => format!("pinned to {version}"),
            },
            (None, None) => "pinned to a version that is not served".into(),
        };
        let until = self.expires_at.map(|end| format!(", until {}", words::moment(end))).unwrap_or_default();
        format!("Shared with {}{}, {terms}{until}.", self.audience, if self.default { " as a default" } else { "" })
    }

    pub fn of(snapshot: &Snapshot, plugin: &Plugin, grant: &Grant) -> Self {
        Self {
            gives: plugin.given_by(&grant.target).map(|version| version.number.clone()),
            ..Self::apart(snapshot, grant)
        }
    }

    /// Without what it gives, which for a collection differs from plugin to plugin.
    pub(super) fn apart(snapshot: &Snapshot, grant: &Grant) -> Self {
        let (channel, version) = match &grant.target {
            Target::Channel(channel) => (Some(channel.clone()), None),
            Target::Pin(pin) => (None, Some(pin.number.clone())),
        };
        Self {
            audience: snapshot.audience_name(grant.audience),
            channel,
            version,
            gives: None,
            collection: grant.collection.map(|id| snapshot.collections[&id].name.clone()),
            default: grant.is_default,
            expires_at: grant.expires_at,
            made_by_admin: grant.made_by_admin,
        }
    }
}

/// The plugin's own.
pub fn list(caller: &Caller, name: &str) -> Result<Vec<GrantView>> {
    Ok(with_collections(caller, name)?.into_iter().filter(|grant| grant.collection.is_none()).collect())
}

pub fn with_collections(caller: &Caller, name: &str) -> Result<Vec<GrantView>> {
    let plugin = caller.managed_plugin(name)?;
    Ok(plugin.grants.iter().map(|grant| GrantView::of(&caller.snapshot, plugin, grant)).collect())
}

/// Replaces the audience's grant, if it has one.
pub async fn put(snapshots: &Snapshots, caller: &Caller, name: &str, to: &str, terms: GrantTerms) -> Result<GrantView> {
    let (mut change, maintainer) = Change::begin_as(snapshots, caller, |caller| caller.as_maintainer(name)).await?;
    let (grant, event) = write(&mut change, &maintainer, to, terms).await?;
    change.commit_all(event.into_iter().collect()).await?;
    Ok(grant)
}

/// Returns whether there was such a grant.
pub async fn remove(snapshots: &Snapshots, caller: &Caller, name: &str, from: &str) -> Result<bool> {
    let (mut change, maintainer) = Change::begin_as(snapshots, caller, |caller| caller.as_maintainer(name)).await?;
    let Some(event) = erase(&mut change, &maintainer, from).await? else { return Ok(false) };
    change.commit_all(vec![event]).await?;
    Ok(true)
}

/// Gives and takes back several grants, all or none. Each pair is a plugin and an audience.
/// A grant that stands keeps its terms.
pub async fn edit(
    snapshots: &Snapshots,
    admin: &Admin,
    give: &BTreeSet<(&str, &str)>,
    take: &BTreeSet<(&str, &str)>,
) -> Result<()> {
    let mut change = Change::begin(snapshots, admin).await?;
    let mut events = Vec::new();
    let mut given = Batch::default();
    for (name, to) in give {
        let maintainer = change.caller.as_maintainer(name)?;
        let existing = maintainer.plugin().grant_to(super::audience(&change.caller, to)?);
        if existing.is_none_or(|grant| !grant.is_current(change.caller.now)) {
            events.extend(given.add(&mut change, &maintainer, to, GrantTerms::default()).await?.1);
        }
    }
    given.store(&mut change).await?;
    for (name, from) in take {
        let maintainer = change.caller.as_maintainer(name)?;
        events.extend(erase(&mut change, &maintainer, from).await?);
    }
    change.commit_all(events).await
}

pub async fn write(
    change: &mut Change<'_>,
    maintainer: &Maintainer,
    to: &str,
    terms: GrantTerms,
) -> Result<(GrantView, Option<Event>)> {
    let mut batch = Batch::default();
    let written = batch.add(change, maintainer, to, terms).await?;
    batch.store(change).await?;
    Ok(written)
}

/// Grants that are checked one by one, and stored together. A statement for each would hold the workspace's lock for long.
#[derive(Default)]
pub struct Batch(BTreeMap<(PluginId, Audience), Grant>);

impl Batch {
    /// It gives no event if the grant is so already.
    pub async fn add(
        &mut self,
        change: &mut Change<'_>,
        maintainer: &Maintainer,
        to: &str,
        terms: GrantTerms,
    ) -> Result<(GrantView, Option<Event>)> {
        let snapshot = change.snapshot();
        let plugin = maintainer.plugin();
        let grant = draft(&change.caller, Some(plugin), super::audience(&change.caller, to)?, terms)?;
        let after = GrantView::of(&snapshot, plugin, &grant);
        let before = plugin.grant_to(grant.audience).map(|before| GrantView::of(&snapshot, plugin, before));
        if let Some(before) = &before {
            // A maintainer who asks for what an admin has granted already changes nothing.
            let made_by_admin = before.made_by_admin || after.made_by_admin;
            let asked = GrantView { made_by_admin, ..GrantView::of(&snapshot, plugin, &grant) };
            if asked == *before {
                return Ok((asked, None));
            }
        }
        check_may_change(&change.caller, plugin, grant.audience)?;
        super::reach::check(change, plugin, grant.audience).await?;
        self.0.insert((plugin.id, grant.audience), grant);
        let mut details = json!(after);
        details["before"] = json!(before);
        Ok((after, Some(Event::new("grant.put", plugin.name.as_str(), details))))
    }

    /// It is empty afterwards.
    pub async fn store(&mut self, change: &mut Change<'_>) -> Result<()> {
        let rows = Vec::from_iter(mem::take(&mut self.0).into_iter().map(|((plugin, _), grant)| row(plugin, grant)));
        for rows in rows.chunks(ROWS_AT_ONCE) {
            sqlx::query!(
                "with new as (select * from jsonb_populate_recordset(null::grants, $1)),
                 marked as (
                     update plugins set was_public = true
                     where id in (select plugin_id from new where audience = 'public')
                 )
                 insert into grants (
                     plugin_id, audience, group_id, member_id, channel, version_id, is_default, expires_at, made_by_admin
                 )
                 select plugin_id, audience, group_id, member_id, channel, version_id, is_default, expires_at, made_by_admin
                 from new
                 on conflict on constraint one_grant_per_audience do update
                 set (channel, version_id, is_default, expires_at, made_by_admin) = (
                     excluded.channel, excluded.version_id, excluded.is_default, excluded.expires_at, excluded.made_by_admin
                 )",
                json!(rows)
            )
            .execute(change.db())
            .await?;
        }
        Ok(())
    }
}

/// As the table has it.
fn row(plugin: PluginId, grant: Grant) -> Value {
    let (audience, group_id, member_id) = grant.audience.columns();
    let (channel, version_id) = match grant.target {
        Target::Channel(channel) => (Some(channel), None),
        Target::Pin(pin) => (None, Some(pin.id)),
    };
    json!({
        "plugin_id": plugin,
        "audience": audience,
        "group_id": group_id,
        "member_id": member_id,
        "channel": channel,
        "version_id": version_id,
        "is_default": grant.is_default,
        "expires_at": grant.expires_at,
        "made_by_admin": grant.made_by_admin,
    })
}

pub async fn erase(change: &mut Change<'_>, maintainer: &Maintainer, from: &str) -> Result<Option<Event>> {
    let snapshot = change.snapshot();
    let plugin = maintainer.plugin();
    let Some(grant) = plugin.grant_to(super::audience(&change.caller, from)?) else { return Ok(None) };
    check_may_change(&change.caller, plugin, grant.audience)?;
    let (audience, group_id, member_id) = grant.audience.columns();
    sqlx::query!(
        "delete from grants
         where plugin_id = $1
             and audience = $2
             and group_id is not distinct from $3
             and member_id is not distinct from $4",
        plugin.id.0,
        audience,
        group_id,
        member_id
    )
    .execute(change.db())
    .await?;
    Ok(Some(Event::new("grant.remove", plugin.name.as_str(), json!(GrantView::of(&snapshot, plugin, grant)))))
}

/// Without a plugin, it is for a collection.
pub(super) fn draft(caller: &Caller, plugin: Option<&Plugin>, audience: Audience, terms: GrantTerms) -> Result<Grant> {
    let is_default = terms.default.unwrap_or(false);
    if is_default {
        caller.as_admin_to("mark a default install")?;
    }
    if audience == Audience::Public {
        caller.as_admin_to("share with the public")?;
        if !caller.snapshot.workspace.public_sharing {
            return Err(Code::PublicSharingOff.because("Public sharing is switched off in this workspace's settings."));
        }
    }
    let target = match (terms.channel, terms.version) {
        (channel, None) => Target::Channel(channels::name(channel.as_deref().unwrap_or(STABLE))?.into()),
        (None, Some(number)) => {
            let plugin = plugin.ok_or_else(|| {
                Code::InvalidRequest.because("A collection follows a channel. Pin a plugin by a grant of its own.")
            })?;
            let version = caller.version(plugin, &number)?;
            // A pin that stands can get other terms, whatever has become of its version.
            let stands = plugin
                .grant_to(audience)
                .is_some_and(|grant| matches!(&grant.target, Target::Pin(pin) if pin.id == version.id));
            if !version.is_served() && !stands {
                return Err(Code::VersionUnavailable.because(channels::unavailable(version)));
            }
            Target::Pin(version.clone())
        }
        (Some(_), Some(_)) => return Err(Code::InvalidRequest.because("Give `channel` or `version`, not both.")),
    };
    let expires_at = terms.expires_at.map(|end| input::expiry(end, caller.now)).transpose()?;
    Ok(Grant { audience, target, is_default, expires_at, made_by_admin: caller.as_admin().is_ok(), collection: None })
}

fn check_may_change(caller: &Caller, plugin: &Plugin, audience: Audience) -> Result<()> {
    if plugin.grant_to(audience).is_some_and(|grant| grant.made_by_admin && grant.is_current(caller.now)) {
        caller.as_admin_to("change a grant that an admin made")?;
    }
    Ok(())
}
