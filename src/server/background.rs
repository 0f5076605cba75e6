//! What a server does between requests.

use std::time::Duration;

use tokio::time::{interval, sleep, timeout};

use super::retention::Retention;
use crate::{
    access::model::WorkspaceId,
    catalog::{builds::refresh, orphans, staging},
    http::App,
    identity,
    jobs::{Job, Kind, Next, runner},
    mirrors,
    platform::error::Result,
    policy::exceptions,
    reports::uses,
    webhooks,
};

/// Reports are at most half a minute behind.
const FLUSH_EVERY: Duration = Duration::from_secs(20);
const INDEX_EVERY: Duration = Duration::from_secs(30);
const CLEAN_UP_EVERY: Duration = Duration::from_secs(10 * 60);
const APPLY_RETENTION_EVERY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Copy, clap::Args)]
pub struct JobOptions {
    #[command(flatten)]
    retention: Retention,
    #[command(flatten)]
    mirrors: mirrors::run::MirrorLimits,
}

/// At a server's start, which may follow a crash or an upgrade.
pub async fn enqueue_first_jobs(app: &App) -> Result<()> {
    Job::new(Kind::CleanUp, 0).enqueue(&app.registry.db).await?;
    Job::new(Kind::ApplyRetention, 0).enqueue(&app.registry.db).await?;
    refresh::enqueue_all(&app.registry.db).await
}

/// Never returns.
pub async fn run(app: &App, options: JobOptions) {
    let flushing = async {
        let mut ticks = interval(FLUSH_EVERY);
        loop {
            ticks.tick().await;
            flush(app).await;
        }
    };
    // Each server has an index of its own, so this is no job.
    let indexing = async {
        loop {
            let _ = app.search.catch_up_all().await;
            sleep(INDEX_EVERY).await;
        }
    };
    tokio::join!(runner::run(&app.registry.db, |job| perform(app.clone(), options, job)), flushing, indexing);
}

async fn perform(app: App, options: JobOptions, job: Job) -> Result<Next> {
    let registry = &app.registry;
    match job.kind {
        Kind::DeliverWebhook => webhooks::delivery::attempt(registry, job.subject).await,
        Kind::RefreshInspections => refresh::run(registry, WorkspaceId(job.subject)).await,
        Kind::CleanUp => clean_up(&app).await,
        Kind::EndException => exceptions::end(&registry.snapshots, job.subject).await,
        Kind::FollowMirror => mirrors::run::follow(registry.clone(), options.mirrors, job.subject).await,
        Kind::ApplyRetention => {
            options.retention.apply(&registry.db).await.map(|()| Next::AgainIn(APPLY_RETENTION_EVERY))
        }
    }
}

/// A step that fails does not keep the others from running.
async fn clean_up(app: &App) -> Result<Next> {
    let registry = &app.registry;
    let outcomes = [
        app.feeds.prune_recipes().await,
        identity::forget_expired(&registry.db).await,
        orphans::collect(&registry.db, &registry.storage).await.map(drop),
        staging::discard_expired(registry).await,
        uses::forget_old(&registry.db).await,
    ];
    outcomes.into_iter().collect::<Result<()>>()?;
    Ok(Next::AgainIn(CLEAN_UP_EVERY))
}

/// What is in this server's memory, which no other could take up as a job.
pub async fn flush(app: &App) {
    let _ = timeout(Duration::from_secs(5), app.registry.snapshots.token_use.write(&app.registry.db)).await;
    let _ = timeout(Duration::from_secs(5), app.uses.write(&app.registry.db)).await;
    app.rates.forget_the_idle();
}
