//! A version's bill of materials and signed statement, as downloads.

use axum::{
    Json,
    extract::Path,
    http::header,
    response::{IntoResponse, Response},
};
use serde::Serialize;

use super::Address;
use crate::{
    evidence,
    platform::error::Result,
    web::{context::PageContext, frame::escaped},
};

pub async fn sbom(context: PageContext, Path(at): Path<Address>) -> Result<Response> {
    let sbom = evidence::sbom::of(context.registry(), &context.caller, &at.name, at.number()).await?;
    Ok(download(&at, "cdx.json", sbom))
}

pub async fn attestation(context: PageContext, Path(at): Path<Address>) -> Result<Response> {
    let envelope = evidence::attestation::of(context.registry(), &context.caller, &at.name, at.number()).await?;
    Ok(download(&at, "intoto.json", envelope))
}

fn download(at: &Address, ending: &str, content: impl Serialize) -> Response {
    let disposition = format!("attachment; filename=\"{}-{}.{ending}\"", at.name, escaped(at.number()));
    ([(header::CONTENT_DISPOSITION, disposition)], Json(content)).into_response()
}
