//! The workspace's settings.

use askama::Template;
use axum::{
    http::header,
    response::{IntoResponse, Response},
};

use crate::{
    access::settings::{ReviewPolicy, SkillBudget},
    catalog::quota::{self, StorageUsage},
    clients::{ClientId, PerClient},
    declared,
    evidence::keys::{self, SigningKey},
    identity::workspaces::{self, WorkspaceUpdate, WorkspaceView},
    platform::error::Result,
    web::{
        context::PageContext,
        filters,
        form::{Form, Question},
        frame::{Frame, show},
    },
};

#[derive(Template)]
#[template(path = "admin/settings.html")]
struct Settings {
    frame: Frame,
    workspace: WorkspaceView,
    usage: StorageUsage,
    keys: Vec<SigningKey>,
}

pub async fn page(context: PageContext) -> Result<Response> {
    let usage = quota::show(context.db(), &context.caller).await?;
    let workspace = workspaces::show(context.registry(), &context.caller);
    let keys = keys::list(context.db(), &context.registry().keyring).await?;
    show(&Settings { frame: Frame::new(&context, "Settings").await?, workspace, usage, keys })
}

pub async fn save(form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let before = &form.caller().snapshot.workspace;
    let fields = &form.fields;
    let public_sharing = fields.is_checked("public_sharing");
    let force_remove = fields.is_checked("force_remove");
    let review = fields.choice("review")?.unwrap_or(before.review);
    let is_chosen = |client: ClientId| {
        !client.info().is_optional || fields.all("client").any(|program| program == client.info().program)
    };
    let clients = PerClient::from_fn(is_chosen);
    let warnings = [
        (
            clients != before.clients,
            "Every feed changes, so Codex reinstalls its plugins once, and asks again about their hooks.",
        ),
        (
            before.review != ReviewPolicy::Off && review == ReviewPolicy::Off,
            "New versions will go out unreviewed. Those that are held stay held.",
        ),
        (before.public_sharing && !public_sharing, "Whoever gets a plugin only because it is public loses it."),
        (!before.public_sharing && public_sharing, "Every grant to the public counts again."),
        (!before.force_remove && force_remove, "Claude Code will delete the data of each plugin that leaves a feed."),
    ];
    let warnings: Vec<&str> = warnings.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect();
    let caller = form.cautious_caller_if(!warnings.is_empty());
    let update = WorkspaceUpdate {
        display_name: Some(fields.text("display_name").into()),
        public_sharing: Some(public_sharing),
        force_remove_deleted_plugins: Some(force_remove),
        review: Some(review),
        member_publishing: Some(fields.is_checked("member_publishing")),
        clients: Some(clients.clients().collect()),
        count_uses: Some(fields.is_checked("count_uses")),
        skill_budget: fields
            .choice("basis")?
            .map(|basis| SkillBudget { basis, size: fields.text("size").parse().unwrap_or(0) }),
    };
    let updated = workspaces::update(form.context.registry(), &caller.as_admin()?, update).await;
    let question = Question::destructive("Change the settings?", "Save").because(warnings.join(" "));
    form.ask(&caller, question, "/admin/settings", updated.map(|_| "The settings are saved.".into())).await
}

pub async fn dump(context: PageContext) -> Result<Response> {
    let file = declared::text::dump(context.registry(), &context.caller, false).await?;
    let disposition = format!("attachment; filename=\"{}.toml\"", context.workspace());
    Ok(([(header::CONTENT_TYPE, "application/toml"), (header::CONTENT_DISPOSITION, &disposition)], file)
        .into_response())
}
