//! Reads a snapshot from the database: all of it, or what has changed since an earlier one.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use chrono::{TimeDelta, Utc};
use futures::TryStreamExt;
use hex::FromHex;
use sqlx::PgConnection;

use super::{
    history::{History, Step},
    model::*,
    rollbacks::{self, Move},
    settings::BudgetBasis,
};
use crate::{
    clients::PerClient,
    git::ObjectId,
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
    }
    for mut plugin in plugins(db, id, since).await? {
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

async fn plugins(db: &mut PgConnection, workspace: WorkspaceId, since: i64) -> Result<Vec<Plugin>> {
    let rows = sqlx::query!(
        r#"select id, name, was_public, requires_trust, deprecation,
               withdrawn_up_to, (select name from plugins s where s.id = p.successor_id) as successor
           from plugins p
           where workspace_id = $1 and revision > $2"#,
        workspace.0,
        since
    )
    .fetch_all(&mut *db)
    .await?;
    let ids: Vec<i64> = rows.iter().map(|row| row.id).collect();
    let mut plugins = Plugins { by_id: HashMap::new(), versions: HashMap::new() };
    for row in rows {
        let successor = row.successor.map(TryInto::try_into).transpose().map_err(Error::internal)?;
        let plugin = Plugin {
            id: PluginId(row.id),
            name: row.name.try_into().map_err(Error::internal)?,
            was_public: row.was_public,
            requires_trust: row.requires_trust,
            maintainers: Vec::new(),
            versions: Vec::new(),
            channels: BTreeMap::new(),
            rolled_back: BTreeSet::new(),
            grants: Vec::new(),
            deprecation: row.deprecation.map(|message| Deprecation { message, successor }),
            withdrawn_up_to: row.withdrawn_up_to.map(VersionId),
        };
        plugins.by_id.insert(row.id, plugin);
    }
    if !ids.is_empty() {
        plugins.add_versions(db, &ids).await?;
        plugins.add_channels(db, &ids).await?;
        plugins.add_grants(db, &ids).await?;
        plugins.add_maintainers(db, &ids).await?;
    }
    Ok(plugins.by_id.into_values().collect())
}

struct Plugins {
    by_id: HashMap<i64, Plugin>,
    versions: HashMap<i64, Arc<Version>>,
}

impl Plugins {
    fn plugin(&mut self, id: i64) -> &mut Plugin {
        self.by_id.get_mut(&id).expect("a foreign key names it")
    }

    async fn add_versions(&mut self, db: &mut PgConnection, ids: &[i64]) -> Result<()> {
        let mut builds = builds(db, ids).await?;
        let mut rows = sqlx::query!(
            r#"select distinct on (v.id) v.id, v.plugin_id, v.number, v.state as "state: VersionState", is_deleted,
                   build_id, i.translator, coalesce(category, listed_category) as category, runs_code,
                   list_tokens, list_tokens_bare, dependencies,
                   array(
                       select action
                       from rule_matches m
                       join rules r on r.id = rule_id
                       where m.version_id = v.id
                         and (action = 'block' or not is_approved)
                         and not exists (select from rule_exceptions e where e.rule_id = r.id and e.plugin_id = v.plugin_id)
                   ) as "rule_actions!"
               from versions v
               join builds b on b.version_id = v.id and b.state = 'released'
               join inspections i on build_id = b.id
               where v.plugin_id = any($1)
               order by v.id, b.id desc"#,
            ids
        )
        .fetch(db);
        while let Some(row) = rows.try_next().await? {
            let all = builds.remove(&row.id).unwrap_or_default();
            let (mut served, other_builds): (Vec<_>, _) = all.into_iter().partition(|build| build.id.0 == row.build_id);
            let has_rule = |action| row.rule_actions.iter().any(|own| own == action);
            let version = Arc::new(Version {
                id: VersionId(row.id),
                number: row.number.try_into().map_err(Error::internal)?,
                state: row.state.under_rules(has_rule("hold"), has_rule("block")),
                own_state: row.state,
                is_deleted: row.is_deleted,
                build: served.pop().expect("the same state was read"),
                other_builds,
                inspected_by: row.translator as u32,
                category: row.category,
                runs_code: row.runs_code,
                list_tokens: row.list_tokens as u64,
                list_tokens_bare: row.list_tokens_bare as u64,
                dependencies: row.dependencies,
            });
            self.versions.insert(row.id, version.clone());
            self.plugin(row.plugin_id).versions.push(version);
        }
        for plugin in self.by_id.values_mut() {
            plugin.versions.sort_by(|a, b| a.number.cmp(&b.number));
        }
        Ok(())
    }

    async fn add_channels(&mut self, db: &mut PgConnection, ids: &[i64]) -> Result<()> {
        let mut rows = sqlx::query!(
            "select plugin_id, channel, version_id, is_by_hand
             from channel_moves
             where plugin_id = any($1)
             order by id",
            ids
        )
        .fetch(db);
        let mut moves_of = HashMap::<i64, Vec<Move>>::new();
        while let Some(row) = rows.try_next().await? {
            let version = self.versions[&row.version_id].clone();
            let step = Move { channel: row.channel, version, is_by_hand: row.is_by_hand };
            moves_of.entry(row.plugin_id).or_default().push(step);
        }
        for (id, moves) in moves_of {
            let plugin = self.plugin(id);
            plugin.rolled_back = rollbacks::rolled_back(&moves);
            for step in moves {
                plugin.channels.entry(step.channel).or_default().push(step.version);
            }
        }
        Ok(())
    }

    async fn add_grants(&mut self, db: &mut PgConnection, ids: &[i64]) -> Result<()> {
        let mut rows = sqlx::query!(
            "select plugin_id, audience, group_id, member_id, channel, version_id, is_default, expires_at,
                 made_by_admin
             from grants
             where plugin_id = any($1)
             order by id",
            ids
        )
        .fetch(db);
        while let Some(row) = rows.try_next().await? {
            let pin = row.version_id.map(|id| Target::Pin(self.versions[&id].clone()));
            self.plugin(row.plugin_id).grants.push(Grant {
                audience: audience(&row.audience, row.group_id, row.member_id),
                target: pin.or(row.channel.map(Target::Channel)).expect("a check demands one"),
                is_default: row.is_default,
                expires_at: row.expires_at,
                made_by_admin: row.made_by_admin,
                collection: None,
            });
        }
        Ok(())
    }

    async fn add_maintainers(&mut self, db: &mut PgConnection, ids: &[i64]) -> Result<()> {
        let mut rows = sqlx::query!(
            "select plugin_id, group_id, member_id
             from maintainers
             where plugin_id = any($1)
             order by member_id, group_id",
            ids
        )
        .fetch(db);
        while let Some(row) = rows.try_next().await? {
            self.plugin(row.plugin_id).maintainers.extend(named_audience(row.group_id, row.member_id));
        }
        Ok(())
    }
}

/// By version.
async fn builds(db: &mut PgConnection, plugins: &[i64]) -> Result<HashMap<i64, Vec<Arc<Build>>>> {
    let mut rows = sqlx::query!(
        r#"select id, version_id, number, state as "state: VersionState", storage_key, objects_size, objects_sha256,
               tree_id, commit_id, served_files, served_bytes, can_inline, offered_to
           from builds
           where plugin_id = any($1)
           order by id"#,
        plugins
    )
    .fetch(db);
    let object_id = |hex: &str| ObjectId::from_hex(hex.as_bytes()).map_err(Error::internal);
    let mut builds = HashMap::<_, Vec<_>>::new();
    while let Some(row) = rows.try_next().await? {
        builds.entry(row.version_id).or_default().push(Arc::new(Build {
            id: BuildId(row.id),
            number: row.number.try_into().map_err(Error::internal)?,
            state: row.state,
            storage_key: row.storage_key,
            objects_size: row.objects_size as u64,
            objects_sha256: FromHex::from_hex(row.objects_sha256).map_err(Error::internal)?,
            tree: object_id(&row.tree_id)?,
            commit: object_id(&row.commit_id)?,
            files: row.served_files as u64,
            bytes: row.served_bytes as u64,
            can_inline: row.can_inline,
            offered_to: PerClient::from_programs(&row.offered_to),
        }));
    }
    Ok(builds)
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
