//! What `templates/base.html` shows around every page.

use std::{borrow::Borrow, fmt::Display};

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::{assets, context::PageContext};
use crate::{
    access::model::{Duty, Role},
    http::App,
    identity::expiry::{self, ExpiringToken},
    platform::error::{Error, Result},
};

#[derive(Clone, Default)]
pub struct Frame {
    pub title: String,
    pub prefix: String,
    /// Empty outside any workspace.
    pub base: String,
    pub here: String,
    pub workspace: String,
    pub display_name: String,
    pub me: Option<String>,
    pub is_viewing_as: bool,
    pub is_admin: bool,
    pub may_audit: bool,
    pub may_review: bool,
    pub may_upload: bool,
    pub has_public_sharing: bool,
    pub counts_uses: bool,
    /// How many versions wait for this reviewer.
    pub waiting: usize,
    pub may_ask: bool,
    /// How many requests wait for this member, or have an answer that they have not seen.
    pub requests: usize,
    pub form_key: String,
    pub notice: Option<Notice>,
    pub expiring_token: Option<ExpiringToken>,
}

/// How the last form went.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Notice {
    pub text: String,
    pub is_error: bool,
    /// What was typed into a form that failed or was cancelled, so that it need not be typed again.
    #[serde(default)]
    pub fields: Vec<(String, String)>,
    /// The path that it was sent to.
    #[serde(default)]
    pub sent_to: String,
}

impl Frame {
    pub async fn new(context: &PageContext, title: impl Display) -> Result<Self> {
        let mut frame = Self::quiet(context, title);
        frame.expiring_token = expiry::next_to_expire(&context.caller);
        if context.session.as_ref().is_some_and(|session| session.has_requests) {
            frame.requests = crate::requests::count_news(context.db(), &context.caller).await?;
        }
        if let Some(session) = context.session.as_ref().filter(|session| session.has_notice) {
            frame.notice = session.take_notice(context.db()).await?.map(serde_json::from_value).transpose()?;
        }
        Ok(frame)
    }

    /// Leaves a notice for the next page.
    pub fn quiet(context: &PageContext, title: impl Display) -> Self {
        let caller = &context.caller;
        let session = context.session.as_ref();
        Self {
            title: title.to_string(),
            base: context.base.clone(),
            here: context.here.clone(),
            workspace: context.workspace().into(),
            display_name: caller.snapshot.workspace.display_name.clone(),
            me: caller.member().map(|member| member.email.clone()),
            is_viewing_as: session.is_some_and(|session| session.viewing_as.is_some()),
            is_admin: caller.has_role(Role::Admin),
            may_audit: caller.has_duty(Duty::Auditor),
            may_review: caller.has_duty(Duty::Reviewer),
            may_upload: caller.may_upload().is_ok(),
            may_ask: caller.as_asker().is_ok(),
            counts_uses: caller.snapshot.workspace.counting_since.is_some(),
            has_public_sharing: caller.snapshot.workspace.public_sharing,
            waiting: if caller.has_duty(Duty::Reviewer) { caller.snapshot.held } else { 0 },
            form_key: session.map(|session| session.form_key()).unwrap_or_default(),
            ..Self::bare(&context.app)
        }
    }

    pub fn bare(app: &App) -> Self {
        Self { prefix: app.registry.public_url.prefix().into(), display_name: "Plugyard".into(), ..Self::default() }
    }

    pub fn with_error(self, error: &Error) -> Self {
        Self { notice: Some(Notice { text: error.message.clone(), is_error: true, ..Notice::default() }), ..self }
    }

    pub fn with_waiting(&self, label: &str) -> String {
        counted(label, self.waiting)
    }

    pub fn requests_label(&self) -> String {
        counted("Requests", self.requests)
    }

    pub fn asset(&self, file: &str) -> String {
        format!("{}/-/assets/{file}?v={}", self.prefix, *assets::FINGERPRINT)
    }

    /// The field as it was typed into a form that failed, or else `usual`.
    pub fn typed(&self, field: &str, usual: impl Display) -> String {
        let typed = self.notice.iter().flat_map(|notice| &notice.fields).find(|(name, _)| name == field);
        typed.map_or_else(|| usual.to_string(), |(_, value)| value.clone())
    }

    /// Whether a box is ticked. A browser sends nothing for one that is not, so the form must be known: by the end of its path.
    pub fn ticked(&self, form: &str, field: &str, value: impl Display, usual: impl Borrow<bool>) -> bool {
        match self.notice.as_ref().filter(|notice| notice.sent_to.ends_with(form)) {
            Some(notice) => notice.fields.contains(&(field.into(), value.to_string())),
            None => *usual.borrow(),
        }
    }

    /// The group of admin pages that this one is in.
    pub fn area(&self) -> &'static str {
        match (self.section(), self.subsection()) {
            ("admin", "") => "overview",
            ("admin", "members" | "invite" | "groups" | "tokens" | "sign-on") | ("trust", _) => "people",
            ("admin", "access" | "collections" | "skills" | "builds" | "unmaintained") => "plugins",
            ("admin", "review" | "mirrors" | "rules") | ("inventory", _) => "intake",
            ("admin", "machines") => "machines",
            ("admin", "audit") => "audit",
            _ => "settings",
        }
    }

    /// The first part of the path below the workspace.
    pub fn section(&self) -> &str {
        self.part(1)
    }

    pub fn subsection(&self) -> &str {
        self.part(2)
    }

    fn part(&self, position: usize) -> &str {
        self.here.split('?').next().and_then(|path| path.split('/').nth(position)).unwrap_or("")
    }

    /// This page's URL, with one parameter of its query set or (if empty) removed, and back on its first page.
    pub fn with_query(&self, name: &str, value: impl Display) -> String {
        let (path, query) = self.here.split_once('?').unwrap_or((&self.here, ""));
        let kept = url::form_urlencoded::parse(query.as_bytes())
            .filter(|(key, _)| ![name, "page", "cursor"].contains(&&**key));
        let pairs = kept.chain([(name.into(), value.to_string().into())]).filter(|(_, value)| !value.is_empty());
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        format!("{}{path}{}{query}", self.base, if query.is_empty() { "" } else { "?" })
    }
}

fn counted(label: &str, count: usize) -> String {
    if count == 0 { label.into() } else { format!("{label} ({count})") }
}

pub fn show(page: &impl Template) -> Result<Response> {
    Ok(Html(page.render().map_err(Error::internal)?).into_response())
}

const UNSAFE_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'@').remove(b'/');

/// For a URL's path or query. Slashes stay.
pub fn escaped(text: impl Display) -> String {
    utf8_percent_encode(&text.to_string(), UNSAFE_IN_URL).to_string()
}
