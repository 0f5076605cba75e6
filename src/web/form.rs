//! What a form sent, and what follows it: a notice on the next page, or first a question.

use std::{collections::BTreeMap, fmt::Display};

use askama::Template;
use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    response::Response,
};
use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{
    context::PageContext,
    filters,
    frame::{Frame, Notice, show},
};
use crate::{
    access::{Caller, impact::Impact},
    http::{App, extract::small_body},
    platform::error::{Code, Error, Result},
};

const LARGEST: usize = 1 << 20;
pub const KEY_FIELD: &str = "form_key";
const CONFIRMED_FIELD: &str = "confirmed";
const CANCELLED_FIELD: &str = "cancelled";
const FINGERPRINT_FIELD: &str = "fingerprint";

/// Of any visitor. A form that changes something as a member is a [`Form`].
pub struct Fields(Vec<(String, String)>);

impl FromRequest<App> for Fields {
    type Rejection = Error;

    async fn from_request(request: Request, _: &App) -> Result<Self> {
        let body = small_body(request.into_body(), LARGEST).await?;
        let fields: Vec<(String, String)> = url::form_urlencoded::parse(&body).into_owned().collect();
        let has_nul = fields.iter().any(|(name, value)| name.contains('\0') || value.contains('\0'));
        if has_nul {
            return Err(Code::InvalidRequest.because("A field holds a NUL character. Remove it."));
        }
        Ok(Self(fields))
    }
}

impl Fields {
    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// As it was typed; empty if there is no such field.
    pub fn exact(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or("")
    }

    pub fn text(&self, name: &str) -> &str {
        self.exact(name).trim()
    }

    pub fn optional(&self, name: &str) -> Option<&str> {
        Some(self.text(name)).filter(|text| !text.is_empty())
    }

    /// With commas or spaces between.
    pub fn words(&self, name: &str) -> Vec<String> {
        self.text(name).replace(',', " ").split_whitespace().map(Into::into).collect()
    }

    /// One `NAME=VALUE` on each line. The last `=` parts them, unless `at_first`.
    pub fn pairs(&self, name: &str, at_first: bool) -> Result<BTreeMap<String, String>> {
        let pair = |line: &str| {
            let (name, value) = if at_first { line.split_once('=') } else { line.rsplit_once('=') }?;
            Some((name.trim().into(), value.trim().into()))
        };
        let pairs = self.text(name).lines().filter(|line| !line.trim().is_empty()).map(pair).collect::<Option<_>>();
        pairs.ok_or_else(|| Code::InvalidRequest.because("Write one NAME=VALUE on each line."))
    }

    pub fn is_checked(&self, name: &str) -> bool {
        self.optional(name).is_some()
    }

    /// Whether it differs from what the page showed, which `ui::was` sends along. So a page that was left open undoes
    /// nothing that was changed meanwhile.
    pub fn was_changed(&self, name: &str) -> bool {
        self.all(&format!("was_{name}")).next().is_none_or(|shown| shown != self.text(name))
    }

    /// An enum's value, as the API spells it.
    pub fn choice<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let chosen = self.optional(name).map(|word| serde_json::from_value(json!(word))).transpose();
        chosen.map_err(|_| Code::InvalidRequest.because(format!("Choose `{name}` from the list.")))
    }

    /// The day's start, in UTC.
    pub fn day(&self, name: &str) -> Result<Option<DateTime<Utc>>> {
        let day = self.optional(name).map(str::parse::<NaiveDate>).transpose();
        let day = day.map_err(|_| Code::InvalidRequest.because("Write the date as 2030-01-31."))?;
        Ok(day.map(|day| day.and_time(NaiveTime::MIN).and_utc()))
    }
}

/// One that a member sent from a page of their session.
pub struct Form {
    pub context: PageContext,
    pub fields: Fields,
}

impl FromRequest<App> for Form {
    type Rejection = Error;

    async fn from_request(request: Request, app: &App) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let context = PageContext::from_request_parts(&mut parts, app).await?;
        context.signed_in()?;
        let fields = Fields::from_request(Request::from_parts(parts, body), app).await?;
        context.check_may_change(fields.text(KEY_FIELD))?;
        Ok(Self { context, fields })
    }
}

impl PageContext {
    pub fn check_may_change(&self, form_key: &str) -> Result<()> {
        let session = self.signed_in()?;
        session.check_form_key(form_key)?;
        if session.viewing_as.is_some() {
            return Err(Code::Forbidden
                .because("You are viewing as another member, and cannot act in their name. Stop viewing first."));
        }
        Ok(())
    }
}

/// Asked before a change that moves members, or that cannot be undone.
pub struct Question {
    pub title: String,
    pub detail: String,
    pub button: &'static str,
    pub is_destructive: bool,
    /// False where the change acts on something other than who gets which version.
    pub is_about_versions: bool,
}

impl Question {
    pub fn new(title: impl Display, button: &'static str) -> Self {
        Self { title: title.to_string(), detail: String::new(), button, is_destructive: false, is_about_versions: true }
    }

    pub fn destructive(title: impl Display, button: &'static str) -> Self {
        Self { is_destructive: true, ..Self::new(title, button) }
    }

    pub fn apart_from_versions(self) -> Self {
        Self { is_about_versions: false, ..self }
    }

    pub fn because(self, detail: impl Display) -> Self {
        Self { detail: detail.to_string(), ..self }
    }
}

#[derive(Template)]
#[template(path = "confirm.html")]
struct Confirmation<'a> {
    frame: Frame,
    question: Question,
    impact: Impact,
    fingerprint: String,
    /// Whether an earlier preview was confirmed, and no longer holds.
    is_outdated: bool,
    fields: Vec<&'a (String, String)>,
    back: &'a str,
}

impl Form {
    pub fn caller(&self) -> &Caller {
        &self.context.caller
    }

    /// Until the form is confirmed, this caller's change is only rehearsed. Pass it on to [`Self::ask`].
    pub fn cautious_caller(&self) -> Caller {
        self.cautious_caller_if(true)
    }

    pub fn cautious_caller_if(&self, is_grave: bool) -> Caller {
        let is_dry_run =
            self.fields.is_checked(CANCELLED_FIELD) || (is_grave && !self.fields.is_checked(CONFIRMED_FIELD));
        self.caller().clone().confirming(self.fields.optional(FINGERPRINT_FIELD).map(Into::into), is_dry_run)
    }

    /// After a rehearsal that went well, shows whom it would affect. So too if a confirmed change would have come out
    /// differently. Otherwise as [`Self::finish`].
    pub async fn ask(
        &self,
        caller: &Caller,
        question: Question,
        back: &str,
        outcome: Result<String>,
    ) -> Result<Response> {
        if self.fields.is_checked(CANCELLED_FIELD) {
            return self.go_back(back, self.with_fields(Notice::default())).await;
        }
        let is_rehearsed = caller.is_dry_run() && outcome.is_ok();
        let is_outdated = outcome.as_ref().is_err_and(|error| error.is(Code::PreviewOutdated));
        if !is_rehearsed && !is_outdated {
            return self.finish(back, outcome).await;
        }
        let frame = Frame::quiet(&self.context, &question.title);
        let impact = caller.impact().await?;
        let fingerprint = caller.fingerprint(&impact);
        let fields = self.fields.0.iter().filter(|(name, _)| name != CONFIRMED_FIELD && name != FINGERPRINT_FIELD);
        show(&Confirmation { frame, question, impact, fingerprint, is_outdated, fields: fields.collect(), back })
    }

    /// Goes `back`, where the page says how it went.
    pub async fn finish(&self, back: &str, outcome: Result<String>) -> Result<Response> {
        let notice = match outcome {
            Ok(text) => Notice { text, ..Notice::default() },
            Err(error) if error.status.is_client_error() => {
                self.with_fields(Notice { text: error.message, is_error: true, ..Notice::default() })
            }
            Err(error) => return Err(error),
        };
        self.go_back(back, notice).await
    }

    fn with_fields(&self, notice: Notice) -> Notice {
        let kept = self
            .fields
            .0
            .iter()
            .filter(|(name, _)| !name.contains("password") && !name.contains("secret") && name != KEY_FIELD);
        let sent_to = self.context.here.split('?').next().unwrap_or_default().into();
        Notice { fields: kept.cloned().collect(), sent_to, ..notice }
    }

    async fn go_back(&self, back: &str, notice: Notice) -> Result<Response> {
        self.context.signed_in()?.leave_notice(self.context.db(), json!(notice)).await?;
        Ok(self.context.redirect(back))
    }
}
