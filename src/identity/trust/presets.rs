//! How a trusted job is named: by a CI provider's own words, or by any issuer's claims.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::platform::{
    error::{Code, Result},
    input,
};

const GITHUB: &str = "https://token.actions.githubusercontent.com";
const GITLAB: &str = "https://gitlab.com";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Provider {
    Github,
    Gitlab,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewJob {
    /// Without one, give `issuer` and `claims`.
    pub provider: Option<Provider>,
    /// As `OWNER/NAME`, or a GitLab project's path.
    pub repository: Option<String>,
    /// The file: `release.yml` on GitHub, `.gitlab-ci.yml` on GitLab.
    pub workflow: Option<String>,
    /// As `refs/heads/main` or `refs/tags/v*`.
    pub r#ref: Option<String>,
    pub environment: Option<String>,
    /// With a provider: that of your own GitHub or GitLab server.
    pub issuer: Option<String>,
    /// Further claims to match. A value may end in `*`.
    pub claims: BTreeMap<String, String>,
}

impl NewJob {
    /// The issuer and the claims.
    pub fn terms(&self) -> Result<(String, BTreeMap<String, String>)> {
        let usual = self.provider.map(|provider| if provider == Provider::Github { GITHUB } else { GITLAB });
        let issuer = input::label("issuer", self.issuer.as_deref().or(usual).unwrap_or(""), 500)?;
        let mut claims = BTreeMap::new();
        for (name, value) in
            self.claims.iter().map(|(name, value)| (name.as_str(), value.clone())).chain(self.preset(issuer)?)
        {
            if value.find('*').is_some_and(|at| at + 1 != value.len()) {
                return Err(Code::InvalidRequest.because("A * can only end a value."));
            }
            claims.insert(input::label("claims", name, 200)?.to_owned(), input::label(name, &value, 500)?.to_owned());
        }
        if claims.len() > 20 || !claims.iter().any(|(name, value)| names_an_owner(issuer, name, value)) {
            return Err(Code::InvalidRequest.because("This would trust other people's jobs too. Name the repository, or a claim such as `sub` that only yours has."));
        }
        Ok((issuer.into(), claims))
    }

    fn preset(&self, issuer: &str) -> Result<Vec<(&'static str, String)>> {
        let Some(provider) = self.provider else {
            let is_bare =
                [&self.repository, &self.workflow, &self.r#ref, &self.environment].iter().all(|part| part.is_none());
            if !is_bare {
                return Err(Code::InvalidRequest.because("Name the provider too, or give only claims."));
            }
            return Ok(Vec::new());
        };
        let repository = self
            .repository
            .as_deref()
            .map(|path| path.trim().trim_end_matches(".git"))
            .filter(|path| path.contains('/') && !path.contains([':', '*']));
        let host = issuer.split_once("://").map_or(issuer, |(_, host)| host);
        let repository = repository.filter(|path| match provider {
            Provider::Github => {
                path.matches('/').count() == 1
                    && !path.split('/').any(str::is_empty)
                    && !path.starts_with("github.com/")
            }
            Provider::Gitlab => !path.starts_with('/') && path.split('/').next() != Some(host),
        });
        let repository = repository
            .ok_or_else(|| Code::InvalidRequest.because("Give the repository as OWNER/NAME, without its host."))?;
        if !self.r#ref.as_ref().is_none_or(|name| name.starts_with("refs/")) {
            return Err(Code::InvalidRequest.because("Write the ref in full, as refs/heads/main or refs/tags/v*."));
        }
        let is_file = self.workflow.as_ref().is_none_or(|file| file.ends_with(".yml") || file.ends_with(".yaml"));
        if !is_file {
            return Err(
                Code::InvalidRequest.because("Give the workflow's file, such as publish.yml, and not its name.")
            );
        }
        let ([of_repository, of_workflow, of_ref], folder) = match provider {
            Provider::Github => (["repository", "workflow_ref", "ref"], format!("{repository}/.github/workflows/")),
            Provider::Gitlab => (["project_path", "ci_config_ref_uri", "ref_path"], format!("{host}/{repository}//")),
        };
        let workflow =
            self.workflow.as_ref().map(|file| format!("{folder}{}@*", file.trim_start_matches(".github/workflows/")));
        let claims = [
            (of_repository, Some(repository.into())),
            (of_workflow, workflow),
            (of_ref, self.r#ref.clone()),
            ("environment", self.environment.clone()),
        ];
        Ok(claims.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
    }
}

pub fn is_usual_issuer(issuer: &str) -> bool {
    [GITHUB, GITLAB].contains(&issuer)
}

/// Anyone can have a job at the shared issuers, and give it any branch, workflow or audience.
fn names_an_owner(issuer: &str, name: &str, value: &str) -> bool {
    let is_exact = !value.ends_with('*');
    match name {
        _ if !is_usual_issuer(issuer) => !matches!(name, "iss" | "aud") && value != "*",
        "sub" | "repository" | "project_path" => value.contains('/'),
        "repository_id"
        | "repository_owner"
        | "repository_owner_id"
        | "project_id"
        | "namespace_id"
        | "namespace_path" => is_exact,
        _ => false,
    }
}

#[test]
fn presets_give_the_claims_that_each_provider_signs() {
    let terms = |job| serde_json::from_value::<NewJob>(job).unwrap().terms().map(|terms| serde_json::json!(terms));
    use serde_json::json;
    assert_eq!(
        terms(json!({ "provider": "github", "repository": "acme/notes", "workflow": "release.yml", "ref": "refs/tags/v*" })).unwrap(),
        json!([GITHUB, { "ref": "refs/tags/v*", "repository": "acme/notes", "workflow_ref": "acme/notes/.github/workflows/release.yml@*" }])
    );
    assert_eq!(
        terms(json!({ "provider": "gitlab", "repository": "acme/notes", "workflow": ".gitlab-ci.yml" })).unwrap(),
        json!([GITLAB, { "ci_config_ref_uri": "gitlab.com/acme/notes//.gitlab-ci.yml@*", "project_path": "acme/notes" }])
    );
    for claims in [
        json!({}),
        json!({ "ref": "refs/heads/main" }),
        json!({ "sub": "repo:acme*" }),
        json!({ "repository_owner": "a*" }),
    ] {
        assert!(terms(json!({ "issuer": GITHUB, "claims": claims })).is_err(), "{claims}");
    }
}
