//! The CI jobs that a plugin or a service account trusts.

use askama::Template;
use axum::{extract::Path, response::Response};

use super::{
    context::PageContext,
    filters,
    form::{Form, Question},
    frame::{Frame, escaped, show},
    plugin::Head,
};
use crate::{
    identity::trust::{self, NewJob, Trust, TrustUpdate},
    platform::error::Result,
};

type Holder = Path<(String, String)>;

#[derive(Template)]
#[template(path = "plugin/trust.html")]
struct OfPlugin {
    frame: Frame,
    head: Head,
    trust: Trust,
    holder: String,
}

#[derive(Template)]
#[template(path = "admin/trust.html")]
struct OfAccount {
    frame: Frame,
    trust: Trust,
    holder: String,
}

pub async fn page(context: PageContext, Path((_, holder)): Holder) -> Result<Response> {
    let trust = trust::show(context.registry(), &context.caller, &holder).await?;
    let frame = Frame::new(&context, format!("CI · {holder}")).await?;
    match holder.starts_with("member:") || holder.ends_with('*') {
        true => show(&OfAccount { frame, trust, holder }),
        false => show(&OfPlugin { frame, head: Head::load(&context, &holder, None, "trust").await?, trust, holder }),
    }
}

pub async fn add(Path((_, holder)): Holder, form: Form) -> Result<Response> {
    trust::may_change(form.caller(), &holder)?;
    let added = async {
        let [repository, workflow, git_ref, environment, issuer] =
            ["repository", "workflow", "ref", "environment", "issuer"]
                .map(|name| form.fields.optional(name).map(String::from));
        let provider = form.fields.choice("provider")?;
        let claims = form.fields.pairs("claims", true)?;
        let new = NewJob { provider, repository, workflow, r#ref: git_ref, environment, issuer, claims };
        trust::add(form.context.registry(), form.caller(), &holder, new).await
    };
    form.finish(&page_of(&holder), added.await.map(|_| "The job is trusted.".into())).await
}

pub async fn remove(Path((_, holder)): Holder, form: Form) -> Result<Response> {
    trust::may_change(form.caller(), &holder)?;
    let caller = form.cautious_caller();
    let id = form.fields.text("id").parse().unwrap_or(0);
    let lockout =
        trust::show(form.context.registry(), form.caller(), &holder).await?.lockout_warning(1).unwrap_or_default();
    let question = Question::destructive("Stop trusting this job?", "Stop trusting")
        .apart_from_versions()
        .because(format!("The tokens that jobs hold for it now end too. {lockout}"));
    let removed = trust::remove(form.context.snapshots(), &caller, &holder, id).await;
    form.ask(&caller, question, &page_of(&holder), removed.map(|_| "That job is no longer trusted.".into())).await
}

pub async fn require(Path((_, holder)): Holder, form: Form) -> Result<Response> {
    trust::may_change(form.caller(), &holder)?;
    let update = TrustUpdate { required: form.fields.is_checked("required") };
    let saved = trust::require(form.context.snapshots(), form.caller(), &holder, update).await;
    form.finish(&page_of(&holder), saved.map(|_| "Saved.".into())).await
}

fn page_of(holder: &str) -> String {
    format!("/trust/{}", escaped(holder))
}
