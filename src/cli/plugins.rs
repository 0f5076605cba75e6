//! The commands that read the catalog, share a plugin and move its channels.

use anyhow::Result;
use chrono::{DateTime, Utc};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    client::Client,
    output::{Output, Text, aside},
    report, time,
};
use crate::{
    api::Removal,
    catalog::{
        browse::{PluginSummary, PluginView, VersionView},
        channels::{ChannelMove, ChannelTarget},
    },
    package::report::{shorten, wire_name},
    sharing::grants::{GrantTerms, GrantView},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List or search the plugins that you can see
    List { words: Vec<String> },
    /// Show a plugin's versions, or with a version, all that it holds and can do
    Show {
        plugin: String,
        version: Option<String>,
        /// Compare its powers with this version's
        #[arg(long, value_name = "VERSION", requires = "version")]
        since: Option<String>,
    },
    /// Share a plugin, or change the terms
    Share {
        plugin: String,
        /// public, everyone, group:NAME or member:EMAIL
        audience: String,
        /// The channel to follow [default: stable]
        #[arg(long, conflicts_with = "pin")]
        channel: Option<String>,
        /// Give this version, and no later one
        #[arg(long, value_name = "VERSION")]
        pin: Option<String>,
        /// Mark it as a default install
        #[arg(long)]
        default: bool,
        /// As 30d, 12h or 2030-01-31
        #[arg(long, value_name = "WHEN", value_parser = time::parse)]
        expires: Option<DateTime<Utc>>,
    },
    /// Take a grant back
    Unshare { plugin: String, audience: String },
    /// List who a plugin is shared with
    Grants { plugin: String },
    /// Point a channel at a version, to promote or roll back
    Channel { plugin: String, channel: String, version: String },
    /// Who may publish and share a plugin
    #[command(subcommand)]
    Maintainer(MaintainerCommand),
}

#[derive(clap::Subcommand)]
pub enum MaintainerCommand {
    /// List a plugin's maintainers
    List { plugin: String },
    /// Add member:EMAIL or group:NAME
    Add { plugin: String, maintainer: String },
    /// Remove member:EMAIL or group:NAME
    Remove { plugin: String, maintainer: String },
}

impl Command {
    pub fn run(self, client: &Client, output: Output) -> Result<()> {
        match self {
            Self::List { words } => {
                output.show(&client.list(&["plugins"], &[("q", &words.join(" "))])?, |text, page| {
                    catalog(text, &page.items)
                });
            }
            Self::Show { plugin, version: None, .. } => {
                output.show(&client.call(Method::GET, &["plugins", &plugin])?, overview)
            }
            Self::Show { plugin, version: Some(version), since } => {
                let request = client.request(Method::GET, &["plugins", &plugin, "versions", &version]);
                output.show(&client.send(request.query(&[("since", since)]))?, details);
            }
            Self::Share { plugin, audience, channel, pin, default, expires } => {
                let terms = GrantTerms { channel, version: pin, default: Some(default), expires_at: expires };
                let standing: Vec<GrantView> = client.list(&["plugins", &plugin, "grants"], &[])?.items;
                let grant: GrantView =
                    client.call_with(Method::PUT, &["plugins", &plugin, "grants", &audience], &terms)?;
                if let Some(before) =
                    standing.iter().find(|before| before.audience == grant.audience && **before != grant)
                {
                    aside(format!("This replaces all of its terms. Before: {}", before.in_words()));
                }
                output.show(&grant, |text, grant| text.line(grant.in_words()));
            }
            Self::Unshare { plugin, audience } => {
                let removal = client.call(Method::DELETE, &["plugins", &plugin, "grants", &audience])?;
                output.show(&removal, |text, Removal { removed }| match removed {
                    true => text.line(format!(
                        "Took {plugin} back from {audience}. Whoever has no other grant loses it at their next sync."
                    )),
                    false => text.line(format!(
                        "{audience} has no grant of {plugin}, so nothing changed. See: plugyard grants {plugin}"
                    )),
                });
            }
            Self::Grants { plugin } => {
                output
                    .show(&client.list(&["plugins", &plugin, "grants"], &[])?, |text, page| grants(text, &page.items));
            }
            Self::Channel { plugin, channel, version } => {
                let moved = client.call_with(
                    Method::PUT,
                    &["plugins", &plugin, "channels", &channel],
                    &ChannelTarget { version },
                )?;
                output.show(&moved, |text, ChannelMove { channel, version, previous }| {
                    let before = previous.iter().filter(|&previous| previous != version);
                    let before: String = before.map(|previous| format!(" (it was {previous})")).collect();
                    text.line(format!("The {channel} channel of {plugin} gives {version}{before}."));
                });
            }
            Self::Maintainer(command) => command.run(client, output)?,
        }
        Ok(())
    }
}

impl MaintainerCommand {
    fn run(self, client: &Client, output: Output) -> Result<()> {
        let (Self::List { plugin } | Self::Add { plugin, .. } | Self::Remove { plugin, .. }) = &self;
        let (method, maintainer) = match &self {
            Self::List { .. } => {
                let view: PluginView = client.call(Method::GET, &["plugins", plugin])?;
                output.show(&json!({ "items": view.maintainers }), |text, _| {
                    let rows = view.maintainers.iter().flatten().map(|who| [who.clone()]);
                    text.table(["MAINTAINER"], rows, "It has no maintainer that you can see.");
                });
                return Ok(());
            }
            Self::Add { maintainer, .. } => (Method::PUT, maintainer),
            Self::Remove { maintainer, .. } => (Method::DELETE, maintainer),
        };
        let verb = if method == Method::PUT { "maintains" } else { "does not maintain" };
        let answer: Value = client.call(method, &["plugins", plugin, "maintainers", maintainer])?;
        output.show(&answer, |text, _| text.line(format!("{maintainer} {verb} {plugin}.")));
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
    match &plugin.because {
        Some(because) => text.line(format!("You get {version}, as {because}.")),
        None => text.line("It is not in your feed."),
    }
    if let Some(maintainers) = plugin.maintainers.as_ref().filter(|maintainers| !maintainers.is_empty()) {
        text.line(format!("Maintained by {}.", maintainers.join(", ")));
    }
    text.line("");
    let rows = plugin.versions.iter().map(|each| {
        let channels = plugin.channels.iter().filter(|(_, version)| **version == each.version);
        let channels: Vec<&str> = channels.map(|(channel, _)| channel.as_str()).collect();
        [each.version.to_string(), wire_name(each.state), time::show(each.published_at), channels.join(", ")]
    });
    text.table(["VERSION", "STATE", "PUBLISHED", "CHANNELS"], rows, "");
}

fn details(text: &mut Text, version: &VersionView) {
    report::findings(text, "", &version.report.findings);
    report::full(text, &version.report);
    if let Some(powers) = &version.power_changes {
        report::power_changes(text, powers);
    }
    let by = version.published_by.as_ref().map(|email| format!(" by {email}")).unwrap_or_default();
    text.line("");
    text.line(format!("Published {}{by}; {}.", time::show(version.published_at), wire_name(version.state)));
    if let Some(origin) = &version.origin {
        text.line(format!("Origin: {origin} {}", version.origin_commit.as_deref().unwrap_or("")));
    }
    text.line(format!("SHA-256: {}", version.sha256));
}

fn grants(text: &mut Text, grants: &[GrantView]) {
    let rows = grants.iter().map(|grant| {
        let follows = grant.channel.clone().unwrap_or_else(|| "a pin".into());
        let gives = grant.gives.as_ref().map_or("nothing".into(), ToString::to_string);
        let default = if grant.default { "yes" } else { "no" };
        [grant.audience.clone(), follows, gives, default.into(), time::show_expiry(grant.expires_at)]
    });
    let empty = "Only its maintainers have it. Share it with: plugyard share PLUGIN AUDIENCE";
    text.table(["AUDIENCE", "FOLLOWS", "GIVES", "DEFAULT", "EXPIRES"], rows, empty);
}
