//! Who gets a plugin and why, and who maintains it.

use askama::Template;
use axum::{
    extract::{Path, Query},
    response::Response,
};
use serde::Deserialize;

use super::{Address, Head};
use crate::{
    access::{
        Caller,
        model::{STABLE, VersionState},
    },
    platform::error::Result,
    sharing::{
        grants::{self, GrantTerms, GrantView},
        maintainers,
        recipients::{self, Share},
    },
    web::{
        audiences::{Among, Suggestions, audience},
        filters,
        form::{Fields, Form, Question},
        frame::{Frame, show},
        pager::{ListQuery, Pager},
        visit::Visit,
    },
};

const ROWS: usize = 25;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Editing {
    /// The audience whose grant fills the form.
    edit: String,
}

#[derive(Template)]
#[template(path = "plugin/share.html")]
struct Sharing {
    frame: Frame,
    head: Head,
    grants: Vec<GrantView>,
    draft: Draft,
    channels: Vec<String>,
    suggestions: Suggestions,
    query: String,
    /// `None` for a guest, who sees no members.
    recipients: Option<(Vec<Share>, Pager)>,
}

/// The form's fields.
#[derive(Default)]
struct Draft {
    audience: String,
    /// `channel:NAME` or `version:NUMBER`.
    target: String,
    expires: String,
    is_default: bool,
}

impl Draft {
    fn of(grant: &GrantView) -> Self {
        let pin = grant.version.as_ref().map(|version| format!("version:{version}"));
        Self {
            audience: grant.audience.clone(),
            target: pin.or(grant.channel.as_ref().map(|channel| format!("channel:{channel}"))).unwrap_or_default(),
            expires: grant.expires_at.map(|end| end.date_naive().to_string()).unwrap_or_default(),
            is_default: grant.default,
        }
    }
}

pub async fn page(
    visit: Visit,
    Path(Address { name, .. }): Path<Address>,
    Query(list): Query<ListQuery>,
    Query(editing): Query<Editing>,
) -> Result<Response> {
    let (grants, head) = (grants::list(&visit.caller, &name)?, Head::load(&visit, &name, None, "share").await?);
    let followed = grants.iter().filter_map(|grant| grant.channel.as_ref()).chain(head.plugin.channels.keys());
    let mut channels: Vec<String> = followed.map(String::as_str).chain([STABLE, "beta"]).map(Into::into).collect();
    channels.sort_by_key(|channel| (channel != STABLE, channel.clone()));
    channels.dedup();
    let recipients = recipients::of_plugin(&visit.caller, &name).ok().map(|mut shares| {
        shares.retain(|share| list.matches(&share.member));
        list.page_of(shares, ROWS)
    });
    show(&Sharing {
        frame: Frame::new(&visit, format!("Share · {name}")).await?,
        draft: grants.iter().find(|grant| grant.audience == editing.edit).map(Draft::of).unwrap_or_default(),
        suggestions: Suggestions::of(&visit.caller, &ListQuery::default(), Among::Audiences),
        query: list.q,
        head,
        grants,
        channels,
        recipients,
    })
}

pub async fn grant(Path(Address { name, .. }): Path<Address>, form: Form) -> Result<Response> {
    let standing = grants::list(form.caller(), &name)?;
    let (caller, audience) = (form.cautious_caller(), audience(form.caller(), form.fields.text("audience")));
    let granted = async {
        let terms = terms(&form.fields, standing.iter().find(|grant| grant.audience == audience))?;
        grants::put(form.visit.snapshots(), &caller, &name, &audience, terms).await
    };
    let outcome = granted.await.map(|grant| grant.in_words());
    let mut question = Question::new(format!("Share {name} with {audience}?"), "Share");
    if audience == "public" {
        question = question
            .because("Anyone who can reach this server will be able to read and install it, without signing in.");
    }
    form.ask(&caller, question, &format!("/plugins/{name}/share"), outcome).await
}

pub fn terms(fields: &Fields, standing: Option<&GrantView>) -> Result<GrantTerms> {
    let (target, day) = (fields.text("target"), fields.day("expires")?);
    // The form shows only the day of an expiry, so a day left alone keeps its time.
    let kept = standing
        .and_then(|grant| grant.expires_at)
        .filter(|end| day.is_some_and(|day| day.date_naive() == end.date_naive()));
    Ok(GrantTerms {
        channel: target.strip_prefix("channel:").map(Into::into),
        version: target.strip_prefix("version:").map(Into::into),
        default: Some(fields.is_checked("default")),
        expires_at: kept.or(day),
    })
}

pub async fn take_back(Path(Address { name, .. }): Path<Address>, form: Form) -> Result<Response> {
    form.caller().as_maintainer(&name)?;
    let (caller, audience) = (form.cautious_caller(), form.fields.text("from"));
    let question = Question::destructive(format!("Take {name} back from {audience}?"), "Take back");
    let removed = grants::remove(form.visit.snapshots(), &caller, &name, audience).await;
    let outcome = removed.map(|_| format!("{name} is taken back from {audience}."));
    form.ask(&caller, question, &format!("/plugins/{name}/share"), outcome).await
}

pub async fn add_maintainer(Path(Address { name, .. }): Path<Address>, form: Form) -> Result<Response> {
    form.caller().as_maintainer(&name)?;
    let who = audience(form.caller(), form.fields.text("maintainer"));
    let added = maintainers::set(form.visit.snapshots(), form.caller(), &name, &who, true).await;
    form.finish(&format!("/plugins/{name}/share"), added.map(|_| format!("{who} maintains {name}."))).await
}

pub async fn remove_maintainer(Path(Address { name, .. }): Path<Address>, form: Form) -> Result<Response> {
    form.caller().as_maintainer(&name)?;
    let (caller, who) = (form.cautious_caller(), form.fields.text("who"));
    let question = Question::destructive(format!("Remove {who} from the maintainers of {name}?"), "Remove")
        .because("They can then neither publish nor share it.");
    let removed = maintainers::set(form.visit.snapshots(), &caller, &name, who, false).await;
    // Someone who steps down may no longer see the plugin.
    let still_manages = caller.is_rehearsing() || removed.is_err() || form.visit.manages_now(&name).await?;
    let back = if still_manages { format!("/plugins/{name}/share") } else { String::new() };
    form.ask(&caller, question, &back, removed.map(|_| format!("{who} no longer maintains {name}."))).await
}

impl Visit {
    async fn manages_now(&self, name: &str) -> Result<bool> {
        let now = self.snapshots().get(self.workspace()).await?.zip(self.caller.member());
        let caller = now.and_then(|(snapshot, member)| Caller::signed_in(snapshot, member.id));
        Ok(caller.is_some_and(|caller| caller.managed_plugin(name).is_ok()))
    }
}
