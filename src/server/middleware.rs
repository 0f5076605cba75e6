//! What happens around every request, a page's too: the rate limits, the common headers, the log and the metrics.
//! It is one layer, since each further one costs every poll.

use std::{
    net::{IpAddr, SocketAddr},
    panic::AssertUnwindSafe,
    time::{Duration, Instant},
};

use axum::{
    extract::{ConnectInfo, MatchedPath, Request, State},
    http::{HeaderValue, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use futures::FutureExt;
use tracing::Instrument;

use crate::{
    access::Credential,
    http::{App, extract, problem, rates},
    platform::{
        error::{Code, Error, Result},
        metrics::METRICS,
        work::{self, Requester, Shares, Slots},
    },
};

/// For the costly requests that anyone can send. Each may hold a connection to the database, and some must be left.
static SIGNING_IN: Slots = Slots::new("sign-ins", Shares { all: 6, workspace: 4, caller: 3 }, Duration::from_secs(20));
const LARGEST_SIGN_IN: usize = 64 << 10;

/// As a layer of the router.
pub async fn around_route(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    around_request(&app, peer, request, |request| next.run(request)).await
}

/// Logs neither headers nor the query, which can hold secrets.
pub async fn around_request<F>(
    app: &App,
    peer: SocketAddr,
    request: Request,
    next: impl FnOnce(Request) -> F,
) -> Response
where
    F: Future<Output = Response> + Send + 'static,
{
    let start = Instant::now();
    let method = request.method().clone();
    let uri = request.uri().clone();
    let path = uri.path();
    let kind = kind_of(uri.path());
    let is_routine = matches!(kind, "git" | "health");
    let span = match is_routine {
        true => tracing::debug_span!("request", %method, path),
        false => tracing::info_span!("request", %method, path),
    };
    let answer = AssertUnwindSafe(answer(app, kind, peer, request, next)).catch_unwind().instrument(span).await;
    let mut response = match answer.unwrap_or_else(|_| Err(Error::internal("a handler panicked"))) {
        Ok(response) => response,
        Err(error) => refusal(kind, error),
    };
    let headers = response.headers_mut();
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("private, no-cache"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));

    let status = response.status().as_u16();
    let took = start.elapsed();
    METRICS.note_request(kind, status, took);
    let millis = took.as_millis() as u64;
    // Git's first try always gets a 401, and a flood must not fill the log.
    if (is_routine && matches!(status, 200 | 401)) || status == 429 {
        tracing::debug!(%method, path, status, millis, "answered");
    } else {
        tracing::info!(%method, path, status, millis, "answered");
    }
    response
}

async fn answer<F>(
    app: &App,
    kind: &str,
    peer: SocketAddr,
    request: Request,
    next: impl FnOnce(Request) -> F,
) -> Result<Response>
where
    F: Future<Output = Response> + Send + 'static,
{
    if kind == "health" {
        return Ok(next(request).await);
    }
    let sender = app.rates.sender(peer.ip(), request.headers());
    let route = request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str);
    let costly_route = rates::is_costly(request.method(), route).then_some(route);
    if let Some(delay) = app.rates.delay(&app.registry.snapshots, sender, costly_route, request.headers()) {
        // Git sends its token only after a 401, which costs no more than a 429.
        let awaits_challenge = kind == "git" && !request.headers().contains_key(header::AUTHORIZATION);
        if awaits_challenge && !route.contains("/public.git/") {
            return Err(Credential::missing());
        }
        return Ok(too_many(kind, delay.as_secs() + 1));
    }
    if costly_route.is_some() {
        let requester = anonymous_requester(app, sender, route, request.uri().path());
        return Box::pin(answer_costly(requester, request, next)).await;
    }
    // A write that is dropped would give up its turn, but keep its connection until Postgres answers.
    // A publish stops while it only computes, and sees to the rest itself.
    let is_publish = route.ends_with("/{ws}/plugins") || route.starts_with("/{ws}/publish");
    if kind != "git" && !request.method().is_safe() && !is_publish {
        return Box::pin(work::run_to_end(next(request))).await;
    }
    Ok(next(request).await)
}

/// The body is read first, so that a slow sender holds no slot.
async fn answer_costly<F>(requester: Requester, request: Request, next: impl FnOnce(Request) -> F) -> Result<Response>
where
    F: Future<Output = Response> + Send + 'static,
{
    let (parts, body) = request.into_parts();
    let body = extract::small_body(body, LARGEST_SIGN_IN).await?;
    let slot = SIGNING_IN.take(requester).await?;
    slot.run_to_end(next(Request::from_parts(parts, body.into()))).await
}

/// Callers are told apart by their address. All workspaces that do not exist count as one.
fn anonymous_requester(app: &App, sender: IpAddr, route: &str, path: &str) -> Requester {
    let name = route.split('/').zip(path.split('/')).find_map(|(pattern, part)| (pattern == "{ws}").then_some(part));
    let workspace = app.registry.snapshots.known_id(name.unwrap_or(&app.default_workspace));
    let caller = match sender {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => (address.to_bits() >> 64) as i64,
    };
    Requester::caller(workspace.map_or(0, |id| id.0), caller)
}

fn kind_of(path: &str) -> &'static str {
    match path {
        "/healthz" | "/readyz" | "/metrics" => "health",
        _ if path.starts_with("/api/") => "api",
        _ if path.starts_with("/scim/") => "scim",
        _ if path.ends_with("/info/refs") || path.ends_with("/git-upload-pack") => "git",
        _ => "page",
    }
}

fn too_many(kind: &str, seconds: u64) -> Response {
    let error = Code::RateLimited.because(format!("Too many requests. Try again in {seconds} s."));
    ([(header::RETRY_AFTER, seconds)], refusal(kind, error)).into_response()
}

fn refusal(kind: &str, error: Error) -> Response {
    if matches!(kind, "git" | "page") { problem::as_text(error) } else { error.into_response() }
}
