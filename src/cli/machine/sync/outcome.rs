//! What a sync did, and what it could not.

use serde::Serialize;

use crate::cli::output::Text;

#[derive(Default, Serialize)]
pub struct Outcome {
    pub changes: Vec<Change>,
    /// Any of these fails the command.
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Change {
    pub client: &'static str,
    #[serde(skip)]
    pub label: &'static str,
    /// `PLUGIN@MARKETPLACE`, or the marketplace.
    pub subject: String,
    #[serde(flatten)]
    pub action: Action,
}

#[derive(Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    AddedMarketplace,
    Installed {
        version: String,
    },
    Updated {
        from: String,
        version: String,
    },
    Enabled,
    Withdrawn {
        version: String,
    },
    /// The files of a version that was no longer in use.
    Cleared {
        version: String,
    },
}

impl Outcome {
    pub fn describe(text: &mut Text, outcome: &Self) {
        for Change { label, subject, action, .. } in &outcome.changes {
            text.line(match action {
                Action::AddedMarketplace => format!("{label}: added the marketplace {subject}"),
                Action::Installed { version } => format!("{label}: installed {subject} {version}"),
                Action::Updated { from, version } => format!("{label}: moved {subject} from {from} to {version}"),
                Action::Enabled => format!("{label}: enabled {subject}"),
                Action::Withdrawn { version } => {
                    format!("{label}: removed {subject} {version}, which you are no longer given")
                }
                Action::Cleared { version } => format!("{label}: deleted the files of {subject} {version}"),
            });
        }
        if !outcome.changes.is_empty() {
            text.line("A session that is running keeps what it loaded, until it is restarted.");
        }
    }

    pub fn troubles(&self) -> Text {
        let mut text = Text::default();
        self.warnings.iter().for_each(|warning| text.line(format!("warning: {warning}")));
        self.problems.iter().for_each(|problem| text.line(format!("error: {problem}")));
        text
    }
}
