//! Webhooks, and one's deliveries.

use askama::Template;
use axum::{
    extract::{Path, Query},
    response::Response,
};
use serde_json::json;

use crate::{
    access::topic::Topic,
    platform::{
        error::{Code, Result},
        paging::{Page, Paging},
    },
    web::{
        context::PageContext,
        filters,
        form::{Form, Question},
        frame::{Frame, show},
    },
    webhooks::{self, Delivery, NewWebhook, Webhook},
};

const LIST: &str = "/admin/webhooks";

#[derive(Template)]
#[template(path = "admin/webhooks.html")]
struct Webhooks {
    frame: Frame,
    webhooks: Vec<Webhook>,
}

pub async fn list(context: PageContext) -> Result<Response> {
    let webhooks = webhooks::list(context.db(), &context.caller).await?;
    show(&Webhooks { frame: Frame::new(&context, "Webhooks").await?, webhooks })
}

#[derive(Template)]
#[template(path = "admin/webhook.html")]
struct Log {
    frame: Frame,
    webhook: Webhook,
    log: Page<Delivery>,
}

pub async fn page(
    context: PageContext,
    Path((_, id)): Path<(String, i64)>,
    Query(paging): Query<Paging>,
) -> Result<Response> {
    let webhook = webhooks::find(context.db(), &context.caller, id).await?;
    let log = webhooks::log(context.db(), &context.caller, id, &paging).await?;
    show(&Log { frame: Frame::new(&context, "Webhook").await?, webhook, log })
}

pub async fn create(form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let created = async {
        let events = serde_json::from_value::<Vec<_>>(json!(Vec::from_iter(form.fields.all("event"))))
            .ok()
            .filter(|events| !events.is_empty());
        let events = events.ok_or_else(|| Code::InvalidRequest.because("Choose at least one event."))?;
        // Its name keeps it from being stored with a form that failed.
        let url = form.fields.text("secret_url").into();
        let new = NewWebhook { url, format: form.fields.choice("format")?.unwrap_or_default(), events };
        webhooks::create(form.context.registry(), &form.caller().as_admin()?, new).await
    };
    match created.await {
        Ok(webhook) => {
            show(&Log { frame: Frame::quiet(&form.context, "Webhook"), webhook, log: Page::whole(Vec::new()) })
        }
        Err(error) => form.finish(LIST, Err(error)).await,
    }
}

pub async fn test(Path((_, id)): Path<(String, i64)>, form: Form) -> Result<Response> {
    let delivery = webhooks::test(form.context.registry(), form.caller(), id).await?;
    let words = delivery.in_words();
    let outcome = if delivery.delivered { Ok(words) } else { Err(Code::TargetFailed.because(words)) };
    form.finish(&format!("{LIST}/{id}"), outcome).await
}

pub async fn remove(Path((_, id)): Path<(String, i64)>, form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let caller = form.cautious_caller();
    let question = Question::destructive("Remove this webhook?", "Remove")
        .apart_from_versions()
        .because("Its log goes too, and what is waiting is never sent.");
    let removed = webhooks::remove(form.context.snapshots(), &caller.as_admin()?, id).await;
    form.ask(&caller, question, LIST, removed.map(|_| "The webhook is removed.".into())).await
}
