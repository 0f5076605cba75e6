//! The workspace's settings.

use askama::Template;
use axum::{
    http::header,
    response::{IntoResponse, Response},
};

use crate::{
    access::settings::{ReviewPolicy, SkillBudget},
    catalog::quota::{self, StorageUsage},
    clients::PerClient,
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
    let switch = |name| fields.was_changed(name).then(|| fields.is_checked(name));
    let budget =
        fields.choice("basis")?.map(|basis| SkillBudget { basis, size: fields.text("size").parse().unwrap_or(0) });
    let clients = PerClient::from_fn(|client| match client.info().is_optional {
        true => switch(client.info().program).unwrap_or(before.clients[client]),
        false => true,
    });
    let update = WorkspaceUpdate {
        display_name: fields.was_changed("display_name").then(|| fields.text("display_name").into()),
        public_sharing: switch("public_sharing"),
        force_remove_deleted_plugins: switch("force_remove"),
        review: fields.choice("review")?.filter(|_| fields.was_changed("review")),
        member_publishing: switch("member_publishing"),
        count_uses: switch("count_uses"),
        clients: (clients != before.clients).then(|| clients.clients().collect()),
        skill_budget: budget.filter(|_| fields.was_changed("basis") || fields.was_changed("size")),
    };
    let public_sharing = update.public_sharing.unwrap_or(before.public_sharing);
    let force_remove = update.force_remove_deleted_plugins.unwrap_or(before.force_remove);
    let review = update.review.unwrap_or(before.review);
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
