//! A plugin's pages, and the head that they share.

pub mod evidence;
pub mod files;
pub mod overview;
pub mod recall;
pub mod review;
pub mod rollout;
pub mod share;
pub mod skill;
pub mod usage;
pub mod versions;

use serde::Deserialize;

use super::{context::PageContext, frame::escaped};
use crate::{
    catalog::browse::{self, PluginView, VersionView},
    clients::{ClientId, ClientInfo},
    package::{name::PluginName, version::VersionNumber},
    platform::error::Result,
};

#[derive(Deserialize)]
pub struct Address {
    name: String,
    version: Option<String>,
    #[serde(default)]
    path: String,
}

impl Address {
    fn number(&self) -> &str {
        self.version.as_deref().unwrap_or_default()
    }

    /// A path below the workspace.
    fn of_version(&self, rest: &str) -> String {
        format!("/plugins/{}/versions/{}{rest}", self.name, escaped(self.number()))
    }

    fn of_versions(&self) -> String {
        format!("/plugins/{}/versions", self.name)
    }
}

pub struct Head {
    pub plugin: PluginView,
    /// The one asked for, or else the one that stands for the plugin.
    pub version: VersionView,
    pub tab: &'static str,
    pub icon: Icon,
    pub url: String,
    pub version_url: String,
    pub may_manage: bool,
    pub may_download: bool,
    /// Those that can load it, of those that the workspace serves.
    pub clients: Vec<ClientId>,
    workspace: String,
    /// For a visitor who is not signed in.
    public_feed: Option<String>,
}

impl Head {
    pub(super) async fn load(
        context: &PageContext,
        name: &str,
        number: Option<&str>,
        tab: &'static str,
    ) -> Result<Self> {
        let plugin = browse::plugin(context.db(), &context.caller, name).await?;
        let number = number.map_or_else(|| plugin.summary.version.to_string(), String::from);
        let version = browse::version(context.registry(), &context.caller, name, &number, None).await?;
        let report = &version.report;
        let may_download = context.caller.download(name, &number).is_ok();
        let workspace = &context.caller.snapshot.workspace;
        let public_feed = format!("{}/public.git", context.registry().public_url.workspace(&workspace.name));
        Ok(Self {
            icon: Icon::of(
                context,
                &report.name,
                &report.version,
                report.contents.icon.as_deref().filter(|_| may_download),
            ),
            url: format!("{}/plugins/{name}", context.base),
            version_url: version_url(context, &report.name, &report.version),
            may_manage: context.caller.managed_plugin(name).is_ok(),
            may_download,
            clients: plugin.summary.clients.intersection(workspace.clients).clients().collect(),
            workspace: workspace.name.clone(),
            public_feed: context.caller.member().is_none().then_some(public_feed),
            tab,
            plugin,
            version,
        })
    }

    /// A client finds a newly shared plugin only in a fresh copy of the feed.
    pub fn install(&self, client: &ClientInfo) -> String {
        let ClientInfo { program, refresh, install, .. } = client;
        let name = &self.plugin.summary.name;
        let workspace = &self.workspace;
        let feed = match &self.public_feed {
            Some(url) => format!("add {url}"),
            None => format!("{refresh} {workspace}"),
        };
        format!("{program} plugin marketplace {feed}\n{program} plugin {install} {name}@{workspace}")
    }
}

/// The plugin's own, or its initial on one of the stylesheet's tints.
pub struct Icon {
    pub url: Option<String>,
    pub initial: char,
    pub tint: u8,
}

impl Icon {
    pub fn of(context: &PageContext, name: &PluginName, version: &VersionNumber, path: Option<&str>) -> Self {
        let image = path.filter(|path| files::image_type(path).is_some());
        Self {
            url: image.map(|path| format!("{}/raw/{}", version_url(context, name, version), escaped(path))),
            initial: name.as_str().chars().next().unwrap_or_default().to_ascii_uppercase(),
            tint: name.as_str().bytes().fold(0, |sum, byte| (sum + byte) % 8),
        }
    }
}

fn version_url(context: &PageContext, name: &PluginName, version: &VersionNumber) -> String {
    format!("{}/plugins/{name}/versions/{}", context.base, escaped(version))
}
