//! Errors as RFC 9457 problem documents.

use axum::{
    Extension, Json,
    body::to_bytes,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    access::not_found,
    package::report::Finding,
    platform::error::{Code, Error},
};

const MEDIA_TYPE: &str = "application/problem+json";

#[derive(Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    pub r#type: String,
    pub title: String,
    pub status: u16,
    /// Stable: match on this.
    pub code: String,
    /// Names the cause and says what to do.
    pub detail: String,
    /// Of a refused plugin.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self {
            r#type: "about:blank".into(),
            title: error.status.canonical_reason().unwrap_or_default().into(),
            status: error.status.as_u16(),
            code: error.code.into(),
            detail: error.message,
            findings: error.findings.and_then(|findings| serde_json::from_value(*findings).ok()).unwrap_or_default(),
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        // The error rides along, for the pages to show it in their own way.
        let problem = Json(Problem::from(self.clone()));
        with_status(self.status, ([(header::CONTENT_TYPE, MEDIA_TYPE)], Extension(self), problem))
    }
}

pub fn as_text(error: Error) -> Response {
    with_status(error.status, error.message + "\n")
}

/// Adds the headers that the status calls for.
pub fn with_status(status: StatusCode, body: impl IntoResponse) -> Response {
    let mut response = (status, body).into_response();
    let (name, value) = match status {
        StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, r#"Basic realm="Plugyard""#),
        StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "5"),
        _ => return response,
    };
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}

/// Gives the framework's own refusals, which are plain text, the form of all others.
pub async fn from_rejection(response: Response) -> Response {
    let kind = response.headers().get(header::CONTENT_TYPE);
    let is_ours = kind.is_some_and(|kind| !kind.as_bytes().starts_with(b"text/plain"));
    let error = match response.status() {
        status if is_ours || !status.is_client_error() => return response,
        StatusCode::METHOD_NOT_ALLOWED => Code::MethodNotAllowed.because("This URL does not take that method."),
        StatusCode::PAYLOAD_TOO_LARGE => Code::RequestTooLarge.because("The request's body is too large."),
        _ => {
            let text = to_bytes(response.into_body(), 4096).await.unwrap_or_default();
            let text = String::from_utf8_lossy(&text);
            match text.strip_prefix("Failed to deserialize query string: ") {
                Some(fault) => Code::InvalidRequest
                    .because(format!("A parameter of the URL cannot be read ({fault}). Correct it.")),
                None => Code::InvalidRequest.because(text),
            }
        }
    };
    error.into_response()
}

pub async fn no_such_route() -> Error {
    not_found("such URL. /api/openapi.json lists them all")
}
