//! Everyone's tokens, and the jobs that need none.

use askama::Template;
use axum::{extract::Query, response::Response};
use serde::Deserialize;

use crate::{
    identity::{
        tokens::{self, OwnedToken},
        trust,
    },
    platform::error::Result,
    web::{
        context::PageContext,
        filters,
        frame::{Frame, escaped, show},
        pager::{ListQuery, Pager},
    },
};

const ROWS: usize = 100;

#[derive(Deserialize)]
pub struct NewPattern {
    /// How the plugins' names start.
    start: Option<String>,
}

#[derive(Template)]
#[template(path = "admin/tokens.html")]
struct Tokens {
    frame: Frame,
    query: String,
    tokens: Vec<OwnedToken>,
    pager: Pager,
    patterns: Vec<String>,
}

pub async fn page(
    context: PageContext,
    Query(list): Query<ListQuery>,
    Query(new): Query<NewPattern>,
) -> Result<Response> {
    let mut tokens = tokens::all(context.snapshots(), &context.caller).await?;
    if let Some(start) = new.start {
        return Ok(context.redirect(&format!("/trust/{}*", escaped(start.trim().trim_end_matches('*')))));
    }
    tokens.retain(|owned| list.matches(&owned.member) || list.matches(&owned.token.name));
    let (tokens, pager) = list.page_of(tokens, ROWS);
    let patterns = trust::patterns(context.db(), context.caller.snapshot.workspace.id).await?;
    show(&Tokens { frame: Frame::new(&context, "Tokens").await?, query: list.q, tokens, pager, patterns })
}
