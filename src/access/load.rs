//! Reads a snapshot from the database.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use sqlx::PgConnection;

use super::{model::*, settings::BudgetBasis};
use crate::{
    git::ObjectId,
    package::report::PerClient,
    platform::error::{Error, Result},
};

pub async fn workspace(db: &mut PgConnection, name: &str) -> Result<Option<Workspace>> {
    let row = sqlx::query!(
        r#"select id, name, display_name, public_sharing, force_remove, review as "review: ReviewPolicy",
                  skill_budget_basis as "basis: BudgetBasis", skill_budget_size, revision
           from workspaces where name = $1"#,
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
        review: row.review,
        skill_budget: SkillBudget { basis: row.basis, size: row.skill_budget_size as u32 },
        revision: row.revision,
    }))
}

/// The connection must see one state throughout: in a repeatable read, or under the workspace's lock.
pub async fn snapshot(db: &mut PgConnection, workspace: Workspace) -> Result<Snapshot> {
    let id = workspace.id;
    let groups = sqlx::query!("select id, name from groups where workspace_id = $1", id.0).fetch_all(&mut *db).await?;
    let mut plugins = plugins(db, id).await?;
    let collections = collections(db, id, &mut plugins).await?;
    Ok(Snapshot {
        workspace,
        collections,
        groups: groups.into_iter().map(|row| (GroupId(row.id), row.name)).collect(),
        members: members(db, id).await?,
        tokens: tokens(db, id).await?,
        plugins: plugins.into_values().map(|plugin| (plugin.name.clone(), Arc::new(plugin))).collect(),
    })
}

async fn members(db: &mut PgConnection, workspace: WorkspaceId) -> Result<BTreeMap<MemberId, Arc<Member>>> {
    let rows = sqlx::query!(
        r#"select id, email, role as "role: Role", deactivated_revision,
                  array_remove(array_agg(group_id), null) as "groups!"
           from members left join group_members on member_id = id
           where workspace_id = $1 group by id"#,
        workspace.0
    )
    .fetch_all(db)
    .await?;
    let members = rows.into_iter().map(|row| Member {
        id: MemberId(row.id),
        email: row.email,
        role: row.role,
        groups: row.groups.into_iter().map(GroupId).collect(),
        deactivated_revision: row.deactivated_revision,
    });
    Ok(members.map(|member| (member.id, Arc::new(member))).collect())
}

async fn tokens(db: &mut PgConnection, workspace: WorkspaceId) -> Result<HashMap<Vec<u8>, Arc<Token>>> {
    let rows = sqlx::query!(
        r#"select t.id, member_id, sha256, scope as "scope: Scope", expires_at, revoked_revision
           from tokens t join members m on m.id = member_id where workspace_id = $1"#,
        workspace.0
    )
    .fetch_all(db)
    .await?;
    let tokens = rows.into_iter().map(|row| {
        let token = Token {
            id: TokenId(row.id),
            hash: row.sha256.clone(),
            member: MemberId(row.member_id),
            scope: row.scope,
            expires_at: row.expires_at,
            revoked_revision: row.revoked_revision,
        };
        (row.sha256, Arc::new(token))
    });
    Ok(tokens.collect())
}

async fn plugins(db: &mut PgConnection, workspace: WorkspaceId) -> Result<HashMap<i64, Plugin>> {
    let rows = sqlx::query!(
        r#"select p.id, p.name, p.was_public, p.deprecation, p.withdrawn_up_to, s.name as "successor?"
           from plugins p left join plugins s on s.id = p.successor_id where p.workspace_id = $1"#,
        workspace.0
    )
    .fetch_all(&mut *db)
    .await?;
    let mut plugins = Plugins { by_id: HashMap::new(), versions: HashMap::new() };
    for row in rows {
        let successor = row.successor.map(TryInto::try_into).transpose().map_err(Error::internal)?;
        let plugin = Plugin {
            id: PluginId(row.id),
            name: row.name.try_into().map_err(Error::internal)?,
            was_public: row.was_public,
            maintainers: Vec::new(),
            versions: Vec::new(),
            channels: BTreeMap::new(),
            grants: Vec::new(),
            deprecation: row.deprecation.map(|message| Deprecation { message, successor }),
            withdrawn_up_to: row.withdrawn_up_to.map(VersionId),
        };
        plugins.by_id.insert(row.id, plugin);
    }
    plugins.add_versions(db, workspace).await?;
    plugins.add_channels(db, workspace).await?;
    plugins.add_grants(db, workspace).await?;
    plugins.add_maintainers(db, workspace).await?;
    Ok(plugins.by_id)
}

struct Plugins {
    by_id: HashMap<i64, Plugin>,
    versions: HashMap<i64, Arc<Version>>,
}

impl Plugins {
    fn plugin(&mut self, id: i64) -> &mut Plugin {
        self.by_id.get_mut(&id).expect("a foreign key names it")
    }

    async fn add_versions(&mut self, db: &mut PgConnection, workspace: WorkspaceId) -> Result<()> {
        let rows = sqlx::query!(
            r#"select v.id, plugin_id, number, state as "state: VersionState", storage_key, objects_size, tree_id,
                      commit_id, served_files, served_bytes, can_inline, offered_to_codex, offered_to_claude,
                      category, runs_code, list_tokens, list_tokens_bare, dependencies
               from versions v join plugins p on p.id = plugin_id where workspace_id = $1"#,
            workspace.0
        )
        .fetch_all(db)
        .await?;
        let object_id = |hex: &str| ObjectId::from_hex(hex.as_bytes()).map_err(Error::internal);
        for row in rows {
            let version = Arc::new(Version {
                id: VersionId(row.id),
                number: row.number.try_into().map_err(Error::internal)?,
                state: row.state,
                storage_key: row.storage_key,
                objects_size: row.objects_size as u64,
                tree: object_id(&row.tree_id)?,
                commit: object_id(&row.commit_id)?,
                files: row.served_files as u64,
                bytes: row.served_bytes as u64,
                can_inline: row.can_inline,
                offered_to: PerClient { codex: row.offered_to_codex, claude: row.offered_to_claude },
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

    async fn add_channels(&mut self, db: &mut PgConnection, workspace: WorkspaceId) -> Result<()> {
        let rows = sqlx::query!(
            "select plugin_id, channel, version_id from channel_moves c join plugins p on p.id = plugin_id
             where workspace_id = $1 order by c.id",
            workspace.0
        )
        .fetch_all(db)
        .await?;
        for row in rows {
            let version = self.versions[&row.version_id].clone();
            self.plugin(row.plugin_id).channels.entry(row.channel).or_default().push(version);
        }
        Ok(())
    }

    async fn add_grants(&mut self, db: &mut PgConnection, workspace: WorkspaceId) -> Result<()> {
        let rows = sqlx::query!(
            "select plugin_id, audience, group_id, member_id, channel, version_id, is_default, expires_at, made_by_admin
             from grants g join plugins p on p.id = plugin_id where workspace_id = $1 order by g.id",
            workspace.0
        )
        .fetch_all(db)
        .await?;
        for row in rows {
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

    async fn add_maintainers(&mut self, db: &mut PgConnection, workspace: WorkspaceId) -> Result<()> {
        let rows = sqlx::query!(
            "select plugin_id, group_id, member_id from maintainers join plugins on id = plugin_id
             where workspace_id = $1 order by member_id, group_id",
            workspace.0
        )
        .fetch_all(db)
        .await?;
        for row in rows {
            self.plugin(row.plugin_id).maintainers.extend(named_audience(row.group_id, row.member_id));
        }
        Ok(())
    }
}

/// Also gives each collection's grants to its plugins, so that the resolver need not look further than a plugin.
async fn collections(
    db: &mut PgConnection,
    workspace: WorkspaceId,
    plugins: &mut HashMap<i64, Plugin>,
) -> Result<BTreeMap<CollectionId, Collection>> {
    let grants = sqlx::query!(
        "select collection_id, audience, group_id, member_id, channel, is_default, expires_at
         from collection_grants g join collections c on c.id = collection_id where workspace_id = $1 order by g.id",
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
        r#"select id, name, array(select plugin_id from collection_plugins where collection_id = id) as "plugins!"
           from collections where workspace_id = $1 order by id"#,
        workspace.0
    );
    let mut collections = BTreeMap::new();
    for row in rows.fetch_all(db).await? {
        let (id, grants) = (CollectionId(row.id), grants_of.remove(&row.id).unwrap_or_default());
        let names = row.plugins.iter().map(|plugin| {
            let plugin = plugins.get_mut(plugin).expect("a foreign key names it");
            plugin.grants.extend(grants.iter().cloned());
            plugin.name.clone()
        });
        collections.insert(id, Collection { id, name: row.name, plugins: names.collect(), grants });
    }
    Ok(collections)
}

fn audience(kind: &str, group: Option<i64>, member: Option<i64>) -> Audience {
    named_audience(group, member).unwrap_or(if kind == "public" { Audience::Public } else { Audience::Everyone })
}

fn named_audience(group: Option<i64>, member: Option<i64>) -> Option<Audience> {
    group.map(|id| Audience::Group(GroupId(id))).or(member.map(|id| Audience::Member(MemberId(id))))
}
