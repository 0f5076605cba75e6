//! What a feed holds. Its commit is a pure function of this.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use sqlx::PgPool;

use crate::{
    access::{
        Snapshot,
        model::{Build, BuildId, PluginId, Version, VersionId, Workspace, WorkspaceId},
        resolver::Resolver,
    },
    clients::PerClient,
    git::ObjectId,
    package::name::PluginName,
    platform::error::Result,
};

pub struct Recipe {
    pub display_name: String,
    pub force_remove: bool,
    /// Those whose marketplace files it holds.
    pub clients: PerClient<bool>,
    /// By name.
    pub offers: Vec<Offer>,
    /// By name. A client that is offered one of them does not get its tombstone.
    pub tombstones: Arc<[PluginName]>,
}

pub struct Offer {
    pub plugin: PluginName,
    pub plugin_id: PluginId,
    pub version: Arc<Version>,
    /// An earlier feed may have another than the version has now.
    pub build: Arc<Build>,
    pub is_default: bool,
    /// It goes before the description.
    pub notice: Option<String>,
}

/// Small, since one is stored for every view after every change to it.
#[derive(Serialize, Deserialize)]
struct Stored {
    display_name: String,
    force_remove: bool,
    #[serde(default = "PerClient::required")]
    clients: PerClient<bool>,
    #[serde(rename = "versions")]
    builds: Vec<BuildId>,
    /// Of the few offers that have them: whether it is a default, and its notice.
    terms: BTreeMap<BuildId, (bool, Option<String>)>,
    tombstones: Arc<[PluginName]>,
}

impl Offer {
    pub fn all(resolver: Resolver) -> Vec<Self> {
        let offers = resolver.view().map(|choice| Self {
            plugin: choice.plugin.name.clone(),
            plugin_id: choice.plugin.id,
            version: choice.version.clone(),
            build: choice.version.build.clone(),
            is_default: choice.is_default,
            notice: resolver.deprecation(choice.plugin).map(|notice| notice.in_words()),
        });
        offers.collect()
    }
}

impl Recipe {
    pub fn new(workspace: &Workspace, offers: Vec<Offer>, tombstones: Arc<[PluginName]>) -> Self {
        Self {
            display_name: workspace.display_name.clone(),
            force_remove: workspace.force_remove,
            clients: workspace.clients,
            offers,
            tombstones,
        }
    }

    pub fn versions(&self) -> Vec<VersionId> {
        self.offers.iter().map(|offer| offer.version.id).collect()
    }

    /// Equal for equal recipes.
    pub fn text(&self) -> Result<String> {
        let with_terms = self.offers.iter().filter(|offer| offer.is_default || offer.notice.is_some());
        Ok(serde_json::to_string(&Stored {
            display_name: self.display_name.clone(),
            force_remove: self.force_remove,
            clients: self.clients,
            builds: self.offers.iter().map(|offer| offer.build.id).collect(),
            terms: with_terms.map(|offer| (offer.build.id, (offer.is_default, offer.notice.clone()))).collect(),
            tombstones: self.tombstones.clone(),
        })?)
    }

    /// Each is a commit with its recipe's text.
    pub async fn store(db: &PgPool, workspace: WorkspaceId, recipes: Vec<(ObjectId, String)>) -> Result<()> {
        let (commits, texts): (Vec<_>, Vec<_>) =
            recipes.into_iter().map(|(commit, text)| (commit.to_string(), text)).unzip();
        // Rows are locked in order, since other servers write the same ones.
        sqlx::query!(
            "insert into feed_recipes (workspace_id, commit_id, recipe)
             select distinct on (commit_id) $1::bigint, commit_id, recipe
             from unnest($2::text[], $3::text[]) new (commit_id, recipe)
             order by commit_id
             on conflict (workspace_id, commit_id) do update
             set recipe = excluded.recipe, stored_at = now()",
            workspace.0,
            &commits,
            &texts
        )
        .execute(db)
        .await?;
        Ok(())
    }

    /// `None` also if the snapshot lacks one of its builds.
    pub async fn load(db: &PgPool, snapshot: &Snapshot, commit: ObjectId) -> Result<Option<Self>> {
        let text = sqlx::query_scalar!(
            "select recipe from feed_recipes where workspace_id = $1 and commit_id = $2",
            snapshot.workspace.id.0,
            commit.to_string()
        );
        let Some(text) = text.fetch_optional(db).await? else { return Ok(None) };
        let Stored { display_name, force_remove, clients, builds, mut terms, tombstones } =
            serde_json::from_str(&text)?;
        let ids: Vec<i64> = builds.iter().map(|id| id.0).collect();
        let names = sqlx::query!(
            "select b.id, name
             from builds b
             join plugins p on p.id = plugin_id
             where b.id = any($1)",
            &ids
        );
        let names: HashMap<i64, String> =
            names.fetch_all(db).await?.into_iter().map(|row| (row.id, row.name)).collect();
        let offers = builds.into_iter().map(|id| {
            let plugin = snapshot.plugins.get(names.get(&id.0)?.as_str())?;
            let (version, build) = plugin.build(|build| build.id == id)?;
            let (is_default, notice) = terms.remove(&id).unwrap_or_default();
            Some(Offer {
                plugin: plugin.name.clone(),
                plugin_id: plugin.id,
                version: version.clone(),
                build: build.clone(),
                is_default,
                notice,
            })
        });
        Ok(offers.collect::<Option<_>>().map(|offers| Self { display_name, force_remove, clients, offers, tombstones }))
    }

    pub async fn prune(db: &PgPool, older_than: Duration) -> Result<()> {
        let seconds = older_than.as_secs_f64();
        sqlx::query!("delete from feed_recipes where stored_at < now() - make_interval(secs => $1)", seconds)
            .execute(db)
            .await?;
        Ok(())
    }
}
