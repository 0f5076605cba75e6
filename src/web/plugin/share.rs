//! Who gets a plugin and why, and who maintains it.

use askama::Template;
use axum::{
    extract::{Path, Query},
    response::Response,
};
use serde::Deserialize;

use super::{Address, Head};
use crate::{
    access::model::{STABLE, VersionState},
    platform::error::Result,
    sharing::{
        grants::{self, GrantView},
        listings::{self, PluginUpdate},
        maintainers, reach,
        recipients::{self, Share},
    },
    web::{
        audiences::{SuggestionKind, Suggestions, audience, sharing_question, terms},
        context::PageContext,
        filters,
        form::{Form, Question},
        frame::{Frame, show},
        pager::{ListQuery, Pager},
    },
};

const ROWS: usize = 25;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ShareQuery {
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
    /// Whether the visitor must ask to share it widely.
    is_personal: bool,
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
    fn pins(&self, version: impl std::fmt::Display) -> bool {
        self.target == format!("version:{version}")
    }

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
    context: PageContext,
    Path(Address { name, .. }): Path<Address>,
    Query(list): Query<ListQuery>,
    Query(editing): Query<ShareQuery>,
) -> Result<Response> {
    let grants = grants::with_collections(&context.caller, &name)?;
    let head = Head::load(&context, &name, None, "share").await?;
    let followed = grants.iter().filter_map(|grant| grant.channel.as_ref()).chain(head.plugin.channels.keys());
    let mut channels: Vec<String> = followed.map(String::as_str).chain([STABLE, "beta"]).map(Into::into).collect();
    channels.sort_by_key(|channel| (channel != STABLE, channel.clone()));
    channels.dedup();
    let recipients = recipients::of_plugin(&context.caller, &name).ok().map(|mut shares| {
        shares.retain(|share| list.matches(&share.member));
        list.page_of(shares, ROWS)
    });
    show(&Sharing {
        frame: Frame::new(&context, format!("Share · {name}")).await?,
        draft: grants
            .iter()
            .find(|grant| grant.audience == editing.edit && grant.collection.is_none())
            .map(Draft::of)
            .unwrap_or_default(),
        suggestions: Suggestions::of(&context.caller, &ListQuery::default(), SuggestionKind::Audiences),
        query: list.q,
        is_personal: reach::is_limited(context.db(), &context.caller, context.caller.plugin(&name)?).await?,
        head,
        grants,
        channels,
        recipients,
    })
}

pub async fn grant(Path(Address { name, .. }): Path<Address>, form: Form) -> Result<Response> {
    let existing = grants::list(form.caller(), &name)?;
    let caller = form.cautious_caller();
    let audience = audience(form.caller(), form.fields.text("audience"));
    let existing = existing.iter().find(|grant| grant.audience == audience);
    let granted = async {
        grants::put(form.context.snapshots(), &caller, &name, &audience, terms(&form.fields, existing)?).await
    };
    let granted = granted.await;
    let question = sharing_question(&name, &audience, existing, &granted);
    form.ask(&caller, question, &format!("/plugins/{name}/share"), granted.map(|grant| grant.in_words())).await
}

pub async fn take_back(Path(Address { name, .. }): Path<Address>, form: Form) -> Result<Response> {
    form.caller().as_maintainer(&name)?;
    let caller = form.cautious_caller();
    let audience = form.fields.text("from");
    let question = Question::destructive(format!("Take {name} back from {audience}?"), "Take back");
    let removed = grants::remove(form.context.snapshots(), &caller, &name, audience).await;
    let outcome = removed.map(|_| format!("{name} is taken back from {audience}."));
    form.ask(&caller, question, &format!("/plugins/{name}/share"), outcome).await
}

pub async fn add_maintainer(Path(Address { name, .. }): Path<Address>, form: Form) -> Result<Response> {
    form.caller().as_maintainer(&name)?;
    let who = audience(form.caller(), form.fields.text("maintainer"));
    let added = maintainers::set(form.context.snapshots(), form.caller(), &name, &who, true).await;
    form.finish(&format!("/plugins/{name}/share"), added.map(|_| format!("{who} maintains {name}."))).await
}

pub async fn remove_maintainer(Path(Address { name, .. }): Path<Address>, form: Form) -> Result<Response> {
    form.caller().as_maintainer(&name)?;
    let caller = form.cautious_caller();
    let who = form.fields.text("who");
    let question = Question::destructive(format!("Remove {who} from the maintainers of {name}?"), "Remove")
        .because("They can then neither publish nor share it.");
    let removed = maintainers::set(form.context.snapshots(), &caller, &name, who, false).await;
    // Someone who steps down may no longer see the plugin.
    let still_manages = caller.is_dry_run() || caller.afterwards().is_none_or(|now| now.managed_plugin(&name).is_ok());
    let back = if still_manages { format!("/plugins/{name}/share") } else { String::new() };
    form.ask(&caller, question, &back, removed.map(|_| format!("{who} no longer maintains {name}."))).await
}

pub async fn save_settings(Path(Address { name, .. }): Path<Address>, form: Form) -> Result<Response> {
    form.caller().as_maintainer(&name)?;
    let update = PluginUpdate {
        listed: form.fields.was_changed("listed").then(|| form.fields.is_checked("listed")),
        issues_url: form.fields.was_changed("issues_url").then(|| form.fields.text("issues_url").into()),
    };
    let saved = listings::update(form.context.snapshots(), form.caller(), &name, update).await;
    form.finish(&format!("/plugins/{name}/share"), saved.map(|_| "Saved.".into())).await
}
