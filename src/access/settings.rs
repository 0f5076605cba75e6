//! The workspace's settings that have a shape of their own.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[sqlx(type_name = "text", rename_all = "kebab-case")]
pub enum ReviewPolicy {
    /// Every version goes straight out
    Off,
    /// A version waits for a review unless only its prose differs
    NewPowers,
    /// Every version waits for a review
    All,
}

/// How much room Codex gives its list of skills.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillBudget {
    pub basis: BudgetBasis,
    /// In tokens or characters, as the basis says.
    pub size: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum BudgetBasis {
    /// The model's context window, of which the list gets 2%.
    Window,
    /// Where Codex does not know the window, the list gets 8,000 characters.
    Characters,
    /// Codex's own `skills.max_context_tokens`.
    Tokens,
}

impl SkillBudget {
    /// What Codex's own skills take of the list, with their descriptions.
    pub const BUILT_IN: u64 = 620;
    pub const BUILT_IN_BARE: u64 = 50;

    pub fn tokens(self) -> u64 {
        u64::from(match self.basis {
            BudgetBasis::Window => self.size / 50,
            BudgetBasis::Characters => self.size / 4,
            BudgetBasis::Tokens => self.size,
        })
    }

    pub fn in_words(self) -> String {
        let size = self.size;
        let tokens = self.tokens();
        match self.basis {
            BudgetBasis::Window => format!("{tokens} tokens, 2% of a window of {size}"),
            BudgetBasis::Characters => format!("{size} characters, about {tokens} tokens"),
            BudgetBasis::Tokens => format!("{tokens} tokens, as skills.max_context_tokens says"),
        }
    }
}

impl FromStr for SkillBudget {
    type Err = &'static str;

    fn from_str(raw: &str) -> Result<Self, Self::Err> {
        let parsed = raw.split_once(':').and_then(|(basis, size)| {
            Some(Self { basis: serde_json::from_value(basis.into()).ok()?, size: size.parse().ok()? })
        });
        parsed.ok_or("write window:272000, characters:8000 or tokens:5000")
    }
}
