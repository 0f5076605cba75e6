//! Skills on demand, what is used, and the defaults that are not.

use askama::Template;
use axum::{extract::Query, response::Response};

use crate::{
    clients::companion::{NAME, mcp_url},
    mcp::companion::{self, CompanionTerms},
    platform::error::Result,
    reports::uses::{
        self, CAVEAT, SkillUses, UsesQuery,
        unused::{self, UnusedDefaults},
    },
    sharing::defaults,
    web::{
        context::PageContext,
        day_chart::DayChart,
        filters,
        form::Form,
        frame::{Frame, show},
    },
};

const PAGE: &str = "/admin/skills";
const MOST_USED: usize = 20;

#[derive(Template)]
#[template(path = "admin/skills.html")]
struct Skills {
    frame: Frame,
    mcp_url: String,
    has_companion: bool,
    days: u16,
    chart: DayChart,
    most_used: Vec<SkillUses>,
    unused: UnusedDefaults,
}

pub async fn page(context: PageContext, Query(query): Query<UsesQuery>) -> Result<Response> {
    let caller = &context.caller;
    caller.may_audit("see this page")?;
    let db = context.app.with_uses_written().await?;
    let mut most_used = uses::totals(db, caller, &query).await?;
    most_used.truncate(MOST_USED);
    let daily = uses::of_workspace_by_day(db, caller, &query).await?;
    show(&Skills {
        frame: Frame::new(&context, "Skills").await?,
        mcp_url: mcp_url(&context.registry().public_url.workspace(context.workspace())),
        has_companion: caller.snapshot.plugins.contains_key(NAME),
        days: query.days,
        chart: DayChart::new(query.first_day(caller)?, query.days, daily),
        most_used,
        unused: unused::list(db, caller).await?,
    })
}

pub async fn publish_companion(form: Form) -> Result<Response> {
    let terms = CompanionTerms { share: form.fields.all("share").map(Into::into).collect() };
    let published = companion::publish(&form.context.app, &form.caller().as_admin()?, terms).await;
    form.finish(PAGE, published.map(|published| published.in_words())).await
}

pub async fn stop_default(form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let name = form.fields.text("plugin");
    let stopped = defaults::stop(form.context.snapshots(), form.caller(), name).await;
    form.finish(PAGE, stopped.map(|was_default| defaults::in_words(name, was_default))).await
}
