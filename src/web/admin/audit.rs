//! The audit log, filtered, on a page or as a file.

use askama::Template;
use axum::{
    body::Body,
    extract::{Query, RawQuery},
    response::Response,
};
use futures::{StreamExt, stream};

use crate::{
    audit::{self, AuditEntry, AuditFilter},
    platform::{
        error::{Code, Error, Result},
        paging::{MAX_SIZE, Page, Paging},
    },
    web::{
        context::PageContext,
        export, filters,
        frame::{Frame, show},
    },
};

const ROWS: usize = 50;

#[derive(Template)]
#[template(path = "admin/audit.html")]
struct Log {
    frame: Frame,
    filter: AuditFilter,
    query: String,
    page: Page<AuditEntry>,
}

pub async fn page(context: PageContext, RawQuery(query): RawQuery, Query(paging): Query<Paging>) -> Result<Response> {
    let (filter, query) = filter(query)?;
    let page = audit::list(context.db(), &context.caller, &filter, &Paging { limit: Some(ROWS), ..paging }).await?;
    show(&Log { frame: Frame::new(&context, "Audit log").await?, filter, query, page })
}

/// Streamed a page at a time, however long the log is.
pub async fn export(context: PageContext, RawQuery(query): RawQuery) -> Result<Response> {
    let (filter, _) = filter(query)?;
    let name = format!("{}-audit", context.workspace());
    let read = move |cursor: Option<String>| {
        let context = context.clone();
        let filter = filter.clone();
        async move { audit::list(context.db(), &context.caller, &filter, &Paging { cursor, limit: Some(MAX_SIZE) }).await }
    };
    // Read before the answer starts, so that a refusal is one.
    let first = read(None).await?;
    let rest = stream::try_unfold(first.next, move |cursor| {
        let page = cursor.map(|cursor| read(Some(cursor)));
        async move {
            let Some(page) = page else { return Ok::<_, Error>(None) };
            page.await.map(|page| Some((audit::csv_lines(page.items), page.next)))
        }
    });
    let start = [audit::csv_head(), audit::csv_lines(first.items)];
    Ok(export::download(&name, Body::from_stream(stream::iter(start.map(Ok)).chain(rest))))
}

/// A form sends the fields that are left empty too. Returns the query without them.
fn filter(query: Option<String>) -> Result<(AuditFilter, String)> {
    let query = query.unwrap_or_default();
    let given = query.split('&').filter(|pair| !pair.ends_with('=') && !pair.starts_with("cursor="));
    let query = given.collect::<Vec<_>>().join("&");
    let uri = format!("/?{query}").parse().map_err(Error::internal)?;
    let Query(filter) = Query::try_from_uri(&uri).map_err(|wrong| Code::InvalidRequest.because(wrong.body_text()))?;
    Ok((filter, query))
}
