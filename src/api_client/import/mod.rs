//! Publishes a marketplace's plugins. Run again, it changes only what upstream changed.

mod dependencies;
mod outage;
mod renames;
mod row;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use reqwest::Method;
use serde::Serialize;

pub use self::row::{Row, Status};
use self::{
    dependencies::Graph,
    renames::{Former, Successor},
};
use super::{ApiClient, publish};
use crate::{
    access::model::STABLE,
    catalog::publish::{Outcome, Publication, PublishOptions},
    http::problem::Problem,
    identity::workspaces::WorkspaceView,
    import::{
        marketplace::{Entry, Marketplace, Rename},
        upstream::{Package, Upstream},
    },
    package::refusal::Reason,
};

/// Named in one row.
const MOST_OMISSIONS: usize = 5;

pub struct Import {
    /// A folder, an archive or a git URL.
    pub source: String,
    pub audiences: Vec<String>,
    /// Every plugin, if this is empty.
    pub only: Vec<String>,
    pub allow_credentials: bool,
    pub take_over: bool,
    pub dry_run: bool,
    /// For the caller's own monorepo, whose plugins are published as each would be by itself.
    pub as_author: Option<PublishOptions>,
}

#[derive(Serialize)]
pub struct Imported {
    pub plugins: Vec<Row>,
    /// Of plugins that upstream no longer lists.
    pub notices: Vec<String>,
    pub dry_run: bool,
}

/// One import, under way.
struct Run<'a> {
    options: &'a Import,
    client: &'a ApiClient,
    workspace: String,
    upstream: Upstream,
    marketplace: &'a Marketplace,
    /// By name.
    published: BTreeMap<String, Published>,
    rows: Vec<Row>,
}

struct Published {
    publication: Publication,
    origin: String,
    /// Its place among the rows.
    row: usize,
}

impl Import {
    /// `on_plugin` is told how many are done, how many there are, and which is next.
    pub fn run(&self, client: &ApiClient, mut on_plugin: impl FnMut(usize, usize, &str)) -> Result<Imported> {
        // A wrong URL or token fails here, once, rather than for every plugin.
        let workspace = client.call::<WorkspaceView>(Method::GET, &[])?.name;
        publish::check_audiences(client, &self.audiences)?;
        let upstream = Upstream::open(&self.source)?;
        let marketplace = &upstream.marketplace()?;
        let is_wanted = |entry: &&Entry| {
            let is_named = self.only.is_empty() || self.only.iter().any(|name| entry.is_called(name));
            is_named && (self.as_author.is_none() || entry.is_local())
        };
        let entries: Vec<&Entry> = marketplace.entries.iter().filter(is_wanted).collect();

        let mut run = Run {
            options: self,
            client,
            workspace,
            upstream,
            marketplace,
            published: BTreeMap::new(),
            rows: Vec::new(),
        };
        for (done, entry) in entries.iter().enumerate() {
            on_plugin(done, entries.len(), &entry.name);
            run.import(entry);
        }
        for name in self.only.iter().filter(|name| !entries.iter().any(|entry| entry.is_called(name))) {
            let mut row = Row::new(name);
            row.fail("The source has no plugin of this name.");
            run.rows.push(row);
        }
        // Before sharing, so that a grant which is copied keeps its terms.
        let notices = if self.as_author.is_none() { run.follow_renames() } else { Vec::new() };
        run.check_dependencies_and_share();
        Ok(Imported { plugins: run.rows, notices, dry_run: self.dry_run })
    }
}

impl Run<'_> {
    fn import(&mut self, entry: &Entry) {
        let mut row = Row::new(&entry.name);
        match self.publish(entry, &mut row) {
            Ok(published) => {
                row.succeed(&published.publication);
                self.published.insert(row.name.clone(), published);
            }
            Err(error) => row.fail(format!("{error:#}")),
        }
        self.rows.push(row);
    }

    fn publish(&mut self, entry: &Entry, row: &mut Row) -> Result<Published> {
        // Two spellings of one name would otherwise replace each other's content at every run.
        if let Some(twin) = self.published.keys().find(|name| entry.is_called(name)) {
            bail!("Another entry is published as {twin} already.");
        }
        let (package, omissions) = self.upstream.package(self.marketplace, entry, &self.workspace)?;
        omissions.remarks.iter().take(MOST_OMISSIONS).for_each(|remark| row.remark(remark));
        if omissions.remarks.len() > MOST_OMISSIONS {
            row.remark(format!("{} more are missing", omissions.remarks.len() - MOST_OMISSIONS));
        }
        outage::check_nothing_is_lost(self.client, &entry.name, &omissions.unreachable)?;
        let publication = self.upload(entry, &package)?;
        Ok(Published { publication, origin: package.origin, row: self.rows.len() })
    }

    fn upload(&self, entry: &Entry, package: &Package) -> Result<Publication> {
        let mut options = PublishOptions {
            name: entry.is_listed.then(|| entry.name.clone()),
            // What a marketplace lists is what its users get, even if it is numbered as a pre-release.
            channel: Some(STABLE.into()),
            revise: true,
            take_over: self.options.take_over,
            origin: Some(package.origin.clone()),
            origin_commit: package.commit.clone(),
            category: package.category.clone(),
            allow_credentials: self.options.allow_credentials,
            dry_run: self.options.dry_run,
            ..PublishOptions::default()
        };
        if let Some(own) = &self.options.as_author {
            options = PublishOptions { name: Some(entry.name.clone()), ..own.clone() };
            return publish::upload_own(self.client, &package.archive, options, &ProgressBar::hidden());
        }
        loop {
            let error = match publish::upload(self.client, &package.archive, &options, &ProgressBar::hidden()) {
                Ok(publication) => return Ok(publication),
                Err(error) => error,
            };
            let is =
                |reason: Reason| error.downcast_ref::<Problem>().is_some_and(|problem| problem.code == reason.code());
            if is(Reason::MissingName) && options.name.is_none() {
                options.name = Some(entry.name.clone());
            } else if (is(Reason::MissingVersion) || is(Reason::InvalidVersion)) && options.version.is_none() {
                options.version = Some(package.fallback_version.clone());
            } else {
                return Err(error);
            }
        }
    }

    /// Returns what there is to say that belongs to no row.
    fn follow_renames(&mut self) -> Vec<String> {
        let mut notices = Vec::new();
        for rename in self.marketplace.renames() {
            match self.follow(&rename) {
                Ok(notice) => notices.extend(notice),
                Err(error) => {
                    notices.push(format!("Upstream has given up {}, whose users stay behind: {error:#}", rename.from))
                }
            }
        }
        notices
    }

    fn follow(&mut self, rename: &Rename) -> Result<Option<String>> {
        let Some(former) = Former::find(self.client, &rename.from)? else { return Ok(None) };
        let Some(name) = &rename.to else { return former.removal_notice(self.upstream.origin()) };
        let Some(Published { publication, origin, row }) = self.published.get(name.as_str()) else { return Ok(None) };
        // Powers are compared with the version on `stable`, if there is one.
        let is_new = publication.outcome != Outcome::Unchanged && publication.power_changes.is_none();
        let successor = Successor { name, origins: [self.upstream.origin(), origin], is_new };
        if let Some(remark) = former.hand_over(&successor, self.options.dry_run) {
            self.rows[*row].remark(remark);
        }
        Ok(None)
    }

    /// Dependencies are shared first, or the server would warn that people lack them.
    fn check_dependencies_and_share(&mut self) {
        let graph = Graph::new(self.published.values().map(|each| &each.publication), &self.workspace);
        for name in graph.dependencies_first() {
            let Published { publication, row, .. } = &self.published[name];
            let row = &mut self.rows[*row];
            for unmet in graph.unmet(publication) {
                row.remark(unmet.finding_for(&publication.report.name).message);
            }
            if !self.options.dry_run {
                share(self.client, self.options, row);
            }
        }
    }
}

fn share(client: &ApiClient, import: &Import, row: &mut Row) {
    let channel = import.as_author.as_ref().and_then(|own| own.channel.clone());
    match publish::share(client, &row.name, &import.audiences, channel) {
        Ok(shared) => {
            if row.status == Status::Unchanged && !shared.anew.is_empty() {
                row.remark(format!("newly shared with {}", shared.anew.join(", ")));
            }
            row.warnings = shared.warnings;
        }
        Err(error) => row.fail(format!("It is published, but could not be shared: {error:#}")),
    }
}

/// `None` for what is not there, or not the caller's to see.
fn unless_denied<T>(answer: Result<T>) -> Result<Option<T>> {
    let is_denied = |problem: &Problem| matches!(problem.status, 403 | 404);
    match answer {
        Err(error) if error.downcast_ref().is_some_and(is_denied) => Ok(None),
        answer => answer.map(Some),
    }
}
