//! Holds the resolver to a model that says the same in the plainest way: over numbers, one rule after another.

use super::*;

const PLUGINS: usize = 3;
const VERSIONS: usize = 5;
const COLLECTIONS: usize = 2;
const CHANNELS: [&str; 2] = ["stable", "beta"];

#[derive(Clone, Debug)]
struct World {
    plugins: Vec<Release>,
    grants: Vec<Share>,
    /// The plugins in each.
    collections: Vec<Vec<usize>>,
    public_sharing: bool,
}

#[derive(Clone, Debug)]
struct Release {
    states: Vec<VersionState>,
    moves: Vec<Step>,
    maintainers: Vec<Audience>,
    withdrawn_up_to: Option<usize>,
}

#[derive(Clone, Debug)]
struct Share {
    /// A plugin, or past those, a collection.
    subject: usize,
    audience: Audience,
    channel: usize,
    pin: Option<usize>,
    is_default: bool,
    seconds_left: Option<i64>,
}

impl World {
    fn covers(&self, share: &Share, plugin: usize) -> bool {
        share.subject == plugin
            || (share.subject >= PLUGINS && self.collections[share.subject - PLUGINS].contains(&plugin))
    }

    fn includes(&self, audience: Audience, member: Option<&Member>) -> bool {
        let Some(member) = member else { return audience == Audience::Public && self.public_sharing };
        let mut own = vec![Audience::Member(member.id)];
        own.extend(member.groups.iter().copied().map(Audience::Group));
        own.extend((member.role != Role::Guest).then_some(Audience::Everyone));
        own.extend(self.public_sharing.then_some(Audience::Public));
        member.deactivated_revision.is_none() && own.contains(&audience)
    }

    /// The version, and whether it is a default.
    fn expected(&self, plugin: usize, member: Option<&Member>) -> Option<(usize, bool)> {
        let release = &self.plugins[plugin];
        let mut offers: Vec<(&Share, usize)> = Vec::new();
        for share in &self.grants {
            let has_ended = share.seconds_left.is_some_and(|left| left <= 0);
            if self.covers(share, plugin) && self.includes(share.audience, member) && !has_ended {
                offers.extend(release.gives(share.channel, share.pin).map(|version| (share, version)));
            }
        }
        if offers.is_empty() {
            let maintains = release.maintainers.iter().any(|&maintainer| self.includes(maintainer, member));
            return release.gives(0, None).filter(|_| maintains).map(|version| (version, false));
        }
        let is_default = offers.iter().any(|(share, _)| share.is_default);
        let preferences: [fn(&Share) -> bool; 5] = [
            |share| matches!(share.audience, Audience::Member(_)),
            |share| matches!(share.audience, Audience::Group(_)),
            |share| share.audience == Audience::Everyone,
            |share| share.subject < PLUGINS,
            |share| share.pin.is_some(),
        ];
        for is_preferred in preferences {
            if offers.iter().any(|(share, _)| is_preferred(share)) {
                offers.retain(|(share, _)| is_preferred(share));
            }
        }
        offers.iter().map(|&(_, version)| (version, is_default)).max()
    }

    fn resolved(&self, index: usize, member: Option<&Member>) -> Option<(usize, bool)> {
        let release = &self.plugins[index];
        let mut plugin = plugin_after(&release.states, &release.moves);
        plugin.maintainers = release.maintainers.clone();
        plugin.withdrawn_up_to = release.withdrawn_up_to.map(|last| VersionId(last as i64));
        for share in self.grants.iter().filter(|share| self.covers(share, index)) {
            let pin = share.pin.map(|pin| Target::Pin(plugin.versions[pin].clone()));
            plugin.grants.push(Grant {
                audience: share.audience,
                target: pin.unwrap_or(Target::Channel(CHANNELS[share.channel].into())),
                is_default: share.is_default,
                expires_at: share.seconds_left.map(|left| NOW + TimeDelta::seconds(left)),
                made_by_admin: true,
                collection: (share.subject >= PLUGINS).then_some(CollectionId(share.subject as i64)),
            });
        }
        let mut snapshot = workspace();
        snapshot.workspace.public_sharing = self.public_sharing;
        let choice = Resolver::new(&snapshot, member, NOW).choice(&plugin)?;
        Some((choice.version.id.0 as usize, choice.is_default))
    }
}

impl Release {
    fn is_rolled_back(&self, version: usize) -> bool {
        CHANNELS.into_iter().any(|watched| {
            let mut is_standing = false;
            let mut was_left = false;
            let mut is_on_stable = false;
            for &(channel, to, is_by_hand) in &self.moves {
                if channel == "stable" {
                    is_on_stable = to == version;
                }
                if to == version && (channel == watched || channel == "stable") {
                    was_left = false;
                }
                if channel == watched && to == version {
                    is_standing = true;
                }
                if channel == watched && to < version && is_by_hand && is_standing {
                    is_standing = false;
                    was_left = !is_on_stable;
                }
            }
            was_left
        })
    }

    fn gives(&self, channel: usize, pin: Option<usize>) -> Option<usize> {
        let history = |channel: usize| -> Vec<usize> {
            self.moves.iter().filter(|step| step.0 == CHANNELS[channel]).map(|step| step.1).collect()
        };
        let is_good = |version: &usize| self.states[*version] == Released;
        let fallbacks = |channel: usize| -> Vec<usize> {
            history(channel).into_iter().filter(|version| is_good(version) && !self.is_rolled_back(*version)).collect()
        };
        let channel = if history(channel).is_empty() { 0 } else { channel };
        let version = match pin.map(|pin| (pin, self.states[pin])) {
            None => history(channel).pop().filter(is_good).or(fallbacks(channel).pop()).or(fallbacks(0).pop()),
            Some((pin, Released | Yanked)) => Some(pin),
            Some((pin, _)) => (0..pin).rev().find(|lower| fallbacks(0).contains(lower)),
        };
        if version <= self.withdrawn_up_to { None } else { version }
    }
}

fn any_world() -> impl Strategy<Value = World> {
    let named = || {
        prop_oneof![
            (0..3i64).prop_map(|id| Audience::Group(GroupId(id))),
            (0..3i64).prop_map(|id| Audience::Member(MemberId(id)))
        ]
    };
    let states = vec(select(vec![Released, Released, Released, Held, Rejected, Yanked, Recalled, Blocked]), VERSIONS);
    let release = (states, any_steps(), vec(named(), 0..2), option::weighted(0.2, 0..VERSIONS)).prop_map(
        |(states, moves, maintainers, withdrawn_up_to)| Release { states, moves, maintainers, withdrawn_up_to },
    );
    let audience = prop_oneof![named(), named(), select(vec![Audience::Public, Audience::Everyone])];
    let share =
        (0..PLUGINS + COLLECTIONS, audience, 0..2usize, option::of(0..VERSIONS), any::<bool>(), option::of(-1..3i64))
            .prop_map(|(subject, audience, channel, pin, is_default, seconds_left)| Share {
                subject,
                audience,
                channel,
                pin: pin.filter(|_| subject < PLUGINS),
                is_default,
                seconds_left,
            });
    (vec(release, PLUGINS), vec(share, 0..30), vec(vec(0..PLUGINS, 0..4), COLLECTIONS), any::<bool>()).prop_map(
        |(plugins, grants, collections, public_sharing)| World { plugins, grants, collections, public_sharing },
    )
}

fn any_members() -> impl Strategy<Value = Vec<Member>> {
    let member = (any_member(), 0..3i64, vec(0..3i64, 0..3), option::weighted(0.1, Just(1))).prop_map(
        |(member, id, groups, deactivated_revision)| Member {
            id: MemberId(id),
            groups: groups.into_iter().map(GroupId).collect(),
            deactivated_revision,
            ..member
        },
    );
    vec(member, 4)
}

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn the_resolver_agrees_with_the_model(world in any_world(), members in any_members()) {
        for member in members.iter().map(Some).chain([None]) {
            for plugin in 0..PLUGINS {
                prop_assert_eq!(world.resolved(plugin, member), world.expected(plugin, member), "{} for {:?}", plugin, member);
            }
        }
    }
}
