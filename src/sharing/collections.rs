//! Named sets of plugins, shared as one. They are the admins': a change to one reaches plugins of many maintainers.

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::grants::{self, GrantTerms, GrantView};
use crate::{
    access::{
        Caller, Change, Event, Snapshot, Snapshots,
        model::{Collection, CollectionId, Grant},
        not_found,
        permission::Admin,
    },
    package::name::{PluginName, is_slug},
    platform::error::{Code, Result},
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CollectionView {
    pub name: String,
    pub plugins: Vec<PluginName>,
    pub grants: Vec<GrantView>,
}

impl CollectionView {
    fn of(snapshot: &Snapshot, collection: &Collection) -> Self {
        let grants = collection.grants.iter().map(|grant| GrantView::apart(snapshot, grant)).collect();
        Self { name: collection.name.clone(), plugins: collection.plugins.iter().cloned().collect(), grants }
    }
}

pub fn find<'a>(snapshot: &'a Snapshot, name: &str) -> Result<&'a Collection> {
    let found = snapshot.collections.values().find(|collection| collection.name == name);
    found.ok_or_else(|| not_found(format_args!("collection {name:?}")))
}

pub fn list(caller: &Caller) -> Result<Vec<CollectionView>> {
    caller.may_audit("see collections")?;
    let mut all: Vec<_> =
        caller.snapshot.collections.values().map(|each| CollectionView::of(&caller.snapshot, each)).collect();
    all.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(all)
}

pub fn show(caller: &Caller, name: &str) -> Result<CollectionView> {
    caller.may_audit("see collections")?;
    Ok(CollectionView::of(&caller.snapshot, find(&caller.snapshot, name)?))
}

/// Unless it exists.
pub async fn create(snapshots: &Snapshots, admin: &Admin, name: &str) -> Result<CollectionView> {
    let mut change = Change::begin(snapshots, admin).await?;
    let (_, event) = write_new(&mut change, name).await?;
    let existing = show(&change.caller, name);
    change.commit_all(Vec::from_iter(event)).await?;
    Ok(existing.unwrap_or(CollectionView { name: name.into(), plugins: Vec::new(), grants: Vec::new() }))
}

pub async fn write_new(change: &mut Change<'_>, name: &str) -> Result<(CollectionId, Option<Event>)> {
    if !is_slug(name) {
        return Err(Code::InvalidRequest.because(
            "A collection's name has 1 to 64 lowercase letters, digits and single hyphens, as in backend-starter.",
        ));
    }
    let snapshot = change.snapshot();
    if let Ok(existing) = find(&snapshot, name) {
        return Ok((existing.id, None));
    }
    let id = sqlx::query_scalar!(
        "insert into collections (workspace_id, name) values ($1, $2) returning id",
        snapshot.workspace.id.0,
        name
    );
    Ok((CollectionId(id.fetch_one(change.db()).await?), Some(event("collection.create", name, json!({})))))
}

/// With its grants. Returns whether there was one.
pub async fn delete(snapshots: &Snapshots, admin: &Admin, name: &str) -> Result<bool> {
    let mut change = Change::begin(snapshots, admin).await?;
    let event = erase(&mut change, name).await?;
    change.commit_if(event).await
}

pub async fn erase(change: &mut Change<'_>, name: &str) -> Result<Option<Event>> {
    let snapshot = change.snapshot();
    let Ok(collection) = find(&snapshot, name) else { return Ok(None) };
    sqlx::query!("delete from collections where id = $1", collection.id.0).execute(change.db()).await?;
    Ok(Some(event("collection.delete", name, json!(CollectionView::of(&snapshot, collection)))))
}

/// Puts all of them in, or takes all of them out. Returns whether that changed anything.
pub async fn set_plugins(
    snapshots: &Snapshots,
    admin: &Admin,
    name: &str,
    plugins: &[&str],
    belong: bool,
) -> Result<bool> {
    let mut change = Change::begin(snapshots, admin).await?;
    let events = write_plugins(&mut change, name, plugins, belong).await?;
    let has_changed = !events.is_empty();
    change.commit_all(events).await?;
    Ok(has_changed)
}

pub async fn write_plugins(change: &mut Change<'_>, name: &str, plugins: &[&str], belong: bool) -> Result<Vec<Event>> {
    let snapshot = change.snapshot();
    let mut events = Vec::new();
    let collection = find(&snapshot, name)?;
    for &plugin_name in plugins {
        let plugin =
            snapshot.plugins.get(plugin_name).ok_or_else(|| not_found(format_args!("plugin {plugin_name:?}")))?;
        let id = collection.id.0;
        let plugin = plugin.id.0;
        let (action, query) = match belong {
            true => (
                "collection.add_plugin",
                sqlx::query!("insert into collection_plugins values ($1, $2) on conflict do nothing", id, plugin),
            ),
            false => (
                "collection.remove_plugin",
                sqlx::query!("delete from collection_plugins where (collection_id, plugin_id) = ($1, $2)", id, plugin),
            ),
        };
        if query.execute(change.db()).await?.rows_affected() > 0 {
            events.push(event(action, name, json!({ "plugin": plugin_name })));
        }
    }
    mark_public(change, collection).await?;
    Ok(events)
}

/// Replaces the audience's grant, if it has one.
pub async fn share(snapshots: &Snapshots, admin: &Admin, name: &str, to: &str, terms: GrantTerms) -> Result<GrantView> {
    let mut change = Change::begin(snapshots, admin).await?;
    let (view, event) = write_grant(&mut change, name, to, terms).await?;
    change.commit_if(event).await?;
    Ok(view)
}

pub async fn write_grant(
    change: &mut Change<'_>,
    name: &str,
    to: &str,
    terms: GrantTerms,
) -> Result<(GrantView, Option<Event>)> {
    let snapshot = change.snapshot();
    let collection = find(&snapshot, name)?;
    let grant = grants::draft(&change.caller, None, super::audience(&change.caller, to)?, terms)?;
    let grant = Grant { collection: Some(collection.id), ..grant };
    let view = GrantView::apart(&snapshot, &grant);
    let (audience, group_id, member_id) = grant.audience.columns();
    if collection.grants.contains(&grant) {
        return Ok((view, None));
    }
    sqlx::query!(
        "insert into collection_grants (
             collection_id, audience, group_id, member_id, channel, is_default, expires_at
         )
         values ($1, $2, $3, $4, $5, $6, $7)
         on conflict on constraint one_collection_grant_per_audience do update
         set (channel, is_default, expires_at) = ($5, $6, $7)",
        collection.id.0,
        audience,
        group_id,
        member_id,
        view.channel,
        grant.is_default,
        grant.expires_at
    )
    .execute(change.db())
    .await?;
    mark_public(change, collection).await?;
    let event = event("grant.put", name, json!(view));
    Ok((view, Some(event)))
}

/// Returns whether there was such a grant.
pub async fn unshare(snapshots: &Snapshots, admin: &Admin, name: &str, from: &str) -> Result<bool> {
    let mut change = Change::begin(snapshots, admin).await?;
    let event = erase_grant(&mut change, name, from).await?;
    change.commit_if(event).await
}

pub async fn erase_grant(change: &mut Change<'_>, name: &str, from: &str) -> Result<Option<Event>> {
    let snapshot = change.snapshot();
    let from = super::audience(&change.caller, from)?;
    let collection = find(&snapshot, name)?;
    let Some(grant) = collection.grants.iter().find(|grant| grant.audience == from) else { return Ok(None) };
    let (audience, group_id, member_id) = from.columns();
    sqlx::query!(
        "delete from collection_grants
         where collection_id = $1
             and audience = $2
             and group_id is not distinct from $3
             and member_id is not distinct from $4",
        collection.id.0,
        audience,
        group_id,
        member_id
    )
    .execute(change.db())
    .await?;
    Ok(Some(event("grant.remove", name, json!(GrantView::apart(&snapshot, grant)))))
}

/// What was once public is owed a tombstone in every feed.
async fn mark_public(change: &mut Change<'_>, collection: &Collection) -> Result<()> {
    sqlx::query!(
        "update plugins
         set was_public = true
         from collection_plugins
         join collection_grants using (collection_id)
         where plugins.id = plugin_id and collection_id = $1 and audience = 'public' and not was_public",
        collection.id.0
    )
    .execute(change.db())
    .await?;
    Ok(())
}

fn event(action: &str, collection: &str, details: serde_json::Value) -> Event {
    Event::new(action, &format!("collection:{collection}"), details)
}
