//! The first release's command fails on an enum value that it does not know, so it is sent the nearest that it does.

use axum::{
    body::{Body, to_bytes},
    extract::Request,
    http::{HeaderMap, header},
    middleware::Next,
    response::Response,
};
use serde_json::Value;

use crate::platform::error::{Error, Result};

/// The field, today's value, and what that command is told.
const NEAREST: [(&str, &str, &str); 4] = [
    ("state", "blocked", "rejected"),
    ("state", "superseded", "rejected"),
    ("kind", "fetched_code", "script"),
    ("health", "disconnected", "never_connected"),
];
const KNOWN_EVENTS: [&str; 6] = ["publish", "hold", "approval", "promotion", "recall", "grant"];

pub fn is_caller(headers: &HeaderMap) -> bool {
    headers.get(header::USER_AGENT).is_some_and(|agent| agent == "plugyard/0.1.0")
}

pub async fn in_its_words(request: Request, next: Next) -> Result<Response> {
    let is_caller = is_caller(request.headers());
    let response = next.run(request).await;
    if !is_caller || response.headers().get(header::CONTENT_TYPE).is_none_or(|kind| kind != "application/json") {
        return Ok(response);
    }
    let (mut parts, body) = response.into_parts();
    let mut answer = serde_json::from_slice(&to_bytes(body, usize::MAX).await.map_err(Error::internal)?)?;
    reword(&mut answer);
    parts.headers.remove(header::CONTENT_LENGTH);
    Ok(Response::from_parts(parts, Body::from(answer.to_string())))
}

fn reword(answer: &mut Value) {
    match answer {
        Value::Array(items) => items.iter_mut().for_each(reword),
        Value::Object(fields) => {
            for (field, today, nearest) in NEAREST {
                if let Some(value) = fields.get_mut(field).filter(|value| *value == today) {
                    *value = nearest.into();
                }
            }
            if let Some(Value::Array(events)) = fields.get_mut("events") {
                events.retain(|event| KNOWN_EVENTS.iter().any(|known| event == known));
            }
            // An audit entry's details are plain data to it.
            fields.iter_mut().filter(|(field, _)| *field != "details").for_each(|(_, value)| reword(value));
        }
        _ => {}
    }
}
