//! Groups of members. Doing again what is done already changes nothing, and is no error.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgExecutor;
use utoipa::ToSchema;

use super::names::GroupName;
use crate::{
    access::{
        Caller, Change, Event, Snapshot, Snapshots,
        model::{Audience, GroupId, Manager, Member},
        not_found,
        permission::Admin,
    },
    platform::error::{Code, Error, Result},
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct GroupView {
    pub id: i64,
    pub name: String,
    pub members: Vec<String>,
    /// If so, admins can only add service accounts, and take out those whom the manager did not add.
    pub managed_by: Option<Manager>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupUpdate {
    pub name: String,
}

impl GroupView {
    fn of(snapshot: &Snapshot, id: GroupId) -> Self {
        let members = snapshot.members.values().filter(|member| member.groups.contains(&id));
        let mut members: Vec<String> = members.map(|member| member.email.clone()).collect();
        members.sort();
        Self {
            id: id.0,
            name: snapshot.groups[&id].clone(),
            members,
            managed_by: snapshot.managed_groups.get(&id).copied(),
        }
    }
}

pub fn find(snapshot: &Snapshot, name: &str) -> Result<GroupId> {
    snapshot.group_named(name).ok_or_else(|| not_found(format_args!("group {name:?}")))
}

pub(super) fn find_editable(snapshot: &Snapshot, name: &str) -> Result<GroupId> {
    let id = find(snapshot, name)?;
    if snapshot.managed_groups.contains_key(&id) {
        return Err(managed_elsewhere(snapshot, id));
    }
    Ok(id)
}

fn managed_elsewhere(snapshot: &Snapshot, id: GroupId) -> Error {
    Code::ManagedGroup.because(format!("Your directory manages the group {}. Change it there.", snapshot.groups[&id]))
}

/// The members whom the group's manager has added. It does not know of the others, and so may never take them out.
pub async fn added_by_directory(db: impl PgExecutor<'_>, id: GroupId) -> Result<BTreeSet<String>> {
    let emails = sqlx::query_scalar!(
        "select email
         from group_members
         join members m on m.id = member_id
         where group_id = $1 and is_from_directory",
        id.0
    );
    Ok(emails.fetch_all(db).await?.into_iter().collect())
}

/// A directory knows no service accounts, so those are left to the admins.
fn check_may_add(snapshot: &Snapshot, id: GroupId, member: &Member) -> Result<()> {
    if snapshot.managed_groups.contains_key(&id) && !member.is_service_account() {
        return Err(managed_elsewhere(snapshot, id));
    }
    Ok(())
}

pub fn list(caller: &Caller) -> Result<Vec<GroupView>> {
    caller.may_see_members()?;
    let mut groups: Vec<_> = caller.snapshot.groups.keys().map(|&id| GroupView::of(&caller.snapshot, id)).collect();
    groups.sort_by_cached_key(|group| group.name.to_lowercase());
    Ok(groups)
}

pub fn show(caller: &Caller, name: &str) -> Result<GroupView> {
    caller.may_see_members()?;
    Ok(GroupView::of(&caller.snapshot, find(&caller.snapshot, name)?))
}

pub async fn create(snapshots: &Snapshots, admin: &Admin, name: &str) -> Result<GroupView> {
    let mut change = Change::begin(snapshots, admin).await?;
    let snapshot = change.snapshot();
    let name = name.parse::<GroupName>()?;
    if let Some(id) = snapshot.group_named(name.as_str()) {
        return Ok(GroupView::of(&snapshot, id));
    }
    let mut events = Vec::new();
    let GroupId(id) = insert(&mut change, &name, None, &mut events).await?;
    change.commit_all(events).await?;
    Ok(GroupView { id, name: name.to_string(), members: Vec::new(), managed_by: None })
}

pub async fn insert(
    change: &mut Change<'_>,
    name: &GroupName,
    manager: Option<Manager>,
    events: &mut Vec<Event>,
) -> Result<GroupId> {
    let id = sqlx::query_scalar!(
        "insert into groups (workspace_id, name, managed_by) values ($1, $2, $3) returning id",
        change.snapshot().workspace.id.0,
        name.as_str(),
        manager as Option<Manager>
    );
    events.push(Event::new("group.create", &format!("group:{name}"), json!({ "managed_by": manager })));
    Ok(GroupId(id.fetch_one(change.db()).await?))
}

/// `None` gives it back to the admins.
pub(super) async fn write_manager(
    change: &mut Change<'_>,
    id: GroupId,
    manager: Option<Manager>,
) -> Result<Option<Event>> {
    let snapshot = change.snapshot();
    if snapshot.managed_groups.get(&id).copied() == manager {
        return Ok(None);
    }
    sqlx::query!("update groups set managed_by = $2, scim = null where id = $1", id.0, manager as Option<Manager>)
        .execute(change.db())
        .await?;
    sqlx::query!("update group_members set is_from_directory = false where group_id = $1", id.0)
        .execute(change.db())
        .await?;
    Ok(Some(Event::new("group.manage", &snapshot.audience_name(Audience::Group(id)), json!({ "managed_by": manager }))))
}

pub async fn rename(snapshots: &Snapshots, admin: &Admin, name: &str, update: GroupUpdate) -> Result<GroupView> {
    let mut change = Change::begin(snapshots, admin).await?;
    let snapshot = change.snapshot();
    let id = find_editable(&snapshot, name)?;
    let new_name = update.name.parse::<GroupName>()?;
    let event = write_name(&mut change, id, &new_name).await?;
    change.commit_all(event.into_iter().collect()).await?;
    Ok(GroupView { name: new_name.to_string(), ..GroupView::of(&snapshot, id) })
}

pub(super) async fn write_name(change: &mut Change<'_>, id: GroupId, name: &GroupName) -> Result<Option<Event>> {
    let snapshot = change.snapshot();
    let is_free = snapshot.group_named(name.as_str()).is_none_or(|holder| holder == id);
    if !is_free {
        return Err(Code::AlreadyExists.because(format!("There is a group {name} already.")));
    }
    if snapshot.groups[&id] == name.as_str() {
        return Ok(None);
    }
    sqlx::query!("update groups set name = $2 where id = $1", id.0, name.as_str()).execute(change.db()).await?;
    Ok(Some(Event::new(
        "group.rename",
        &format!("group:{name}"),
        json!({ "before": { "name": snapshot.groups[&id] } }),
    )))
}

/// Its grants, and its place among maintainers, go with it. Returns whether there was such a group.
pub async fn delete(snapshots: &Snapshots, admin: &Admin, name: &str) -> Result<bool> {
    let change = Change::begin(snapshots, admin).await?;
    let snapshot = change.snapshot();
    let Some(id) = snapshot.group_named(name) else { return Ok(false) };
    // After a restore, the operator repeats what the directory did.
    if !admin.caller().is_operator() {
        find_editable(&snapshot, name)?;
    }
    delete_in(change, id).await.map(|()| true)
}

pub(super) async fn delete_in(mut change: Change<'_>, id: GroupId) -> Result<()> {
    let event = erase(&mut change, id).await?;
    change.commit_all(vec![event]).await
}

pub async fn erase(change: &mut Change<'_>, id: GroupId) -> Result<Event> {
    let snapshot = change.snapshot();
    sqlx::query!("delete from groups where id = $1", id.0).execute(change.db()).await?;
    let group = Audience::Group(id);
    let plugins = || snapshot.plugins.values();
    let details = json!({
        "members": GroupView::of(&snapshot, id).members,
        "was_granted": plugins().filter(|p| p.grant_to(group).is_some()).map(|p| &p.name).collect::<Vec<_>>(),
        "maintained": plugins().filter(|p| p.maintainers.contains(&group)).map(|p| &p.name).collect::<Vec<_>>(),
    });
    Ok(Event::new("group.delete", &snapshot.audience_name(group), details))
}

/// Returns whether that changed anything.
pub async fn set_membership(
    snapshots: &Snapshots,
    admin: &Admin,
    name: &str,
    email: &str,
    belongs: bool,
) -> Result<bool> {
    let mut change = Change::begin(snapshots, admin).await?;
    let event = write_by_hand(&mut change, name, email, belongs).await?;
    change.commit_if(event).await
}

/// As an admin may, and not as a directory.
pub async fn write_by_hand(change: &mut Change<'_>, name: &str, email: &str, belongs: bool) -> Result<Option<Event>> {
    let snapshot = change.snapshot();
    let group = find(&snapshot, name)?;
    let member = change.caller.named_member(email)?.clone();
    if belongs {
        check_may_add(&snapshot, group, &member)?;
    } else if !change.caller.is_operator() && added_by_directory(change.db(), group).await?.contains(&member.email) {
        return Err(managed_elsewhere(&snapshot, group));
    }
    write_membership(change, group, &member, belongs).await
}

/// Adds all of them, or none. Returns how many were not in the group yet.
pub async fn add_members(snapshots: &Snapshots, admin: &Admin, name: &str, emails: &[&str]) -> Result<usize> {
    let mut change = Change::begin(snapshots, admin).await?;
    let snapshot = change.snapshot();
    let group = find(&snapshot, name)?;
    let named = emails.iter().map(|email| change.caller.named_member(email).map(|member| (member.id, member.clone())));
    let mut events = Vec::new();
    for member in named.collect::<Result<BTreeMap<_, _>>>()?.into_values() {
        check_may_add(&snapshot, group, &member)?;
        events.extend(write_membership(&mut change, group, &member, true).await?);
    }
    let added = events.len();
    change.commit_all(events).await?;
    Ok(added)
}

pub(super) async fn write_membership(
    change: &mut Change<'_>,
    group: GroupId,
    member: &Member,
    belongs: bool,
) -> Result<Option<Event>> {
    let snapshot = change.snapshot();
    write_named_membership(change, (group, &snapshot.groups[&group]), member, belongs).await
}

/// Also for a group that this change has made.
pub(super) async fn write_named_membership(
    change: &mut Change<'_>,
    (group, name): (GroupId, &str),
    member: &Member,
    belongs: bool,
) -> Result<Option<Event>> {
    if member.groups.contains(&group) == belongs {
        return Ok(None);
    }
    let (action, query) = if belongs {
        // Only its manager adds a person to a managed group.
        let query = sqlx::query!(
            "insert into group_members (group_id, member_id, is_from_directory)
             select id, $2, managed_by is not null and $3
             from groups
             where id = $1",
            group.0,
            member.id.0,
            !member.is_service_account()
        );
        ("group.add_member", query)
    } else {
        let query =
            sqlx::query!("delete from group_members where (group_id, member_id) = ($1, $2)", group.0, member.id.0);
        ("group.remove_member", query)
    };
    query.execute(change.db()).await?;
    Ok(Some(Event::new(action, &format!("group:{name}"), json!({ "member": member.email }))))
}
