//! The commands that read the catalog.

use anyhow::Result;
use reqwest::Method;

use super::{
    output::{Output, Text},
    report, time,
};
use crate::{
    api::plugins::CatalogPage,
    api_client::ApiClient,
    catalog::browse::{PluginSummary, PluginView, VersionView},
    platform::{
        paging::Page,
        words::{shorten, wire_name},
    },
    sharing::{
        listings::{PluginSettings, PluginUpdate},
        maintainers::Unmaintained,
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List or search the plugins that you can see
    List {
        words: Vec<String>,
        /// Instead, those that no active member maintains; for an admin or an auditor
        #[arg(long, conflicts_with = "words")]
        unmaintained: bool,
    },
    /// List a plugin so that members can ask for it, or say where its faults are reported
    Edit {
        plugin: String,
        #[command(flatten)]
        update: PluginUpdate,
    },
    /// Show a plugin's versions, or with a version, all that it holds and can do
    Show {
        plugin: String,
        version: Option<String>,
        /// Compare its powers with this version's
        #[arg(long, value_name = "VERSION", requires = "version")]
        since: Option<String>,
    },
}

impl Command {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<()> {
        match self {
            Self::List { unmaintained: true, .. } => {
                output.show(&client.list::<Unmaintained>(&["unmaintained"], &[])?, |text, page| {
                    let rows = page.items.iter().map(|plugin| [plugin.name.to_string(), plugin.former.join(", ")]);
                    text.table(
                        ["PLUGIN", "WAS MAINTAINED BY"],
                        rows,
                        "Every plugin has an active maintainer, or a mirror.",
                    );
                })
            }
            Self::List { words, .. } => {
                let query = [("q", &*words.join(" "))];
                let Page { items, next } = client.list(&["plugins"], &query)?;
                let first: CatalogPage =
                    client.send(client.request(Method::GET, &["plugins"]).query(&query).query(&[("limit", 1)]))?;
                output.show(&CatalogPage { items, next, listed: first.listed }, |text, page| {
                    catalog(text, &page.items);
                    let listed = page
                        .listed
                        .iter()
                        .map(|plugin| format!("{}: {}", plugin.name, shorten(&plugin.description, 90)));
                    report::section(text, "You can ask for these, with plugyard ask NAME --reason WHY", listed);
                });
            }
            Self::Edit { plugin, update } => output.show(
                &client.call_with(Method::PATCH, &["plugins", &plugin], &update)?,
                |text, settings: &PluginSettings| {
                    text.line(match settings.listed {
                        true => format!(
                            "{plugin} is listed: members see its name, description and maintainers, and can ask for it."
                        ),
                        false => format!("{plugin} is not listed: only those who get it know of it."),
                    });
                    settings.issues_url.iter().for_each(|url| text.line(format!("Its faults are reported at {url}")));
                },
            ),
            Self::Show { plugin, version: None, .. } => {
                output.show(&client.call(Method::GET, &["plugins", &plugin])?, overview)
            }
            Self::Show { plugin, version: Some(version), since } => {
                let request = client.request(Method::GET, &["plugins", &plugin, "versions", &version]);
                output.show(&client.send(request.query(&[("since", since)]))?, details);
            }
        }
        Ok(())
    }
}

fn catalog(text: &mut Text, plugins: &[PluginSummary]) {
    let rows = plugins.iter().map(|plugin| {
        let in_feed = if plugin.in_feed { "yes" } else { "no" };
        [plugin.name.to_string(), plugin.version.to_string(), in_feed.into(), shorten(&plugin.about.description, 70)]
    });
    text.table(["PLUGIN", "VERSION", "IN YOUR FEED", "DESCRIPTION"], rows, "No plugin that you can see matches.");
}

fn overview(text: &mut Text, plugin: &PluginView) {
    let PluginSummary { name, version, about, .. } = &plugin.summary;
    text.line(format!("{name}: {}", shorten(&about.description, 400)));
    plugin.summary.deprecation.iter().for_each(|notice| text.line(notice.in_words()));
    if plugin.withdrawn {
        text.line("It is withdrawn until a fixed version reaches stable.");
    }
    match &plugin.because {
        Some(because) => text.line(format!("You get {version}, as {because}.")),
        None => text.line("It is not in your feed."),
    }
    plugin.issues_url.iter().for_each(|url| text.line(format!("Report faults at {url}")));
    if let Some(maintainers) = plugin.maintainers.as_ref().filter(|maintainers| !maintainers.is_empty()) {
        text.line(format!("Maintained by {}.", maintainers.join(", ")));
    }
    text.line("");
    let rows = plugin.versions.iter().map(|each| {
        let channels = plugin.channels.iter().filter(|(_, version)| **version == each.version);
        let channels: Vec<&str> = channels.map(|(channel, _)| channel.as_str()).collect();
        let mut state = if each.deleted { "deleted".into() } else { wire_name(each.state) };
        if each.rolled_back {
            state += ", rolled back";
        }
        [each.version.to_string(), state, time::show(each.published_at), channels.join(", ")]
    });
    text.table(["VERSION", "STATE", "PUBLISHED", "CHANNELS"], rows, "");
}

fn details(text: &mut Text, version: &VersionView) {
    if version.deleted {
        return text.line(format!("This version is deleted: {}", version.reason.as_deref().unwrap_or_default()));
    }
    if version.state != crate::access::model::VersionState::Released {
        text.line(format!("This version is {}.", wire_name(version.state)));
    }
    version.rules.iter().for_each(|matched| text.line(matched.in_words()));
    report::findings(text, "", &version.report.findings);
    report::full(text, &version.report);
    if let Some(powers) = &version.power_changes {
        report::power_changes(text, powers);
    }
    if let Some(notes) = &version.notes {
        report::section(text, "Release notes", Vec::from_iter(notes.lines().map(String::from)).into_iter());
    }
    let by = version.published_by.as_ref().map(|email| format!(" by {email}")).unwrap_or_default();
    text.line("");
    text.line(format!("Published {}{by}; {}.", time::show(version.published_at), wire_name(version.state)));
    if let Some(build) = version.build.as_ref().filter(|&build| *build != version.report.version) {
        text.line(format!("It was rebuilt, and clients get it as {build}."));
    }
    version.reason.iter().for_each(|reason| text.line(format!("Reason: {reason}")));

    version.mirror.iter().for_each(|mirror| text.line(format!("Mirror: {mirror}")));
    if let Some(origin) = &version.origin {
        text.line(format!("Origin: {origin} {}", version.origin_commit.as_deref().unwrap_or("")));
    }
    for (label, value) in version.provenance.iter().flat_map(|job| job.facts()) {
        text.line(format!("{label}: {value}"));
    }
    text.line(format!("SHA-256: {}", version.sha256));
}
