//! Single sign-on, and the directory's token.

use askama::Template;
use axum::response::Response;

use crate::{
    identity::{
        directory::{self, DirectoryView},
        sign_on::{self, SignOn, allowed_issuer},
    },
    platform::error::Result,
    web::{
        context::PageContext,
        filters,
        form::{Form, Question},
        frame::{Frame, show},
    },
};

const PAGE: &str = "/admin/sign-on";

#[derive(Template)]
#[template(path = "admin/sign_on.html")]
struct Page {
    frame: Frame,
    redirect_uri: String,
    is_set_up: bool,
    awaits_allowing: bool,
    trusts_addresses: bool,
    settings: SignOn,
    directory: DirectoryView,
}

impl Page {
    async fn of(context: &PageContext, directory: DirectoryView) -> Result<Response> {
        let view = sign_on::show(context.registry(), &context.caller).await?;
        let frame = Frame::new(context, "Sign-on").await?;
        let is_set_up = view.settings.is_some();
        show(&Self {
            frame,
            redirect_uri: view.redirect_uri,
            is_set_up,
            awaits_allowing: view.awaits_allowing,
            trusts_addresses: view.trust_addresses,
            settings: view.settings.unwrap_or_default(),
            directory,
        })
    }

    fn group_map(&self) -> String {
        self.settings.group_map.iter().map(|(value, group)| format!("{value} = {group}\n")).collect()
    }
}

pub async fn page(context: PageContext) -> Result<Response> {
    Page::of(&context, directory::show(context.registry(), &context.caller).await?).await
}

pub async fn save(form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let fields = &form.fields;
    let saved = async {
        let settings = SignOn {
            issuer: fields.text("issuer").into(),
            client_id: fields.text("client_id").into(),
            client_secret: fields.optional("client_secret").map(Into::into),
            scopes: fields.words("scopes"),
            domains: fields.words("domains"),
            groups_claim: fields.optional("groups_claim").map(Into::into),
            group_map: fields.pairs("group_map", false)?,
            passwords: Some(!fields.is_checked("only")),
            trust_addresses: Some(fields.is_checked("trust_addresses")),
        };
        sign_on::set(form.context.registry(), &form.caller().as_admin()?, settings).await
    };
    let notice = saved.await.map(|view| format!("Single sign-on is saved. {}", view.warnings.join(" ")));
    form.finish(PAGE, notice).await
}

pub async fn allow_issuer(form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let caller = form.cautious_caller();
    let issuer = form.fields.text("allowed");
    let question = Question::destructive(format!("Let {issuer} sign people in?"), "Allow")
        .because("Whoever runs it can then sign in as any member, admins too.");
    let allowed = allowed_issuer::allow(form.context.snapshots(), &caller.as_admin()?, issuer).await;
    form.ask(&caller, question, PAGE, allowed.map(|()| format!("{issuer} now signs people in."))).await
}

pub async fn remove(form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let caller = form.cautious_caller();
    let question = Question::destructive("Switch single sign-on off?", "Switch off")
        .because("Passwords work again. Whoever has none will need a link from an admin.");
    let removed = sign_on::remove(form.context.snapshots(), &caller.as_admin()?).await;
    form.ask(&caller, question, PAGE, removed.map(|_| "Single sign-on is off.".into())).await
}

pub async fn connect_directory(form: Form) -> Result<Response> {
    if directory::show(form.context.registry(), form.caller()).await?.connected {
        let caller = form.cautious_caller();
        if caller.is_dry_run() {
            let question = Question::destructive("Replace the SCIM token?", "Replace")
                .because("Your directory is shut out until it has the new one.");
            return form.ask(&caller, question, PAGE, Ok(String::new())).await;
        }
    }
    Page::of(&form.context, directory::connect(form.context.registry(), &form.caller().as_admin()?).await?).await
}

pub async fn disconnect_directory(form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let caller = form.cautious_caller();
    let question = Question::destructive("Disconnect the directory?", "Disconnect")
        .because("Members and groups stay as they are, and nobody is deactivated when they leave.");
    let removed = directory::disconnect(form.context.snapshots(), &caller.as_admin()?).await;
    form.ask(&caller, question, PAGE, removed.map(|_| "The directory is disconnected.".into())).await
}
