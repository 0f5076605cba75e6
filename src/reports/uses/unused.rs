//! The default plugins that cost every prompt and that nobody has used.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use utoipa::ToSchema;

use crate::{
    access::{Caller, model::Plugin, resolver::Resolver},
    package::name::PluginName,
    platform::error::Result,
};

pub const UNUSED_DAYS: i64 = 30;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UnusedDefaults {
    /// Null while uses are not counted. There are then no items, since nothing is known.
    pub counting_since: Option<DateTime<Utc>>,
    /// The costliest first.
    pub items: Vec<UnusedDefault>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UnusedDefault {
    pub plugin: PluginName,
    /// For how many it is a default.
    pub members: usize,
    /// What its skills take of each of their prompts, as Codex lists them with descriptions.
    pub tokens: u64,
    /// The same without descriptions.
    pub tokens_bare: u64,
    /// If so it may be at work all the same, since only skills are counted.
    pub runs_code: bool,
}

impl UnusedDefaults {
    /// How far the counts reach.
    pub fn in_words(&self) -> String {
        match self.counting_since.map(|since| (Utc::now() - since).num_days()) {
            None => "Uses are not counted, so it is not known which defaults go unused.".into(),
            Some(UNUSED_DAYS..) => format!("No use of these defaults was counted in the last {UNUSED_DAYS} days."),
            Some(_) => format!(
                "Counting began less than {UNUSED_DAYS} days ago, so it is too early to say that these defaults go unused."
            ),
        }
    }
}

pub async fn list(db: &PgPool, caller: &Caller) -> Result<UnusedDefaults> {
    caller.may_audit("see the unused defaults")?;
    let counting_since = caller.snapshot.workspace.counting_since;
    let used = super::by_plugin(db, caller).await?;
    let unused =
        caller.snapshot.plugins.values().filter(|plugin| counting_since.is_some() && !used.contains_key(&plugin.id));
    let mut items: Vec<_> = unused.filter_map(|plugin| as_default(caller, plugin)).collect();
    items.sort_by_key(|item| std::cmp::Reverse(item.tokens * item.members as u64));
    Ok(UnusedDefaults { counting_since, items })
}

/// `None` if it is nobody's default, or puts nothing in a prompt.
fn as_default(caller: &Caller, plugin: &Plugin) -> Option<UnusedDefault> {
    plugin.grants.iter().find(|grant| grant.is_default)?;
    let snapshot = &caller.snapshot;
    let choices =
        snapshot.members.values().filter_map(|member| Resolver::new(snapshot, Some(member), caller.now).choice(plugin));
    let versions: Vec<_> = choices.filter(|choice| choice.is_default).map(|choice| choice.version).collect();
    let costliest =
        versions.iter().max_by_key(|version| version.list_tokens).filter(|version| version.list_tokens > 0)?;
    Some(UnusedDefault {
        plugin: plugin.name.clone(),
        members: versions.len(),
        tokens: costliest.list_tokens,
        tokens_bare: costliest.list_tokens_bare,
        runs_code: costliest.runs_code,
    })
}
