//! Reads plugins, with their versions, builds, channels, grants and maintainers.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use futures::TryStreamExt;
use hex::FromHex;
use sqlx::PgConnection;

use super::{audience, named_audience};
use crate::{
    access::{
        model::*,
        rollbacks::{self, Move},
    },
    clients::PerClient,
    git::ObjectId,
    package::version::VersionNumber,
    platform::{
        database::ROWS_AT_ONCE,
        error::{Error, Result},
    },
};

pub async fn changed(db: &mut PgConnection, workspace: WorkspaceId, since: i64) -> Result<Vec<Plugin>> {
    let rows = sqlx::query!(
        r#"select id, name, was_public, requires_trust, is_listed, issues_url, deprecation,
               withdrawn_up_to, (select name from plugins s where s.id = p.successor_id) as successor
           from plugins p
           where workspace_id = $1 and revision > $2"#,
        workspace.0,
        since
    )
    .fetch_all(&mut *db)
    .await?;
    let ids: Vec<i64> = rows.iter().map(|row| row.id).collect();
    let mut plugins = Plugins::default();
    for row in rows {
        let successor = row.successor.map(TryInto::try_into).transpose().map_err(Error::internal)?;
        let plugin = Plugin {
            id: PluginId(row.id),
            name: row.name.try_into().map_err(Error::internal)?,
            was_public: row.was_public,
            requires_trust: row.requires_trust,
            is_listed: row.is_listed,
            issues_url: row.issues_url,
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
    for ids in ids.chunks(ROWS_AT_ONCE) {
        plugins.add_versions(db, ids).await?;
        plugins.add_channels(db, ids).await?;
        plugins.add_grants(db, ids).await?;
        plugins.add_maintainers(db, ids).await?;
        plugins.versions.clear();
    }
    Ok(plugins.by_id.into_values().collect())
}

#[derive(Default)]
struct Plugins {
    by_id: HashMap<i64, Plugin>,
    versions: HashMap<i64, Arc<Version>>,
    // Few distinct ones serve all versions, so each is kept once.
    numbers: HashMap<String, VersionNumber>,
    categories: HashMap<String, Arc<str>>,
}

impl Plugins {
    fn plugin(&mut self, id: i64) -> &mut Plugin {
        self.by_id.get_mut(&id).expect("a foreign key names it")
    }

    fn number(&mut self, text: String) -> Result<VersionNumber> {
        if let Some(number) = self.numbers.get(&text) {
            return Ok(number.clone());
        }
        let number = VersionNumber::parse(&text).map_err(Error::internal)?;
        self.numbers.insert(text, number.clone());
        Ok(number)
    }

    fn category(&mut self, name: String) -> Arc<str> {
        self.categories.entry(name).or_insert_with_key(|name| name.as_str().into()).clone()
    }

    async fn add_versions(&mut self, db: &mut PgConnection, ids: &[i64]) -> Result<()> {
        let mut builds = self.builds(db, ids).await?;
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
            let (mut served, other_builds): (Vec<_>, Vec<_>) =
                all.into_iter().partition(|build| build.id.0 == row.build_id);
            let has_rule = |action| row.rule_actions.iter().any(|own| own == action);
            let version = Arc::new(Version {
                id: VersionId(row.id),
                number: self.number(row.number)?,
                state: row.state.under_rules(has_rule("hold"), has_rule("block")),
                own_state: row.state,
                is_deleted: row.is_deleted,
                build: served.pop().expect("the same state was read"),
                other_builds: other_builds.into(),
                inspected_by: row.translator as u32,
                category: row.category.map(|name| self.category(name)),
                runs_code: row.runs_code,
                list_tokens: row.list_tokens as u64,
                list_tokens_bare: row.list_tokens_bare as u64,
                dependencies: row.dependencies.into(),
            });
            self.versions.insert(row.id, version.clone());
            self.plugin(row.plugin_id).versions.push(version);
        }
        for &id in ids {
            self.plugin(id).versions.sort_by(|a, b| a.number.cmp(&b.number));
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

    /// By version.
    async fn builds(&mut self, db: &mut PgConnection, plugins: &[i64]) -> Result<HashMap<i64, Vec<Arc<Build>>>> {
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
                number: self.number(row.number)?,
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
}
