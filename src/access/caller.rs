//! Who is asking, and what they may read. The role decides reading; a token's scope limits changing.

use std::{fmt, sync::Arc};

use chrono::{DateTime, Utc};

use super::{
    model::{Member, Plugin, Role, Snapshot, Token, Version},
    resolver::Resolver,
};
use crate::{
    package::version::VersionNumber,
    platform::error::{Code, Error, Result},
};

#[derive(Clone)]
pub struct Caller {
    pub snapshot: Arc<Snapshot>,
    pub(super) identity: Identity,
    pub now: DateTime<Utc>,
}

#[derive(Clone)]
pub(super) enum Identity {
    Anonymous,
    /// Whoever runs `plugyard admin`, which takes the database's own credentials.
    Operator,
    Member {
        member: Arc<Member>,
        token: Arc<Token>,
    },
}

/// What is hidden answers exactly as what is absent does.
pub fn not_found(what: impl fmt::Display) -> Error {
    Code::NotFound.because(format!("There is no {what}."))
}

impl Caller {
    pub fn anonymous(snapshot: Arc<Snapshot>) -> Self {
        Self { snapshot, identity: Identity::Anonymous, now: Utc::now() }
    }

    pub fn operator(snapshot: Arc<Snapshot>) -> Self {
        Self { snapshot, identity: Identity::Operator, now: Utc::now() }
    }

    pub fn member(&self) -> Option<&Arc<Member>> {
        match &self.identity {
            Identity::Member { member, .. } => Some(member),
            Identity::Anonymous | Identity::Operator => None,
        }
    }

    pub fn token(&self) -> Option<&Arc<Token>> {
        match &self.identity {
            Identity::Member { token, .. } => Some(token),
            Identity::Anonymous | Identity::Operator => None,
        }
    }

    pub fn is_operator(&self) -> bool {
        matches!(self.identity, Identity::Operator)
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.is_operator() || self.member().is_some_and(|member| member.role >= role)
    }

    pub fn resolver(&self) -> Resolver<'_> {
        Resolver::new(&self.snapshot, self.member().map(|member| &**member), self.now)
    }

    pub fn plugin(&self, name: &str) -> Result<&Arc<Plugin>> {
        let plugin = self.snapshot.plugins.get(name).filter(|plugin| self.resolver().sees(plugin));
        plugin.ok_or_else(|| not_found("such plugin, or it is not shared with you"))
    }

    pub fn version<'a>(&self, plugin: &'a Plugin, number: &str) -> Result<&'a Arc<Version>> {
        let version = VersionNumber::parse(number).ok().and_then(|number| plugin.version(&number));
        let version = version.filter(|version| self.resolver().reads(plugin, version));
        version.ok_or_else(|| not_found(format_args!("such version of {}, or it is not shared with you", plugin.name)))
    }

    /// A version whose files the caller may have.
    pub fn download(&self, name: &str, number: &str) -> Result<(&Arc<Plugin>, &Arc<Version>)> {
        let plugin = self.plugin(name)?;
        let version = self.version(plugin, number)?;
        let gone = || not_found(format_args!("download of {name} {}: it was recalled", version.number));
        self.resolver().downloads(plugin, version).then_some((plugin, version)).ok_or_else(gone)
    }
}
