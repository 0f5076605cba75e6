//! The last steps by which a snapshot came about. With them, a poll after a change looks at what has changed
//! and not at every plugin.

use std::{collections::HashMap, sync::Arc};

use super::model::{MemberId, Plugin};
use crate::package::name::PluginName;

const MOST_STEPS: usize = 512;
/// Of all steps together. Past this, resolving a view anew is as quick.
const MOST_PLUGINS: usize = 1024;

/// Oldest first.
#[derive(Clone, Debug, Default)]
pub struct History(Vec<Arc<Step>>);

#[derive(Debug)]
pub struct Step {
    /// The revision that it leads from. It may span several.
    pub from: i64,
    /// Each that changed, as it was before; `None` for a new one.
    pub plugins: Vec<(PluginName, Option<Arc<Plugin>>)>,
    /// For those whose record may have grown, the last revision at which they were sent a plugin for the first time.
    pub last_sent: HashMap<MemberId, i64>,
}

impl History {
    pub(super) fn push(&mut self, step: Step) {
        self.0.push(Arc::new(step));
        let mut plugins = 0;
        let fitting = self.0.iter().rev().take(MOST_STEPS).take_while(|step| {
            plugins += step.plugins.len();
            plugins <= MOST_PLUGINS
        });
        let forgotten = self.0.len() - fitting.count();
        self.0.drain(..forgotten);
    }

    /// `None` if they do not reach back to just that revision.
    pub fn since(&self, revision: i64) -> Option<&[Arc<Step>]> {
        self.0.binary_search_by_key(&revision, |step| step.from).ok().map(|at| &self.0[at..])
    }
}
