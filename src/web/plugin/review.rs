//! A held version: why it waits, how it differs, and the decision.

use askama::Template;
use axum::{
    extract::{Path, Query},
    response::Response,
};

use super::{Address, Head};
use crate::{
    catalog::{
        diff::{self, Diff, DiffOptions, Omission},
        lifecycle::Decision,
        review::{
            decision::{self, Ruling},
            details::{self, ReviewDetails},
        },
    },
    platform::error::Result,
    web::{
        admin,
        context::PageContext,
        filters,
        form::Form,
        frame::{Frame, show},
    },
};

#[derive(Template)]
#[template(path = "plugin/review.html")]
struct Review {
    frame: Frame,
    head: Head,
    review: ReviewDetails,
    diff: Diff,
    needs_another_reviewer: bool,
}

pub async fn page(
    context: PageContext,
    Path(at): Path<Address>,
    Query(options): Query<DiffOptions>,
) -> Result<Response> {
    let caller = &context.caller;
    let review = details::of(context.db(), caller, &at.name, at.number()).await?;
    let head = Head::load(&context, &at.name, Some(at.number()), "versions").await?;
    let Some(review) = review else {
        return Ok(context.redirect(&at.of_version("")));
    };
    let pending = &review.pending;
    let options = DiffOptions {
        since: pending.since.clone().map(String::from),
        build: pending.build.clone().map(String::from),
        ..options
    };
    let publisher = caller.snapshot.member_named(&pending.published_by);
    show(&Review {
        frame: Frame::new(&context, format!("Review · {}", at.name)).await?,
        diff: diff::between(context.registry(), caller, &at.name, at.number(), &options).await?,
        needs_another_reviewer: publisher
            .is_some_and(|publisher| decision::needs_another_reviewer(caller, publisher.id)),
        head,
        review,
    })
}

pub async fn decide(Path(at): Path<Address>, form: Form) -> Result<Response> {
    let name = &at.name;
    let number = at.number();
    form.caller().plugin(name)?;
    form.caller().as_reviewer()?;
    let ruling = if form.fields.is_checked("approve") { Ruling::Approve } else { Ruling::Reject };
    let caller = form.cautious_caller();
    let decision = Decision { reason: Some(form.fields.text("reason").into()) };
    let decided = decision::decide(form.context.snapshots(), &caller, ruling, name, number, decision).await;
    let back = if decided.is_ok() && !caller.is_dry_run() { "/admin/review".into() } else { at.of_version("/review") };
    let question = admin::review::question(ruling, &format!("{name} {number}"));
    form.ask(&caller, question, &back, decided.map(|decided| decided.in_words(name))).await
}
