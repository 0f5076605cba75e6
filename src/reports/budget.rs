//! What a set of plugins takes of Codex's skill list, and which of its skills get in each other's way.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sqlx::{PgPool, types::Json};
use utoipa::{IntoParams, ToSchema};

use crate::{
    access::{
        Caller,
        model::{Audience, Member, MemberId, Plugin, Role, STABLE, SkillBudget, Version},
        resolver::Resolver,
    },
    package::{checks::descriptions::telling_words, name::PluginName},
    platform::error::{Code, Result},
    sharing::{self, collections},
    translator::report::SkillSummary,
};

/// Only this many skills are compared, those of the costliest plugins first.
const MOST_COMPARED: usize = 1500;
const MOST_OVERLAPS: usize = 50;
/// The share of their telling words that two descriptions have in common.
const OVERLAPPING: f64 = 0.5;

#[derive(Clone, Copy, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct BudgetQuery {
    /// Count only the default installs, not all that could be installed
    #[arg(long)]
    pub defaults: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Budget {
    pub setting: SkillBudget,
    /// In tokens, as all figures here.
    pub limit: u64,
    /// With Codex's own skills. Past the limit, Codex shortens descriptions.
    pub total: u64,
    /// The same without descriptions, as Codex 0.177 lists skills by default. Past the limit, it leaves skills out.
    pub total_bare: u64,
    /// Costliest first.
    pub plugins: Vec<Contribution>,
    /// Pairs of `PLUGIN:SKILL` with one name, or much the same description.
    pub overlaps: Vec<[String; 2]>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Contribution {
    pub name: PluginName,
    pub tokens: u64,
    pub default: bool,
}

impl Budget {
    /// Of the plugins after the costliest few.
    pub fn tokens_after(&self, few: usize) -> u64 {
        self.plugins.iter().skip(few).map(|plugin| plugin.tokens).sum()
    }
}

/// `subject` is `member:EMAIL`, `group:NAME`, `everyone` or `collection:NAME`.
pub async fn of(db: &PgPool, caller: &Caller, subject: &str, query: BudgetQuery) -> Result<Budget> {
    let mut given = given_to(caller, subject)?;
    mark_dependencies_of_defaults(&mut given);
    given.retain(|&(_, version, is_default)| version.list_tokens > 0 && (is_default || !query.defaults));
    given.sort_by_key(|(_, version, _)| std::cmp::Reverse(version.list_tokens));

    let ids: Vec<i64> = given.iter().take(MOST_COMPARED).map(|(_, version, _)| version.build.id.0).collect();
    let skills = sqlx::query!(
        r#"select place as "place!", skill as "skill!: Json<SkillSummary>"
           from unnest($1::bigint[]) with ordinality wanted (build_id, place)
           join inspections using (build_id), jsonb_array_elements(report->'contents'->'skills') skill
           where skill->>'list_tokens' <> '0'
           order by place
           limit $2"#,
        &ids,
        MOST_COMPARED as i64
    );
    let rows = skills.fetch_all(db).await?;
    let plugin_at = |place: i64| given[place as usize - 1].0.name.clone();
    let skills: Vec<_> = rows.into_iter().map(|row| (plugin_at(row.place), row.skill.0)).collect();

    let setting = caller.snapshot.workspace.skill_budget;
    let plugins = given.iter().map(|&(plugin, version, default)| Contribution {
        name: plugin.name.clone(),
        tokens: version.list_tokens,
        default,
    });
    Ok(Budget {
        setting,
        limit: setting.tokens(),
        total: SkillBudget::BUILT_IN + given.iter().map(|(_, version, _)| version.list_tokens).sum::<u64>(),
        total_bare: SkillBudget::BUILT_IN_BARE
            + given.iter().map(|(_, version, _)| version.list_tokens_bare).sum::<u64>(),
        plugins: plugins.collect(),
        overlaps: tokio::task::spawn_blocking(move || overlaps(&skills)).await?,
    })
}

/// What the subject's default installs take, without Codex's own skills.
pub fn of_defaults(caller: &Caller, subject: &str) -> Result<u64> {
    let mut given = given_to(caller, subject)?;
    mark_dependencies_of_defaults(&mut given);
    Ok(given.iter().filter(|(.., is_default)| *is_default).map(|(_, version, _)| version.list_tokens).sum())
}

/// `sync` installs those too.
fn mark_dependencies_of_defaults(given: &mut [(&Plugin, &Version, bool)]) {
    let places: HashMap<&str, usize> =
        given.iter().enumerate().map(|(place, &(plugin, ..))| (plugin.name.as_str(), place)).collect();
    let mut unseen: Vec<usize> = (0..given.len()).filter(|&place| given[place].2).collect();
    while let Some(place) = unseen.pop() {
        let version = given[place].1;
        for &needed in version.dependencies.iter().filter_map(|name| places.get(name.as_str())) {
            if !std::mem::replace(&mut given[needed].2, true) {
                unseen.push(needed);
            }
        }
    }
}

/// Each with whether it is a default. A group gets what a member of it alone would.
pub fn given_to<'a>(caller: &'a Caller, subject: &str) -> Result<Vec<(&'a Plugin, &'a Version, bool)>> {
    caller.needs_no_limit()?;
    let snapshot = &*caller.snapshot;
    let own = caller.member().filter(|own| {
        subject.strip_prefix("member:").is_some_and(|email| email == "me" || email.to_lowercase() == own.email)
    });
    if own.is_none() {
        caller.may_audit("see what others get")?;
    }
    if let Some(name) = subject.strip_prefix("collection:") {
        let collection = collections::find(snapshot, name)?;
        let is_default = collection.grants.iter().any(|grant| grant.is_default && grant.is_current(caller.now));
        let plugins = collection.plugins.iter().map(|name| &*snapshot.plugins[name]);
        return Ok(plugins.filter_map(|plugin| Some((plugin, &**plugin.given_on(STABLE)?, is_default))).collect());
    }
    let typical = |groups| Member {
        id: MemberId(0),
        email: String::new(),
        role: Role::Member,
        groups,
        deactivated_revision: None,
    };
    let member = match own.map_or_else(|| sharing::audience(caller, subject), |own| Ok(Audience::Member(own.id)))? {
        Audience::Member(id) => Member::clone(&snapshot.members[&id]),
        Audience::Group(id) => typical([id].into()),
        Audience::Everyone => typical([].into()),
        Audience::Public => {
            return Err(Code::InvalidRequest.because("Ask for a member, a group, a collection or everyone."));
        }
    };
    let resolver = Resolver::new(snapshot, Some(&member), caller.now);
    let reach = Vec::from_iter(resolver.within_reach().map(|plugin| &snapshot.plugins[&plugin.name]));
    let given = reach.into_iter().filter_map(|plugin| {
        let choice = resolver.choice(plugin)?;
        Some((&**plugin, &**plugin.version(&choice.version.number)?, choice.is_default))
    });
    Ok(given.collect())
}

/// Across plugins; within one, it is a finding of that plugin.
///
/// Each word lists the skills that have it, so only those with a word in common are ever compared.
fn overlaps(skills: &[(PluginName, SkillSummary)]) -> Vec<[String; 2]> {
    let mut skills_with: HashMap<String, Vec<usize>> = HashMap::new();
    let mut word_counts = Vec::with_capacity(skills.len());
    let mut shared_with = vec![0; skills.len()];
    let mut overlaps = Vec::new();
    for (at, (plugin, skill)) in skills.iter().enumerate() {
        let words = telling_words(&skill.description);
        let count = words.len();
        word_counts.push(count);
        let mut related = Vec::new();
        for word in words {
            let others = skills_with.entry(word).or_default();
            for &other in others.iter() {
                if shared_with[other] == 0 {
                    related.push(other);
                }
                shared_with[other] += 1;
            }
            others.push(at);
        }

        related.retain(|&other| {
            let shared: usize = std::mem::take(&mut shared_with[other]);
            let is_alike = shared > 2 && shared as f64 >= OVERLAPPING * (count + word_counts[other] - shared) as f64;
            // Many plugins have a skill called `setup`, each for itself.
            let is_namesake = 5 * shared >= count.min(word_counts[other]).max(10) && skills[other].1.name == skill.name;
            (is_alike || is_namesake) && skills[other].0 != *plugin
        });
        related.sort_unstable();
        let name = |at: usize| format!("{}:{}", skills[at].0, skills[at].1.name);
        overlaps.extend(related.into_iter().take(MOST_OVERLAPS - overlaps.len()).map(|other| [name(other), name(at)]));
        if overlaps.len() == MOST_OVERLAPS {
            break;
        }
    }
    overlaps
}
