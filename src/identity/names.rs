//! What may name a workspace, a member or a group.

use std::{fmt, str::FromStr};

use sha2::{Digest, Sha256};

use crate::{
    clients::ClientId,
    package::name::is_slug,
    platform::{
        error::{Code, Error, Result},
        words::shorten,
    },
};

/// The server's own paths.
const ROUTES: [&str; 7] = ["api", "scim", "healthz", "readyz", "metrics", "info", "git-upload-pack"];

#[derive(Clone, Debug)]
pub struct WorkspaceName(String);

impl FromStr for WorkspaceName {
    type Err = Error;

    fn from_str(raw: &str) -> Result<Self> {
        if !is_slug(raw) {
            return Err(Code::InvalidRequest.because(
                "A workspace's name has 1 to 64 lowercase letters, digits and single hyphens, as in acme-labs.",
            ));
        }
        let reserving_client = ClientId::ALL.into_iter().find(|client| client.reserves(raw));
        let owner = reserving_client.map(|client| client.info().label).or(ROUTES.contains(&raw).then_some("Plugyard"));
        if let Some(owner) = owner {
            return Err(Code::InvalidRequest.because(format!("The name {raw} is reserved by {owner}. Choose another.")));
        }
        Ok(Self(raw.into()))
    }
}

/// A person's address or a service account's bare name, in lowercase.
#[derive(Clone, Debug)]
pub struct Email(String);

impl FromStr for Email {
    type Err = Error;

    fn from_str(raw: &str) -> Result<Self> {
        let email = raw.trim().to_lowercase();
        let is_made_of = |part: &str, marks: &str| {
            part.starts_with(|c: char| c.is_alphanumeric() || c == '_')
                && part.chars().all(|c| c.is_alphanumeric() || marks.contains(c))
        };
        let is_valid = match email.split_once('@') {
            Some((local, domain)) => {
                is_made_of(local, "._-+'#=&") && is_made_of(domain, ".-") && !domain.contains("..")
            }
            None => is_made_of(&email, "._-") && !matches!(email.as_str(), "me" | "operator"),
        };
        if !is_valid || email.len() > 254 {
            return Err(Code::InvalidRequest.because(format!(
                "{:?} cannot name a member. Give an address such as ada@example.com, or a name such as ci-bot for a service account.",
                shorten(raw, 80)
            )));
        }
        Ok(Self(email))
    }
}

/// Keeps its case, and is found whatever the case.
#[derive(Clone, Debug)]
pub struct GroupName(String);

impl FromStr for GroupName {
    type Err = Error;

    fn from_str(raw: &str) -> Result<Self> {
        let name = raw.trim();
        let is_valid = name.starts_with(char::is_alphanumeric)
            && name.chars().all(is_in_group_names)
            && name.chars().count() <= 64;
        if !is_valid {
            return Err(Code::InvalidRequest.because(format!(
                "{:?} cannot name a group. Use 1 to 64 letters, digits, spaces and . _ - & + # ( ).",
                shorten(raw, 80)
            )));
        }
        if ["everyone", "public"].contains(&name.to_lowercase().as_str()) {
            return Err(Code::InvalidRequest
                .because(format!("{name:?} is an audience of its own. Choose another name for the group.")));
        }
        Ok(Self(name.into()))
    }
}

impl GroupName {
    /// For a directory's names, which keep to no rule of ours. One that must be rewritten gets a mark of what it
    /// was, so that two never become one.
    pub fn nearest_to(raw: &str) -> Result<Self> {
        raw.parse().or_else(|_| {
            let letters = raw.trim_start_matches(|c: char| !c.is_alphanumeric()).chars().take(50);
            let name: String = letters.map(|c| if is_in_group_names(c) { c } else { '-' }).collect();
            format!("{name} {}", hex::encode(&Sha256::digest(raw.to_lowercase())[..4])).parse()
        })
    }
}

fn is_in_group_names(c: char) -> bool {
    c.is_alphanumeric() || "._-&+#() ".contains(c)
}

macro_rules! texts {
    ($($name:ident),*) => {$(
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

texts!(WorkspaceName, Email, GroupName);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workspace_cannot_take_a_route_or_a_name_that_claude_code_refuses() {
        for name in ["api", "info", "-", "Acme", "a.git", "healthcare", "claudeai-x", "official-claude-tools", "uv", ""]
        {
            assert!(name.parse::<WorkspaceName>().is_err(), "{name}");
        }
        assert!("acme-labs".parse::<WorkspaceName>().is_ok());
    }

    #[test]
    fn a_directorys_group_names_stay_apart() {
        let names = ["C++", "C#", "R&D (EU)", "a-b", "a/b", "a:b", "Everyone", "***"]
            .map(|raw| GroupName::nearest_to(raw).unwrap().0);
        assert_eq!(names[..4], ["C++", "C#", "R&D (EU)", "a-b"]);
        assert_eq!(std::collections::HashSet::from(names).len(), 8);
    }

    #[test]
    fn addresses_are_folded_and_stay_one_path_segment() {
        assert_eq!(" Ada.O'Neil+x@Example.COM ".parse::<Email>().unwrap().as_str(), "ada.o'neil+x@example.com");
        for raw in ["me", "..", "a/b@example.com", "a@b@c", "@example.com", "a b", "=1@example.com", "a\0", ""] {
            assert!(raw.parse::<Email>().is_err(), "{raw}");
        }
    }
}
