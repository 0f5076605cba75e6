//! The versions that wait for a review, and who may give it.

use askama::Template;
use axum::response::Response;

use crate::{
    access::model::{Duty, ReviewPolicy},
    catalog::review::{
        self, PendingReview,
        decision::{self, Batch, HeldVersion, Ruling},
    },
    platform::{
        error::Result,
        words::{count, wire_name},
    },
    sharing::duties::{self, DutyView},
    web::{
        audiences,
        context::PageContext,
        filters,
        form::{Form, Question},
        frame::{Frame, show},
    },
};

const PAGE: &str = "/admin/review";

#[derive(Template)]
#[template(path = "admin/review.html")]
struct Queue {
    frame: Frame,
    policy: ReviewPolicy,
    queue: Vec<PendingReview>,
    duties: Vec<DutyView>,
}

pub async fn page(context: PageContext) -> Result<Response> {
    let queue = review::queue(context.db(), &context.caller).await?;
    let policy = context.caller.snapshot.workspace.review;
    let duties = duties::list(&context.caller)?;
    show(&Queue { frame: Frame::new(&context, "Review").await?, policy, queue, duties })
}

pub async fn decide(form: Form) -> Result<Response> {
    form.caller().as_reviewer()?;
    let fields = &form.fields;
    let ticked: Vec<&str> = fields.all("version").collect();
    let versions = ticked.iter().filter_map(|ticked| ticked.split_once(' '));
    let versions = versions.map(|(plugin, version)| HeldVersion { plugin: plugin.into(), version: version.into() });
    let batch = Batch { versions: versions.collect(), reason: Some(fields.text("reason").into()) };
    let ruling = if fields.is_checked("approve") { Ruling::Approve } else { Ruling::Reject };
    let caller = form.cautious_caller();
    let decided = decision::decide_all(form.context.snapshots(), &caller, ruling, batch).await;
    let question = question(ruling, &count(ticked.len(), "version")).because(format!("{}.", ticked.join(", ")));
    form.ask(&caller, question, PAGE, decided.map(|decided| decided.in_words())).await
}

pub fn question(ruling: Ruling, what: &str) -> Question {
    match ruling {
        Ruling::Approve => Question::new(format!("Approve {what}?"), "Approve"),
        Ruling::Reject => Question::destructive(format!("Reject {what} for good?"), "Reject"),
    }
}

pub async fn set_duty(form: Form) -> Result<Response> {
    let admin = form.caller().as_admin()?;
    let duty = form.fields.choice("duty")?.unwrap_or(Duty::Reviewer);
    let who = audiences::audience(form.caller(), form.fields.text("who"));
    let has_it = !form.fields.is_checked("remove");
    let changed = duties::set(form.context.snapshots(), &admin, duty, &who, has_it).await;
    let done = format!("{who} is {} among the {}s.", if has_it { "now" } else { "no longer" }, wire_name(duty));
    form.finish(PAGE, changed.map(|_| done)).await
}
