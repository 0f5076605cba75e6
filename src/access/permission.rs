//! Who may change what. Each check returns a proof that only this module can make.
//!
//! A token that is limited to some plugins passes only the checks that are about one of them.

use std::sync::Arc;

use super::{
    Caller, Credential, Principal,
    caller::not_found,
    model::{Duty, Member, Plugin, Role, Scope, Token},
};
use crate::{
    package::name::PluginName,
    platform::{
        error::{Code, Result},
        words::wire_name,
    },
};

/// The service account in whose name mirrors publish. It has no rights of its own.
pub const MIRROR_ACCOUNT: &str = "mirror-publishing";

pub trait Proof: sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

impl<T: sealed::Sealed> Proof for T {}
impl sealed::Sealed for Admin {}
impl sealed::Sealed for Asker {}
impl sealed::Sealed for Maintainer {}
impl sealed::Sealed for Publisher {}
impl sealed::Sealed for Rebuilder {}
impl sealed::Sealed for Reviewer {}
impl sealed::Sealed for TokenManager {}

/// May manage the workspace.
pub struct Admin {
    caller: Caller,
}

/// May move the plugin's channels, share it and name its maintainers.
pub struct Maintainer {
    plugin: Arc<Plugin>,
}

/// May add a version under a name.
pub struct Publisher {
    member: Arc<Member>,
    plugin: Option<Arc<Plugin>>,
}

/// May rebuild the versions of one plugin, or of all.
pub struct Rebuilder {
    caller: Caller,
    plugin: Option<PluginName>,
}

/// May ask for something.
pub struct Asker {
    member: Arc<Member>,
}

/// May approve and reject what waits.
pub struct Reviewer(());

/// May list, make and revoke a member's tokens, up to a scope.
pub struct TokenManager {
    owner: Arc<Member>,
    widest: Scope,
}

impl Admin {
    pub fn caller(&self) -> &Caller {
        &self.caller
    }
}

impl Asker {
    pub fn member(&self) -> &Member {
        &self.member
    }
}

impl Maintainer {
    pub fn plugin(&self) -> &Arc<Plugin> {
        &self.plugin
    }
}

impl Publisher {
    pub fn member(&self) -> &Member {
        &self.member
    }

    /// `None` if the name is free.
    pub fn plugin(&self) -> Option<&Arc<Plugin>> {
        self.plugin.as_ref()
    }
}

impl Rebuilder {
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn plugin(&self) -> Option<&str> {
        self.plugin.as_ref().map(PluginName::as_str)
    }

    pub fn covers(&self, plugin: &Plugin) -> bool {
        self.plugin.as_ref().is_none_or(|name| *name == plugin.name)
    }
}

impl TokenManager {
    pub fn owner(&self) -> &Member {
        &self.owner
    }

    pub fn widest(&self) -> Scope {
        self.widest
    }
}

impl Caller {
    pub fn scope(&self) -> Scope {
        match self.token() {
            Some(token) => token.scope,
            None if self.is_operator() || self.member().is_some() => Scope::Admin,
            None => Scope::Install,
        }
    }

    fn needs_scope(&self, needed: Scope) -> Result<()> {
        if self.scope() < needed {
            return Err(Code::InsufficientScope.because(format!(
                "This needs a token of scope {0}; yours has scope {1}. Make one on your Account page, or log in with --scope {0}.",
                wire_name(needed),
                wire_name(self.scope())
            )));
        }
        Ok(())
    }

    pub fn as_admin(&self) -> Result<Admin> {
        self.as_admin_to("do this")
    }

    pub fn as_admin_to(&self, action: &str) -> Result<Admin> {
        self.needs_no_limit()?;
        if !self.has_role(Role::Admin) {
            return Err(Code::Forbidden.because(format!("Only an admin can {action}.")));
        }
        self.needs_scope(Scope::Admin)?;
        Ok(Admin { caller: self.clone() })
    }

    /// For reading what otherwise only admins see. An auditor needs no scope, so a program can audit with a token
    /// that changes nothing.
    pub fn may_audit(&self, action: &str) -> Result<()> {
        if self.resolver().has_duty(Duty::Auditor) {
            return Ok(());
        }
        self.as_admin_to(action).map(drop)
    }

    pub fn may_see_reviews(&self) -> Result<()> {
        if self.resolver().has_duty(Duty::Reviewer) {
            return Ok(());
        }
        self.may_audit("review versions")
    }

    pub fn may_see_members(&self) -> Result<()> {
        self.needs_no_limit()?;
        self.needs_no_guest()
    }

    /// The plugin, if the caller may know which members get or got it.
    pub fn may_see_recipients(&self, name: &str) -> Result<&Arc<Plugin>> {
        let plugin = self.managed_plugin(name)?;
        self.needs_no_guest()?;
        Ok(plugin)
    }

    fn needs_no_guest(&self) -> Result<()> {
        if !self.has_role(Role::Member) && !self.has_duty(Duty::Auditor) {
            return Err(Code::Forbidden.because("A guest sees no members or groups."));
        }
        Ok(())
    }

    /// For reading what only maintainers and auditors see, which takes no scope.
    pub fn managed_plugin(&self, name: &str) -> Result<&Arc<Plugin>> {
        if self.resolver().has_duty(Duty::Auditor) { self.plugin(name) } else { self.own_plugin(name) }
    }

    /// For reading a review.
    pub fn overseen_plugin(&self, name: &str) -> Result<&Arc<Plugin>> {
        let plugin = self.plugin(name)?;
        if self.resolver().oversees(plugin) { Ok(plugin) } else { self.own_plugin(name) }
    }

    fn own_plugin(&self, name: &str) -> Result<&Arc<Plugin>> {
        let plugin = self.plugin(name)?;
        if !self.resolver().manages(plugin) {
            return Err(Code::Forbidden.because(format!("This is for the maintainers of {name}, and admins.")));
        }
        Ok(plugin)
    }

    pub fn as_maintainer(&self, name: &str) -> Result<Maintainer> {
        let plugin = self.own_plugin(name)?.clone();
        self.needs_scope(Scope::Publish)?;
        if self.is_trusted_job() {
            return Err(Code::InsufficientScope.because("A trusted job's token publishes, and changes nothing else."));
        }
        Ok(Maintainer { plugin })
    }

    /// A maintainer who may say who else publishes. With that, a limited token could outlive itself.
    pub fn as_owner(&self, name: &str) -> Result<Maintainer> {
        let maintainer = self.as_maintainer(name)?;
        self.needs_no_limit()?;
        // A requirement would be worth little if the token that it shuts out could lift it.
        if maintainer.plugin.requires_trust && self.token().is_some() && self.as_admin().is_err() {
            return Err(Code::TrustRequired.because(format!(
                "{name} requires trusted publishing, so change this in the browser, or ask an admin."
            )));
        }
        Ok(maintainer)
    }

    pub fn needs_no_limit(&self) -> Result<()> {
        if self.limited_token().is_some() {
            return Err(Code::InsufficientScope
                .because("This token is limited to publishing some plugins. Use another for this."));
        }
        Ok(())
    }

    /// A trusted job's token names those that it may.
    fn may_create_plugins(&self) -> bool {
        let least = if self.snapshot.workspace.member_publishing { Role::Member } else { Role::Publisher };
        self.has_role(least) || self.is_trusted_job()
    }

    pub fn is_trusted_job(&self) -> bool {
        self.limited_token().is_some_and(|token| token.is_exchanged)
    }

    /// It takes no scope, since a request gives nobody anything.
    pub fn as_asker(&self) -> Result<Asker> {
        self.needs_no_limit()?;
        let member = self.member().filter(|_| self.has_role(Role::Member));
        let member =
            member.ok_or_else(|| Code::Forbidden.because("A guest makes no requests. Ask whoever invited you."))?;
        Ok(Asker { member: member.clone() })
    }

    pub fn as_reviewer(&self) -> Result<Reviewer> {
        if self.resolver().has_duty(Duty::Reviewer) {
            self.needs_scope(Scope::Publish)?;
        } else {
            self.as_admin_to("approve or reject a version, or name reviewers who do")?;
        }
        Ok(Reviewer(()))
    }

    pub fn as_rebuilder(&self, name: Option<&str>) -> Result<Rebuilder> {
        let plugin = match name {
            Some(name) => Some(self.as_maintainer(name)?.plugin.name.clone()),
            None => self.as_admin_to("rebuild every plugin").map(|_| None)?,
        };
        Ok(Rebuilder { caller: self.clone(), plugin })
    }

    /// What can be checked before an upload is read, and its name known.
    pub fn may_upload(&self) -> Result<&Arc<Member>> {
        if self.is_operator() {
            let account = self.snapshot.member_named(MIRROR_ACCOUNT).filter(|account| account.is_active());
            let is_off =
                || Code::MemberDeactivated.because(format!("The service account {MIRROR_ACCOUNT} is deactivated."));
            return account.ok_or_else(is_off);
        }
        let member = self.member().filter(|_| self.may_create_plugins() || self.resolver().maintains_any());
        let member = member.ok_or_else(|| Code::Forbidden.because(NOT_A_PUBLISHER))?;
        self.needs_scope(Scope::Publish)?;
        Ok(member)
    }

    pub fn as_publisher(&self, name: &PluginName) -> Result<Publisher> {
        let member = self.may_upload()?.clone();
        if let Some(token) = self.limited_token().filter(|token| !token.covers(name.as_str())) {
            let names = token.plugins.as_deref().unwrap_or_default().join(", ");
            return Err(
                Code::InsufficientScope.because(format!("This token cannot publish {name}: it is limited to {names}."))
            );
        }
        let plugin = self.snapshot.plugins.get(name);
        if !plugin.is_some_and(|plugin| self.resolver().manages(plugin)) {
            // Only those who could have taken the name learn that it is taken.
            if !self.may_create_plugins() {
                return Err(Code::Forbidden.because(NOT_A_PUBLISHER));
            }
            if plugin.is_some() {
                return Err(Code::NameTaken.because(format!(
                    "The name {name} is taken. Choose another, or ask its maintainers or an admin to add you."
                )));
            }
        }
        if !self.is_trusted_job() && plugin.is_some_and(|plugin| plugin.requires_trust) {
            return Err(Code::TrustRequired.because(format!(
                "Only its trusted CI jobs may publish {name}. See them with `plugyard trust list {name}`."
            )));
        }
        Ok(Publisher { member, plugin: plugin.cloned() })
    }

    /// The caller's token, for speaking of the machine that has it.
    pub fn machine_token(&self) -> Result<&Arc<Token>> {
        self.needs_no_limit()?;
        self.token().ok_or_else(Credential::missing)
    }

    /// `me` names the caller.
    pub fn named_member(&self, email: &str) -> Result<&Arc<Member>> {
        self.needs_no_limit()?;
        if let Some(own) = self.member().filter(|own| email == "me" || own.email == email.to_lowercase()) {
            return Ok(own);
        }
        self.may_see_members()?;
        self.snapshot.member_named(email).ok_or_else(|| not_found(format_args!("member {email:?}")))
    }

    pub fn may_see_tokens_of(&self, email: &str) -> Result<Arc<Member>> {
        if self.resolver().has_duty(Duty::Auditor) {
            return self.named_member(email).cloned();
        }
        Ok(self.as_token_manager(email)?.owner)
    }

    pub fn as_token_manager(&self, email: &str) -> Result<TokenManager> {
        let owner = self.named_member(email)?.clone();
        let is_own = self.member().is_some_and(|own| own.id == owner.id);
        if !is_own {
            self.as_admin_to("manage another member's tokens")?;
        }
        // With more than `install`, an admin could act in another person's name.
        let is_trusted = is_own || self.is_operator() || owner.is_service_account();
        Ok(TokenManager { widest: if is_trusted { self.scope() } else { Scope::Install }, owner })
    }
}

impl Principal {
    /// A machine whose token is revoked may still say what it has.
    pub fn machine_token(&self) -> Result<&Arc<Token>> {
        match self {
            Self::Active(caller) => caller.machine_token(),
            Self::Revoked(revoked) => Ok(&revoked.token),
        }
    }
}

const NOT_A_PUBLISHER: &str = "You can publish only to plugins that you maintain. Ask an admin for the publisher role, or to let any member publish.";
