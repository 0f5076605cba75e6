//! What a run of audit entries took away, and did not give back.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
};

use super::log::Entry;

/// Members and groups have the names that they had before the first entry.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Removal {
    Recall {
        plugin: String,
        version: String,
    },
    Yank {
        plugin: String,
        version: String,
    },
    /// Without a version, of the whole plugin.
    Deletion {
        plugin: String,
        version: Option<String>,
    },
    Withdrawal {
        plugin: String,
    },
    Token {
        id: i64,
        name: String,
    },
    Member {
        email: String,
    },
    Group {
        name: String,
    },
    Membership {
        group: String,
        email: String,
    },
    Grant {
        plugin: String,
        audience: String,
    },
    /// One that holds or blocks.
    Rule {
        name: String,
    },
}

impl fmt::Display for Removal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Recall { plugin, version } => write!(f, "recall {plugin} {version}"),
            Self::Yank { plugin, version } => write!(f, "yank {plugin} {version}"),
            Self::Deletion { plugin, version: Some(version) } => write!(f, "delete {plugin} {version}"),
            Self::Deletion { plugin, version: None } => write!(f, "delete {plugin}"),
            Self::Withdrawal { plugin } => write!(f, "withdraw {plugin}"),
            Self::Token { id, name } => write!(f, "revoke token {id} ({name})"),
            Self::Member { email } => write!(f, "deactivate {email}"),
            Self::Rule { name } => write!(f, "set the rule {name}"),
            Self::Group { name } => write!(f, "delete the group {name}"),
            Self::Membership { group, email } => write!(f, "take {email} out of {group}"),
            Self::Grant { plugin, audience } => write!(f, "unshare {plugin} from {audience}"),
        }
    }
}

/// For one workspace.
#[derive(Default)]
pub struct Plan<'a> {
    removals: BTreeMap<Removal, &'a Entry>,
    /// The entries that took nothing away of a kind that is known here.
    pub others: Vec<&'a Entry>,
    /// By today's `member:EMAIL` or `group:NAME`, the earlier one. `None` for one that is new.
    earlier_names: HashMap<String, Option<String>>,
}

impl<'a> Plan<'a> {
    /// Entries come oldest first.
    pub fn add(&mut self, entry: &'a Entry) {
        self.follow_names(entry);
        let gives_back = ["version.unyank", "plugin.restore", "member.reactivate", "group.add_member", "grant.put"];
        let lifts_rule = entry.action == "rule.delete" || entry.details["action"] == "warn";
        match self.removal_concerned(entry) {
            Some(removal) if gives_back.contains(&entry.action.as_str()) || lifts_rule => {
                self.removals.remove(&removal);
                self.others.push(entry);
            }
            Some(removal) => drop(self.removals.insert(removal, entry)),
            None => self.others.push(entry),
        }
    }

    /// In the order in which they were made.
    pub fn removals(&self) -> Vec<(&Removal, &'a Entry)> {
        let mut removals: Vec<_> = self.removals.iter().map(|(removal, &entry)| (removal, entry)).collect();
        removals.sort_by_key(|(_, entry)| entry.id);
        removals
    }

    fn follow_names(&mut self, entry: &Entry) {
        let before = &entry.details["before"];
        let former = match entry.action.as_str() {
            "member.add" | "group.create" => {
                self.earlier_names.insert(entry.subject.clone(), None);
                return;
            }
            "group.rename" => before["name"].as_str().map(|name| format!("group:{name}")),
            _ => before["email"].as_str().map(|email| format!("member:{email}")),
        };
        if let Some(former) = former {
            self.earlier_names.insert(entry.subject.clone(), self.earlier_name(&former));
        }
    }

    fn earlier_name(&self, audience: &str) -> Option<String> {
        self.earlier_names.get(audience).cloned().unwrap_or_else(|| Some(audience.into()))
    }

    /// The removal that the entry made or undid.
    fn removal_concerned(&self, entry: &Entry) -> Option<Removal> {
        let plugin = entry.subject.clone();
        let detail = |name: &str| entry.details[name].as_str().map(String::from);
        let bare_name = |audience: &str| Some(self.earlier_name(audience)?.split_once(':')?.1.to_owned());
        Some(match entry.action.as_str() {
            "version.recall" => Removal::Recall { plugin, version: detail("version")? },
            "version.yank" | "version.unyank" => Removal::Yank { plugin, version: detail("version")? },
            "version.delete" => Removal::Deletion { plugin, version: Some(detail("version")?) },
            "plugin.delete" => Removal::Deletion { plugin, version: None },
            "plugin.withdraw" | "plugin.restore" => Removal::Withdrawal { plugin },
            "rule.put" | "rule.delete" => Removal::Rule { name: entry.subject.strip_prefix("rule:")?.into() },
            "token.revoke" => Removal::Token { id: entry.details["id"].as_i64()?, name: detail("name")? },
            "member.deactivate" | "member.reactivate" => Removal::Member { email: bare_name(&entry.subject)? },
            "group.delete" => Removal::Group { name: bare_name(&entry.subject)? },
            "group.remove_member" | "group.add_member" => Removal::Membership {
                group: bare_name(&entry.subject)?,
                email: bare_name(&format!("member:{}", detail("member")?))?,
            },
            "grant.remove" | "grant.put" if !plugin.contains(':') => {
                Removal::Grant { plugin, audience: self.earlier_name(&detail("audience")?)? }
            }
            _ => return None,
        })
    }
}
