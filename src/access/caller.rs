//! Who is asking, and what they may read. The role decides reading; a token's scope limits changing.

use std::{fmt, sync::Arc};

use chrono::{DateTime, Utc};

use super::{
    impact::ImpactRecorder,
    model::{Build, Duty, Member, MemberId, Plugin, Role, Snapshot, Token, Version, VersionState},
    resolver::Resolver,
};
use crate::{
    package::version::VersionNumber,
    platform::{
        error::{Code, Error, Result},
        words::wire_name,
    },
};

#[derive(Clone)]
pub struct Caller {
    pub snapshot: Arc<Snapshot>,
    pub(super) identity: Identity,
    pub now: DateTime<Utc>,
    pub(super) recorder: Option<ImpactRecorder>,
}

#[derive(Clone)]
pub(super) enum Identity {
    Anonymous,
    /// Whoever runs `plugyard admin`, or the server on the word of a directory or an issuer. With its name in the audit log.
    Operator(&'static str),
    Member {
        member: Arc<Member>,
        token: Arc<Token>,
    },
    /// Someone who has shown who they are in a browser. They may do all that their role allows.
    SignedIn(Arc<Member>),
}

/// What is hidden answers exactly as what is absent does.
pub fn not_found(what: impl fmt::Display) -> Error {
    Code::NotFound.because(format!("There is no {what}."))
}

impl Caller {
    pub(super) fn new(snapshot: Arc<Snapshot>, identity: Identity, now: DateTime<Utc>) -> Self {
        Self { snapshot, identity, now, recorder: None }
    }

    pub fn anonymous(snapshot: Arc<Snapshot>) -> Self {
        Self::new(snapshot, Identity::Anonymous, Utc::now())
    }

    pub fn operator(snapshot: Arc<Snapshot>) -> Self {
        Self::new(snapshot, Identity::Operator("operator"), Utc::now())
    }

    /// It may do what the operator may. `name` is in brackets, as no member's can be.
    pub fn system(snapshot: Arc<Snapshot>, name: &'static str) -> Self {
        Self::new(snapshot, Identity::Operator(name), Utc::now())
    }

    /// As the audit log names them.
    pub fn actor(&self) -> &str {
        match &self.identity {
            Identity::Member { member, .. } | Identity::SignedIn(member) => &member.email,
            Identity::Operator(name) => name,
            Identity::Anonymous => "(anonymous)",
        }
    }

    /// The caller's token, if it is limited to some plugins.
    pub fn limited_token(&self) -> Option<&Token> {
        self.token().map(|token| &**token).filter(|token| token.plugins.is_some())
    }

    /// `None` unless the member is an active one of this workspace.
    pub fn signed_in(snapshot: Arc<Snapshot>, member: MemberId) -> Option<Self> {
        let member = snapshot.members.get(&member).filter(|member| member.is_active())?.clone();
        Some(Self::new(snapshot, Identity::SignedIn(member), Utc::now()))
    }

    pub fn member(&self) -> Option<&Arc<Member>> {
        match &self.identity {
            Identity::Member { member, .. } | Identity::SignedIn(member) => Some(member),
            Identity::Anonymous | Identity::Operator(_) => None,
        }
    }

    pub fn token(&self) -> Option<&Arc<Token>> {
        if let Identity::Member { token, .. } = &self.identity { Some(token) } else { None }
    }

    pub fn is_operator(&self) -> bool {
        matches!(self.identity, Identity::Operator(_))
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.is_operator() || self.member().is_some_and(|member| member.role >= role)
    }

    /// An admin has every duty.
    pub fn has_duty(&self, duty: Duty) -> bool {
        self.has_role(Role::Admin) || self.resolver().has_duty(duty)
    }

    pub fn resolver(&self) -> Resolver<'_> {
        let resolver = Resolver::new(&self.snapshot, self.member().map(|member| &**member), self.now);
        if self.is_operator() { resolver.for_operator() } else { resolver.limited_by(self.limited_token()) }
    }

    pub fn plugin(&self, name: &str) -> Result<&Arc<Plugin>> {
        let plugin = self.snapshot.plugins.get(name).filter(|plugin| self.resolver().sees(plugin));
        plugin.ok_or_else(|| not_found("such plugin, or it is not shared with you"))
    }

    pub fn version<'a>(&self, plugin: &'a Plugin, number: &str) -> Result<&'a Arc<Version>> {
        let version = VersionNumber::parse(number).ok().and_then(|number| plugin.version(&number));
        let version = version.filter(|version| self.resolver().reads(plugin, version));
        version.ok_or_else(|| no_such_version(plugin))
    }

    /// A version whose files the caller may have.
    pub fn download(&self, name: &str, number: &str) -> Result<(&Arc<Plugin>, &Arc<Version>)> {
        let plugin = self.plugin(name)?;
        let version = self.version(plugin, number)?;
        let gone =
            || not_found(format_args!("download of {name} {}: it is {}", version.number, wire_name(version.state)));
        self.resolver().downloads(plugin, version).then_some((plugin, version)).ok_or_else(gone)
    }

    /// A build that the caller may have, by the number that it is served under.
    pub fn download_build(&self, name: &str, number: &str) -> Result<(&Arc<Version>, &Arc<Build>)> {
        let plugin = self.plugin(name)?;
        let served_as = VersionNumber::parse(number).ok();
        let found = plugin.build(|build| Some(&build.number) == served_as.as_ref()).filter(|(version, build)| {
            self.resolver().reads(plugin, version)
                && (build.state == VersionState::Released || self.resolver().oversees(plugin))
        });
        let (version, build) = found.ok_or_else(|| no_such_version(plugin))?;
        self.download(name, &version.number.to_string())?;
        Ok((version, build))
    }
}

fn no_such_version(plugin: &Plugin) -> Error {
    not_found(format_args!("such version of {}, or it is not shared with you", plugin.name))
}
