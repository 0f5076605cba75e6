//! The members and groups that may publish and share a plugin.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    access::{
        Caller, Change, Event, Snapshots,
        model::{Audience, Plugin},
        permission::Maintainer,
        resolver::Resolver,
    },
    package::name::PluginName,
    platform::error::{Code, Result},
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Unmaintained {
    pub name: PluginName,
    /// Its deactivated members, and its groups that have no active one.
    pub former: Vec<String>,
}

/// Returns whether that changed anything.
pub async fn set(snapshots: &Snapshots, caller: &Caller, name: &str, who: &str, maintains: bool) -> Result<bool> {
    let (mut change, proof) = Change::begin_as(snapshots, caller, |caller| caller.as_owner(name)).await?;
    let event = write(&mut change, &proof, who, maintains).await?;
    change.commit_if(event).await
}

pub async fn write(change: &mut Change<'_>, owner: &Maintainer, who: &str, maintains: bool) -> Result<Option<Event>> {
    let plugin = owner.plugin();
    let name = plugin.name.as_str();
    if !who.starts_with("group:") && !who.starts_with("member:") {
        return Err(Code::InvalidRequest.because("Write a maintainer as member:EMAIL or group:NAME."));
    }
    let maintainer: Audience = super::audience(&change.caller, who)?;
    if plugin.maintainers.contains(&maintainer) == maintains {
        return Ok(None);
    }
    let (_, group_id, member_id) = maintainer.columns();
    let (action, query) = if maintains {
        super::reach::check(change, plugin, maintainer).await?;
        let query = sqlx::query!(
            "insert into maintainers (plugin_id, group_id, member_id) values ($1, $2, $3)",
            plugin.id.0,
            group_id,
            member_id
        );
        ("maintainer.add", query)
    } else {
        if change.caller.as_admin().is_err() && !has_another(&change.caller, plugin, maintainer) {
            return Err(Code::LastMaintainer
                .because(format!("That would leave {name} without an active maintainer. Add another first.")));
        }
        let query = sqlx::query!(
            "delete from maintainers where plugin_id = $1 and (group_id = $2 or member_id = $3)",
            plugin.id.0,
            group_id,
            member_id
        );
        ("maintainer.remove", query)
    };
    query.execute(change.db()).await?;
    let details = json!({ "maintainer": change.snapshot().audience_name(maintainer) });
    Ok(Some(Event::new(action, name, details)))
}

/// A deactivated member maintains nothing, and nor does a group with no active member.
fn has_another(caller: &Caller, plugin: &Plugin, leaving: Audience) -> bool {
    let snapshot = &caller.snapshot;
    snapshot.members.values().any(|member| {
        let resolver = Resolver::new(snapshot, Some(member), caller.now);
        plugin.maintainers.iter().any(|&other| other != leaving && resolver.is_in(other))
    })
}

/// The plugins that no active member maintains, by name. A mirror's need nobody.
pub async fn unmaintained(db: &sqlx::PgPool, caller: &Caller) -> Result<Vec<Unmaintained>> {
    caller.may_audit("list the plugins that nobody maintains")?;
    let snapshot = &caller.snapshot;
    let mirrored = sqlx::query_scalar!(
        "select p.id
         from plugins p
         join mirrors m using (workspace_id)
         where workspace_id = $1
             and m.name = (select mirror from versions where plugin_id = p.id order by id desc limit 1)",
        snapshot.workspace.id.0
    );
    let mirrored: HashSet<i64> = mirrored.fetch_all(db).await?.into_iter().collect();
    let mut active = BTreeSet::new();
    for member in snapshot.members.values().filter(|member| member.is_active()) {
        active.insert(Audience::Member(member.id));
        active.extend(member.groups.iter().copied().map(Audience::Group));
    }
    let plugins = snapshot.plugins.values().filter(|plugin| {
        let is_there = plugin.versions.iter().any(|version| !version.is_deleted);
        is_there && !mirrored.contains(&plugin.id.0) && !plugin.maintainers.iter().any(|who| active.contains(who))
    });
    let view = |plugin: &Plugin| Unmaintained {
        name: plugin.name.clone(),
        former: plugin.maintainers.iter().map(|&who| snapshot.audience_name(who)).collect(),
    };
    Ok(plugins.map(|plugin| view(plugin)).collect())
}
