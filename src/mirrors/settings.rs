//! What a mirror follows, and on which terms.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgExecutor;
use url::Url;
use utoipa::ToSchema;

use super::subject;
use crate::{
    access::{
        Change, Event, Registry, Snapshots,
        model::{ReviewPolicy, WorkspaceId},
        not_found,
        permission::{Admin, MIRROR_ACCOUNT},
    },
    identity::members,
    jobs::{Job, Kind},
    package::name::{PluginName, is_slug},
    platform::{
        error::{Code, Error, Result},
        input,
        secrets::Keyring,
        span::Span,
    },
    sharing::collections,
};

const MOST_PER_WORKSPACE: usize = 100;
const USUAL_INTERVAL: Span = Span(3600);
const SHORTEST_INTERVAL: Span = Span(1);

/// It has no `Debug`, so that the credential cannot reach a log.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MirrorTerms {
    /// Of a git repository, over https.
    pub url: String,
    /// A branch, tag or commit; the default branch if null.
    #[serde(rename = "ref")]
    pub revision: Option<String>,
    /// The plugins to take; all that upstream offers, now and later, if null.
    pub only: Option<BTreeSet<String>>,
    /// How often to look; `1h` by default.
    pub every: Option<Span>,
    /// How long a release waits from when this server first sees it; none by default.
    pub cooldown: Option<Span>,
    /// The workspace's if null.
    pub review: Option<ReviewPolicy>,
    /// The collection that its plugins join. It is created if need be.
    pub collection: Option<String>,
    /// `TOKEN` or `USER:TOKEN`, never shown again. Left out, the stored one stays unless the host changes. Empty removes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential: Option<String>,
}

#[derive(Clone)]
pub struct Mirror {
    pub id: i64,
    pub workspace: WorkspaceId,
    pub name: String,
    /// Without the credential.
    pub terms: MirrorTerms,
    pub encrypted_credential: Option<String>,
    pub saved_at: DateTime<Utc>,
    pub ran_at: Option<DateTime<Utc>>,
    pub error: Option<String>,
    pub read_at: Option<DateTime<Utc>>,
    pub read_commit: Option<String>,
}

impl MirrorTerms {
    pub fn takes(&self, plugin: &str) -> bool {
        self.only.as_ref().is_none_or(|names| names.contains(plugin))
    }

    pub fn interval(&self) -> Span {
        self.every.unwrap_or(USUAL_INTERVAL)
    }

    /// As they are stored, so that two which mean the same are equal.
    pub fn normalized(self) -> Result<Self> {
        let invalid = |message: &str| Code::InvalidRequest.because(message);
        if self.interval() < SHORTEST_INTERVAL {
            return Err(invalid("Give `every` as a time such as 30m or 6h."));
        }
        let url = input::label("url", &self.url, 2000)?;
        if url.contains(['#', '?']) {
            return Err(invalid("Give the repository's URL alone, and a branch or tag as `ref`."));
        }
        let revision = self.revision.as_deref().map(|revision| input::label("ref", revision, 250)).transpose()?;
        if revision.is_some_and(|revision| revision.starts_with(['-', '+']) || revision.contains([':', ' ', '*', '^']))
        {
            return Err(invalid("Give `ref` as a branch, a tag or a commit."));
        }
        let name = |raw: &String| Ok::<_, Error>(PluginName::lenient(raw)?.to_string());
        Ok(Self {
            url: url.into(),
            revision: revision.map(Into::into),
            only: self.only.as_ref().map(|names| names.iter().map(name).collect()).transpose()?,
            every: Some(self.interval()),
            cooldown: self.cooldown.filter(|cooldown| cooldown.0 > 0),
            credential: None,
            ..self
        })
    }
}

impl Mirror {
    pub fn job(&self) -> Job {
        Job { kind: Kind::FollowMirror, subject: self.id, lane: self.workspace.0 }
    }
}

/// Those of a workspace by name, or the one with an id.
async fn load(db: impl PgExecutor<'_>, workspace: Option<WorkspaceId>, id: Option<i64>) -> Result<Vec<Mirror>> {
    let rows = sqlx::query!(
        r#"select m.id, m.workspace_id, m.name, url, ref as revision, chosen, every_seconds, cooldown_seconds,
               review as "review: ReviewPolicy", c.name as "collection?", credential, saved_at, ran_at, error, read_at,
               read_commit
           from mirrors m
           left join collections c on c.id = collection_id
           where m.workspace_id = $1 or m.id = $2
           order by m.name"#,
        workspace.map(|workspace| workspace.0),
        id
    );
    let mirrors = rows.fetch_all(db).await?.into_iter().map(|row| Mirror {
        id: row.id,
        workspace: WorkspaceId(row.workspace_id),
        name: row.name,
        terms: MirrorTerms {
            url: row.url,
            revision: row.revision,
            only: row.chosen.map(BTreeSet::from_iter),
            every: Some(Span(row.every_seconds)),
            cooldown: Some(Span(row.cooldown_seconds)).filter(|cooldown| cooldown.0 > 0),
            review: row.review,
            collection: row.collection,
            credential: None,
        },
        encrypted_credential: row.credential,
        saved_at: row.saved_at,
        ran_at: row.ran_at,
        error: row.error,
        read_at: row.read_at,
        read_commit: row.read_commit,
    });
    Ok(mirrors.collect())
}

pub async fn all(db: impl PgExecutor<'_>, workspace: WorkspaceId) -> Result<Vec<Mirror>> {
    load(db, Some(workspace), None).await
}

pub async fn by_id(db: impl PgExecutor<'_>, id: i64) -> Result<Option<Mirror>> {
    Ok(load(db, None, Some(id)).await?.pop())
}

pub async fn find(db: impl PgExecutor<'_>, workspace: WorkspaceId, name: &str) -> Result<Mirror> {
    all(db, workspace).await?.into_iter().find(|mirror| mirror.name == name).ok_or_else(|| not_found("such mirror"))
}

/// For one that is added by its URL alone: the repository's name, with its owner's before it.
pub fn name_for(url: &str) -> String {
    let path = Url::parse(url.trim()).map(|url| url.path().trim_matches('/').trim_end_matches(".git").to_lowercase());
    let path = path.unwrap_or_default();
    let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name: String = Vec::from_iter(words).join("-").chars().take(60).collect();
    if name.is_empty() { "upstream".into() } else { name.trim_end_matches('-').into() }
}

/// Replaces the mirror of that name, and has it run.
pub async fn put(registry: &Registry, admin: &Admin, name: &str, terms: MirrorTerms) -> Result<()> {
    registry.outbound.check(&terms.url).await?;
    let mut change = Change::begin(&registry.snapshots, admin).await?;
    let events = write(&mut change, &registry.keyring, name, terms).await?;
    change.commit_all(events).await
}

pub async fn write(change: &mut Change<'_>, keyring: &Keyring, name: &str, terms: MirrorTerms) -> Result<Vec<Event>> {
    change.caller.as_admin()?;
    if !is_slug(name) {
        return Err(Code::InvalidRequest
            .because("A mirror's name has 1 to 64 lowercase letters, digits and single hyphens, as in acme-tools."));
    }
    let workspace = change.snapshot().workspace.id;
    let existing = all(change.db(), workspace).await?;
    let before = existing.iter().find(|mirror| mirror.name == name);
    if before.is_none() && existing.len() >= MOST_PER_WORKSPACE {
        return Err(
            Code::InvalidRequest.because(format!("There are {MOST_PER_WORKSPACE} mirrors already. Remove one."))
        );
    }
    let credential = stored_credential(keyring, before, &terms)?;
    let terms = terms.normalized()?;
    if before.is_some_and(|before| before.terms == terms && before.encrypted_credential == credential) {
        return Ok(Vec::new());
    }
    members::system_account(change, MIRROR_ACCOUNT).await?;
    let (collection, created) = match &terms.collection {
        Some(collection) => collections::write_new(change, collection).await.map(|(id, event)| (Some(id.0), event))?,
        None => (None, None),
    };
    let chosen = terms.only.clone().map(Vec::from_iter);
    sqlx::query!(
        "insert into mirrors (
             workspace_id, name, url, ref, chosen, every_seconds, cooldown_seconds, review, collection_id, credential
         )
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
         on conflict (workspace_id, name) do update
         set (url, ref, chosen, every_seconds, cooldown_seconds, review, collection_id, credential, saved_at)
             = ($3, $4, $5, $6, $7, $8, $9, $10, clock_timestamp())",
        workspace.0,
        name,
        terms.url,
        terms.revision,
        chosen.as_deref(),
        terms.interval().0,
        terms.cooldown.unwrap_or_default().0,
        terms.review as Option<ReviewPolicy>,
        collection,
        credential
    )
    .execute(change.db())
    .await?;
    find(change.db(), workspace, name).await?.job().enqueue(change.db()).await?;
    let mut details = json!(terms);
    details["has_credential"] = json!(credential.is_some());
    details["before"] = json!(before.map(|before| &before.terms));
    Ok(created.into_iter().chain([Event::new("mirror.put", &subject(name), details)]).collect())
}

/// The same text as before where it is the same credential. One never follows a mirror to another host.
fn stored_credential(keyring: &Keyring, before: Option<&Mirror>, terms: &MirrorTerms) -> Result<Option<String>> {
    let origin = |url: &str| Url::parse(url.trim()).map(|url| url.origin());
    let at_same_host = before.filter(|before| origin(&before.terms.url) == origin(&terms.url));
    let kept = at_same_host.and_then(|before| before.encrypted_credential.clone());
    let Some(given) = terms.credential.as_deref().map(str::trim) else { return Ok(kept) };
    if given.is_empty() {
        return Ok(None);
    }
    let given = input::label("credential", given, 4000)?;
    match kept.filter(|kept| keyring.decrypt(kept, "It").is_ok_and(|kept| kept == given)) {
        Some(same) => Ok(Some(same)),
        None => keyring.encrypt(given).map(Some),
    }
}

/// Its plugins stay, and stay shared. Returns whether there was one.
pub async fn delete(snapshots: &Snapshots, admin: &Admin, name: &str) -> Result<bool> {
    let mut change = Change::begin(snapshots, admin).await?;
    let event = erase(&mut change, name).await?;
    change.commit_if(event).await
}

pub async fn erase(change: &mut Change<'_>, name: &str) -> Result<Option<Event>> {
    change.caller.as_admin()?;
    let workspace = change.snapshot().workspace.id;
    let Some(mirror) = all(change.db(), workspace).await?.into_iter().find(|mirror| mirror.name == name) else {
        return Ok(None);
    };
    sqlx::query!("delete from mirrors where id = $1", mirror.id).execute(change.db()).await?;
    Ok(Some(Event::new("mirror.delete", &subject(name), json!(mirror.terms))))
}

pub async fn queue_run(snapshots: &Snapshots, admin: &Admin, name: &str) -> Result<()> {
    let mut change = Change::begin(snapshots, admin).await?;
    let mirror = find(change.db(), admin.caller().snapshot.workspace.id, name).await?;
    mirror.job().enqueue(change.db()).await?;
    change.commit_without_revision(Event::new("mirror.run", &subject(name), json!({}))).await
}
