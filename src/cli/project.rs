//! `plugyard project`, and `plugyard sync --locked`.

use anyhow::Result;

use super::{
    machine::describe_sync,
    output::{Output, Text, to_stderr, warn},
};
use crate::{
    machine::project::{
        Wanted,
        edit::{self, Edit, Edited, LockChange},
        install,
    },
    package::name::PluginName,
    platform::words::count,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add plugins, or change their ranges, and lock them with what they need
    Add {
        /// Such as notes@^1.2 [default range: what is compatible with the version that you are given]
        #[arg(required = true, value_name = "NAME[@RANGE]")]
        plugins: Vec<Wanted>,
    },
    /// Remove plugins, and what only they need
    Remove {
        #[arg(required = true, value_name = "NAME", value_parser = PluginName::lenient)]
        plugins: Vec<PluginName>,
    },
    /// Lock the best versions that the ranges admit
    Update {
        /// [default: all]
        #[arg(value_name = "NAME", value_parser = PluginName::lenient)]
        plugins: Vec<PluginName>,
    },
}

impl Command {
    pub fn run(self, output: Output) -> Result<()> {
        let edit = match self {
            Self::Add { plugins } => Edit::Add(plugins),
            Self::Remove { plugins } => Edit::Remove(plugins),
            Self::Update { plugins } => Edit::Update(plugins),
        };
        output.show(&edit::apply(&edit)?, describe_edit);
        Ok(())
    }
}

/// Returns whether the clients load the lock.
pub fn sync_locked(may_trust: bool, output: Output) -> Result<bool> {
    let installation = install::run(may_trust)?;
    let outcome = &installation.outcome;
    output.show(&installation, |text, done| {
        done.written.iter().for_each(|path| text.line(format!("Wrote {path}.")));
        describe_sync(text, outcome);
        if outcome.problems.is_empty() {
            text.line(format!("{} has its {}.", done.path.display(), count(done.plugins.len(), "locked plugin")));
        }
    });
    warn(&outcome.warnings);
    outcome.problems.iter().for_each(|problem| to_stderr(format!("error: {problem}")));
    Ok(outcome.problems.is_empty())
}

fn describe_edit(text: &mut Text, edited: &Edited) {
    for LockChange { name, from, to } in &edited.changes {
        text.line(match (from, to) {
            (Some(from), Some(to)) if from == to => format!("Replaced the digest of {name} {to}."),
            (Some(from), Some(to)) => format!("Moved {name} from {from} to {to}."),
            (_, Some(to)) => format!("Locked {name} {to}."),
            (_, None) => format!("Removed {name}."),
        });
    }
    text.line(match edited.written {
        true => "Commit plugyard.toml and plugyard.lock. To install them, run: plugyard sync --locked",
        false => "Nothing changed.",
    });
}
