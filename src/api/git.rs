//! Git's smart HTTP, for reading only. Errors are plain text, which git shows where it meets one in its first request.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{FromRequestParts, MatchedPath, Path, RawQuery, State},
    http::{self, HeaderMap, HeaderValue, Method, Uri, header, request::Parts},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use tower_http::decompression::RequestDecompressionLayer;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    access::{
        Caller, Credential, Principal,
        model::{Build, Version},
        not_found,
    },
    git::{
        protocol::{self, Refs},
        request::{self, Fetch, Protocol, Request},
    },
    http::{App, extract, problem},
    package::name::is_slug,
    platform::error::{Code, Error, Result},
};

/// After decompression.
const LARGEST_REQUEST: usize = 4 << 20;
const ADVERTISEMENT: HeaderValue = HeaderValue::from_static("application/x-git-upload-pack-advertisement");
const RESULT: HeaderValue = HeaderValue::from_static("application/x-git-upload-pack-result");

/// The same two routes under each kind of repository.
macro_rules! repositories {
    ($($refs:ident $refs_path:literal $pack:ident $pack_path:literal $what:literal,)*) => {
        $(
            #[utoipa::path(get, path = $refs_path, tag = "git", summary = $what, responses((status = OK)))]
            async fn $refs(State(app): State<App>, repository: Repository, query: RawQuery, headers: HeaderMap) -> Answer {
                Ok(advertise(&app, &repository, query.0.as_deref(), &headers).await?)
            }

            #[utoipa::path(post, path = $pack_path, tag = "git", summary = $what, responses((status = OK)))]
            async fn $pack(State(app): State<App>, repository: Repository, headers: HeaderMap, body: Body) -> Answer {
                Ok(upload_pack(&app, &repository, &headers, body).await?)
            }
        )*

        pub fn routes() -> OpenApiRouter<App> {
            OpenApiRouter::new()$(.routes(routes!($refs)).routes(routes!($pack)))*.layer(RequestDecompressionLayer::new())
        }
    };
}

repositories! {
    default_refs "/info/refs" default_pack "/git-upload-pack" "The caller's feed in the default workspace",
    feed_refs "/{ws}/info/refs" feed_pack "/{ws}/git-upload-pack" "The caller's feed",
    nested_refs "/{ws}/feed.git/info/refs" nested_pack "/{ws}/feed.git/git-upload-pack"
        "The caller's feed, for clients that need two segments",
    bare_refs "/{ws}/feed/info/refs" bare_pack "/{ws}/feed/git-upload-pack" "The same, as APM records its URL",
    public_refs "/{ws}/public.git/info/refs" public_pack "/{ws}/public.git/git-upload-pack" "The public feed",
    version_refs "/{ws}/plugins/{name}/{repository}/info/refs"
        version_pack "/{ws}/plugins/{name}/{repository}/git-upload-pack" "One version",
}

type Answer = Result<Response, GitError>;

struct GitError(Error);

impl From<Error> for GitError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for GitError {
    fn into_response(self) -> Response {
        problem::as_text(self.0)
    }
}

/// One that the caller may read.
enum Repository {
    Feed(Principal),
    Build { caller: Caller, version: Arc<Version>, build: Arc<Build>, tag: String },
}

#[derive(Deserialize)]
struct Address {
    ws: Option<String>,
    name: Option<String>,
    repository: Option<String>,
}

impl FromRequestParts<App> for Repository {
    type Rejection = GitError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, GitError> {
        let address = Path::<Address>::from_request_parts(parts, app).await;
        let address = address.map_err(|rejection| Code::InvalidRequest.because(rejection.body_text()))?.0;
        let workspace = address.ws.as_deref().unwrap_or(&app.default_workspace);
        let workspace = workspace.strip_suffix(".git").unwrap_or(workspace);
        if let (Some(name), Some(repository)) = (&address.name, &address.repository) {
            return Ok(Self::version(app, workspace, name, repository, &parts.headers).await?);
        }
        let is_public =
            parts.extensions.get::<MatchedPath>().is_some_and(|path| path.as_str().contains("/public.git/"));
        if is_public && let Some(snapshot) = app.registry.snapshots.get(workspace).await? {
            return Ok(Self::Feed(Principal::Active(Caller::anonymous(snapshot))));
        }
        Ok(Self::Feed(extract::principal(app, workspace, &parts.headers).await?))
    }
}

impl Repository {
    async fn version(app: &App, workspace: &str, name: &str, repository: &str, headers: &HeaderMap) -> Result<Self> {
        let caller = app.registry.snapshots.authenticate(workspace, &extract::credential(headers)).await?.active()?;
        let number = repository.strip_suffix(".git").ok_or_else(|| not_found("such repository: its name ends in .git"));
        match number.and_then(|number| caller.download_build(name, number)) {
            Ok((version, build)) => Ok(Self::Build {
                caller: caller.clone(),
                version: version.clone(),
                build: build.clone(),
                tag: format!("{name}--v{}", build.number),
            }),
            // Git sends its token only when challenged.
            Err(_) if caller.member().is_none() => Err(Credential::missing()),
            Err(error) => Err(error),
        }
    }

    async fn refs(&self, app: &App) -> Result<Refs> {
        Ok(match self {
            Self::Feed(principal) => Refs { head: app.feeds.current(principal).await?.commit, tag: None },
            Self::Build { build, tag, .. } => Refs { head: build.commit, tag: Some(tag.clone()) },
        })
    }

    async fn fetch(&self, app: &App, fetch: &Fetch) -> Result<Response> {
        if !fetch.ends_in_pack() {
            return Ok(fetch.preamble()?.into_response());
        }
        let pack = match self {
            Self::Feed(principal) => app.feeds.fetch(principal, fetch.want).await?,
            Self::Build { caller, version, build, .. } if build.commit == fetch.want => {
                Some(app.feeds.fetch_build(caller, version, build).await?)
            }
            Self::Build { .. } => None,
        };
        let Some(pack) = pack else {
            return Ok(
                protocol::error("that commit is not here; if your access has just changed, try again")?.into_response()
            );
        };
        let answer = fetch.answer(pack)?;
        Ok(([(header::CONTENT_LENGTH, answer.length)], Body::from_stream(answer.chunks)).into_response())
    }
}

/// A request for `/{ws}.git` or one version, as git itself sends it. Nearly all that a server gets are such, and they
/// are spared the router, its layers and its extractors.
pub fn is_plain<B>(request: &http::Request<B>) -> bool {
    !request.headers().contains_key(header::CONTENT_ENCODING)
        && plain_address(request.method(), request.uri()).is_some()
}

/// The workspace, and for one version its plugin and repository.
fn plain_address<'a>(method: &Method, uri: &'a Uri) -> Option<(&'a str, Option<(&'a str, &'a str)>)> {
    let service = match *method {
        Method::GET => "/info/refs",
        Method::POST => "/git-upload-pack",
        _ => return None,
    };
    let path = uri.path().strip_prefix('/')?.strip_suffix(service).filter(|path| !path.contains('%'))?;
    let Some((workspace, rest)) = path.split_once('/') else { return Some((path.strip_suffix(".git")?, None)) };
    let (name, repository) = rest.strip_prefix("plugins/")?.split_once('/')?;
    let is_version = repository.ends_with(".git") && !repository.contains('/');
    (is_version && is_slug(workspace) && !name.is_empty()).then_some((workspace, Some((name, repository))))
}

/// As the routes would answer it.
pub async fn answer_plain(app: App, request: http::Request<Body>) -> Response {
    let (parts, body) = request.into_parts();
    let answer = async {
        let address = plain_address(&parts.method, &parts.uri);
        let repository = match address.ok_or_else(|| Error::internal("the request is not plain"))? {
            (workspace, None) => Repository::Feed(extract::principal(&app, workspace, &parts.headers).await?),
            (workspace, Some((name, repository))) => {
                Repository::version(&app, workspace, name, repository, &parts.headers).await?
            }
        };
        match parts.method {
            Method::GET => advertise(&app, &repository, parts.uri.query(), &parts.headers).await,
            _ => upload_pack(&app, &repository, &parts.headers, body).await,
        }
    };
    answer.await.unwrap_or_else(problem::as_text)
}

async fn advertise(app: &App, repository: &Repository, query: Option<&str>, headers: &HeaderMap) -> Result<Response> {
    let is_fetch = query.is_some_and(|query| query.split('&').any(|pair| pair == "service=git-upload-pack"));
    if !is_fetch {
        return Err(Code::Forbidden.because(
            "This repository can only be fetched, with git's smart protocol. To publish, use `plugyard publish`.",
        ));
    }
    let body = match requested_protocol(headers) {
        Protocol::V2 => protocol::capabilities()?,
        Protocol::V0 => protocol::advertisement(&repository.refs(app).await?)?,
    };
    Ok(([(header::CONTENT_TYPE, ADVERTISEMENT)], body).into_response())
}

async fn upload_pack(app: &App, repository: &Repository, headers: &HeaderMap, body: Body) -> Result<Response> {
    let request = request::parse(requested_protocol(headers), &extract::small_body(body, LARGEST_REQUEST).await?);
    let body = match request.map_err(|error| Code::InvalidRequest.because(error.to_string()))? {
        Request::Probe => ().into_response(),
        Request::ListRefs(request) => protocol::list_refs(&repository.refs(app).await?, &request)?.into_response(),
        // Boxed, so that a poll does not carry the state of a fetch around.
        Request::Fetch(fetch) => Box::pin(repository.fetch(app, &fetch)).await?,
    };
    Ok(([(header::CONTENT_TYPE, RESULT)], body).into_response())
}

fn requested_protocol(headers: &HeaderMap) -> Protocol {
    Protocol::requested(headers.get("git-protocol").and_then(|value| value.to_str().ok()))
}
