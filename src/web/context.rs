//! What happens around every page: finding the workspace and the session, refusing another site's forms,
//! showing errors, and the headers that keep a browser safe.

use askama::Template;
use axum::{
    extract::{FromRequestParts, Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header, request::Parts},
    middleware::Next,
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use cookie::{Cookie, SameSite, time::Duration};

use super::{
    filters,
    frame::{Frame, escaped, show},
};
use crate::{
    access::{Caller, Credential, Registry, Snapshots, not_found},
    http::{App, problem},
    identity::sessions::{self, Session, SessionSecret},
    platform::error::{Code, Error, Result},
};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Clone)]
pub struct PageContext {
    pub app: App,
    /// Whose pages these are: the session's owner, the member whom they view as, or an anonymous visitor.
    pub caller: Caller,
    pub session: Option<Session>,
    /// The path of the workspace's catalog, which every other page's begins with.
    pub base: String,
    /// The rest of this page's URL.
    pub here: String,
}

pub async fn receive(State(app): State<App>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let context = PageContext::begin(&app, &parts).await;
    let is_get = parts.method == Method::GET;
    let mut response = match context {
        Ok(context) => {
            parts.extensions.insert(context.clone());
            let response = problem::from_rejection(next.run(Request::from_parts(parts, body)).await).await;
            match response.extensions().get::<Error>() {
                Some(error) => context.explain(error, is_get),
                None => response,
            }
        }
        Err(error) => ErrorPage::page(Frame::bare(&app), &error),
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "private, no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

pub async fn no_such_page(context: PageContext) -> Result<Response> {
    let without_slash = context.here.strip_suffix('/').ok_or_else(|| not_found("such page"))?;
    Ok(context.redirect(without_slash))
}

impl PageContext {
    async fn begin(app: &App, request: &Parts) -> Result<Self> {
        let snapshots = &app.registry.snapshots;
        let url = &app.registry.public_url;
        if !request.method.is_safe() && !is_from_here(&request.headers, url.origin()) {
            return Err(Code::Forbidden.because("This form was sent from another site, so nothing was changed."));
        }
        let target = request.uri.path_and_query().map_or("", |target| target.as_str().trim_start_matches('/'));
        let (first, here) = target.split_at(target.find(['/', '?']).unwrap_or(target.len()));
        let name = if first.is_empty() { &app.default_workspace } else { first.strip_suffix(".git").unwrap_or(first) };
        // A link may be opened within a second of being made, by another process.
        let snapshot =
            if here.starts_with("/join") { snapshots.reread(name).await? } else { snapshots.get(name).await? };
        let snapshot = snapshot.ok_or_else(|| not_found("such workspace"))?;

        let session = match read_cookie(&request.headers, &cookie_name(name)).map(SessionSecret) {
            Some(secret) => Session::find(snapshots, &snapshot, secret).await?,
            None => None,
        };
        let caller = match &session {
            Some(session) => session.viewing_as.as_ref().unwrap_or(&session.owner).clone(),
            None => Caller::anonymous(snapshot),
        };
        Ok(Self { app: app.clone(), caller, session, base: format!("{}/{name}", url.prefix()), here: here.into() })
    }

    pub fn registry(&self) -> &Registry {
        &self.app.registry
    }

    pub fn snapshots(&self) -> &Snapshots {
        &self.app.registry.snapshots
    }

    pub fn db(&self) -> &sqlx::PgPool {
        &self.app.registry.db
    }

    pub fn workspace(&self) -> &str {
        &self.caller.snapshot.workspace.name
    }

    pub fn signed_in(&self) -> Result<&Session> {
        self.session.as_ref().ok_or_else(Credential::missing)
    }

    /// `path` is empty, or starts with a slash below the workspace.
    pub fn redirect(&self, path: &str) -> Response {
        Redirect::to(&format!("{}{path}", self.base)).into_response()
    }

    /// `None` signs the browser out.
    pub fn redirect_with_session(&self, path: &str, secret: Option<SessionSecret>) -> Response {
        let days = if secret.is_some() { sessions::DAYS } else { 0 };
        let secret = secret.map(|secret| secret.0).unwrap_or_default();
        (self.cookie(&cookie_name(self.workspace()), secret, Duration::days(days.into())), self.redirect(path))
            .into_response()
    }

    pub fn cookie(&self, name: &str, value: String, life: Duration) -> AppendHeaders<[(HeaderName, String); 1]> {
        let cookie = Cookie::build((name, value))
            .path(self.base.clone())
            .max_age(life)
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(self.registry().public_url.origin().starts_with("https:"));
        AppendHeaders([(header::SET_COOKIE, cookie.to_string())])
    }

    /// What an anonymous visitor may not see could be there for a member, so it leads to the sign-in page.
    fn explain(&self, error: &Error, is_get: bool) -> Response {
        let is_closed = matches!(error.status, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) && is_get;
        if self.session.is_none() && (is_closed || error.is(Code::Unauthenticated)) {
            return self.redirect(&format!("/sign-in?next={}", escaped(if is_get { &self.here } else { "" })));
        }
        ErrorPage::page(Frame::quiet(self, ""), error)
    }
}

impl FromRequestParts<App> for PageContext {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self> {
        parts.extensions.remove().ok_or_else(|| Error::internal("a page is routed past `context::receive`"))
    }
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    frame: Frame,
    error: &'a Error,
}

impl ErrorPage<'_> {
    fn page(frame: Frame, error: &Error) -> Response {
        let frame = Frame { title: error.status.canonical_reason().unwrap_or_default().into(), ..frame };
        (error.status, show(&ErrorPage { frame, error })).into_response()
    }
}

/// Browsers say where a form was sent from. A program that says nothing has no cookie to be tricked out of.
fn is_from_here(headers: &HeaderMap, public_origin: &str) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin == public_origin || origin.split_once("://").map(|(_, host)| host) == text("host")
        }
        (None, None) => true,
    }
}

fn cookie_name(workspace: &str) -> String {
    format!("plugyard_{workspace}")
}

pub fn read_cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    Some(lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name)?.value().into())
}
