//! Checks a file against the workspace, or applies it: all of it, or nothing.

use std::mem::discriminant;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::{
    current::Current,
    file::{WorkspaceFile, entries},
    items::{Item, Secrets},
    mistakes::{self, Mistake},
    plan::{Plan, Planner, Step, StepKind},
    steps,
};
use crate::{
    access::{Caller, Change, Event, Lock, Registry, Snapshot, lock_workspace, permission::Admin},
    identity::trust,
    platform::error::{Error, Result},
    sharing::grants,
};

/// It has no `Debug`, so that no secret can reach a log.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Application {
    /// The text of the TOML file.
    pub file: String,
    /// The values of the variables that it names. A secret that is left out stays as it is stored.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, String>)]
    pub secrets: Secrets,
    /// Also remove what the file does not have, in the sections that it has.
    #[serde(default)]
    pub prune: bool,
}

impl Application {
    fn text(&self) -> &str {
        self.file.trim_start_matches('\u{feff}')
    }

    async fn plan(
        &self,
        file: &WorkspaceFile,
        db: &mut PgConnection,
        registry: &Registry,
        caller: &Caller,
        snapshot: &Snapshot,
    ) -> Result<(Plan, Vec<Step>)> {
        let current = Current::read(db, &registry.keyring, snapshot).await?;
        let planner = Planner { caller, snapshot, current, file, secrets: &self.secrets, prunes: self.prune };
        planner.plan().map_err(|mistakes| mistakes::report(self.text(), mistakes))
    }

    async fn plan_without_changing(
        &self,
        file: &WorkspaceFile,
        registry: &Registry,
        caller: &Caller,
    ) -> Result<(Plan, Vec<Step>)> {
        let (mut transaction, snapshot) =
            lock_workspace(&registry.snapshots, &caller.snapshot.workspace, Lock::Shared).await?;
        self.plan(file, &mut transaction, registry, caller, &snapshot).await
    }

    fn blame(&self, step: &Step, error: Error) -> Error {
        match error.status.is_client_error() {
            true => mistakes::report(self.text(), vec![Mistake::of_refusal(&step.place, error)]),
            false => error,
        }
    }
}

/// It takes no more than an auditor's token, so a job that only watches for drift can change nothing.
pub async fn check(registry: &Registry, caller: &Caller, mut application: Application) -> Result<Plan> {
    caller.may_audit("compare the workspace with a file")?;
    // The answer would tell whether a guess is right.
    if caller.as_admin().is_err() {
        application.secrets.clear();
    }
    let file = mistakes::parse(application.text())?;
    Ok(application.plan_without_changing(&file, registry, caller).await?.0)
}

pub async fn apply(registry: &Registry, admin: &Admin, application: Application) -> Result<Plan> {
    let file = mistakes::parse(application.text())?;
    // These wait for the network, which nothing may do under the lock.
    if has_addresses(&file) {
        for step in application.plan_without_changing(&file, registry, admin.caller()).await?.1 {
            check_address(registry, &step).await.map_err(|error| application.blame(&step, error))?;
        }
    }

    let mut change = Change::begin(&registry.snapshots, admin).await?;
    let caller = change.caller.clone();
    let (plan, mut steps) = application.plan(&file, change.db(), registry, &caller, &caller.snapshot).await?;
    // The file's grants to the public are stored while that is still allowed.
    steps.sort_by_key(|step| step.item == Item::Setting("public_sharing".into()) && step.terms == json!(false));
    let mut events = Vec::new();
    let mut given = grants::Batch::default();
    let mut previous = None;
    for step in &steps {
        if previous.is_some_and(|previous| must_see(step, previous)) {
            change.reload().await?;
        }
        let made = steps::make(&mut change, registry, step, &mut given).await;
        events.extend(made.map_err(|error| application.blame(step, error))?);
        previous = Some(step);
    }
    given.store(&mut change).await?;
    if !events.is_empty() {
        let details = json!({ "changes": steps.len(), "prune": application.prune, "sha256": hex::encode(Sha256::digest(&application.file)) });
        events.push(Event::new("workspace.apply", &caller.snapshot.workspace.name, details));
    }
    change.commit_all(events).await?;
    Ok(plan)
}

fn has_addresses(file: &WorkspaceFile) -> bool {
    entries(&file.mirrors).count() + entries(&file.webhooks).count() + entries(&file.trust).count() > 0
}

async fn check_address(registry: &Registry, step: &Step) -> Result<()> {
    match (&step.item, step.terms["url"].as_str()) {
        (Item::Mirror(_) | Item::Webhook(_), Some(url)) => registry.outbound.check(url).await.map(drop),
        (Item::TrustedJob { issuer, .. }, _) if step.kind == StepKind::Add && !trust::is_usual_issuer(issuer) => {
            registry.issuers.get(issuer).await.map(drop)
        }
        _ => Ok(()),
    }
}

/// Whether a step can depend on the one before it. Reading the workspace again after each would take too long.
fn must_see(step: &Step, previous: &Step) -> bool {
    let is_same_kind = discriminant(&step.item) == discriminant(&previous.item);
    match previous.item {
        Item::Setting(_) | Item::Mirror(_) => true,
        // It may have left one admin.
        Item::Member(_) => !is_same_kind || previous.kind != StepKind::Add,
        Item::Group(_) | Item::Collection(_) | Item::Rule(_) => !is_same_kind,
        _ => false,
    }
}
