//! What maintainers say of a plugin beside its versions: whether members can ask for it, and where faults are reported.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgPool;
use url::Url;
use utoipa::ToSchema;

use crate::{
    access::{
        Caller, Change, Event, Snapshots,
        model::{Role, STABLE},
        not_found,
        permission::Maintainer,
    },
    catalog::browse,
    package::name::PluginName,
    platform::{
        error::{Code, Result},
        input,
    },
};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct PluginUpdate {
    /// Whether members who do not get it can find it, and ask for it
    #[arg(long, value_name = "BOOL")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listed: Option<bool>,
    /// Where its faults are reported: a web or mailto: address; empty for its repository's issues
    #[arg(long, value_name = "URL")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issues_url: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PluginSettings {
    pub listed: bool,
    pub issues_url: Option<String>,
}

/// All that is shown of a listed plugin to a member who does not get it.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ListedPlugin {
    pub name: PluginName,
    pub description: String,
    pub maintainers: Vec<String>,
}

pub async fn update(
    snapshots: &Snapshots,
    caller: &Caller,
    name: &str,
    update: PluginUpdate,
) -> Result<PluginSettings> {
    let (mut change, owner) = Change::begin_as(snapshots, caller, |caller| caller.as_maintainer(name)).await?;
    let (after, event) = write(&mut change, &owner, update).await?;
    change.commit_if(event).await.map(|_| after)
}

pub async fn write(
    change: &mut Change<'_>,
    maintainer: &Maintainer,
    update: PluginUpdate,
) -> Result<(PluginSettings, Option<Event>)> {
    let plugin = maintainer.plugin();
    // Not from the snapshot, which lacks what an earlier step of this change has set.
    let before = sqlx::query_as!(
        PluginSettings,
        "select is_listed as listed, issues_url from plugins where id = $1",
        plugin.id.0
    );
    let before = before.fetch_one(change.db()).await?;
    let issues_url = match update.issues_url.as_deref().map(str::trim) {
        None => before.issues_url.clone(),
        Some("") => None,
        Some(written) => Some(link(input::label("issues_url", written, 2000)?)?),
    };
    let after = PluginSettings { listed: update.listed.unwrap_or(before.listed), issues_url };
    if json!(after) == json!(before) {
        return Ok((after, None));
    }
    sqlx::query!(
        "update plugins set is_listed = $2, issues_url = $3 where id = $1",
        plugin.id.0,
        after.listed,
        after.issues_url
    )
    .execute(change.db())
    .await?;
    let mut details = json!(after);
    details["before"] = json!(before);
    Ok((after, Some(Event::new("plugin.update", plugin.name.as_str(), details))))
}

fn link(written: &str) -> Result<String> {
    match Url::parse(written).is_ok_and(|url| matches!(url.scheme(), "https" | "http" | "mailto")) {
        true => Ok(written.into()),
        false => Err(Code::InvalidRequest.because("Give `issues_url` as a web address, or as mailto:ADDRESS.")),
    }
}

/// The issues of a repository at a host whose layout is known.
pub fn issues_of(repository: &str) -> Option<String> {
    let url = Url::parse(repository.trim_start_matches("git+")).ok().filter(|url| url.scheme() == "https")?;
    let host = url.host_str()?;
    let path = url.path().trim_matches('/');
    let (project, page) = match host.split('.').next()? {
        "github" | "codeberg" => (Vec::from_iter(path.split('/').take(2)).join("/"), "issues"),
        "gitlab" => (path.split("/-/").next()?.into(), "-/issues"),
        _ => return None,
    };
    project.contains('/').then(|| format!("https://{host}/{}/{page}", project.trim_end_matches(".git")))
}

/// The listed plugins that the caller cannot see otherwise, by name. With words, those that have the most of them.
pub async fn find(db: &PgPool, caller: &Caller, words: &str) -> Result<Vec<ListedPlugin>> {
    let mut all = hidden_but_listed(db, caller, None).await?;
    let words = words.to_lowercase();
    let words: Vec<&str> = words.split_whitespace().collect();
    // In a sentence, the short words are in every description.
    let telling: Vec<&str> = words.iter().copied().filter(|word| words.len() < 3 || word.len() > 3).collect();
    let hits = |listed: &ListedPlugin| {
        let text = format!("{} {}", listed.name, listed.description).to_lowercase();
        telling.iter().filter(|&word| text.contains(word)).count()
    };
    let most = all.iter().map(hits).max().unwrap_or(0);
    all.retain(|listed| words.is_empty() || (most > 0 && hits(listed) == most));
    Ok(all)
}

/// An unlisted plugin answers as an absent one.
pub async fn named(db: &PgPool, caller: &Caller, name: &str) -> Result<ListedPlugin> {
    let listed = hidden_but_listed(db, caller, Some(name)).await?.pop();
    listed.ok_or_else(|| caller.plugin(name).err().unwrap_or_else(|| not_found("listing: you can see this plugin")))
}

async fn hidden_but_listed(db: &PgPool, caller: &Caller, name: Option<&str>) -> Result<Vec<ListedPlugin>> {
    if !caller.has_role(Role::Member) || caller.needs_no_limit().is_err() {
        return Ok(Vec::new());
    }
    let snapshot = &caller.snapshot;
    let plugins =
        snapshot.plugins.listed().iter().filter(|plugin| name.is_none_or(|name| name == plugin.name.as_str()));
    let hidden: Vec<_> = plugins
        .filter(|plugin| !caller.resolver().sees(plugin))
        .filter_map(|plugin| Some((&**plugin, plugin.given_on(STABLE)?)))
        .collect();
    let summaries = browse::summaries(db, caller, &hidden).await?;
    let listed = hidden.iter().zip(summaries).map(|((plugin, _), summary)| ListedPlugin {
        name: summary.name,
        description: summary.about.description,
        maintainers: plugin.maintainers.iter().map(|&who| snapshot.audience_name(who)).collect(),
    });
    Ok(listed.collect())
}

#[test]
fn a_repository_leads_to_its_issues() {
    let cases = [
        ("git+https://github.com/acme/notes.git", Some("https://github.com/acme/notes/issues")),
        ("https://github.com/acme/all/tree/main/notes", Some("https://github.com/acme/all/issues")),
        (
            "https://gitlab.example.com/acme/tools/notes/-/tree/main",
            Some("https://gitlab.example.com/acme/tools/notes/-/issues"),
        ),
        ("https://github.com/acme", None),
        ("https://example.com/acme/notes", None),
    ];
    for (repository, issues) in cases {
        assert_eq!(issues_of(repository).as_deref(), issues);
    }
}
