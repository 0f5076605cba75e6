//! Inspects one plugin of a mirror's upstream and, if it is chosen, publishes it.

use std::{collections::BTreeSet, fs::File, sync::Arc};

use super::{
    cooldown::{self, Cooldown, Sourcing},
    offers::{Outcome, Summary},
    reader::Download,
    settings::Mirror,
};
use crate::{
    access::{
        Caller, Registry,
        model::{Plugin, STABLE, VersionState},
    },
    catalog::{
        browse,
        files::Files,
        prepare::{self, Inspected},
        publish::{self, Mirrored, PublishOptions, same_origin},
        review,
    },
    import::lfs::POINTER_LIMIT,
    package::{Options, refusal::Reason, version::VersionNumber},
    platform::{
        error::{Code, Result},
        words::wire_name,
    },
    policy::facts,
};

pub struct Intake<'a> {
    pub registry: &'a Arc<Registry>,
    pub mirror: &'a Mirror,
    pub caller: Caller,
    pub name: &'a str,
}

/// The version of a plugin that was published last.
struct Latest {
    number: String,
    content_sha256: String,
    origin: Option<String>,
    /// If that mirror still exists.
    mirror: Option<String>,
    /// Whether this mirror brought an earlier one.
    was_mirrored: bool,
}

impl Intake<'_> {
    pub async fn run(&self, download: Result<Download>) -> Outcome {
        let mut outcome = Outcome::default();
        if let Err(error) = self.fill(download, &mut outcome).await {
            outcome.error = Some(super::reader::printable(&error.message, 1000));
        }
        outcome
    }

    async fn fill(&self, download: Result<Download>, outcome: &mut Outcome) -> Result<()> {
        let Download { package, omissions, commits } = download?;
        let (inspected, version) = self.inspect(package.archive, package.fallback_version).await?;
        outcome.summary = Some(Summary::of(&inspected.report, &omissions.remarks));
        if self.mirror.terms.takes(self.name) {
            self.check_nothing_is_lost(&omissions.unreachable).await?;
            let sourcing = Sourcing {
                origin: package.origin,
                commit: package.commit,
                version,
                category: package.category,
                commits,
            };
            outcome.taken_as = self.take(&inspected, sourcing).await?;
        }
        Ok(())
    }

    fn plugin(&self) -> Option<&Plugin> {
        self.caller.snapshot.plugins.get(self.name).map(|plugin| &**plugin)
    }

    /// With the fallback, if the plugin's own files give no version.
    async fn inspect(&self, archive: File, fallback: String) -> Result<(Inspected, Option<String>)> {
        let archive = Arc::new(archive);
        let inspect = |version| {
            let marketplace = self.caller.snapshot.workspace.name.clone();
            let options = Options { name: Some(self.name.into()), version, allow_credentials: false, marketplace };
            prepare::inspect(self.registry, self.caller.requester(), archive.clone(), options)
        };
        match inspect(None).await {
            Err(error)
                if [Reason::MissingVersion, Reason::InvalidVersion]
                    .iter()
                    .any(|reason| error.code == reason.code()) =>
            {
                Ok((inspect(Some(fallback.clone())).await?, Some(fallback)))
            }
            inspected => Ok((inspected?, None)),
        }
    }

    /// An outage of a submodule's or an LFS server must not take files from members.
    async fn check_nothing_is_lost(&self, unreachable: &[String]) -> Result<()> {
        let Some(served) = self.plugin().and_then(review::baseline).filter(|_| !unreachable.is_empty()) else {
            return Ok(());
        };
        let files = Files::of(self.registry, &served.build).await?;
        let is_served = |path: &&String| {
            let is_below = |own: &str| own.strip_prefix(path.as_str()).is_some_and(|rest| rest.starts_with('/'));
            files.all().iter().any(|file| is_below(&file.path) || (file.path == **path && file.size >= POINTER_LIMIT))
        };
        match unreachable.iter().find(is_served) {
            Some(path) => Err(Code::TargetFailed
                .because(format!("{path} cannot be fetched, and members have it, so nothing was taken."))),
            None => Ok(()),
        }
    }

    /// Returns the version that has upstream's latest content, unless that still waits.
    async fn take(&self, inspected: &Inspected, sourcing: Sourcing) -> Result<Option<VersionNumber>> {
        let latest = self.latest().await?;
        let held_because = latest.as_ref().map_or(Ok(Vec::new()), |latest| self.doubts(latest, &sourcing.origin))?;
        let cooldown = Cooldown {
            registry: self.registry,
            mirror: self.mirror,
            workspace: &self.caller.snapshot.workspace.name,
            plugin: self.name,
            length: self.mirror.terms.cooldown.unwrap_or_default(),
        };
        if let Some(same) = latest.filter(|latest| latest.content_sha256 == inspected.checksums.content) {
            cooldown.forget(None).await?;
            return Ok(Some(VersionNumber::parse(&same.number)?));
        }
        if self.mirror.terms.cooldown.is_none() {
            cooldown.forget(None).await?;
            return self.publish(inspected.archive.try_clone()?, sourcing, held_because).await.map(Some);
        }
        let served = match self.plugin().and_then(review::baseline) {
            Some(version) => {
                let db = &self.registry.db;
                cooldown::reach(&facts::of_version(db, version.id).await?, &browse::report_of(db, version).await?)
            }
            None => BTreeSet::new(),
        };
        let Some(cooled) = cooldown.advance(inspected, sourcing, &served).await? else { return Ok(None) };
        let number = self.publish(cooled.archive.try_clone()?, cooled.sourcing.clone(), held_because).await?;
        cooldown.forget(Some(&cooled)).await?;
        Ok(cooled.is_latest.then_some(number))
    }

    async fn latest(&self) -> Result<Option<Latest>> {
        let latest = sqlx::query_as!(
            Latest,
            r#"select number, content_sha256, origin, m.name as "mirror?",
                   exists (select from versions where plugin_id = $1 and mirror = $3) as "was_mirrored!"
               from versions v
               left join mirrors m on m.name = v.mirror and workspace_id = $2
               where plugin_id = $1
               order by v.id desc
               limit 1"#,
            self.plugin().map(|plugin| plugin.id.0),
            self.mirror.workspace.0,
            self.mirror.name
        );
        Ok(latest.fetch_optional(&self.registry.db).await?)
    }

    /// Reasons for a review that only a mirror knows. It fails where the name is another plugin's: upstream chooses its
    /// names, and must not be able to replace what it did not bring.
    fn doubts(&self, latest: &Latest, origin: &str) -> Result<Vec<String>> {
        let is_own = latest.mirror.as_ref() == Some(&self.mirror.name);
        let has_same_origin = latest.origin.as_deref().is_some_and(|own| same_origin(own, origin));
        if latest.was_mirrored && latest.mirror.is_none() && latest.origin.is_none() {
            return Ok(vec![format!(
                "{} was published here directly, and upstream may lack what it changed.",
                latest.number
            )]);
        }
        if !is_own && (latest.mirror.is_some() || !has_same_origin) {
            let whence = match (&latest.mirror, &latest.origin) {
                (Some(mirror), _) => format!("comes from the mirror {mirror}"),
                (None, Some(origin)) => format!("comes from {origin}"),
                (None, None) => "was published directly".into(),
            };
            return Err(Code::OriginDiffers.because(format!(
                "The plugin {} that is here {whence}. If this is the same plugin, bring it in once with `plugyard import --take-over`.", self.name
            )));
        }
        let mut doubts = Vec::new();
        if !has_same_origin {
            doubts.push(format!(
                "It now comes from {origin}, and came from {}.",
                latest.origin.as_deref().unwrap_or("elsewhere")
            ));
        }
        if !is_own && !same_origin(origin, &self.mirror.terms.url) {
            doubts.push(format!(
                "The mirror {} takes it over, from a repository that its upstream points at.",
                self.mirror.name
            ));
        }
        let decided = self.plugin().into_iter().flat_map(|plugin| &plugin.versions);
        let decided =
            decided.filter(|version| !matches!(version.own_state, VersionState::Held | VersionState::Superseded));
        if let Some(last) = decided.max_by_key(|version| version.id)
            && matches!(last.own_state, VersionState::Recalled | VersionState::Rejected)
        {
            doubts.push(format!(
                "{} was {}, and upstream may still have the cause.",
                last.number,
                wire_name(last.own_state)
            ));
        }
        Ok(doubts)
    }

    async fn publish(&self, archive: File, sourcing: Sourcing, held_because: Vec<String>) -> Result<VersionNumber> {
        let options = PublishOptions {
            name: Some(self.name.into()),
            version: sourcing.version,
            // What a marketplace lists is what its users get, even if it is numbered as a pre-release.
            channel: Some(STABLE.into()),
            revise: true,
            take_over: true,
            origin: Some(sourcing.origin),
            origin_commit: sourcing.commit,
            category: sourcing.category,
            mirrored: Some(Mirrored {
                mirror: self.mirror.name.clone(),
                review: self.mirror.terms.review,
                commits: sourcing.commits,
                held_because,
            }),
            ..PublishOptions::default()
        };
        Ok(publish::publish(self.registry.clone(), self.caller.clone(), options, archive).await?.report.version)
    }
}
