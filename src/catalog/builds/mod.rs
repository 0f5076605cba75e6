//! A build is what one revision of the translator made of a version's files.
//!
//! After an upgrade, `refresh` brings what is known of each served build up to date, and changes no feed. `rebuild`
//! serves the new translation, when someone asks for it.

pub mod rebuild;
pub mod refresh;
pub mod retranslate;

use sqlx::types::Json;

use self::retranslate::Difference;
use super::{categories, prepare::ObjectsSummary};
use crate::{
    access::{
        Change,
        model::{BuildId, MemberId, PluginId, VersionId, VersionState},
    },
    clients::verdict::Status,
    package::{powers::Power, prose::ActiveParts, report::Code, version::VersionNumber},
    platform::error::Result,
    policy::{facts::Fact, matches},
    translator::{REVISION, report::Report},
};

pub(super) struct NewBuild<'a> {
    pub plugin: PluginId,
    pub version: VersionId,
    pub number: &'a VersionNumber,
    pub storage_key: &'a str,
    pub objects: &'a ObjectsSummary,
    /// Empty for one that goes straight out.
    pub held_because: &'a [String],
    pub built_by: MemberId,
}

/// What the translator knows of a build.
pub(super) struct Inspection {
    /// With the author's number.
    pub report: Report,
    pub active_parts: ActiveParts,
    /// `None` keeps those that the version has.
    pub facts: Option<Vec<Fact>>,
    pub difference: Option<Difference>,
}

impl NewBuild<'_> {
    fn state(&self) -> VersionState {
        if self.held_because.is_empty() { VersionState::Released } else { VersionState::Held }
    }

    pub async fn insert(&self, change: &mut Change<'_>, inspection: &Inspection) -> Result<()> {
        let report = &inspection.report;
        let loading = report.verdicts.iter().filter(|(_, verdict)| verdict.status != Status::DoesNotLoad);
        let offered_to: Vec<String> = loading.map(|(client, _)| client.info().program.into()).collect();
        let id = sqlx::query_scalar!(
            "insert into builds (
                 plugin_id, version_id, number, number_key, translator, state, held_because, built_by,
                 storage_key, objects_sha256, objects_size, tree_id, commit_id,
                 served_files, served_bytes, can_inline, offered_to, about
             )
             values (
                 $1, $2, $3, $4, $5, $6, $7, $8,
                 $9, $10, $11, $12, $13,
                 $14, $15, $16, $17, $18
             )
             returning id",
            self.plugin.0,
            self.version.0,
            self.number.to_string(),
            self.number.key(),
            REVISION as i32,
            self.state() as VersionState,
            self.held_because,
            self.built_by.0,
            self.storage_key,
            self.objects.sha256,
            self.objects.size as i64,
            self.objects.roots.tree.to_string(),
            self.objects.roots.commit.to_string(),
            report.files as i64,
            report.bytes as i64,
            self.objects.can_inline,
            &offered_to,
            Json(&report.about) as _,
        );
        let id = BuildId(id.fetch_one(change.db()).await?);
        inspection.store(change, id).await
    }
}

impl Inspection {
    /// In place of the one that the build has.
    pub async fn store(&self, change: &mut Change<'_>, build: BuildId) -> Result<()> {
        let report = &self.report;
        let workspace = &change.snapshot().workspace;
        let dependencies: Vec<String> = report.contents.needs_in(&workspace.name).map(Into::into).collect();
        let has_failed = report.findings.iter().any(|finding| finding.code == Code::NotInspected.as_str());
        let translator = if has_failed { refresh::FAILED } else { REVISION as i32 };
        sqlx::query!("delete from inspections where build_id = $1", build.0).execute(change.db()).await?;
        sqlx::query!(
            "insert into inspections (
                 build_id, translator, report, active_parts, difference,
                 mcp_servers, icon, skill_count, category, runs_code, list_tokens, list_tokens_bare, dependencies
             )
             values (
                 $1, $2, $3, $4, $5,
                 $6, $7, $8, $9, $10, $11, $12, $13
             )",
            build.0,
            translator,
            Json(report) as _,
            Json(&self.active_parts) as _,
            self.difference.as_ref().map(Json) as _,
            &report.contents.mcp_servers,
            report.contents.icon,
            report.contents.skills.len() as i32,
            report.about.category.as_deref().and_then(categories::key),
            report.powers.iter().any(Power::runs_code),
            report.contents.list_tokens(true) as i32,
            report.contents.list_tokens(false) as i32,
            &dependencies,
        )
        .execute(change.db())
        .await?;
        if let Some(facts) = &self.facts {
            let owner = sqlx::query!("select plugin_id, version_id from builds where id = $1", build.0);
            let owner = owner.fetch_one(change.db()).await?;
            matches::record(change.db(), workspace.id, PluginId(owner.plugin_id), VersionId(owner.version_id), facts)
                .await?;
        }
        Ok(())
    }
}
