//! From nothing to a working client, in one paste.

use askama::Template;
use axum::{extract::Query, response::Response};
use serde::Deserialize;

use super::{
    context::PageContext,
    filters,
    form::Form,
    frame::{Frame, show},
    tokens::TokenList,
};
use crate::{
    access::resolver::Choice,
    clients::{ClientId, PerClient, connect_script::Paste, connect_updates::ProgramOffer},
    identity::connect,
    platform::error::Result,
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ConnectQuery {
    plugin: String,
}

#[derive(Template)]
#[template(path = "connect.html")]
struct Connect {
    frame: Frame,
    workspace_url: String,
    /// Those that the workspace serves.
    clients: Vec<ClientId>,
    /// What is in the caller's feed, and not installed anyway.
    offered: Vec<String>,
    defaults: Vec<String>,
    requested: String,
    downloads: Vec<String>,
    /// `None` for an anonymous visitor.
    tokens: Option<TokenList>,
}

pub async fn page(context: PageContext, Query(query): Query<ConnectQuery>) -> Result<Response> {
    let (defaults, offered): (Vec<_>, Vec<_>) = context.caller.resolver().view().partition(|choice| choice.is_default);
    let names = |choices: Vec<Choice>| choices.iter().map(|choice| choice.plugin.name.to_string()).collect();
    show(&Connect {
        frame: Frame::new(&context, "Connect").await?,
        workspace_url: context.registry().public_url.workspace(context.workspace()),
        clients: context.caller.snapshot.workspace.clients.clients().collect(),
        offered: names(offered),
        defaults: names(defaults),
        requested: query.plugin,
        downloads: context.app.connect_options.downloads().into_iter().map(|(name, _)| name).collect(),
        tokens: if context.session.is_some() { Some(TokenList::of(&context, "me").await?) } else { None },
    })
}

#[derive(Template)]
#[template(path = "paste.html")]
struct Scripts {
    frame: Frame,
    posix: String,
    powershell: String,
    /// Each client, with what it needs in its settings to update by itself.
    settings: Vec<(ClientId, Option<String>)>,
    is_scheduled: bool,
    has_authority: bool,
}

pub async fn paste(form: Form) -> Result<Response> {
    let context = &form.context;
    let requested = form.fields.text("plugin");
    let code = match connect::code(context.snapshots(), form.caller(), form.fields.text("machine")).await {
        Ok(code) => code,
        Err(error) => return form.finish("/connect", Err(error)).await,
    };
    let url = &context.registry().public_url;
    let workspace = context.workspace();
    let wanted = |client: ClientId| {
        let view = context.caller.resolver().view().filter(|choice| choice.version.build.offered_to[client]);
        let wanted = view.filter(|choice| choice.is_default || choice.plugin.name.as_str() == requested);
        wanted.map(|choice| choice.plugin.name.to_string()).collect()
    };
    let downloads_url = format!("{url}/-/downloads");
    let has_downloads = !context.app.connect_options.downloads().is_empty();
    let paste = Paste {
        workspace_url: &url.workspace(workspace),
        redeem_url: &format!("{url}/api/v1/workspaces/{workspace}/connect"),
        code: &code,
        authority: context.app.connect_options.ca_certificate.as_deref(),
        marketplace: workspace,
        clients: context.caller.snapshot.workspace.clients,
        plugins: PerClient::from_fn(wanted),
        program: ProgramOffer {
            is_accepted: form.fields.is_checked("schedule"),
            downloads_url: has_downloads.then_some(&downloads_url),
        },
    };
    show(&Scripts {
        frame: Frame::quiet(context, "Connect"),
        has_authority: paste.authority.is_some(),
        posix: paste.posix(),
        powershell: paste.powershell(),
        is_scheduled: paste.program.is_accepted,
        settings: paste
            .clients
            .clients()
            .map(|client| (client, client.update_settings(workspace, &url.feed(workspace))))
            .collect(),
    })
}
