//! One run of a mirror, as a job: so it happens once, however many servers there are.
//!
//! A run that cannot read upstream takes nothing. After that, each plugin is taken whole or not at all, and one that
//! fails does not keep the others' fixes out.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::{TimeDelta, Utc};
use serde_json::json;
use sqlx::PgPool;

pub use super::reader::MirrorLimits;
use super::{
    cooldown,
    intake::Intake,
    offers::{self, Offer},
    reader::{Known, Message, Reader},
    settings::{self, Mirror},
    status, subject,
};
use crate::{
    access::{Caller, Event, Registry, not_found},
    jobs::Next,
    platform::{
        error::{Code, Result},
        words::{count, shorten},
    },
    sharing::collections,
};

const RETRY_AFTER: TimeDelta = TimeDelta::minutes(15);

pub async fn follow(registry: Arc<Registry>, limits: MirrorLimits, id: i64) -> Result<Next> {
    let Some(mirror) = settings::by_id(&registry.db, id).await? else { return Ok(Next::Done) };
    let outcome = read(&registry, limits, &mirror).await;
    let Some(now) = settings::by_id(&registry.db, id).await? else { return Ok(Next::Done) };
    if now.saved_at != mirror.saved_at {
        return Ok(Next::AgainIn(Duration::ZERO));
    }
    let error = outcome.err().map(|error| error.message);
    finish(&registry, &mirror, error.as_deref()).await?;
    let interval = mirror.terms.interval().delta();
    let ends = cooldown::ends(&registry.db, &now).await?.into_values().map(|end| end - Utc::now());
    let pause = if error.is_some() { interval.min(RETRY_AFTER) } else { ends.fold(interval, TimeDelta::min) };
    Ok(Next::AgainIn(pause.to_std().unwrap_or_default()))
}

async fn caller(registry: &Registry, mirror: &Mirror) -> Result<Caller> {
    let snapshot = registry.snapshots.reread_by_id(mirror.workspace).await?;
    Ok(Caller::system(snapshot.ok_or_else(|| not_found("such workspace"))?, "(mirror)"))
}

async fn read(registry: &Arc<Registry>, limits: MirrorLimits, mirror: &Mirror) -> Result<()> {
    let db = &registry.db;
    let before = offers::of(db, mirror).await?;
    let workspace = caller(registry, mirror).await?.snapshot.workspace.name.clone();
    let mut reader = Reader::start(registry, limits, mirror, &workspace, known(db, mirror, &before).await?).await?;
    while let Some(message) = reader.messages.recv().await {
        // What an admin has just unticked must not be taken. Saving has queued another run.
        if settings::by_id(db, mirror.id).await?.is_none_or(|now| now.saved_at != mirror.saved_at) {
            return Ok(());
        }
        match message? {
            Message::Listing(listing) => offers::note_listing(db, mirror, &listing).await?,
            Message::Plugin(fetched) => {
                let name = &fetched.name;
                let intake = Intake { registry, mirror, caller: caller(registry, mirror).await?, name };
                let offer = before.iter().find(|offer| offer.name == *name);
                let was_current = !mirror.terms.takes(name)
                    || offer.is_none_or(|offer| status::is_current(&intake.caller.snapshot, offer));
                let outcome = intake.run(fetched.outcome).await;
                offers::note_outcome(db, mirror, name, fetched.stamp, outcome, was_current).await?;
            }
        }
    }
    let after = offers::of(db, mirror).await?;
    join_collection(registry, mirror, &after).await?;
    let snapshot = caller(registry, mirror).await?.snapshot;
    let own = status::plugins_of(db, mirror).await?;
    let taken_back = after.iter().filter(|offer| own.contains(&offer.name) && mirror.terms.takes(&offer.name));
    check_chosen(mirror, &after, taken_back.filter_map(|offer| status::taken_back(&snapshot, offer)).collect())
}

async fn known(db: &PgPool, mirror: &Mirror, offers: &[Offer]) -> Result<HashMap<String, Known>> {
    let commits = sqlx::query!(
        "select distinct on (name) name, origin_commit
         from versions v
         join plugins p on p.id = plugin_id
         where workspace_id = $1 and name = any($2)
         order by name, v.id desc",
        mirror.workspace.0,
        &Vec::from_iter(offers.iter().map(|offer| offer.name.clone()))
    );
    let mut commits: HashMap<_, _> =
        commits.fetch_all(db).await?.into_iter().map(|row| (row.name, row.origin_commit)).collect();
    let known = offers.iter().map(|offer| {
        let is_settled = offer.error.is_none() && (offer.taken_as.is_some() || !mirror.terms.takes(&offer.name));
        let known =
            Known { stamp: offer.stamp.clone().filter(|_| is_settled), commit: commits.remove(&offer.name).flatten() };
        (offer.name.clone(), known)
    });
    Ok(known.collect())
}

async fn join_collection(registry: &Registry, mirror: &Mirror, offers: &[Offer]) -> Result<()> {
    let Some(collection) = &mirror.terms.collection else { return Ok(()) };
    let caller = caller(registry, mirror).await?;
    let present = &collections::find(&caller.snapshot, collection)?.plugins;
    let own = status::plugins_of(&registry.db, mirror).await?;
    let chosen = offers.iter().filter(|offer| mirror.terms.takes(&offer.name) && offer.removed_at.is_none());
    // A plugin of the same name from elsewhere must not reach the collection's audience.
    let taken = chosen.filter(|offer| offer.taken_as.is_some() || own.contains(&offer.name));
    let is_deleted = |name: &str| {
        caller.snapshot.plugins.get(name).is_none_or(|plugin| plugin.versions.iter().all(|version| version.is_deleted))
    };
    let missing: Vec<&str> =
        taken.map(|offer| offer.name.as_str()).filter(|&name| !present.contains(name) && !is_deleted(name)).collect();
    if !missing.is_empty() {
        collections::set_plugins(&registry.snapshots, &caller.as_admin()?, collection, &missing, true).await?;
    }
    Ok(())
}

/// A plugin that is only on offer may be as broken as it likes.
fn check_chosen(mirror: &Mirror, offers: &[Offer], mut faults: Vec<String>) -> Result<()> {
    let chosen = offers.iter().filter(|offer| mirror.terms.takes(&offer.name));
    faults.extend(chosen.filter_map(|offer| Some(format!("{}: {}", offer.name, offer.error.as_ref()?))));
    let unknown = mirror.terms.only.iter().flatten().filter(|name| offers.iter().all(|offer| offer.name != **name));
    faults.extend(unknown.map(|name| format!("{name}: upstream has no plugin of this name.")));
    if faults.is_empty() {
        return Ok(());
    }
    Err(Code::TargetFailed.because(shorten(
        &format!("{} could not be followed. {}", count(faults.len(), "plugin"), faults.join(" ")),
        1000,
    )))
}

/// People are told when a mirror starts to fail and when it works again, and not at every run between.
async fn finish(registry: &Registry, mirror: &Mirror, error: Option<&str>) -> Result<()> {
    let caller = caller(registry, mirror).await?;
    let mut transaction = registry.db.begin().await?;
    sqlx::query!("update mirrors set ran_at = now(), error = $2 where id = $1", mirror.id, error)
        .execute(&mut *transaction)
        .await?;
    if error.is_some() != mirror.error.is_some() {
        let action = if error.is_some() { "mirror.fail" } else { "mirror.recover" };
        let event = Event::new(action, &subject(&mirror.name), json!({ "url": mirror.terms.url, "reason": error }));
        event.write(&mut transaction, &caller).await?;
    }
    Ok(transaction.commit().await?)
}
