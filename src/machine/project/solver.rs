//! Chooses one version of each plugin, so that every range holds. It takes the best that fits, and on a conflict goes
//! back to the last choice that had a part in it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};

use super::manifest::{self, Range};
use crate::{
    catalog::lockable::LockableVersion,
    package::{name::PluginName, version::VersionNumber},
};

/// How many versions are tried before it gives up.
const MOST_TRIES: usize = 5_000;
const MOST_NAMED: usize = 8;
const NO_COMBINATION: &str = "these plugins need versions of each other that do not go together";

pub type Solution = BTreeMap<PluginName, LockableVersion>;

/// Someone's need of a plugin.
#[derive(Clone)]
pub struct Demand {
    pub name: PluginName,
    /// `None` for any version.
    range: Option<Range>,
    /// `None` for the project.
    by: Option<(PluginName, VersionNumber)>,
}

impl Demand {
    pub fn of_project(name: &PluginName, range: Option<Range>) -> Self {
        Self { name: name.clone(), range, by: None }
    }

    /// What a version needs beside it.
    pub fn all_of(name: &PluginName, version: &LockableVersion) -> Result<Vec<Self>> {
        let by = Some((name.clone(), version.version.clone()));
        let mut demands = Vec::new();
        for (needed, ranges) in &version.needs {
            let Ok(needed) = PluginName::try_from(needed.clone()) else {
                bail!("{name} {} needs {needed}, which is no plugin", version.version)
            };
            let demand = |range| Self { name: needed.clone(), range, by: by.clone() };
            if ranges.is_empty() {
                demands.push(demand(None));
            }
            demands.extend(ranges.iter().map(|range| demand(range.clone().try_into().ok())));
        }
        Ok(demands)
    }

    pub fn asker(&self) -> Option<&PluginName> {
        self.by.as_ref().map(|(name, _)| name)
    }

    pub fn admits(&self, version: &LockableVersion) -> bool {
        self.range.as_ref().is_none_or(|range| range.admits(&version.version))
    }

    pub fn in_words(&self) -> String {
        let by = self.by.as_ref().map_or(manifest::FILE.into(), |(name, version)| format!("{name} {version}"));
        let range = self.range.as_ref().map(|range| format!(" {range}")).unwrap_or_default();
        format!("{by} needs {}{range}", self.name)
    }
}

/// `versions_of` gives a plugin's versions, the best first. It is asked once for each plugin.
pub fn solve(
    demands: Vec<Demand>,
    versions_of: impl FnMut(&PluginName) -> Result<Vec<LockableVersion>>,
) -> Result<Solution> {
    let mut solver = Solver { versions_of, known: BTreeMap::new(), chosen: Solution::new(), tries: 0 };
    match solver.choose_next(&demands)? {
        Search::Solved => Ok(solver.chosen),
        Search::Failed(conflict) => bail!(conflict.reason.unwrap_or(NO_COMBINATION.into())),
    }
}

enum Search {
    Solved,
    Failed(Conflict),
}

struct Conflict {
    /// Only another version of one of these can help.
    culprits: BTreeSet<PluginName>,
    /// What stood in the way of the best versions.
    reason: Option<String>,
}

struct Solver<F> {
    versions_of: F,
    known: BTreeMap<PluginName, Vec<LockableVersion>>,
    chosen: Solution,
    tries: usize,
}

impl<F: FnMut(&PluginName) -> Result<Vec<LockableVersion>>> Solver<F> {
    /// Plugins are chosen in the order in which they were asked for, so the project's come before what they need.
    fn choose_next(&mut self, demands: &[Demand]) -> Result<Search> {
        let Some(Demand { name, .. }) = demands.iter().find(|demand| !self.chosen.contains_key(&demand.name)) else {
            return Ok(Search::Solved);
        };
        let versions = self.fitting(name, demands)?;

        let askers = demands.iter().filter(|demand| demand.name == *name).filter_map(Demand::asker);
        let mut all = Conflict { culprits: askers.cloned().collect(), reason: self.why_none_fits(name, demands) };
        for version in versions {
            match self.try_version(name, version, demands)? {
                Search::Failed(conflict) if conflict.culprits.contains(name) => {
                    all.culprits.extend(conflict.culprits);
                    all.reason = all.reason.or(conflict.reason);
                }
                settled => return Ok(settled),
            }
        }
        all.culprits.remove(name);
        Ok(Search::Failed(all))
    }

    /// The choice stays only if it leads to a solution.
    fn try_version(&mut self, name: &PluginName, version: LockableVersion, demands: &[Demand]) -> Result<Search> {
        self.tries += 1;
        ensure!(self.tries <= MOST_TRIES, "there are too many combinations to try, so narrow the ranges");
        let own = Demand::all_of(name, &version)?;
        let wider = [demands, &own].concat();
        self.chosen.insert(name.clone(), version);
        let unmet =
            own.iter().find(|demand| self.chosen.get(&demand.name).is_some_and(|chosen| !demand.admits(chosen)));
        let search = match unmet {
            Some(unmet) => Search::Failed(Conflict {
                culprits: [name.clone(), unmet.name.clone()].into(),
                reason: self.why_none_fits(&unmet.name, &wider),
            }),
            None => self.choose_next(&wider)?,
        };
        if matches!(search, Search::Failed(_)) {
            self.chosen.remove(name);
        }
        Ok(search)
    }

    fn fitting(&mut self, name: &PluginName, demands: &[Demand]) -> Result<Vec<LockableVersion>> {
        if !self.known.contains_key(name) {
            self.known.insert(name.clone(), (self.versions_of)(name)?);
        }
        Ok(self.known[name].iter().filter(|version| fits(name, version, demands)).cloned().collect())
    }

    /// `None` if one of the plugin's versions does.
    fn why_none_fits(&self, name: &PluginName, demands: &[Demand]) -> Option<String> {
        let known = &self.known[name];
        if known.iter().any(|version| fits(name, version, demands)) {
            return None;
        }
        let asked: Vec<String> = demands.iter().filter(|demand| demand.name == *name).map(Demand::in_words).collect();
        let best: Vec<String> = known.iter().take(MOST_NAMED).map(|version| version.version.to_string()).collect();
        let cause = if best.is_empty() {
            format!(
                "{name} is not shared with you, has no version to give, or does not exist. \
                 To see which, run: plugyard doctor {name}"
            )
        } else {
            format!(
                "no version that you may have fits; the best are {}. \
                 Change a range with: plugyard project add NAME@RANGE",
                best.join(", ")
            )
        };
        Some(format!("{}, but {cause}", asked.join(" and ")))
    }
}

fn fits(name: &PluginName, version: &LockableVersion, demands: &[Demand]) -> bool {
    demands.iter().filter(|demand| demand.name == *name).all(|demand| demand.admits(version))
}

#[cfg(test)]
mod tests {
    use proptest::{
        collection::{btree_map, vec},
        prelude::*,
    };

    use super::*;

    /// For each plugin, its versions from 1.0.0 up; for each of those, the major version that it needs of others.
    type Catalog = Vec<Vec<BTreeMap<usize, usize>>>;

    fn name(plugin: usize) -> PluginName {
        format!("p{plugin}").try_into().unwrap()
    }

    /// Each plugin's chosen version, as an index.
    fn solve_for(catalog: &Catalog, wanted: usize) -> Result<Vec<Option<usize>>> {
        let number = |index: usize| VersionNumber::parse(&format!("{}.0.0", index + 1)).unwrap();
        let versions_of = |asked: &PluginName| {
            let plugin: usize = asked.as_str()[1..].parse()?;
            let versions = catalog[plugin].iter().enumerate().rev().map(|(index, needs)| LockableVersion {
                version: number(index),
                build: number(index),
                clients: Default::default(),
                needs: needs.iter().map(|(other, major)| (format!("p{other}"), vec![format!("^{major}")])).collect(),
            });
            Ok(versions.collect())
        };
        let solution = solve((0..wanted).map(|plugin| Demand::of_project(&name(plugin), None)).collect(), versions_of)?;
        let index_of = |chosen: &LockableVersion| (0..).find(|&index| number(index) == chosen.version).unwrap();
        Ok((0..catalog.len()).map(|plugin| solution.get(&name(plugin)).map(index_of)).collect())
    }

    fn holds(catalog: &Catalog, wanted: usize, chosen: &[Option<usize>]) -> bool {
        let is_content = |(plugin, index): (usize, &Option<usize>)| match *index {
            None => plugin >= wanted,
            Some(index) => catalog[plugin]
                .get(index)
                .is_some_and(|needs| needs.iter().all(|(&other, &major)| chosen[other] == Some(major - 1))),
        };
        chosen.iter().enumerate().all(is_content)
    }

    #[test]
    fn choices_that_have_no_part_in_a_conflict_are_not_tried_again() {
        let mut catalog: Catalog = vec![vec![BTreeMap::new(); 10]; 30];
        catalog[29] = vec![BTreeMap::from([(0, 1)]); 10];
        let chosen = solve_for(&catalog, 30).unwrap();
        assert_eq!(chosen[0], Some(0));
        assert_eq!(chosen[1..], [Some(9); 29]);
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn it_finds_a_solution_if_there_is_one(
            catalog in vec(vec(btree_map(0..4usize, 1..4usize, 0..3), 1..4), 4),
            wanted in 1..4usize,
        ) {
            let combination = |number: usize| [1, 4, 16, 64].map(|place| (number / place % 4).checked_sub(1));
            let is_solvable = (0..256).any(|number| holds(&catalog, wanted, &combination(number)));
            match solve_for(&catalog, wanted) {
                Ok(chosen) => prop_assert!(holds(&catalog, wanted, &chosen)),
                Err(error) => prop_assert!(!is_solvable && !error.to_string().is_empty(), "{}", error),
            }
        }
    }
}
