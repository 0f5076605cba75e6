//! Approving a request does what it asks, as the approver, in the same transaction.

use super::{RequestState, RequestView, find};
use crate::{
    access::{
        Caller, Change, Event, Registry,
        model::{MemberId, STABLE},
        resolver::Resolver,
    },
    catalog::{lifecycle::Decision, publish::same_origin},
    mirrors::{self, settings::MirrorTerms},
    platform::{
        error::{Code, Result},
        words::wire_name,
    },
    sharing::{
        self, collections,
        grants::{self, GrantTerms},
    },
};

pub async fn approve(registry: &Registry, caller: &Caller, id: i64, decision: Decision) -> Result<RequestView> {
    if let Some(url) = addressed(find(&registry.db, caller, id).await?, caller)?.url {
        caller.as_admin()?;
        registry.outbound.check(&url).await?;
    }
    let (mut change, request) = begin(registry, caller, id).await?;
    let events = match (&request.plugin, &request.url) {
        (Some(plugin), _) => share(&mut change, &request, plugin).await?,
        (None, url) => mirror(&mut change, registry, &request, url.as_deref().unwrap_or_default()).await?,
    };
    finish(change, id, RequestState::Approved, decision.optional_reason()?, events).await
}

pub async fn decline(registry: &Registry, caller: &Caller, id: i64, decision: Decision) -> Result<RequestView> {
    let (change, _) = begin(registry, caller, id).await?;
    finish(change, id, RequestState::Declined, decision.optional_reason()?, Vec::new()).await
}

pub fn check_is_addressed(request: &RequestView, caller: &Caller) -> Result<()> {
    if !request.is_addressed_to(caller) {
        let who = if request.plugin.is_some() && request.audience.is_none() {
            "the plugin's maintainers and admins"
        } else {
            "admins"
        };
        return Err(Code::Forbidden.because(format!("This request is for {who} to answer.")));
    }
    Ok(())
}

fn addressed(request: RequestView, caller: &Caller) -> Result<RequestView> {
    check_is_addressed(&request, caller)?;
    if request.state != RequestState::Open {
        return Err(Code::RequestClosed.because(format!("This request is {} already.", wire_name(request.state))));
    }
    Ok(request)
}

async fn begin<'a>(registry: &'a Registry, caller: &Caller, id: i64) -> Result<(Change<'a>, RequestView)> {
    let request = addressed(find(&registry.db, caller, id).await?, caller)?;
    let mut change = match request.plugin.as_deref().filter(|_| request.audience.is_none()) {
        Some(plugin) => Change::begin_as(&registry.snapshots, caller, |caller| caller.as_maintainer(plugin)).await?.0,
        None => Change::begin(&registry.snapshots, &caller.as_admin()?).await?,
    };
    // Someone else may have answered meanwhile.
    let caller = change.caller.clone();
    let request = addressed(find(change.db(), &caller, id).await?, &caller)?;
    Ok((change, request))
}

/// What was shared meanwhile keeps its terms.
async fn share(change: &mut Change<'_>, request: &RequestView, name: &str) -> Result<Vec<Event>> {
    let caller = change.caller.clone();
    let maintainer = caller.as_maintainer(name)?;
    let plugin = maintainer.plugin();
    if plugin.given_on(STABLE).is_none() {
        let message = format!("{name} has no version on stable to give. Approve this once it has one, or decline it.");
        return Err(Code::VersionUnavailable.because(message));
    }
    let audience = request.audience.clone().unwrap_or_else(|| format!("member:{}", request.asked_by));
    let is_granted =
        plugin.grant_to(sharing::audience(&caller, &audience)?).is_some_and(|grant| grant.is_current(caller.now));
    let asker = caller.snapshot.members.get(&MemberId(request.member_id)).map(|member| &**member);
    let has_it =
        request.audience.is_none() && Resolver::new(&caller.snapshot, asker, caller.now).choice(plugin).is_some();
    if is_granted || has_it {
        return Ok(Vec::new());
    }
    Ok(Vec::from_iter(grants::write(change, &maintainer, &audience, GrantTerms::default()).await?.1))
}

/// Its plugins join a new collection, which the asker alone gets.
async fn mirror(change: &mut Change<'_>, registry: &Registry, request: &RequestView, url: &str) -> Result<Vec<Event>> {
    let snapshot = change.snapshot();
    let existing = mirrors::settings::all(change.db(), snapshot.workspace.id).await?;
    if let Some(same) = existing.iter().find(|mirror| same_origin(&mirror.terms.url, url)) {
        return Err(Code::AlreadyExists.because(format!(
            "The mirror {} follows it already. Tick and share its plugins there, and decline this with a note.",
            same.name
        )));
    }
    let is_free = |name: &String| {
        existing.iter().all(|mirror| mirror.name != *name) && collections::find(&snapshot, name).is_err()
    };
    let stem = mirrors::settings::name_for(url);
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    let name = [stem.clone()].into_iter().chain(numbered).find(is_free).expect("the numbers do not end");
    let only = request.only.as_ref().map(|names| names.iter().cloned().collect());
    let terms = MirrorTerms { url: url.into(), only, collection: Some(name.clone()), ..MirrorTerms::default() };
    let mut events = mirrors::settings::write(change, &registry.keyring, &name, terms).await?;
    change.reload().await?;
    let asker = format!("member:{}", request.asked_by);
    events.extend(collections::write_grant(change, &name, &asker, GrantTerms::default()).await?.1);
    Ok(events)
}

async fn finish(
    mut change: Change<'_>,
    id: i64,
    state: RequestState,
    answer: Option<&str>,
    mut events: Vec<Event>,
) -> Result<RequestView> {
    let caller = change.caller.clone();
    sqlx::query!(
        "update requests
         set state = $2, answered_by = $3, answered_at = clock_timestamp(), answer = $4, is_answer_unseen = true
         where id = $1",
        id,
        state as RequestState,
        caller.actor(),
        answer
    )
    .execute(change.db())
    .await?;
    let request = find(change.db(), &caller, id).await?;
    events.push(request.event(if state == RequestState::Approved { "request.approve" } else { "request.decline" }));
    change.commit_all(events).await?;
    Ok(request)
}
