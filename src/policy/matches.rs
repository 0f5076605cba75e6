//! Which rule meets which version.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor};
use utoipa::ToSchema;

use super::{
    condition::Condition,
    facts::{self, Fact},
    rules::{self, Action, Rule},
};
use crate::{
    access::{
        Caller,
        model::{Plugin, PluginId, Version, VersionId, WorkspaceId},
    },
    package::report::{Code, Finding},
    platform::{error::Result, words},
};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct RuleMatch {
    pub rule: String,
    pub action: Action,
    pub reason: String,
    /// The first thing in the version that it matches.
    pub value: String,
    pub path: Option<String>,
    pub line: Option<i32>,
    /// The end of the plugin's exception to the rule, if it has one.
    pub excepted_until: Option<DateTime<Utc>>,
    /// Whether a reviewer has ended its hold.
    pub approved: bool,
}

impl RuleMatch {
    pub fn is_in_force(&self) -> bool {
        self.excepted_until.is_none() && !(self.approved && self.action == Action::Hold)
    }

    pub fn applies_as(&self, action: Action) -> bool {
        self.action == action && self.is_in_force()
    }

    pub fn in_words(&self) -> String {
        let Self { rule, action, reason, value, .. } = self;
        let place = self.path.as_deref().map(|path| format!(" at {}", facts::place(Some(path), self.line)));
        let stop = if reason.ends_with(['.', '!', '?']) { "" } else { "." };
        let relief = match self.excepted_until {
            Some(end) => format!(" This plugin is excepted until {}.", words::moment(end)),
            None if self.approved && *action == Action::Hold => " A reviewer has approved it.".into(),
            None => String::new(),
        };
        format!("The rule {rule} {} it for {value}{}: {reason}{stop}{relief}", action.verb(), place.unwrap_or_default())
    }

    pub fn finding(&self) -> Finding {
        let finding = Code::RuleMatched.on_plugin(self.in_words());
        Finding { path: self.path.clone(), line: self.line.map(|line| line as usize), ..finding }
    }
}

/// The first of the facts that the rule matches.
fn first_match<'a>(rule: &Rule, facts: &'a [Fact]) -> Result<Option<&'a Fact>> {
    let prefixes = prefixes(rule)?;
    Ok(facts.iter().find(|fact| prefixes.iter().any(|prefix| fact.key.starts_with(prefix))))
}

/// Padding a plugin until its inventory is cut short must not get a host or package past a rule.
fn prefixes(rule: &Rule) -> Result<Vec<String>> {
    let mut prefixes = rule.condition.prefixes()?;
    if matches!(rule.condition, Condition::Host(_) | Condition::Package(_)) {
        prefixes.push(facts::key(["finding", Code::IncompleteInventory.as_str()]));
    }
    Ok(prefixes)
}

/// Of an upload that is not stored yet. `plugin` is `None` for a new one.
pub async fn of_facts(
    db: &mut PgConnection,
    workspace: WorkspaceId,
    plugin: Option<&Plugin>,
    facts: &[Fact],
) -> Result<Vec<RuleMatch>> {
    let mut matches = Vec::new();
    for rule in rules::all(&mut *db, workspace).await? {
        let Some(fact) = first_match(&rule, facts)? else { continue };
        let excepted_until = sqlx::query_scalar!(
            "select expires_at from rule_exceptions where rule_id = $1 and plugin_id = $2",
            rule.id,
            plugin.map(|plugin| plugin.id.0)
        );
        matches.push(RuleMatch {
            excepted_until: excepted_until.fetch_optional(&mut *db).await?,
            rule: rule.name,
            action: rule.action,
            reason: rule.reason,
            value: fact.value.clone(),
            path: fact.path.clone(),
            line: fact.line,
            approved: false,
        });
    }
    Ok(matches)
}

/// The gravest first.
pub async fn of_version(db: impl PgExecutor<'_>, version: &Version) -> Result<Vec<RuleMatch>> {
    let matches = sqlx::query_as!(
        RuleMatch,
        r#"select name as rule, action as "action: Action", r.reason, value, path, line, is_approved as approved,
               expires_at as "excepted_until?"
           from rule_matches m
           join rules r on r.id = m.rule_id
           left join rule_exceptions e on e.rule_id = r.id and e.plugin_id = m.plugin_id
           where version_id = $1
           order by action, name"#,
        version.id.0
    );
    Ok(matches.fetch_all(db).await?)
}

/// Stores a version's facts with the rules that they meet. A match that stays keeps its approval.
pub async fn record(
    db: &mut PgConnection,
    workspace: WorkspaceId,
    plugin: PluginId,
    version: VersionId,
    facts: &[Fact],
) -> Result<()> {
    facts::store(db, version, facts).await?;
    let mut matching = Vec::new();
    for rule in rules::all(&mut *db, workspace).await? {
        let Some(fact) = first_match(&rule, facts)? else { continue };
        sqlx::query!(
            "insert into rule_matches (rule_id, plugin_id, version_id, value, path, line)
             values ($1, $2, $3, $4, $5, $6)
             on conflict do nothing",
            rule.id,
            plugin.0,
            version.0,
            fact.value,
            fact.path,
            fact.line
        )
        .execute(&mut *db)
        .await?;
        matching.push(rule.id);
    }
    sqlx::query!("delete from rule_matches where version_id = $1 and rule_id <> all($2)", version.0, &matching)
        .execute(db)
        .await?;
    Ok(())
}

/// Among all stored versions, in place of what it matched before.
pub(super) async fn find_for_rule(db: &mut PgConnection, workspace: WorkspaceId, rule: &Rule) -> Result<()> {
    sqlx::query!("delete from rule_matches where rule_id = $1", rule.id).execute(&mut *db).await?;
    // A prefix ends in a space, and `!` is the character after that.
    sqlx::query!(
        "insert into rule_matches (rule_id, plugin_id, version_id, value, path, line)
         select distinct on (version_id) $1, plugin_id, version_id, value, path, line
         from unnest($3::text[]) prefix
         join facts on key >= prefix and key < rtrim(prefix) || '!'
         join versions v on v.id = version_id
         join plugins p on p.id = plugin_id
         where workspace_id = $2
         order by version_id, value, path, line",
        rule.id,
        workspace.0,
        &prefixes(rule)?
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Ends the holds on the version.
pub async fn approve(db: &mut PgConnection, version: VersionId) -> Result<()> {
    sqlx::query!("update rule_matches set is_approved = true where version_id = $1", version.0).execute(db).await?;
    Ok(())
}

pub(super) async fn count_by_rule(db: &mut PgConnection, workspace: WorkspaceId) -> Result<HashMap<i64, usize>> {
    let rows = sqlx::query!(
        r#"select rule_id, count(*) as "count!"
           from rule_matches
           join rules r on r.id = rule_id
           where workspace_id = $1
           group by rule_id"#,
        workspace.0
    );
    Ok(rows.fetch_all(db).await?.into_iter().map(|row| (row.rule_id, row.count as usize)).collect())
}

/// A version that a rule matches, and the first thing in it that does.
pub struct MatchedVersion<'a> {
    pub plugin: &'a Plugin,
    pub version: &'a Version,
    pub value: String,
    pub place: String,
}

/// By plugin, and the highest version first.
pub async fn of_rule<'a>(db: impl PgExecutor<'_>, caller: &'a Caller, rule: &str) -> Result<Vec<MatchedVersion<'a>>> {
    caller.may_audit("see the rules")?;
    let rows = sqlx::query!(
        "select version_id, value, path, line
         from rule_matches
         join rules r on r.id = rule_id
         where workspace_id = $1 and name = $2",
        caller.snapshot.workspace.id.0,
        rule
    );
    let mut rows: HashMap<_, _> = rows.fetch_all(db).await?.into_iter().map(|row| (row.version_id, row)).collect();
    let mut matched = Vec::new();
    for plugin in caller.snapshot.plugins.values() {
        for version in plugin.versions.iter().rev() {
            if let Some(row) = rows.remove(&version.id.0) {
                let place = facts::place(row.path.as_deref(), row.line);
                matched.push(MatchedVersion { plugin, version, value: row.value, place });
            }
        }
    }
    Ok(matched)
}
