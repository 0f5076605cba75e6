//! The ordinary plugin that connects the clients to the workspace's MCP server.

use std::fs::File;

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    access::{Caller, model::VersionState, permission::Admin},
    catalog::publish::{self, Outcome, Publication, PublishOptions},
    clients::{
        ClientId,
        companion::{McpServer, NAME, mcp_url},
        connect_script,
    },
    http::App,
    platform::{
        error::{Code, Error, Result},
        words::wire_name,
    },
    sharing::{
        self,
        grants::{self, GrantTerms, GrantView},
    },
};

/// By which a later update knows the plugin of this name for its own.
const ORIGIN: &str = "plugyard companion";

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CompanionTerms {
    /// The audiences to make it a default for.
    pub share: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PublishedCompanion {
    #[serde(flatten)]
    pub publication: Publication,
    /// All that it has now.
    pub grants: Vec<GrantView>,
}

impl PublishedCompanion {
    pub fn in_words(&self) -> String {
        let Publication { outcome, state, report, .. } = &self.publication;
        let version = &report.version;
        let mut sentences = vec![match (outcome, state) {
            (_, VersionState::Held) => format!("{NAME} {version} is held until a reviewer approves it."),
            (Outcome::Unchanged, VersionState::Released) => format!("{NAME} {version} is up to date."),
            (_, VersionState::Released) => format!("Published {NAME} {version}."),
            (_, state) => format!("{NAME} {version} is {}, and so given to nobody.", wire_name(state)),
        }];
        sentences.extend(self.grants.iter().map(GrantView::in_words));
        sentences.join(" ")
    }
}

/// Publishes a new version only where its files differ, as after an upgrade or a change of address.
pub async fn publish(app: &App, admin: &Admin, terms: CompanionTerms) -> Result<PublishedCompanion> {
    let registry = &app.registry;
    let caller = admin.caller();
    for audience in &terms.share {
        sharing::audience(caller, audience)?;
    }
    let earlier = caller.snapshot.plugins.get(NAME).map_or(&[][..], |plugin| &plugin.versions);
    // A deleted version no longer says where it came from.
    let take_over = earlier.iter().max_by_key(|version| version.id).is_some_and(|latest| latest.is_deleted);
    // A number that was taken back cannot be given out again.
    let taken_back = earlier.iter().filter(|version| !version.is_good() && version.state != VersionState::Held).count();
    let options = PublishOptions { revise: true, take_over, origin: Some(ORIGIN.into()), ..PublishOptions::default() };
    let archive = archive(
        tempfile::tempfile_in(&registry.scratch)?,
        &registry.public_url.workspace(&caller.snapshot.workspace.name),
        &format!("1.0.{taken_back}"),
    )?;
    let publication = publish::publish(registry.clone(), caller.clone(), options, archive).await.map_err(explain)?;

    let caller = caller.refreshed(&registry.snapshots).await?;
    for audience in &terms.share {
        let plugin = caller.plugin(NAME)?;
        let grant = plugin
            .grant_to(sharing::audience(&caller, audience)?)
            .map(|grant| GrantView::of(&caller.snapshot, plugin, grant));
        let kept = grant.map_or_else(GrantTerms::default, |grant| GrantTerms {
            channel: grant.channel,
            version: grant.version.map(String::from),
            expires_at: grant.expires_at,
            default: None,
        });
        grants::put(&registry.snapshots, &caller, NAME, audience, GrantTerms { default: Some(true), ..kept }).await?;
    }
    let caller = caller.refreshed(&registry.snapshots).await?;
    let plugin = caller.plugin(NAME)?;
    let grants = plugin.grants.iter().map(|grant| GrantView::of(&caller.snapshot, plugin, grant)).collect();
    Ok(PublishedCompanion { publication, grants })
}

/// Whether the caller's feed has it.
pub fn is_given_to(caller: &Caller) -> bool {
    caller.snapshot.plugins.get(NAME).is_some_and(|plugin| caller.resolver().choice(plugin).is_some())
}

fn explain(error: Error) -> Error {
    match error.is(Code::OriginDiffers) {
        true => Code::OriginDiffers.because(format!(
            "Someone has published a plugin of their own as {NAME}, which the companion must not replace."
        )),
        false => error,
    }
}

fn archive(file: File, workspace_url: &str, version: &str) -> Result<File> {
    // The file that `plugyard login` and the Connect page's paste both write.
    let token_file = connect_script::file_name(workspace_url);
    let headers_command = format!(
        r#"sed -n 's/^password=\(.*\)$/{{"Authorization":"Bearer \1"}}/p' "$HOME/.config/plugyard/{token_file}""#
    );
    let server = McpServer { url: &mcp_url(workspace_url), headers_command: &headers_command };
    let manifest = json!({
        "name": NAME,
        "version": version,
        "description": "Lets your agent find and follow any skill that is shared with you, without installing it.",
    });
    let mut tar = tar::Builder::new(file);
    for (path, content) in ClientId::ALL.iter().flat_map(|client| client.companion_files(&manifest, &server)) {
        let content = format!("{content:#}\n");
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, path, content.as_bytes())?;
    }
    Ok(tar.into_inner()?)
}
