//! The commands that move channels, and take versions back.

use anyhow::{Context, Result, bail};
use reqwest::Method;

use super::{confirm::Confirm, output::Output};
use crate::{
    access::model::{Deprecation, STABLE},
    api::Removal,
    api_client::ApiClient,
    catalog::{
        browse::PluginView,
        channels::{ChannelMove, ChannelTarget},
        deletion::Deletion,
        lifecycle::{Decision, Recall, StateChange},
    },
    package::name::PluginName,
};

#[derive(clap::Args)]
pub struct Release {
    pub plugin: String,
    pub version: String,
    #[command(flatten)]
    pub confirm: Confirm,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Point a channel at a version, or delete it
    Channel {
        plugin: String,
        channel: String,
        #[arg(required_unless_present = "delete")]
        version: Option<String>,
        /// Delete the channel and its history; its followers then get what stable gives
        #[arg(long, conflicts_with = "version")]
        delete: bool,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// Give everyone on stable the version that is on beta
    Promote {
        plugin: String,
        #[arg(long, value_name = "CHANNEL", default_value = "beta")]
        from: String,
        #[arg(long, value_name = "CHANNEL", default_value = STABLE)]
        to: String,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// Take a channel back to the version that it had before
    Rollback {
        plugin: String,
        #[arg(long, default_value = STABLE)]
        channel: String,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// Take a version off its channels; pins keep it
    Yank {
        #[command(flatten)]
        release: Release,
        #[arg(long)]
        reason: Option<String>,
        /// Put it back
        #[arg(long, conflicts_with = "reason")]
        undo: bool,
    },
    /// Take a version from everyone, pinned or not, for good
    Recall {
        #[command(flatten)]
        release: Release,
        #[arg(long)]
        reason: String,
        /// Give the plugin to nobody until a fixed version reaches stable, which also unloads it in Claude Code
        #[arg(long)]
        withdraw: bool,
    },
    /// Delete a plugin's files for good, as for a leaked secret; its version numbers stay taken
    Delete {
        plugin: String,
        /// [default: every version, and the plugin's grants]
        version: Option<String>,
        #[arg(long)]
        reason: String,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// End a withdrawal without a new version
    Restore {
        plugin: String,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// Tell everyone who gets a plugin that it is deprecated
    Deprecate {
        plugin: String,
        #[arg(required_unless_present = "undo")]
        message: Option<String>,
        /// The plugin to use instead
        #[arg(long, value_name = "PLUGIN", value_parser = |raw: &str| PluginName::try_from(raw.to_owned()))]
        successor: Option<PluginName>,
        /// Take the notice away
        #[arg(long, conflicts_with_all = ["message", "successor"])]
        undo: bool,
    },
}

impl Command {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<()> {
        let point = |plugin: &str, channel: &str, version: String, confirm: Confirm| {
            let request = client.request(Method::PUT, &["plugins", plugin, "channels", channel]);
            confirm.send(client, output, request.json(&ChannelTarget { version }), ChannelMove::in_words)
        };
        match self {
            Self::Channel { plugin, channel, version: Some(version), confirm, .. } => {
                point(&plugin, &channel, version, confirm)
            }
            Self::Channel { plugin, channel, version: None, confirm, .. } => {
                let request = client.request(Method::DELETE, &["plugins", &plugin, "channels", &channel]);
                confirm.for_what_is_final().send(client, output, request, |Removal { removed }| match removed {
                    true => format!("The {channel} channel of {plugin} is deleted."),
                    false => format!("{plugin} has no channel {channel}, so nothing changed."),
                })
            }
            Self::Promote { plugin, from, to, confirm } => {
                let view: PluginView = client.call(Method::GET, &["plugins", &plugin])?;
                let version = view
                    .channels
                    .get(&from)
                    .with_context(|| format!("the {from} channel of {plugin} has no version"))?;
                if let Some(higher) = view.channels.get(&to).filter(|&current| current > version) {
                    bail!(
                        "{to} has {higher}, which is higher than {version} on {from}; to go down, use plugyard channel"
                    );
                }
                point(&plugin, &to, version.to_string(), confirm)
            }
            Self::Rollback { plugin, channel, confirm } => {
                let request = client.request(Method::POST, &["plugins", &plugin, "channels", &channel, "rollback"]);
                confirm.send(client, output, request, ChannelMove::in_words)
            }
            Self::Yank { release, reason, undo } => release.decide(
                client,
                output,
                if undo { Method::DELETE } else { Method::POST },
                "yank",
                &Decision { reason },
            ),
            Self::Recall { mut release, reason, withdraw } => {
                release.confirm = release.confirm.for_what_is_final();
                release.decide(client, output, Method::POST, "recall", &Recall { reason, withdraw })
            }
            Self::Delete { plugin, version, reason, confirm } => {
                let what = version
                    .as_ref()
                    .map_or(format!("every version of {plugin}"), |number| format!("{plugin} {number}"));
                let confirm = confirm.for_loss_of(&what, output)?;
                let version = version.iter().flat_map(|version| ["versions", version]);
                let path: Vec<&str> = ["plugins", &plugin].into_iter().chain(version).collect();
                let request = client.request(Method::DELETE, &path).json(&Decision { reason: Some(reason) });
                confirm.send(client, output, request, |deleted: &Deletion| deleted.in_words(&plugin))
            }
            Self::Restore { plugin, confirm } => {
                let request = client.request(Method::DELETE, &["plugins", &plugin, "withdrawal"]);
                confirm.send(client, output, request, |Removal { removed }| match removed {
                    true => format!("{plugin} is given out again."),
                    false => format!("{plugin} was not withdrawn, so nothing changed."),
                })
            }
            Self::Deprecate { plugin, message, successor, .. } => {
                let path = ["plugins", &plugin, "deprecation"];
                let notice = message.map(|message| Deprecation { message, successor });
                let answer: serde_json::Value = match &notice {
                    Some(notice) => client.call_with(Method::PUT, &path, notice)?,
                    None => client.call(Method::DELETE, &path)?,
                };
                output.show(&answer, |text, _| {
                    text.line(notice.map_or(format!("{plugin} is not deprecated."), |notice| notice.in_words()))
                });
                Ok(())
            }
        }
    }
}

impl Release {
    pub fn decide(
        self,
        client: &ApiClient,
        output: Output,
        method: Method,
        verb: &str,
        body: &impl serde::Serialize,
    ) -> Result<()> {
        let Self { plugin, version, confirm } = self;
        let request = client.request(method, &["plugins", &plugin, "versions", &version, verb]).json(body);
        confirm.send(client, output, request, |changed: &StateChange| {
            let next = if verb == "recall" {
                format!(" See who had it: plugyard report sent {plugin} {version}")
            } else {
                String::new()
            };
            changed.in_words(&plugin) + &next
        })
    }
}
