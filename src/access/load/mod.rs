//! Reads a snapshot from the database: all of it, or what has changed since an earlier one.

mod plugins;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use chrono::{TimeDelta, Utc};
use sqlx::PgConnection;

use super::{
    history::{History, Step},
    model::*,
    settings::BudgetBasis,
};
use crate::{
    clients::PerClient,
    platform::error::{Error, Result},
};

pub async fn workspace(db: &mut PgConnection, name: &str) -> Result<Option<Workspace>> {
    let row = sqlx::query!(
        r#"select id, name, display_name, public_sharing, force_remove, review as "review: ReviewPolicy",
               skill_budget_basis as "basis: BudgetBasis", skill_budget_size, counting_since, member_publishing,
               revision, clients
           from workspaces
           where name = $1"#,
        name
    )
    .fetch_optional(db)
    .await?;
    Ok(row.map(|row| Workspace {
        id: WorkspaceId(row.id),
        name: row.name,
        display_name: row.display_name,
        public_sharing: row.public_sharing,
        force_remove: row.force_remove,
        member_publishing: row.member_publishing,
        clients: PerClient::from_programs(&row.clients),
        review: row.review,
        skill_budget: SkillBudget { basis: row.basis, size: row.skill_budget_size as u32 },
        counting_since: row.counting_since,
        revision: row.revision,
    }))
}

/// The connection must see one state throughout: in a repeatable read, or under the workspace's lock.
pub async fn snapshot(db: &mut PgConnection, workspace: Workspace, earlier: Option<&Snapshot>) -> Result<Snapshot> {
    let earlier = earlier.filter(|earlier| earlier.workspace.revision < workspace.revision);
    let id = workspace.id;
    let since = earlier.map_or(0, |earlier| earlier.workspace.revision);
    let mut snapshot = earlier.cloned().unwrap_or_else(|| Snapshot::empty(workspace.clone()));
    let has_same_settings = Workspace { revision: since, ..workspace.clone() } == snapshot.workspace;
    snapshot.workspace = workspace;

    let groups = sqlx::query!(
        r#"select id, name, managed_by as "managed_by: Manager" from groups where workspace_id = $1"#,
        id.0
    );
    let groups = groups.fetch_all(&mut *db).await?;
    snapshot.managed_groups = groups.iter().filter_map(|row| Some((GroupId(row.id), row.managed_by?))).collect();
    snapshot.groups = groups.into_iter().map(|row| (GroupId(row.id), row.name)).collect();
    snapshot.collections = collections(db, id).await?;
    snapshot.duties = duties(db, id).await?;
    let mut step = Step { from: since, plugins: Vec::new(), last_sent: HashMap::new() };
    for (member, last_sent) in members(db, id, since).await? {
        step.last_sent.extend(last_sent.map(|revision| (member.id, revision)));
        if snapshot.members.get(&member.id).is_none_or(|known| **known != member) {
            Arc::make_mut(&mut snapshot.members).insert(member.id, Arc::new(member));
        }
    }
    let changed_tokens = tokens(db, id, since).await?;
    if !changed_tokens.is_empty() {
        // Every CI job makes one, so they must not pile up.
        let all = Arc::make_mut(&mut snapshot.tokens);
        let forgotten = Utc::now() - TimeDelta::days(1);
        all.retain(|_, token| !token.is_exchanged || token.expires_at > Some(forgotten));
        all.extend(changed_tokens.into_iter().map(|token| (token.hash.clone(), Arc::new(token))));
        let mut ending = Vec::from_iter(all.values().filter(|token| token.expires_at.is_some()).cloned());
        ending.sort_by_key(|token| token.expires_at);
        snapshot.tokens_by_end = ending.into();
    }
    for mut plugin in plugins::changed(db, id, since).await? {
        // So the resolver need not look further than a plugin.
        let its_collections =
            snapshot.collections.values().filter(|collection| collection.plugins.contains(&plugin.name));
        plugin.grants.extend(its_collections.flat_map(|collection| collection.grants.iter().cloned()));
        let held = |plugin: &Plugin| plugin.awaiting_review().count();
        snapshot.held += held(&plugin);
        let name = plugin.name.clone();
        let before = Arc::make_mut(&mut snapshot.plugins).insert(plugin);
        snapshot.held -= before.as_deref().map_or(0, held);
        step.plugins.push((name, before));
    }
    match has_same_settings {
        true => snapshot.history.push(step),
        false => snapshot.history = History::default(),
    }
    Ok(snapshot)
}

/// Each with the last revision at which they were sent a plugin for the first time.
async fn members(db: &mut PgConnection, workspace: WorkspaceId, since: i64) -> Result<Vec<(Member, Option<i64>)>> {
    let rows = sqlx::query!(
        r#"select id, email, role as "role: Role", deactivated_revision,
               array(select group_id from group_members where member_id = id) as "groups!", (
                   select max(s.revision)
                   from sent_plugins s
                   where member_id = id
               ) as last_sent
           from members
           where workspace_id = $1 and revision > $2"#,
        workspace.0,
        since
    );
    let members = rows.fetch_all(db).await?.into_iter().map(|row| {
        let member = Member {
            id: MemberId(row.id),
            email: row.email,
            role: row.role,
            groups: row.groups.into_iter().map(GroupId).collect(),
            deactivated_revision: row.deactivated_revision,
        };
        (member, row.last_sent)
    });
    Ok(members.collect())
}

async fn tokens(db: &mut PgConnection, workspace: WorkspaceId, since: i64) -> Result<Vec<Token>> {
    let rows = sqlx::query!(
        r#"select t.id, member_id, sha256, scope as "scope: Scope", expires_at, revoked_revision, plugins,
               provenance is not null as "is_exchanged!"
           from tokens t
           join members m on m.id = member_id
           where workspace_id = $1
               and t.revision > $2
               and (provenance is null or expires_at > now() - interval '1 day')"#,
        workspace.0,
        since
    );
    let tokens = rows.fetch_all(db).await?.into_iter().map(|row| Token {
        id: TokenId(row.id),
        hash: row.sha256,
        member: MemberId(row.member_id),
        scope: row.scope,
        expires_at: row.expires_at,
        revoked_revision: row.revoked_revision,
        plugins: row.plugins.map(Into::into),
        is_exchanged: row.is_exchanged,
    });
    Ok(tokens.collect())
}

async fn collections(db: &mut PgConnection, workspace: WorkspaceId) -> Result<BTreeMap<CollectionId, Collection>> {
    let grants = sqlx::query!(
        "select collection_id, audience, group_id, member_id, channel, is_default, expires_at
         from collection_grants g
         join collections c on c.id = collection_id
         where workspace_id = $1
         order by g.id",
        workspace.0
    );
    let mut grants_of = HashMap::<i64, Vec<Grant>>::new();
    for row in grants.fetch_all(&mut *db).await? {
        grants_of.entry(row.collection_id).or_default().push(Grant {
            audience: audience(&row.audience, row.group_id, row.member_id),
            target: Target::Channel(row.channel),
            is_default: row.is_default,
            expires_at: row.expires_at,
            made_by_admin: true,
            collection: Some(CollectionId(row.collection_id)),
        });
    }
    let rows = sqlx::query!(
        r#"select id, name,
               array(
                   select p.name
                   from collection_plugins
                   join plugins p on p.id = plugin_id
                   where collection_id = c.id
               ) as "plugins!"
           from collections c
           where workspace_id = $1"#,
        workspace.0
    );
    let mut collections = BTreeMap::new();
    for row in rows.fetch_all(db).await? {
        let id = CollectionId(row.id);
        let grants = grants_of.remove(&row.id).unwrap_or_default();
        let plugins =
            row.plugins.into_iter().map(TryInto::try_into).collect::<Result<_, _>>().map_err(Error::internal)?;
        collections.insert(id, Collection { id, name: row.name, plugins, grants });
    }
    Ok(collections)
}

async fn duties(db: &mut PgConnection, workspace: WorkspaceId) -> Result<Vec<(Duty, Audience)>> {
    let rows = sqlx::query!(
        r#"select duty as "duty: Duty", group_id, member_id
           from duties
           where workspace_id = $1
           order by duty desc, group_id, member_id"#,
        workspace.0
    );
    let rows = rows.fetch_all(db).await?.into_iter();
    Ok(rows.filter_map(|row| Some((row.duty, named_audience(row.group_id, row.member_id)?))).collect())
}

fn audience(kind: &str, group: Option<i64>, member: Option<i64>) -> Audience {
    named_audience(group, member).unwrap_or(if kind == "public" { Audience::Public } else { Audience::Everyone })
}

fn named_audience(group: Option<i64>, member: Option<i64>) -> Option<Audience> {
    group.map(|id| Audience::Group(GroupId(id))).or(member.map(|id| Audience::Member(MemberId(id))))
}
