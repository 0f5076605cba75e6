//! Skills on demand: a workspace as an MCP server. It serves text, runs nothing, and keeps no session.
//!
//! That is the smallest form of streamable HTTP: one JSON-RPC message in, and one out.

pub mod companion;
mod tools;

use axum::{
    Json,
    body::Body,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    access::Caller,
    clients::companion::NAME,
    http::{App, extract::small_body},
    platform::error::Result,
};

/// The latest first.
const PROTOCOLS: [&str; 2] = ["2025-11-25", "2025-06-18"];
const LARGEST_MESSAGE: usize = 256 << 10;

/// It is in every prompt. Codex shows only its first 250 characters.
const INSTRUCTIONS: &str = "Your company's skills: procedures for its tools and workflows, none of them installed. \
    Before you start a task that may have one, call search_skills with the request. Then load_skill, and follow it.";

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

#[derive(Deserialize)]
struct Message {
    /// A notification has none.
    id: Option<Value>,
    /// An answer has none.
    method: Option<String>,
    #[serde(default)]
    params: Value,
}

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(serve_mcp))
}

/// The workspace's MCP server, with the tools `search_skills`, `load_skill` and `read_skill_file`
#[utoipa::path(post, path = "/{ws}/mcp", tag = "skills", request_body = Object,
    responses((status = OK, body = Object), (status = ACCEPTED), (status = BAD_REQUEST, body = Object)))]
async fn serve_mcp(State(app): State<App>, caller: Caller, body: Body) -> Result<Response> {
    caller.needs_no_limit()?;
    let Ok(message) = serde_json::from_slice::<Value>(&small_body(body, LARGEST_MESSAGE).await?) else {
        return Ok(
            (StatusCode::BAD_REQUEST, failure(Value::Null, PARSE_ERROR, "The body is not JSON.")).into_response()
        );
    };
    let Some(message) = Some(message).filter(Value::is_object).and_then(|message| Message::deserialize(message).ok())
    else {
        return Ok((StatusCode::BAD_REQUEST, failure(Value::Null, INVALID_REQUEST, "Send one JSON-RPC message."))
            .into_response());
    };
    let Some((id, method)) = message.id.zip(message.method) else { return Ok(StatusCode::ACCEPTED.into_response()) };
    let result = match method.as_str() {
        "initialize" => introduction(&message.params),
        "ping" => json!({}),
        "tools/list" => tools::list(),
        "tools/call" => match tools::call(&app, &caller, &message.params).await {
            Some(result) => result,
            None => return Ok(failure(id, INVALID_PARAMS, "There is no such tool.").into_response()),
        },
        _ => return Ok(failure(id, METHOD_NOT_FOUND, "This server has only tools.").into_response()),
    };
    Ok(Json(json!({ "jsonrpc": "2.0", "id": id, "result": result })).into_response())
}

fn introduction(asked: &Value) -> Value {
    let protocol = PROTOCOLS.into_iter().find(|protocol| asked["protocolVersion"] == *protocol);
    json!({
        "protocolVersion": protocol.unwrap_or(PROTOCOLS[0]),
        "capabilities": { "tools": {} },
        "serverInfo": { "name": NAME, "version": env!("CARGO_PKG_VERSION") },
        "instructions": INSTRUCTIONS,
    })
}

fn failure(id: Value, code: i32, message: &str) -> Json<Value> {
    Json(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }))
}
