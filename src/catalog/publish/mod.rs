//! Publishing: inspect, store, record.

pub mod bump;
mod context;
mod dependencies;
mod holding;
mod notes;
mod record;

use std::{fs::File, sync::Arc};

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use utoipa::{IntoParams, ToSchema};

use self::bump::Bump;
pub use self::{
    context::{ownership, same_origin},
    dependencies::UnmetDependency,
};
use super::{
    browse::PowersSince,
    channels, orphans,
    prepare::{self, Inspected, Objects},
    quota, stored,
};
use crate::{
    access::{
        Caller, Change, Registry, Snapshot,
        impact::about_new_channel,
        model::{Plugin, ReviewPolicy, VersionState},
    },
    import::upstream::Commit,
    package::{Options, tree::FileTree},
    platform::{
        error::{Code, Result},
        input, random_hex, work,
    },
    policy::{
        matches::{self, RuleMatch},
        rules::Action,
    },
    translator::report::Report,
};

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PublishOptions {
    /// Instead of the manifest's name.
    pub name: Option<String>,
    /// Instead of the manifest's version.
    pub version: Option<String>,
    /// The one channel to advance. Without it, a release advances `stable` and a pre-release none.
    pub channel: Option<String>,
    /// Answer as a publish would, and store nothing.
    pub dry_run: bool,
    /// Publish although a manifest, MCP configuration or .env file holds a credential.
    pub allow_credentials: bool,
    /// Where the number is taken by other content, publish as `NUMBER+r.N`. For mirrors.
    pub revise: bool,
    /// With `revise`: go on although the plugin's latest version came from another origin, or from none.
    pub take_over: bool,
    /// The repository that the files came from, on the publisher's word.
    pub origin: Option<String>,
    /// The commit that they came from.
    pub origin_commit: Option<String>,
    /// For the catalog, if the manifest names none.
    pub category: Option<String>,
    /// Raise that part of the highest version, unless the content is the same, or the manifest's version is higher.
    #[param(inline)]
    pub bump: Option<Bump>,
    /// What is new, in Markdown, in place of the changelog's section for the version.
    pub notes: Option<String>,
    #[serde(skip)]
    pub mirrored: Option<Mirrored>,
}

/// What the server's own mirror says of an upload.
#[derive(Clone)]
pub struct Mirrored {
    pub mirror: String,
    /// In place of the workspace's.
    pub review: Option<ReviewPolicy>,
    pub commits: Vec<Commit>,
    /// Its own reasons for a review.
    pub held_because: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Published,
    /// The version exists, with this content.
    Unchanged,
    /// Of a dry run.
    WouldPublish,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Publication {
    pub outcome: Outcome,
    #[serde(flatten)]
    pub report: Report,
    pub state: VersionState,
    /// Of the archive that the registry hands out.
    pub sha256: String,
    /// Why it waits for a review; empty unless its state is `held` or `blocked`.
    pub held_because: Vec<String>,
    /// The channel that this publish moves.
    pub channel: Option<String>,
    /// Against the version on `stable`.
    pub power_changes: Option<PowersSince>,
    /// Its own, and those of plugins that this version does not suit. Each is also among the findings.
    #[serde(default)]
    pub unmet_dependencies: Vec<UnmetDependency>,
    /// The rules that it matches. Each is also among the findings.
    #[serde(default)]
    pub rules: Vec<RuleMatch>,
    /// For advice that needs the files.
    #[serde(skip)]
    pub served: Option<FileTree>,
    /// Of a channel whose name may be misspelt, or of a plugin that others maintain.
    #[serde(default)]
    pub warnings: Vec<String>,
}

impl PublishOptions {
    pub fn check(&self) -> Result<()> {
        self.channel.as_deref().map(channels::name).transpose()?;
        if self.bump.is_some() && (self.version.is_some() || self.revise) {
            return Err(Code::InvalidRequest.because("Give `bump` without `version` or `revise`."));
        }
        if self.notes.as_ref().is_some_and(|text| text.chars().count() > notes::LONGEST || text.contains('\0')) {
            return Err(Code::InvalidRequest
                .because(format!("Give `notes` as a text of at most {} characters.", notes::LONGEST)));
        }
        if let Some(origin) = &self.origin {
            let has_secret = url::Url::parse(input::label("origin", origin, 2000)?)
                .is_ok_and(|url| url.password().is_some() || (url.scheme() != "ssh" && !url.username().is_empty()));
            if has_secret {
                return Err(Code::InvalidRequest.because("Give `origin` without credentials."));
            }
        }
        self.category.as_deref().map(|category| input::label("category", category, 64)).transpose()?;
        let is_commit = |id: &String| (7..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !self.origin_commit.as_ref().is_none_or(is_commit) {
            return Err(Code::InvalidRequest.because("Give `origin_commit` as a commit id."));
        }
        Ok(())
    }
}

/// If the client hangs up before anything is stored, the work stops. After that, it runs to the end.
pub async fn publish(
    registry: Arc<Registry>,
    caller: Caller,
    options: PublishOptions,
    upload: File,
) -> Result<Publication> {
    options.check()?;
    let inspected = Arc::new(inspect(&registry, &caller, &options, upload).await?);
    let publisher = caller.as_publisher(&inspected.report.name)?;
    let plugin = publisher.plugin().map(|plugin| &**plugin);
    let power_changes = context::power_changes(&registry, plugin, &inspected.report).await?;
    let advice = context::shared_server_names(&registry, &caller, &inspected.report).await?;

    let existing = record::existing(&mut *registry.db.acquire().await?, plugin, &inspected).await?;
    let advanced = channels::advanced_by(plugin, options.channel.as_deref(), &inspected.report.version);
    let advanced = advanced.filter(|_| existing.is_none());
    let unmet_dependencies = dependencies::unmet(&registry.db, &caller, &inspected.report, advanced).await?;
    if let Some(plugin) = plugin.filter(|_| existing.is_none() && options.revise && !options.take_over) {
        context::check_origin(&registry, plugin, options.origin.as_deref()).await?;
    }
    // An admin may publish anyone's plugin, and so may take a name that they did not know of.
    let is_anothers =
        |plugin: &&Plugin| !options.revise && !caller.is_trusted_job() && !caller.resolver().maintains(plugin);
    let takeover = plugin.filter(is_anothers).map(|plugin| ownership(&caller, plugin));
    let new_channel =
        options.channel.as_ref().and_then(|asked| about_new_channel(&inspected.report.name, plugin, asked));
    let recorded = match existing {
        Some(existing) => existing,
        None if options.dry_run => {
            let db = &mut *registry.db.acquire().await?;
            quota::check(db, caller.snapshot.workspace.id, inspected.archive.metadata()?.len()).await?;
            Recorded::decide(db, &caller.snapshot, plugin, &options, &inspected).await?
        }
        None => {
            let objects = prepare::objects(&registry, caller.requester(), &inspected.served, &inspected.report).await?;
            let caller = caller.clone();
            let inspected = inspected.clone();
            work::run_to_end(async move { store(&registry, &caller, &options, &inspected, objects).await }).await??
        }
    };
    let Recorded { outcome, state, sha256, channel, held_because, rules } = recorded;
    let mut report = inspected.report.clone();
    report.findings.extend(unmet_dependencies.iter().map(|unmet| unmet.finding_for(&report.name)));
    report.findings.extend(advice);
    report.findings.splice(..0, rules.iter().map(RuleMatch::finding));

    let warnings = new_channel.into_iter().chain(takeover).filter(|_| outcome != Outcome::Unchanged).collect();
    Ok(Publication {
        outcome,
        report,
        state,
        sha256,
        held_because,
        channel,
        power_changes,
        unmet_dependencies,
        rules,
        served: Some(inspected.served.clone()),
        warnings,
    })
}

async fn inspect(registry: &Registry, caller: &Caller, options: &PublishOptions, upload: File) -> Result<Inspected> {
    let upload = Arc::new(upload);
    let mut inspection = Options {
        name: options.name.clone(),
        // A query reads an unescaped + as a space.
        version: options.version.as_ref().map(|version| version.trim().replace(' ', "+")),
        allow_credentials: options.allow_credentials,
        marketplace: caller.snapshot.workspace.name.clone(),
    };
    if let Some(bump) = options.bump {
        return bump.inspect(registry, caller, upload, inspection).await;
    }
    let inspected = prepare::inspect(registry, caller.requester(), upload.clone(), inspection.clone()).await?;
    if options.revise
        && let Some(plugin) = caller.as_publisher(&inspected.report.name)?.plugin()
        && let Some(number) = record::revision_for(&registry.db, plugin, &inspected).await?
    {
        // The number is stamped into the served files.
        inspection.version = Some(number.to_string());
        return prepare::inspect(registry, caller.requester(), upload, inspection).await;
    }
    Ok(inspected)
}

struct Recorded {
    outcome: Outcome,
    state: VersionState,
    sha256: String,
    channel: Option<String>,
    held_because: Vec<String>,
    rules: Vec<RuleMatch>,
}

impl Recorded {
    /// What would become of a new version.
    async fn decide(
        db: &mut PgConnection,
        snapshot: &Snapshot,
        plugin: Option<&Plugin>,
        options: &PublishOptions,
        inspected: &Inspected,
    ) -> Result<Self> {
        let rules = matches::of_facts(db, snapshot.workspace.id, plugin, &inspected.facts).await?;
        let holds = rules.iter().filter(|matched| matched.applies_as(Action::Hold));
        let mut held_because: Vec<String> = holds.map(RuleMatch::in_words).collect();
        held_because.extend(holding::reasons(db, snapshot, plugin, options, &inspected.active_parts).await?);
        let channel = channels::advanced_by(plugin, options.channel.as_deref(), &inspected.report.version);
        let own_state = if held_because.is_empty() { VersionState::Released } else { VersionState::Held };
        Ok(Self {
            outcome: Outcome::WouldPublish,
            state: own_state.under_rules(false, rules.iter().any(|matched| matched.applies_as(Action::Block))),
            sha256: inspected.checksums.download.clone(),
            channel: channel.filter(|_| held_because.is_empty()).map(Into::into),
            held_because,
            rules,
        })
    }

    /// Of a new version.
    fn own_state(&self) -> VersionState {
        if self.held_because.is_empty() { VersionState::Released } else { VersionState::Held }
    }
}

/// The objects come first, under a key of their own, so no row ever names what is missing or half-written.
async fn store(
    registry: &Registry,
    caller: &Caller,
    options: &PublishOptions,
    inspected: &Inspected,
    objects: Objects,
) -> Result<Recorded> {
    let report = &inspected.report;
    let key = format!("{}/{}", caller.snapshot.workspace.name, random_hex(16)?);
    let archive_key = stored::archive_key(&key);
    let objects_key = stored::objects_key(&key);

    let size = inspected.archive.metadata()?.len() + objects.summary.size;
    orphans::announce(&registry.db, &key).await?;
    let staged = async {
        let (archive, served) = tokio::join!(
            registry.storage.put(&archive_key, inspected.archive.try_clone()?),
            registry.storage.put(&objects_key, objects.file.try_clone()?),
        );
        archive.and(served)?;
        let permit = |caller: &Caller| caller.as_publisher(&report.name);
        let (mut change, publisher) = Change::begin_as(&registry.snapshots, caller, permit).await?;
        let plugin = publisher.plugin().map(|plugin| &**plugin);
        // Another publisher may have got there in the meantime.
        if let Some(existing) = record::existing(change.db(), plugin, inspected).await? {
            return Ok((existing, None));
        }
        let snapshot = change.snapshot();
        quota::check(change.db(), snapshot.workspace.id, size).await?;
        orphans::claim(change.db(), &key).await?;
        let decided = Recorded::decide(change.db(), &snapshot, plugin, options, inspected).await?;
        let recorded = Recorded { outcome: Outcome::Published, ..decided };
        let new = record::NewVersion { inspected, objects: &objects, storage_key: &key, options, recorded: &recorded };
        let details = new.insert(&mut change, &publisher).await?;
        Ok((recorded, Some((change, details))))
    };
    match staged.await {
        // A commit that reports an error may still have happened, so the objects stay.
        Ok((recorded, Some((change, details)))) => {
            change.commit("version.publish", report.name.as_str(), details).await.map(|()| recorded)
        }
        unused => {
            orphans::abandon(&registry.db, &registry.storage, &key).await;
            unused.map(|(recorded, _)| recorded)
        }
    }
}
