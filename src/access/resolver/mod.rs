//! Who gets which version, and who may read what. Pure functions of a snapshot and a time;
//! feeds, the API and git all take visibility from here.

mod past;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};

use super::model::{
    Audience, Deprecation, Duty, Grant, Member, Plugin, Role, STABLE, Snapshot, Target, Token, Version,
};

#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    snapshot: &'a Snapshot,
    /// `None` for an anonymous visitor.
    member: Option<&'a Member>,
    now: DateTime<Utc>,
    /// A token that is limited to some plugins. All others do not exist for it.
    limit: Option<&'a Token>,
    /// The operator is no member, and manages every plugin.
    is_operator: bool,
}

/// What one member gets of one plugin.
#[derive(Clone, Debug)]
pub struct Choice<'a> {
    pub plugin: &'a Plugin,
    pub version: &'a Arc<Version>,
    /// The grant that won; `None` where the member gets the plugin for maintaining it.
    pub grant: Option<&'a Grant>,
    pub is_default: bool,
}

impl<'a> Resolver<'a> {
    pub fn new(snapshot: &'a Snapshot, member: Option<&'a Member>, now: DateTime<Utc>) -> Self {
        Self { snapshot, member, now, limit: None, is_operator: false }
    }

    pub(super) fn limited_by(self, limit: Option<&'a Token>) -> Self {
        Self { limit, ..self }
    }

    pub(super) fn for_operator(self) -> Self {
        Self { is_operator: true, ..self }
    }

    fn is_within_limit(self, plugin: &Plugin) -> bool {
        self.limit.is_none_or(|token| token.covers(plugin.name.as_str()))
    }

    /// In the order of the plugins' names.
    pub fn view(self) -> impl Iterator<Item = Choice<'a>> {
        self.within_reach().filter_map(move |plugin| self.choice(plugin))
    }

    /// By name, all that this member may be given or maintains, and a few more.
    pub fn within_reach(self) -> impl Iterator<Item = &'a Arc<Plugin>> {
        let own = |member: &'a Member| {
            member.groups.iter().copied().map(Audience::Group).chain([Audience::Member(member.id)])
        };
        let audiences = [Audience::Public, Audience::Everyone].into_iter().chain(self.member.into_iter().flat_map(own));
        self.snapshot.plugins.tied_to(audiences)
    }

    pub fn maintains_any(self) -> bool {
        self.within_reach().any(|plugin| self.maintains(plugin))
    }

    /// By name, with what they need and is given too, and so on.
    pub fn with_dependencies(self, wanted: impl Iterator<Item = Choice<'a>>) -> Vec<Choice<'a>> {
        let mut unseen = Vec::from_iter(wanted);
        let mut all = BTreeMap::new();
        while let Some(choice) = unseen.pop() {
            let needed = choice.version.dependencies.iter().filter_map(|name| self.snapshot.plugins.get(name.as_str()));
            if all.insert(&choice.plugin.name, choice).is_none() {
                unseen.extend(needed.filter_map(|plugin| self.choice(plugin)));
            }
        }
        all.into_values().collect()
    }

    /// When the view next changes by itself.
    pub fn next_expiry(self) -> Option<DateTime<Utc>> {
        self.within_reach().filter_map(|plugin| self.next_expiry_of(plugin)).min()
    }

    pub fn next_expiry_of(self, plugin: &Plugin) -> Option<DateTime<Utc>> {
        self.grants(plugin).filter_map(|grant| grant.expires_at).min()
    }

    pub fn choice(self, plugin: &'a Plugin) -> Option<Choice<'a>> {
        let mut is_default = false;
        let offers = self.grants(plugin).filter_map(|grant| Some((grant, plugin.given_by(&grant.target)?)));
        let best = offers.inspect(|(grant, _)| is_default |= grant.is_default).max_by_key(|&(grant, version)| {
            (
                specificity(grant.audience),
                grant.collection.is_none(),
                matches!(grant.target, Target::Pin(_)),
                &version.number,
            )
        });
        let (grant, version) = match best {
            Some((grant, version)) => (Some(grant), version),
            None if self.maintains(plugin) => (None, plugin.given_on(STABLE)?),
            None => return None,
        };
        Some(Choice { plugin, version, grant, is_default })
    }

    /// It names no successor that is hidden from this member.
    pub fn deprecation(self, plugin: &Plugin) -> Option<Deprecation> {
        let mut notice = plugin.deprecation.clone()?;
        notice.successor.take_if(|name| !self.snapshot.plugins.get(name).is_some_and(|successor| self.sees(successor)));
        Some(notice)
    }

    pub fn maintains(self, plugin: &Plugin) -> bool {
        self.is_within_limit(plugin) && plugin.maintainers.iter().any(|&maintainer| self.is_in(maintainer))
    }

    /// Maintains it, is an admin, or is a job that it trusts.
    pub fn manages(self, plugin: &Plugin) -> bool {
        let is_admin = self.member.is_some_and(|member| member.is_active() && member.role == Role::Admin);
        let is_trusted = self.limit.is_some_and(|token| token.is_exchanged);
        ((is_admin || is_trusted || self.is_operator) && self.is_within_limit(plugin)) || self.maintains(plugin)
    }

    /// A limited token has none.
    pub fn has_duty(self, duty: Duty) -> bool {
        self.limit.is_none() && self.snapshot.duties.iter().any(|&(own, holder)| own == duty && self.is_in(holder))
    }

    /// Whether this member reads all its versions. A reviewer does for as long as one of them waits.
    pub fn oversees(self, plugin: &Plugin) -> bool {
        self.manages(plugin)
            || self.has_duty(Duty::Auditor)
            || (self.has_duty(Duty::Reviewer) && plugin.awaiting_review().next().is_some())
    }

    /// Whether the plugin exists, as far as this member can tell.
    pub fn sees(self, plugin: &Plugin) -> bool {
        self.oversees(plugin) || self.grants(plugin).any(|grant| plugin.given_by(&grant.target).is_some())
    }

    pub fn reads(self, plugin: &Plugin, version: &Version) -> bool {
        self.oversees(plugin)
            || self.grants(plugin).any(|grant| match &grant.target {
                Target::Pin(_) => plugin.given_by(&grant.target).is_some_and(|given| given.id == version.id),
                Target::Channel(channel) => {
                    plugin.given_on(channel).is_some()
                        && plugin.good_history(plugin.followed(channel)).any(|v| v.id == version.id)
                }
            })
    }

    pub fn downloads(self, plugin: &Plugin, version: &Version) -> bool {
        !version.is_locked_away() && self.reads(plugin, version)
    }

    /// Whether a feed advertised a moment ago may still carry the version. Besides what can be downloaded,
    /// that is what `stable` lent to a channel that has since got its first version.
    pub fn finishes_fetch_of(self, plugin: &Plugin, version: &Version) -> bool {
        let gives =
            |grant: &Grant| matches!(grant.target, Target::Channel(_)) && plugin.given_by(&grant.target).is_some();
        let was_lent =
            self.grants(plugin).any(gives) && plugin.given_on(STABLE).is_some_and(|stable| stable.id == version.id);
        was_lent || (version.is_served() && !plugin.withholds(version) && self.downloads(plugin, version))
    }

    /// The grants that reach this member now.
    fn grants(self, plugin: &Plugin) -> impl Iterator<Item = &Grant> {
        let is_within_limit = self.is_within_limit(plugin);
        plugin
            .grants
            .iter()
            .filter(move |grant| is_within_limit && grant.is_current(self.now) && self.is_in(grant.audience))
    }

    pub fn is_in(self, audience: Audience) -> bool {
        match (audience, self.member) {
            (_, Some(member)) if !member.is_active() => false,
            (Audience::Public, _) => self.snapshot.workspace.public_sharing,
            (_, None) => false,
            (Audience::Everyone, Some(member)) => member.role > Role::Guest,
            (Audience::Group(group), Some(member)) => member.groups.contains(&group),
            (Audience::Member(id), Some(member)) => member.id == id,
        }
    }
}

fn specificity(audience: Audience) -> u8 {
    match audience {
        Audience::Public => 0,
        Audience::Everyone => 1,
        Audience::Group(_) => 2,
        Audience::Member(_) => 3,
    }
}

impl Plugin {
    /// Where the channel points, or if that version is no good, what it falls back on in its own history.
    pub fn on_channel(&self, channel: &str) -> Option<&Arc<Version>> {
        let last = self.channels.get(channel)?.last();
        last.filter(|version| version.is_good()).or_else(|| self.fallbacks(channel).next_back())
    }

    /// Where a rollback takes the channel: to the last good version before, of those lower than where it is.
    pub fn before_on_channel(&self, channel: &str) -> Option<&Arc<Version>> {
        let current = self.on_channel(channel)?;
        self.fallbacks(channel).rfind(|version| version.number < current.number)
    }

    pub fn given_by<'a>(&'a self, target: &'a Target) -> Option<&'a Arc<Version>> {
        let version = match target {
            Target::Channel(channel) => return self.given_on(channel),
            Target::Pin(pin) if !pin.is_served() => {
                self.fallbacks(STABLE).filter(|version| version.number < pin.number).max_by_key(|v| &v.number)
            }
            Target::Pin(pin) => Some(pin),
        };
        version.filter(|version| !self.withholds(version))
    }

    pub fn given_on(&self, channel: &str) -> Option<&Arc<Version>> {
        let version = match self.on_channel(channel) {
            Some(own) => Some(own),
            // Its followers must not meet on `stable` the version that they were taken back from.
            None if self.channels.contains_key(channel) => self.fallbacks(STABLE).next_back(),
            None => self.on_channel(STABLE),
        };
        version.filter(|version| !self.withholds(version))
    }

    /// Whether anyone could be given the version.
    pub fn gives_out(&self, version: &Version) -> bool {
        version.is_served() && !self.withholds(version)
    }

    /// A withdrawal holds back all but what came after it, so a pilot group can try the fix.
    pub fn withholds(&self, version: &Version) -> bool {
        self.withdrawn_up_to.is_some_and(|last| version.id <= last)
    }

    /// A channel with nothing to give stands for `stable`.
    fn followed<'c>(&self, channel: &'c str) -> &'c str {
        if self.on_channel(channel).is_some() { channel } else { STABLE }
    }

    fn fallbacks<'a>(&'a self, channel: &str) -> impl DoubleEndedIterator<Item = &'a Arc<Version>> + use<'a> {
        self.good_history(channel).filter(|version| !self.is_rolled_back(version))
    }

    fn good_history<'a>(&'a self, channel: &str) -> impl DoubleEndedIterator<Item = &'a Arc<Version>> + use<'a> {
        self.channels.get(channel).into_iter().flatten().filter(|version| version.is_good())
    }
}
