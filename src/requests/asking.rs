//! Making a request, and taking it back.

use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::{RequestState, RequestView, find, load};
use crate::{
    access::{Caller, Change, Snapshots, not_found},
    package::name::PluginName,
    platform::{
        error::{Code, Error, Result},
        input,
    },
    sharing::{self, listings},
};

const MOST_OPEN: usize = 50;
const MOST_CHOSEN: usize = 100;

/// With either `plugin` or `url`.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRequest {
    /// One that is listed; or with `audience`, one that the caller maintains.
    pub plugin: Option<String>,
    /// Whom to share it with, in place of the caller.
    pub audience: Option<String>,
    /// Of a git repository with plugins, over https.
    pub url: Option<String>,
    /// Which of its plugins; all, if null.
    pub only: Option<Vec<String>>,
    pub reason: String,
}

impl NewRequest {
    /// People name a plugin or a repository in one field.
    pub fn for_wish(wish: &str, audience: Option<String>, only: Vec<String>, reason: String) -> Self {
        let is_url = wish.contains(['/', ':']);
        let only = Some(only).filter(|only| !only.is_empty());
        Self { plugin: (!is_url).then(|| wish.into()), url: is_url.then(|| wish.into()), audience, only, reason }
    }
}

/// Asking again gives the request that is open.
pub async fn ask(snapshots: &Snapshots, caller: &Caller, mut new: NewRequest) -> Result<RequestView> {
    caller.as_asker()?;
    let reason = input::label("reason", &new.reason, 1000)?.to_owned();
    check(snapshots, caller, &mut new).await?;
    let (mut change, asker) = Change::begin_as(snapshots, caller, Caller::as_asker).await?;
    let mut open = load(change.db(), caller, None, Some(RequestState::Open)).await?;
    open.retain(|request| request.is_asked_by(caller));
    let is_same = |request: &RequestView| {
        request.plugin == new.plugin
            && request.audience == new.audience
            && request.url == new.url
            && request.only == new.only
    };
    if let Some(same) = open.iter().position(is_same) {
        return Ok(open.swap_remove(same));
    }
    if open.len() >= MOST_OPEN {
        return Err(invalid(format!("You have {MOST_OPEN} open requests. Withdraw some.")));
    }
    let id = sqlx::query_scalar!(
        "insert into requests (workspace_id, member_id, plugin_id, audience, url, chosen, reason)
         values ($1, $2, (select id from plugins where workspace_id = $1 and name = $3), $4, $5, $6, $7)
         returning id",
        caller.snapshot.workspace.id.0,
        asker.member().id.0,
        new.plugin,
        new.audience,
        new.url,
        new.only.as_deref(),
        reason
    );
    let id = id.fetch_one(change.db()).await?;
    let request = find(change.db(), caller, id).await?;
    change.commit_without_revision(request.event("request.create")).await?;
    Ok(request)
}

/// It also puts the request in the form in which it is stored.
async fn check(snapshots: &Snapshots, caller: &Caller, new: &mut NewRequest) -> Result<()> {
    match (&new.plugin, &mut new.audience, &mut new.url, &mut new.only) {
        (Some(name), Some(audience), None, None) => {
            if !caller.resolver().manages(caller.plugin(name)?) {
                return Err(Code::Forbidden.because(format!("Only a maintainer of {name} asks for it for others.")));
            }
            *audience = caller.snapshot.audience_name(sharing::audience(caller, audience)?);
        }
        (Some(name), None, None, None) => match caller.plugin(name) {
            Ok(plugin) if caller.resolver().choice(plugin).is_some() => {
                return Err(invalid(format!("You get {name} already.")));
            }
            Ok(_) => {}
            Err(_) => drop(listings::named(&snapshots.db, caller, name).await?),
        },
        (None, None, Some(url), only) => {
            *url = repository(input::label("url", url, 2000)?)?;
            if only.as_ref().is_some_and(|names| !(1..=MOST_CHOSEN).contains(&names.len())) {
                return Err(invalid(format!("Name 1 to {MOST_CHOSEN} plugins in `only`, or leave it out.")));
            }
            for name in only.iter_mut().flatten() {
                *name = PluginName::lenient(name)?.to_string();
            }
        }
        _ => {
            return Err(invalid(
                "Give either a `plugin`, with an `audience` or without, or a `url`, with `only` or without.",
            ));
        }
    }
    Ok(())
}

/// Nothing is fetched, or even looked up, until an admin approves it.
fn repository(written: &str) -> Result<String> {
    let is_plain = |url: &Url| {
        url.username().is_empty() && url.password().is_none() && url.query().is_none() && url.fragment().is_none()
    };
    match Url::parse(written).is_ok_and(|url| matches!(url.scheme(), "https" | "http") && is_plain(&url)) {
        true => Ok(written.trim_end_matches('/').into()),
        false => Err(invalid(
            "Give the repository's https address alone, with no credential, as in https://github.com/OWNER/NAME.",
        )),
    }
}

pub async fn withdraw(snapshots: &Snapshots, caller: &Caller, id: i64) -> Result<RequestView> {
    let (mut change, _asker) = Change::begin_as(snapshots, caller, Caller::as_asker).await?;
    let mut request = find(change.db(), caller, id).await?;
    if !request.is_asked_by(caller) {
        return Err(not_found("such request of yours"));
    }
    if request.state == RequestState::Open {
        sqlx::query!("update requests set state = 'withdrawn' where id = $1", id).execute(change.db()).await?;
        request.state = RequestState::Withdrawn;
        change.commit_without_revision(request.event("request.withdraw")).await?;
    }
    Ok(request)
}

fn invalid(message: impl Into<String>) -> Error {
    Code::InvalidRequest.because(message)
}
