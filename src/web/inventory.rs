//! From a host or a package to the versions that name it, and to those who were sent them.

use askama::Template;
use axum::{extract::Query, response::Response};
use serde::Deserialize;

use super::{
    context::PageContext,
    filters,
    frame::{Frame, show},
};
use crate::{
    platform::{
        error::Result,
        paging::{Page, Paging},
    },
    reports::{
        exposure::{Exposure, Progress},
        inventory::{self, CAVEAT, ExposedRecipient, InventoryQuery, Occurrences},
    },
};

const ROWS: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Question {
    /// `host` or `package`.
    kind: String,
    q: String,
    cursor: Option<String>,
    /// The cursor of the second list.
    sent: Option<String>,
}

#[derive(Template)]
#[template(path = "inventory.html")]
struct Inventory {
    frame: Frame,
    question: Question,
    answer: Option<(Occurrences, Page<ExposedRecipient>)>,
}

pub async fn page(context: PageContext, Query(question): Query<Question>) -> Result<Response> {
    context.signed_in()?;
    let mut frame = Frame::new(&context, "Inventory").await?;
    let mut answer = None;
    if !question.q.trim().is_empty() {
        match ask(&context, &question).await {
            Ok(found) => answer = Some(found),
            Err(error) if error.status.is_client_error() => frame = frame.with_error(&error),
            Err(error) => return Err(error),
        }
    }
    show(&Inventory { frame, question, answer })
}

async fn ask(context: &PageContext, question: &Question) -> Result<(Occurrences, Page<ExposedRecipient>)> {
    let wanted = Some(question.q.clone());
    let query = match question.kind.as_str() {
        "package" => InventoryQuery { host: None, package: wanted },
        _ => InventoryQuery { host: wanted, package: None },
    };
    let condition = query.condition()?;
    let paging = |cursor: &Option<String>| Paging { cursor: cursor.clone(), limit: Some(ROWS) };
    let versions = inventory::search(context.db(), &context.caller, &condition, &paging(&question.cursor)).await?;
    let recipients =
        inventory::recipients(context.snapshots(), &context.caller, &condition, &paging(&question.sent)).await?;
    Ok((versions, recipients))
}
