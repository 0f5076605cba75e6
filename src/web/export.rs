//! A CSV file, as a download.

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};

/// `name` is made of slugs and version numbers.
pub fn download(name: &str, content: impl Into<Body>) -> Response {
    let disposition = format!("attachment; filename=\"{name}.csv\"");
    let headers = [(header::CONTENT_TYPE, "text/csv; charset=utf-8"), (header::CONTENT_DISPOSITION, &disposition)];
    (headers, content.into()).into_response()
}
