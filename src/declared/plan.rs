//! The steps from the workspace as it is to the workspace as a file has it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;
use utoipa::ToSchema;

use super::{
    current::Current,
    file::{WorkspaceFile, entries},
    items::{Entry, Item, Items, Secrets},
    mistakes::{KeyPath, Mistake},
    references::{Known, Verdict},
    text,
};
use crate::access::{Caller, Snapshot};

/// Looking for the nearest name takes a pass over all of them.
const MOST_SUGGESTIONS: usize = 50;

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[schema(as = FilePlan)]
pub struct Plan {
    /// In the order in which they are made.
    pub changes: Vec<PlannedChange>,
    /// What the workspace has beyond the file, in the sections that the file has. `prune` would remove it.
    pub extra: Vec<String>,
    /// What waits for a mirror to bring its plugin. Apply the file again after its run.
    pub waiting: Vec<String>,
    /// What is passed over or left alone, and why.
    pub notes: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PlannedChange {
    pub action: StepKind,
    pub item: String,
    /// Its terms, or how they change. Never a secret.
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Add,
    Change,
    Remove,
}

pub(super) struct Step {
    pub kind: StepKind,
    pub item: Item,
    pub terms: Value,
    pub place: KeyPath,
}

pub(super) struct Planner<'a> {
    pub caller: &'a Caller,
    pub snapshot: &'a Snapshot,
    pub current: Current,
    pub file: &'a WorkspaceFile,
    pub secrets: &'a Secrets,
    pub prunes: bool,
}

impl Plan {
    pub fn has_drift(&self) -> bool {
        !self.changes.is_empty() || !self.waiting.is_empty()
    }
}

impl Planner<'_> {
    pub fn plan(&self) -> Result<(Plan, Vec<Step>), Vec<Mistake>> {
        let mut plan = Plan::default();
        let existing = self.existing();
        let Items { entries: mut wanted, mut mistakes } = Items::of(self.file, self.secrets);

        let pruned = match self.prunes {
            true => self.beyond(&existing, &wanted, &mut Vec::new()),
            false => BTreeSet::new(),
        };
        let known = Known::new(self.snapshot, self.file, &self.current.file, &wanted, &pruned);
        wanted.retain(|item, entry| {
            match known.judge(item, entry, mistakes.len() < MOST_SUGGESTIONS) {
                Verdict::Usable => return true,
                Verdict::Lapsed(why) => plan.notes.push(format!("Passed over, since {why}: {item}.")),
                Verdict::Waiting => plan.waiting.push(item.to_string()),
                Verdict::Wrong(mistake) => mistakes.push(mistake),
            }
            false
        });

        plan.notes.extend(self.unnamed_channels(&existing));

        let mut steps = Vec::new();
        // What names something goes before that does.
        for item in self.beyond(&existing, &wanted, &mut plan.notes).into_iter().rev() {
            if self.prunes {
                plan.changes.push(PlannedChange {
                    action: StepKind::Remove,
                    item: item.to_string(),
                    detail: String::new(),
                });
                steps.push(Step {
                    kind: StepKind::Remove,
                    place: vec![item.section().into()],
                    item,
                    terms: Value::Null,
                });
            } else {
                plan.extra.insert(0, item.to_string());
            }
        }
        for (item, mut entry) in wanted {
            let before = existing.get(&item);
            mistakes.extend(self.settle_secrets(&item, &mut entry, before, &mut plan.notes));
            let is_so_already = match before {
                // A file need not have the ids that a job's first run has pinned.
                Some(_) if matches!(item, Item::TrustedJob { .. }) && entry.terms == json!({}) => true,
                Some(before) => before.terms == entry.terms,
                None => entry.terms == json!(false) || entry.terms == json!(""),
            };
            if is_so_already {
                continue;
            }
            if self.is_caller(&item) {
                let fix = Some("Have another admin apply the file, or make yourself an admin in it.".into());
                mistakes.push(Mistake {
                    place: entry.place.clone(),
                    message: "This would take away your own role.".into(),
                    fix,
                });
            }
            let kind = if before.is_some() { StepKind::Change } else { StepKind::Add };
            plan.changes.push(PlannedChange { action: kind, item: item.to_string(), detail: detail(before, &entry) });
            steps.push(Step { kind, item, terms: entry.terms, place: entry.place });
        }
        if mistakes.is_empty() { Ok((plan, steps)) } else { Err(mistakes) }
    }

    /// With what a dump leaves out, and a file may name all the same.
    fn existing(&self) -> BTreeMap<Item, Entry> {
        let mut existing = Items::of(&self.current.file, &self.current.secrets).entries;
        let unlisted = |terms| Entry { terms, variables: BTreeMap::new(), place: Vec::new() };
        for member in self.snapshot.members.values().filter(|member| member.is_active()) {
            existing.entry(Item::Member(member.email.clone())).or_insert_with(|| unlisted(json!(member.role)));
        }
        for item in self.current.managed.iter().filter(|item| matches!(item, Item::Membership { .. })) {
            existing.insert(item.clone(), unlisted(Value::Null));
        }
        existing
    }

    /// A channel cannot be removed. In a rebuilt workspace, one too many can give out what was only on `beta`.
    fn unnamed_channels(&self, existing: &BTreeMap<Item, Entry>) -> Vec<String> {
        let declared = json!(self.file.channels);
        let is_unnamed = |item: &&Item| match item {
            Item::Channel { plugin, channel } => declared[plugin].is_object() && declared[plugin][channel].is_null(),
            _ => false,
        };
        existing
            .keys()
            .filter(is_unnamed)
            .map(|item| format!("Left alone, though the file lacks it: {item}."))
            .collect()
    }

    /// What pruning removes.
    fn beyond(
        &self,
        existing: &BTreeMap<Item, Entry>,
        wanted: &BTreeMap<Item, Entry>,
        notes: &mut Vec<String>,
    ) -> BTreeSet<Item> {
        let file = json!(self.file);
        let is_covered =
            |item: &Item| !file[item.section()].is_null() && !matches!(item, Item::Setting(_) | Item::Channel { .. });
        let listed = existing.iter().filter(|(_, entry)| !entry.place.is_empty()).map(|(item, _)| item);
        let mut beyond: BTreeSet<Item> = listed
            .filter(|item| is_covered(item) && !wanted.contains_key(item) && !self.current.managed.contains(item))
            .cloned()
            .collect();

        // With these, something would go that the file has no section for.
        let uncovered = existing.keys().filter(|item| !is_covered(item));
        let groups = uncovered.filter_map(Item::principal).filter(|principal| matches!(principal, Item::Group(_)));
        let mirrors = if self.file.mirrors.is_some() { &self.file.mirrors } else { &self.current.file.mirrors };
        let collections = entries(mirrors).filter_map(|(_, mirror)| mirror.collection.clone()).map(Item::Collection);
        let own = self.caller.member().map(|member| Item::Member(member.email.clone()));
        for (needed, why) in groups
            .map(|group| (group, "a section that the file lacks names it"))
            .chain(collections.map(|collection| (collection, "a mirror fills it")))
            .chain(own.map(|own| (own, "that is you")))
        {
            if beyond.remove(&needed) {
                notes.push(format!("Left alone, since {why}: {needed}."));
                beyond.retain(|item| !matches!((item, &needed), (Item::Membership { group, .. }, Item::Group(kept)) if group == kept));
            }
        }
        beyond
    }

    fn is_caller(&self, item: &Item) -> bool {
        matches!(item, Item::Member(email) if self.caller.member().is_some_and(|own| own.email == *email))
    }

    /// A secret that is not given stays as it is stored, but a credential never follows a mirror to another host.
    fn settle_secrets(
        &self,
        item: &Item,
        entry: &mut Entry,
        before: Option<&Entry>,
        notes: &mut Vec<String>,
    ) -> Option<Mistake> {
        let origin =
            |entry: &Entry| entry.terms["url"].as_str().and_then(|url| Url::parse(url).ok()).map(|url| url.origin());
        let is_mirror = matches!(item, Item::Mirror(_));
        if let Some(before) = before.filter(|before| !is_mirror || origin(before) == origin(entry)) {
            for &field in before.variables.keys() {
                let is_pruned = is_mirror && self.prunes && !entry.variables.contains_key(field);
                if entry.terms[field].is_null() && !is_pruned {
                    entry.terms[field] = before.terms[field].clone();
                }
            }
        }
        if matches!(item, Item::Webhook(_)) && entry.terms["secret"].is_null() && entry.terms["format"] == "standard" {
            notes.push(format!("No secret is given for {item}, so nobody can check its signatures."));
        }
        let mut missing =
            entry.variables.iter().filter(|(field, _)| **field != "secret" && entry.terms[**field].is_null());
        let (field, variable) = missing.next()?;
        Some(Mistake {
            place: [entry.place.clone(), vec![format!("{field}_env")]].concat(),
            message: format!("The variable {variable} is not set, and no {field} is stored for {item}."),
            fix: Some(format!("Set {variable} where you run this.")),
        })
    }
}

fn detail(before: Option<&Entry>, after: &Entry) -> String {
    let shown = |value: &Value| if value.is_null() { "none".into() } else { text::inline(value) };
    if !after.terms.is_object() {
        return match before {
            Some(before) => format!("from {} to {}", shown(&before.terms), shown(&after.terms)),
            None if after.terms.is_null() => String::new(),
            None => shown(&after.terms),
        };
    }
    let earlier = before.map_or(&Value::Null, |before| &before.terms);
    let names: BTreeSet<&String> =
        text::fields(earlier).chain(text::fields(&after.terms)).map(|(name, _)| name).collect();
    let differences = names.into_iter().filter(|&name| earlier[name] != after.terms[name]).map(|name| {
        match after.variables.get(name.as_str()) {
            Some(variable) => format!("{name} from ${variable}"),
            None if before.is_some_and(|before| before.variables.contains_key(name.as_str())) => format!("no {name}"),
            None if before.is_some() => {
                format!("{name} from {} to {}", shown(&earlier[name]), shown(&after.terms[name]))
            }
            None => format!("{name} = {}", shown(&after.terms[name])),
        }
    });
    Vec::from_iter(differences).join(", ")
}
