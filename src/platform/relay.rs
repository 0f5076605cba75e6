//! Lets a program that knows nothing of the guard on outside requests, such as git, fetch through it.
//!
//! The program is given URLs on loopback, and never sees a real address or the credential. Each request, and each
//! redirect, is made by [`Outbound`].

use std::{
    collections::HashMap,
    net::Ipv4Addr,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use bytesize::ByteSize;
use futures::stream;
use tokio::{net::TcpListener, task::JoinHandle, time::timeout};
use url::{Origin, Url};

use super::{
    error::{Code, Error, Result},
    outbound::{self, Outbound},
    random_hex,
};

const PASSED_HEADERS: [&str; 5] = ["accept", "authorization", "content-encoding", "content-type", "git-protocol"];
const LARGEST_REQUEST: usize = 16 << 20;
const MOST_REDIRECTS: usize = 5;
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const LONGEST_TRANSFER: Duration = Duration::from_secs(3600);

/// It stops when it is dropped.
pub struct Relay {
    link: Arc<Link>,
    server: JoinHandle<()>,
}

/// An `Authorization` header, and the only origin that is sent it.
pub struct Authorization {
    pub origin: Origin,
    pub header: HeaderValue,
}

/// What the users of a relay hold.
pub struct Link {
    outbound: Arc<Outbound>,
    authorization: Option<Authorization>,
    port: u16,
    /// Other users of this machine can reach the port.
    secret: String,
    limit: ByteSize,
    relayed: AtomicU64,
    /// Git asks a repository that has moved for its refs, and sends all further requests to where it was led.
    moved: Mutex<HashMap<String, String>>,
    failure: Mutex<Option<String>>,
}

impl Relay {
    /// `limit` bounds all answers together.
    pub async fn start(outbound: Arc<Outbound>, authorization: Option<Authorization>, limit: ByteSize) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let link = Arc::new(Link {
            outbound,
            authorization,
            port: listener.local_addr()?.port(),
            secret: random_hex(16)?,
            limit,
            relayed: AtomicU64::new(0),
            moved: Mutex::default(),
            failure: Mutex::default(),
        });
        let router = Router::new().fallback(answer).with_state(link.clone());
        let server = tokio::spawn(async move { drop(axum::serve(listener, router).await) });
        Ok(Self { link, server })
    }

    pub fn link(&self) -> Arc<Link> {
        self.link.clone()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Link {
    /// Further parts of a path, and a query, may be put after it.
    pub fn url_for(&self, target: &str) -> String {
        format!("http://127.0.0.1:{}/{}/{}", self.port, self.secret, hex::encode(target.trim_end_matches('/')))
    }

    /// Why the last request failed, which says more than the program that made it can.
    pub fn take_failure(&self) -> Option<String> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn note(&self, failure: &Error) {
        *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(failure.message.clone());
    }

    /// The URL that `url_for` was given, and what was put after it.
    fn target_of(&self, request: &Request) -> Option<(String, String)> {
        let (secret, rest) = request.uri().path_and_query()?.as_str().strip_prefix('/')?.split_once('/')?;
        aws_lc_rs::constant_time::verify_slices_are_equal(secret.as_bytes(), self.secret.as_bytes()).ok()?;
        let (target, suffix) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        Some((String::from_utf8(hex::decode(target).ok()?).ok()?, suffix.into()))
    }

    async fn fetch(&self, base: &str, suffix: &str, request: Request) -> Result<reqwest::Response> {
        let (parts, body) = request.into_parts();
        let body = to_bytes(body, LARGEST_REQUEST).await.map_err(|_| failed("The request is too large."))?;
        let present = self.moved.lock().unwrap_or_else(PoisonError::into_inner).get(base).cloned();
        let first = Url::parse(&format!("{}{suffix}", present.as_deref().unwrap_or(base)));
        let first = first.map_err(|_| failed("It is no http or https URL."))?;
        let mut url = first.clone();
        for _ in 0..=MOST_REDIRECTS {
            let headers = self.headers_for(&url, &first, &parts.headers);
            let response = self.send(&parts.method, &url, headers, body.clone()).await?;
            let location = response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection());
            let Some(next) = location.and_then(|location| url.join(location.to_str().ok()?).ok()) else {
                if let Some(present) = url.as_str().strip_suffix(suffix).filter(|_| !suffix.is_empty()) {
                    self.moved.lock().unwrap_or_else(PoisonError::into_inner).insert(base.into(), present.into());
                }
                return successful(response, &url);
            };
            if url.scheme() == "https" && next.scheme() != "https" {
                return Err(failed("It redirects from https to plain http."));
            }
            url = next;
        }
        Err(failed("It redirects too often."))
    }

    fn headers_for(&self, url: &Url, first: &Url, given: &HeaderMap) -> HeaderMap {
        let passed = given.iter().filter(|(name, _)| PASSED_HEADERS.contains(&name.as_str()));
        let mut headers: HeaderMap = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
        if url.origin() != first.origin() {
            headers.remove(header::AUTHORIZATION);
        }
        if let Some(own) = self.authorization.as_ref().filter(|own| own.origin == url.origin()) {
            headers.entry(header::AUTHORIZATION).or_insert_with(|| own.header.clone());
        }
        headers
    }

    async fn send(&self, method: &Method, url: &Url, headers: HeaderMap, body: Bytes) -> Result<reqwest::Response> {
        let send = async {
            let request = self.outbound.request(method.clone(), url.as_str()).await?;
            let sent = outbound::send(request.headers(headers).body(body).timeout(LONGEST_TRANSFER));
            timeout(LONGEST_SILENCE, sent).await.map_err(|_| failed("It gave no answer in time."))?
        };
        send.await.map_err(|error| failed(format!("{}: {}", url.origin().ascii_serialization(), error.message)))
    }

    async fn next_piece(&self, response: &mut reqwest::Response) -> Result<Option<Bytes>> {
        let piece = timeout(LONGEST_SILENCE, response.chunk()).await.ok().and_then(|piece| piece.ok());
        let piece = piece.ok_or_else(|| failed("The download broke off."))?;
        let size = piece.as_ref().map_or(0, |piece| piece.len() as u64);
        if self.relayed.fetch_add(size, Ordering::Relaxed) + size > self.limit.0 {
            return Err(failed(format!("It sends more than {}, the limit for one run.", self.limit)));
        }
        Ok(piece)
    }
}

async fn answer(State(link): State<Arc<Link>>, request: Request) -> Response {
    let Some((base, suffix)) = link.target_of(&request) else { return StatusCode::NOT_FOUND.into_response() };
    let Ok(response) = link.fetch(&base, &suffix, request).await.inspect_err(|error| link.note(error)) else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    let kind = response.headers().get(header::CONTENT_TYPE).cloned();
    let pieces = stream::try_unfold((link, response), |(link, mut response)| async move {
        let piece = link.next_piece(&mut response).await.inspect_err(|error| link.note(error))?;
        Ok::<_, Error>(piece.map(|piece| (piece, (link, response))))
    });
    (kind.map(|kind| [(header::CONTENT_TYPE, kind)]), Body::from_stream(pieces)).into_response()
}

/// The body of a refusal is not passed on, so the relay cannot be used to read one.
fn successful(response: reqwest::Response, url: &Url) -> Result<reqwest::Response> {
    let advice = match response.status().as_u16() {
        200..300 => return Ok(response),
        401 | 403 | 404 => " Check the URL, and if it is private, the credential.",
        _ => "",
    };
    Err(failed(format!("{} answered {}.{advice}", url.origin().ascii_serialization(), response.status())))
}

fn failed(message: impl Into<String>) -> Error {
    Code::TargetFailed.because(message)
}
