//! A plugin's versions and channels, and the difference between two versions.

use askama::Template;
use axum::{
    extract::{Path, Query},
    response::Response,
};
use serde::Deserialize;

use super::{Address, Head};
use crate::{
    access::model::{Plugin, STABLE, Target, VersionState},
    catalog::{
        browse::VersionSummary,
        diff::{self, Diff, DiffOptions, Omission},
    },
    package::version::VersionNumber,
    platform::error::Result,
    web::{
        context::PageContext,
        filters,
        frame::{Frame, show},
        pager::{ListQuery, Pager},
    },
};

const ROWS: usize = 50;

#[derive(Template)]
#[template(path = "plugin/versions.html")]
struct Versions {
    frame: Frame,
    head: Head,
    /// For a maintainer.
    channels: Vec<Channel>,
    pager: Pager,
}

impl Versions {
    /// The deprecation's message and successor, as its form shows them.
    fn notice(&self) -> (&str, &str) {
        let notice = self.head.plugin.summary.deprecation.as_ref();
        notice.map_or(("", ""), |notice| (&notice.message, notice.successor.as_ref().map_or("", |name| name.as_str())))
    }
}

struct Channel {
    name: String,
    version: VersionNumber,
    /// Where a rollback would go.
    before: Option<VersionNumber>,
    may_promote: bool,
    followers: Vec<String>,
}

fn channels(context: &PageContext, plugin: &Plugin) -> Vec<Channel> {
    let channels = plugin.channels.keys().filter_map(|name| {
        let version = plugin.on_channel(name)?.number.clone();
        let followers = plugin.grants.iter().filter(|grant| grant.target == Target::Channel(name.clone()));
        Some(Channel {
            name: name.clone(),
            before: plugin.before_on_channel(name).map(|before| before.number.clone()),
            may_promote: plugin.on_channel(STABLE).is_none_or(|stable| stable.number < version),
            followers: followers.map(|grant| context.caller.snapshot.audience_name(grant.audience)).collect(),
            version,
        })
    });
    channels.collect()
}

pub async fn page(context: PageContext, Path(at): Path<Address>, Query(list): Query<ListQuery>) -> Result<Response> {
    let head = Head::load(&context, &at.name, None, "versions").await?;
    let channels = context.caller.managed_plugin(&at.name).map(|plugin| channels(&context, plugin)).unwrap_or_default();
    let pager = Pager::new(list.page, head.plugin.versions.len(), ROWS);
    show(&Versions { frame: Frame::new(&context, format!("Versions · {}", at.name)).await?, head, channels, pager })
}

#[derive(Deserialize)]
pub struct DiffQuery {
    version: Option<String>,
}

#[derive(Template)]
#[template(path = "plugin/diff.html")]
struct Comparison {
    frame: Frame,
    head: Head,
    diff: Diff,
}

impl Comparison {
    fn comparable(&self) -> &[VersionSummary] {
        &self.head.plugin.versions
    }

    fn since(&self) -> String {
        self.diff.since.as_ref().map(ToString::to_string).unwrap_or_default()
    }
}

pub async fn diff(
    context: PageContext,
    Path(at): Path<Address>,
    Query(later): Query<DiffQuery>,
    Query(mut options): Query<DiffOptions>,
) -> Result<Response> {
    let head = Head::load(&context, &at.name, later.version.as_deref(), "versions").await?;
    if options.since.is_none() && options.build.is_none() {
        options.since = head.plugin.version_before(&head.version.report.version).map(ToString::to_string);
    }
    options.since.take_if(|since| since.is_empty());
    let number = head.version.report.version.to_string();
    let diff = diff::between(context.registry(), &context.caller, &at.name, &number, &options).await?;
    show(&Comparison { frame: Frame::new(&context, format!("Changes · {}", at.name)).await?, head, diff })
}

impl Versions {
    /// This page's, highest first.
    fn rows(&self) -> &[VersionSummary] {
        &self.head.plugin.versions[self.pager.places()]
    }

    /// This page's, and the two that the form starts with.
    fn comparable(&self) -> Vec<&VersionSummary> {
        let pair = self.pair_to_compare();
        let is_chosen = |each: &VersionSummary| pair.contains(&&each.version);
        let all = self.head.plugin.versions.iter().enumerate();
        all.filter(|(place, each)| self.pager.places().contains(place) || is_chosen(each))
            .map(|(_, each)| each)
            .collect()
    }

    /// Those that are not deleted, highest first.
    fn kept(&self) -> impl DoubleEndedIterator<Item = &VersionNumber> {
        self.head.plugin.versions.iter().filter(|each| !each.deleted).map(|each| &each.version)
    }

    /// What the version in this row is compared with.
    fn before(&self, row: usize) -> Option<&VersionSummary> {
        let (own, lower) = self.head.plugin.versions[self.pager.places().start + row..].split_first()?;
        lower.iter().find(|each| !each.deleted && !own.deleted)
    }

    /// The older and the newer: the version shown with the one below it, or else with the one above.
    fn pair_to_compare(&self) -> [&VersionNumber; 2] {
        let shown = &self.head.version.report.version;
        match self.head.plugin.version_before(shown) {
            Some(lower) => [lower, shown],
            None => [shown, self.kept().rfind(|other| *other > shown).unwrap_or(shown)],
        }
    }
}
