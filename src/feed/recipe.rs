//! What a feed holds. Its commit is a pure function of this.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::{PgPool, types::Json};

use crate::{
    access::{
        Snapshot,
        model::{Plugin, Version, VersionId, WorkspaceId},
    },
    git::ObjectId,
    package::name::PluginName,
    platform::error::Result,
};

#[derive(Debug, Serialize, Deserialize)]
pub struct Recipe {
    pub display_name: String,
    pub force_remove: bool,
    /// By name.
    pub offers: Vec<Offer>,
    /// By name.
    pub tombstones: Vec<PluginName>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Offer {
    pub plugin: PluginName,
    pub version: VersionId,
    pub is_default: bool,
    /// It goes before the description.
    pub notice: Option<String>,
}

impl Offer {
    pub fn find<'a>(&self, snapshot: &'a Snapshot) -> Option<(&'a Plugin, &'a Arc<Version>)> {
        let plugin = snapshot.plugins.get(&self.plugin)?;
        Some((plugin, plugin.versions.iter().rfind(|version| version.id == self.version)?))
    }
}

impl Recipe {
    pub fn digest(&self) -> Result<[u8; 32]> {
        Ok(Sha256::digest(serde_json::to_vec(self)?).into())
    }

    pub async fn store(&self, db: &PgPool, workspace: WorkspaceId, commit: ObjectId) -> Result<()> {
        sqlx::query!(
            "insert into feed_recipes (workspace_id, commit_id, recipe) values ($1, $2, $3)
             on conflict (workspace_id, commit_id) do update set recipe = $3, stored_at = now()",
            workspace.0,
            commit.to_string(),
            Json(self) as _
        )
        .execute(db)
        .await?;
        Ok(())
    }

    pub async fn load(db: &PgPool, workspace: WorkspaceId, commit: ObjectId) -> Result<Option<Self>> {
        let recipe = sqlx::query_scalar!(
            r#"select recipe as "recipe: Json<Recipe>" from feed_recipes where workspace_id = $1 and commit_id = $2"#,
            workspace.0,
            commit.to_string()
        );
        Ok(recipe.fetch_optional(db).await?.map(|recipe| recipe.0))
    }

    pub async fn prune(db: &PgPool, older_than: Duration) -> Result<()> {
        let seconds = older_than.as_secs_f64();
        sqlx::query!("delete from feed_recipes where stored_at < now() - make_interval(secs => $1)", seconds)
            .execute(db)
            .await?;
        Ok(())
    }
}
