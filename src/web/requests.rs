//! The inbox of requests, one's own with their answers, and the page of a plugin that can be asked for.

use askama::Template;
use axum::{
    extract::{Path, Query},
    response::Response,
};

use super::{
    audiences,
    context::PageContext,
    filters,
    form::{Form, Question},
    frame::{Frame, show},
};
use crate::{
    catalog::lifecycle::Decision,
    platform::{
        error::Result,
        paging::{Page, Paging},
        words::wire_name,
    },
    requests::{
        self, RequestState, RequestView, answering,
        asking::{self, NewRequest},
    },
    sharing::listings::{self, ListedPlugin},
};

const PAGE: &str = "/requests";

#[derive(Template)]
#[template(path = "requests.html")]
struct Requests {
    frame: Frame,
    inbox: Vec<RequestView>,
    others: Page<RequestView>,
}

pub async fn page(context: PageContext, Query(paging): Query<Paging>) -> Result<Response> {
    let session = context.signed_in()?;
    let caller = &context.caller;
    if let Some(member) = caller.member().filter(|_| session.viewing_as.is_none()) {
        requests::mark_answers_seen(context.db(), member.id).await?;
    }
    let inbox = requests::inbox(context.db(), caller).await?;
    let mut others = requests::list(context.db(), caller, None, &paging).await?;
    others.items.retain(|request| inbox.iter().all(|waiting| waiting.id != request.id));
    show(&Requests { frame: Frame::new(&context, "Requests").await?, inbox, others })
}

#[derive(Template)]
#[template(path = "listed.html")]
struct Listed {
    frame: Frame,
    plugin: ListedPlugin,
}

/// In place of the page of a plugin that the visitor cannot see.
pub async fn listed(context: &PageContext, name: &str) -> Result<Response> {
    let plugin = listings::named(context.db(), &context.caller, name).await?;
    show(&Listed { frame: Frame::new(context, name).await?, plugin })
}

pub async fn ask(form: Form) -> Result<Response> {
    form.caller().as_asker()?;
    let fields = &form.fields;
    let audience = fields.optional("for").map(|typed| audiences::audience(form.caller(), typed));
    let new = NewRequest::for_wish(fields.text("wish"), audience, fields.words("only"), fields.text("reason").into());
    let asked = asking::ask(form.context.snapshots(), form.caller(), new).await;
    form.finish(PAGE, asked.map(|request| format!("You have asked for {}. The answer will show here.", request.what())))
        .await
}

pub async fn answer(Path((_, id)): Path<(String, i64)>, form: Form) -> Result<Response> {
    let registry = form.context.registry();
    let request = requests::find(&registry.db, form.caller(), id).await?;
    let verb = form.fields.text("verb");
    if verb != "withdraw" {
        answering::check_is_addressed(&request, form.caller())?;
    }
    let caller = form.cautious_caller_if(verb == "approve");
    let decision = Decision { reason: Some(form.fields.text("note").into()) };
    let answered = match verb {
        "approve" => answering::approve(registry, &caller, id, decision).await,
        "withdraw" => asking::withdraw(&registry.snapshots, &caller, id).await,
        _ => answering::decline(registry, &caller, id, decision).await,
    };
    let mut question = Question::new(format!("Approve the request for {}?", request.what()), "Approve");
    if request.url.is_some() {
        question = question.apart_from_versions().because(format!(
            "A new mirror then follows it, under the workspace's review and rules. {} alone gets its plugins.",
            request.asked_by
        ));
    }
    let outcome =
        answered.map(|request| format!("The request for {} is {}.", request.what(), wire_name(request.state)));
    form.ask(&caller, question, PAGE, outcome).await
}
