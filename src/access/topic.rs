//! Which changes webhooks are told of.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, sqlx::Type, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Topic {
    /// A version goes out without review
    Publish,
    /// A version waits for review, or arrives blocked
    Hold,
    /// A held version is approved or rejected
    Approval,
    /// A channel is moved, rolled back or deleted
    Promotion,
    /// A version is recalled, yanked or deleted, or a plugin is withdrawn; or a yank or withdrawal ends
    Recall,
    /// A grant is made, changed or removed, or a collection changes
    Grant,
    /// A rule or an exception is made, changed or removed
    Rule,
    /// A mirror fails, or works again
    Mirror,
    /// A member asks for something, or is answered
    Request,
    /// Every entry of the audit log
    Audit,
}

impl Topic {
    /// What a webhook is sent unless it says otherwise.
    pub fn usual() -> Vec<Self> {
        Self::value_variants().iter().copied().filter(|&topic| topic != Self::Audit).collect()
    }

    /// Of an audit entry.
    pub(super) fn of(action: &str, details: &Value) -> Self {
        match action {
            "version.publish" | "version.rebuild" if details["state"] == "held" || details["state"] == "blocked" => {
                Self::Hold
            }
            "version.publish" | "version.rebuild" => Self::Publish,
            "version.approve" | "version.reject" => Self::Approval,
            "channel.move" | "channel.rollback" | "channel.delete" => Self::Promotion,
            "version.recall" | "version.yank" | "version.delete" | "plugin.delete" | "plugin.withdraw" => Self::Recall,
            "version.unyank" | "plugin.restore" => Self::Recall,
            "grant.put"
            | "grant.remove"
            | "grant.stop_default"
            | "collection.add_plugin"
            | "collection.remove_plugin"
            | "collection.delete" => Self::Grant,
            "group.delete" if details["was_granted"][0].is_string() => Self::Grant,
            "mirror.fail" | "mirror.recover" => Self::Mirror,
            _ if action.starts_with("rule.") => Self::Rule,
            _ if action.starts_with("request.") => Self::Request,
            _ => Self::Audit,
        }
    }
}
