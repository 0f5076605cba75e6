//! The rows of a version.

use std::sync::Arc;

use serde_json::{Value, json};
use sqlx::{PgConnection, PgPool};

use super::{Outcome, PublishOptions, Recorded};
use crate::{
    access::{
        Change,
        model::{Build, Plugin, PluginId, Role, Version, VersionId, VersionState},
        permission::Publisher,
    },
    catalog::{
        builds::{Inspection, NewBuild},
        categories, channels,
        prepare::{Inspected, Objects},
    },
    package::version::VersionNumber,
    platform::error::{Code, Result},
    policy::matches,
};

/// The version that this upload repeats. Other content under its number is a conflict.
pub async fn existing(
    db: &mut PgConnection,
    plugin: Option<&Plugin>,
    inspected: &Inspected,
) -> Result<Option<Recorded>> {
    let name = &inspected.report.name;
    let number = &inspected.report.version;
    let key = number.key();
    let is_later_build = |(version, build): &(&Arc<Version>, &Arc<Build>)| build.number != version.number;
    if let Some((version, _)) =
        plugin.and_then(|plugin| plugin.build(|build| build.number.key() == key)).filter(is_later_build)
    {
        let message = format!("A build of {name} {} has the number {number}. Raise the version.", version.number);
        return Err(Code::VersionConflict.because(message));
    }
    let Some(version) = plugin.and_then(|plugin| plugin.versions.iter().find(|version| version.number.key() == key))
    else {
        return Ok(None);
    };
    if version.is_deleted {
        return Err(Code::VersionConflict.because(format!(
            "{name} {} was deleted, and a number is never used again. Raise the version.",
            version.number
        )));
    }
    if version.number != *number {
        return Err(Code::VersionConflict.because(format!(
            "{name} has the version {}, which Claude Code cannot tell from {number}. Raise the version.",
            version.number
        )));
    }
    let row =
        sqlx::query!("select content_sha256, archive_sha256, held_because from versions where id = $1", version.id.0);
    let row = row.fetch_one(&mut *db).await?;
    if row.content_sha256 != inspected.checksums.content {
        return Err(Code::VersionConflict.because(format!(
            "{name} {number} is published already, with other content, and a version never changes. Raise the version, or pass --bump."
        )));
    }
    let held_because = if version.own_state == VersionState::Held { row.held_because } else { Vec::new() };
    Ok(Some(Recorded {
        held_because,
        outcome: Outcome::Unchanged,
        state: version.state,
        rules: matches::of_version(db, version).await?,
        sha256: row.archive_sha256,
        channel: None,
    }))
}

/// The number that a mirrored upload takes, if not its own. Only the latest revision counts as the same,
/// so that content which upstream brings back is delivered again.
pub async fn revision_for(db: &PgPool, plugin: &Plugin, inspected: &Inspected) -> Result<Option<VersionNumber>> {
    let base = &inspected.report.version;
    let revisions = plugin.versions.iter().filter_map(|version| Some((version.number.revision_of(base)?, version)));
    let Some((revision, latest)) = revisions.max_by_key(|&(revision, _)| revision) else { return Ok(None) };
    let content = sqlx::query_scalar!("select content_sha256 from versions where id = $1", latest.id.0);
    if !latest.is_deleted && content.fetch_one(db).await? == inspected.checksums.content {
        return Ok((revision > 0).then(|| latest.number.clone()));
    }
    Ok(Some(base.with_revision(revision + 1)?))
}

pub struct NewVersion<'a> {
    pub inspected: &'a Inspected,
    pub objects: &'a Objects,
    pub storage_key: &'a str,
    pub options: &'a PublishOptions,
    pub recorded: &'a Recorded,
}

impl NewVersion<'_> {
    /// Returns the details for the audit entry.
    pub async fn insert(&self, change: &mut Change<'_>, publisher: &Publisher) -> Result<Value> {
        let Self { inspected, objects, options, recorded, .. } = self;
        let mirrored = options.mirrored.as_ref();
        let report = &inspected.report;
        let plugin = match publisher.plugin() {
            Some(plugin) => plugin.id,
            None => self.create_plugin(change, publisher).await?,
        };
        let id = sqlx::query_scalar!(
            "insert into versions (
                 plugin_id, number, number_key, state, held_because, asked_channel,
                 storage_key, content_sha256, archive_sha256, archive_size,
                 origin, origin_commit, published_by, provenance,
                 mirror, upstream_commits, notes, listed_category
             )
             values (
                 $1, $2, $3, $4, $5, $6,
                 $7, $8, $9, $10,
                 $11, $12, $13, (select provenance from tokens where id = $14),
                 $15, $16, $17, $18
             )
             returning id",
            plugin.0,
            report.version.to_string(),
            report.version.key(),
            recorded.own_state() as VersionState,
            &recorded.held_because,
            options.channel,
            self.storage_key,
            inspected.checksums.content,
            inspected.checksums.download,
            inspected.archive.metadata()?.len() as i64,
            options.origin,
            options.origin_commit,
            publisher.member().id.0,
            change.caller.token().map(|token| token.id.0),
            mirrored.map(|mirrored| &mirrored.mirror),
            json!(mirrored.map_or(&[][..], |mirrored| &mirrored.commits)),
            super::notes::of(options, inspected)?,
            options.category.as_deref().and_then(categories::key),
        );
        let version = VersionId(id.fetch_one(change.db()).await?);
        let build = NewBuild {
            plugin,
            version,
            number: &report.version,
            storage_key: self.storage_key,
            objects: &objects.summary,
            held_because: &[],
            built_by: publisher.member().id,
        };
        build
            .insert(
                change,
                &Inspection {
                    report: report.clone(),
                    active_parts: inspected.active_parts.clone(),
                    facts: Some(inspected.facts.clone()),
                    difference: None,
                },
            )
            .await?;
        if let Some(channel) = &recorded.channel {
            // A blocked version takes its place on the channel, for when the rule is lifted. It is no fix, though.
            match recorded.state {
                VersionState::Blocked => channels::append(change.db(), plugin, channel, version, false).await?,
                _ => channels::record_move(change.db(), plugin, channel, version).await?,
            }
        }
        Ok(json!({
            "version": report.version,
            "sha256": recorded.sha256,
            "state": recorded.state,
            "channel": recorded.channel,
            "origin": options.origin,
            "origin_commit": options.origin_commit,
            "mirror": mirrored.map(|mirrored| &mirrored.mirror),
            "rules": Vec::from_iter(recorded.rules.iter().map(|matched| &matched.rule)),
            "credentials_allowed": report.findings.iter().any(|finding| finding.blocks_publishing()),
        }))
    }

    /// Its first publisher maintains it, unless that is a mirror or a trusted job.
    async fn create_plugin(&self, change: &mut Change<'_>, publisher: &Publisher) -> Result<PluginId> {
        let is_automatic = self.options.mirrored.is_some() || change.caller.is_trusted_job();
        let id = sqlx::query_scalar!(
            "insert into plugins (workspace_id, name, is_personal) values ($1, $2, $3) returning id",
            change.snapshot().workspace.id.0,
            self.inspected.report.name.as_str(),
            !is_automatic && publisher.member().role < Role::Publisher
        );
        let id = id.fetch_one(change.db()).await?;
        if !is_automatic {
            sqlx::query!("insert into maintainers (plugin_id, member_id) values ($1, $2)", id, publisher.member().id.0)
                .execute(change.db())
                .await?;
        }
        Ok(PluginId(id))
    }
}
