//! What a member's, group's or collection's plugins take of Codex's skill list.

use askama::Template;
use axum::{
    extract::{Path, Query},
    response::Response,
};

use super::{
    filters,
    frame::{Frame, show},
    visit::Visit,
};
use crate::{
    access::model::SkillBudget,
    platform::error::Result,
    usage::budget::{self, Budget, Extent},
};

#[derive(Template)]
#[template(path = "budget.html")]
struct Page {
    frame: Frame,
    subject: String,
    extent: Extent,
    budget: Budget,
}

pub async fn page(
    visit: Visit,
    Path((_, subject)): Path<(String, String)>,
    Query(extent): Query<Extent>,
) -> Result<Response> {
    let budget = budget::of(visit.db(), &visit.caller, &subject, extent).await?;
    show(&Page { frame: Frame::new(&visit, "Context budget").await?, subject, extent, budget })
}
