//! Gives a trusted CI job a short-lived token for its identity token.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, SubsecRound, TimeDelta};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use utoipa::ToSchema;

use super::events;
use crate::{
    access::{
        Caller, Change, Registry,
        model::{Member, Scope},
        token_hash,
    },
    identity::{
        members,
        tokens::{self, CreatedToken, NewToken},
    },
    platform::{
        error::{Code, Error, Result},
        issuers::{Claims, claim, refusal},
        words::shorten,
    },
};

/// A name can pass to a stranger when a repository is deleted. So its id is noted at a job's first run, and must then match.
pub(super) const NAMES_AND_IDS: [(&str, &str); 2] = [("repository", "repository_id"), ("project_path", "project_id")];

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Exchange {
    /// The job's JWT, whose audience is the workspace's URL. It works once.
    pub identity_token: String,
    /// `publish` by default, for 15 minutes; or `install`, for an hour.
    pub scope: Option<Scope>,
    /// For `install`, if several service accounts trust the job.
    pub account: Option<String>,
}

/// What an issuer says of a job.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Provenance {
    pub issuer: String,
    pub subject: String,
    pub repository: Option<String>,
    pub commit: Option<String>,
    pub workflow: Option<String>,
}

impl Provenance {
    fn of(issuer: String, claims: &Claims) -> Self {
        let first = |names: &[&str]| names.iter().find_map(|name| claim(claims, name));
        Self {
            issuer,
            subject: first(&["sub"]).unwrap_or_default(),
            repository: first(&["repository", "project_path"]),
            commit: first(&["sha"]),
            workflow: first(&["workflow_ref", "ci_config_ref_uri"]),
        }
    }

    pub fn facts(&self) -> Vec<(&'static str, &str)> {
        let source = self
            .repository
            .as_deref()
            .map_or(("Verified subject", Some(&*self.subject)), |name| ("Verified repository", Some(name)));
        let facts =
            [source, ("Verified commit", self.commit.as_deref()), ("Verified workflow", self.workflow.as_deref())];
        facts.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
    }
}

/// A trusted job that the claims match, with its plugin's or its account's name.
struct Match {
    id: i64,
    holder: String,
}

pub async fn exchange(registry: &Registry, workspace: &str, request: Exchange) -> Result<CreatedToken> {
    let token = request.identity_token.trim();
    let scope = request.scope.unwrap_or(Scope::Publish);
    if scope == Scope::Admin {
        return Err(Code::InvalidRequest.because("Ask for the scope publish or install."));
    }
    let unverified: Claims =
        jsonwebtoken::dangerous::insecure_decode_claims(token).map_err(|_| refusal("is no signed JWT"))?;
    let issuer = claim(&unverified, "iss").unwrap_or_default();

    // Only an issuer that somebody here has named is ever called.
    let stranger =
        || Code::UntrustedJob.because("Nothing here trusts jobs of this issuer. Name it with `plugyard trust add`.");
    let snapshot = registry.snapshots.get(workspace).await?.ok_or_else(stranger)?;
    let named = sqlx::query!(
        "select from trusted_jobs where workspace_id = $1 and issuer = $2 limit 1",
        snapshot.workspace.id.0,
        issuer
    );
    named.fetch_optional(&registry.db).await?.ok_or_else(stranger)?;
    let claims = registry.issuers.verify(&issuer, &registry.public_url.workspace(workspace), token).await?;
    let job = Provenance::of(issuer, &claims);

    let mut change = Change::begin(&registry.snapshots, &Caller::system(snapshot, "(ci)").as_admin()?).await?;
    let mut matches = matching(&mut change, &job.issuer, scope, &claims).await?;
    matches.retain(|found| {
        scope == Scope::Publish || request.account.as_ref().is_none_or(|account| *account == found.holder)
    });
    let holders = Vec::from_iter(matches.iter().map(|found| found.holder.clone()).collect::<BTreeSet<_>>());
    let (owner, plugins, life) = match (scope, &holders[..]) {
        (_, []) => return Err(mismatch(&job, &claims, scope)),
        (Scope::Install, [account]) => (Member::clone(change.caller.named_member(account)?), None, TimeDelta::hours(1)),
        (Scope::Install, several) => {
            return Err(
                Code::InvalidRequest.because(format!("Name the account: {} all trust this job.", several.join(", ")))
            );
        }
        _ => (
            members::system_account(&mut change, members::TRUSTED_PUBLISHER).await?,
            Some(holders),
            TimeDelta::minutes(15),
        ),
    };
    if !owner.is_active() {
        return Err(Code::MemberDeactivated.because(format!("The service account {} is deactivated.", owner.email)));
    }
    spend(&mut change, token, &claims).await?;
    pin_ids(&mut change, &matches, &claims).await?;

    let name = shorten(&format!("CI: {}", job.repository.as_ref().unwrap_or(&job.subject)), 100);
    let new =
        NewToken { name, scope: Some(scope), expires_at: Some(change.caller.now.trunc_subsecs(0) + life), plugins };
    tokens::issue(change, &owner, new, tokens::Holder::Job(&job)).await
}

async fn matching(change: &mut Change<'_>, issuer: &str, scope: Scope, claims: &Claims) -> Result<Vec<Match>> {
    let rows = sqlx::query!(
        r#"select j.id, claims as "claims: Json<BTreeMap<String, String>>", coalesce(p.name, m.email, pattern) as "holder!"
           from trusted_jobs j
           left join plugins p on p.id = plugin_id
           left join members m on m.id = member_id
           where j.workspace_id = $1 and issuer = $2 and (member_id is null) = $3"#,
        change.snapshot().workspace.id.0,
        issuer,
        scope == Scope::Publish
    );
    let holds = |(name, wanted): (&String, &String)| {
        claim(claims, name)
            .is_some_and(|value| wanted.strip_suffix('*').map_or(value == *wanted, |start| value.starts_with(start)))
    };
    let mut rows = rows.fetch_all(change.db()).await?;
    rows.retain(|row| row.claims.iter().all(holds));
    if let Some(event) = events::open_to_strangers(claims) {
        rows.retain(|row| events::is_named_in(&row.claims, &event));
    }
    Ok(rows.into_iter().map(|row| Match { id: row.id, holder: row.holder }).collect())
}

/// It repeats what the job has said, and nothing of what is trusted.
fn mismatch(job: &Provenance, claims: &Claims, scope: Scope) -> Error {
    if let Some(event) = events::open_to_strangers(claims) {
        return events::refusal(&event);
    }
    let (holder, verb) = if scope == Scope::Publish { ("plugin", "publish") } else { ("service account", "install") };
    let workflow = job.workflow.as_ref().map(|workflow| format!(", from {workflow}")).unwrap_or_default();
    let ids: String =
        NAMES_AND_IDS.iter().filter_map(|(_, name)| Some(format!(", with {name}={}", claim(claims, name)?))).collect();
    Code::UntrustedJob.because(format!(
        "No {holder} trusts this job to {verb}. It is {}{workflow}{ids}. Compare that with `plugyard trust list`.",
        job.subject
    ))
}

/// Known by what is signed, since one text can have several valid signatures.
async fn spend(change: &mut Change<'_>, token: &str, claims: &Claims) -> Result<()> {
    let signed = token.rsplit_once('.').map_or(token, |(signed, _)| signed);
    let end = claims["exp"]
        .as_f64()
        .and_then(|end| DateTime::from_timestamp(end as i64, 0))
        .ok_or_else(|| refusal("has no end"))?;
    let spent = sqlx::query!(
        "insert into spent_identity_tokens values ($1, $2) on conflict do nothing",
        token_hash(signed),
        end
    );
    match spent.execute(change.db()).await?.rows_affected() {
        0 => Err(refusal("was used before. For several commands, get one token with `plugyard token exchange`")),
        _ => Ok(()),
    }
}

async fn pin_ids(change: &mut Change<'_>, matches: &[Match], claims: &Claims) -> Result<()> {
    let jobs: Vec<i64> = matches.iter().map(|found| found.id).collect();
    for (name, id) in NAMES_AND_IDS {
        let Some((repository, value)) = claim(claims, name).zip(claim(claims, id)) else { continue };
        sqlx::query!(
            "update trusted_jobs
             set claims = claims || jsonb_build_object($4::text, $5::text)
             where id = any($1) and claims->>$2 = $3 and not claims ? $4",
            &jobs,
            name,
            repository,
            id,
            value
        )
        .execute(change.db())
        .await?;
    }
    Ok(())
}
