mod reference;

use std::collections::BTreeMap;

use chrono::TimeDelta;
use proptest::{collection::vec, option, prelude::*, sample::select};

use super::*;
use crate::{
    access::{
        model::{
            Build, BuildId, CollectionId, GroupId, MemberId, PluginId, ReviewPolicy, VersionId, VersionState,
            VersionState::*, Workspace, WorkspaceId,
        },
        rollbacks::{Move, rolled_back},
    },
    clients::PerClient,
    git::ObjectId,
    package::version::VersionNumber,
};

const NOW: DateTime<Utc> = DateTime::UNIX_EPOCH;
const ME: Audience = Audience::Member(MemberId(1));
const MY_GROUP: Audience = Audience::Group(GroupId(1));
const MY_OTHER_GROUP: Audience = Audience::Group(GroupId(2));
const STRANGERS: [Audience; 2] = [Audience::Member(MemberId(2)), Audience::Group(GroupId(3))];

fn me(role: Role) -> Member {
    let groups = [GroupId(1), GroupId(2)].into();
    Member { id: MemberId(1), email: "me@example.com".into(), role, groups, deactivated_revision: None }
}

fn workspace() -> Snapshot {
    let workspace = Workspace {
        id: WorkspaceId(1),
        name: "acme".into(),
        display_name: "Acme".into(),
        public_sharing: true,
        force_remove: false,
        clients: PerClient::required(),
        review: ReviewPolicy::Off,
        skill_budget: "tokens:1000".parse().unwrap(),
        counting_since: None,
        member_publishing: false,
        revision: 1,
    };
    Snapshot::empty(workspace)
}

/// A channel, a version, and whether the move was made by hand.
type Step = (&'static str, usize, bool);

/// With nothing rolled back.
fn plugin(states: &[VersionState], stable: &[usize], beta: &[usize]) -> Plugin {
    let stable = stable.iter().map(|&n| ("stable", n, false));
    let beta = beta.iter().map(|&n| ("beta", n, false));
    plugin_after(states, &Vec::from_iter(stable.chain(beta)))
}

/// Version `n` is `n.0.0` and has the state at that position.
fn plugin_after(states: &[VersionState], steps: &[Step]) -> Plugin {
    let version = |(n, &state): (usize, &VersionState)| Version {
        id: VersionId(n as i64),
        number: VersionNumber::parse(&n.to_string()).unwrap(),
        state,
        own_state: state,
        is_deleted: false,
        other_builds: Box::default(),
        inspected_by: 0,
        build: Arc::new(Build {
            id: BuildId(n as i64),
            number: VersionNumber::parse(&n.to_string()).unwrap(),
            state: VersionState::Released,
            storage_key: String::new(),
            objects_size: 0,
            objects_sha256: [0; 32],
            tree: ObjectId::null(gix_hash::Kind::Sha1),
            commit: ObjectId::null(gix_hash::Kind::Sha1),
            files: 0,
            bytes: 0,
            can_inline: true,
            offered_to: PerClient::default(),
        }),
        category: None,
        runs_code: false,
        list_tokens: 0,
        list_tokens_bare: 0,
        dependencies: Box::default(),
    };
    let versions: Vec<_> = states.iter().enumerate().map(version).map(Arc::new).collect();
    let mut channels = BTreeMap::<String, Vec<_>>::new();
    let mut moves = Vec::new();
    for &(channel, n, is_by_hand) in steps {
        channels.entry(channel.into()).or_default().push(versions[n].clone());
        moves.push(Move { channel: channel.into(), version: versions[n].clone(), is_by_hand });
    }
    Plugin {
        id: PluginId(1),
        name: "notes".to_owned().try_into().unwrap(),
        requires_trust: false,
        is_listed: false,
        issues_url: None,
        was_public: false,
        maintainers: Vec::new(),
        channels,
        rolled_back: rolled_back(&moves),
        grants: Vec::new(),
        deprecation: None,
        withdrawn_up_to: None,
        versions,
    }
}

impl Plugin {
    fn granting(mut self, audience: Audience, target: Target) -> Self {
        self.grants.push(Grant {
            audience,
            target,
            is_default: false,
            expires_at: None,
            made_by_admin: false,
            collection: None,
        });
        self
    }

    fn following(self, audience: Audience, channel: &str) -> Self {
        self.granting(audience, Target::Channel(channel.into()))
    }

    fn pinning(self, audience: Audience, n: usize) -> Self {
        let pin = Target::Pin(self.versions[n].clone());
        self.granting(audience, pin)
    }
}

fn given_to(member: Option<&Member>, plugin: &Plugin) -> Option<i64> {
    Resolver::new(&workspace(), member, NOW).choice(plugin).map(|choice| choice.version.id.0)
}

fn given(plugin: &Plugin) -> Option<i64> {
    given_to(Some(&me(Role::Member)), plugin)
}

fn readable(role: Role, plugin: &Plugin) -> Vec<i64> {
    let snapshot = workspace();
    let member = me(role);
    let resolver = Resolver::new(&snapshot, Some(&member), NOW);
    plugin.versions.iter().filter(|version| resolver.downloads(plugin, version)).map(|version| version.id.0).collect()
}

#[test]
fn a_channel_gives_its_latest_good_version_and_else_stable() {
    let states = [Released, Released, Yanked, Recalled];
    assert_eq!(given(&plugin(&states, &[1, 0], &[]).following(ME, "stable")), Some(0));
    assert_eq!(given(&plugin(&states, &[0, 1, 2, 3], &[]).following(ME, "stable")), Some(1));
    assert_eq!(given(&plugin(&states, &[0], &[]).following(ME, "beta")), Some(0));
    assert_eq!(given(&plugin(&states, &[0], &[3]).following(ME, "beta")), Some(0));
    assert_eq!(given(&plugin(&states, &[1], &[0]).following(ME, "beta")), Some(0));
    assert_eq!(given(&plugin(&states, &[], &[0]).following(ME, "stable")), None);
}

#[test]
fn a_pin_keeps_a_yanked_version_and_falls_below_a_recalled_or_held_one() {
    let pinned =
        |n| given(&plugin(&[Released, Released, Yanked, Recalled, Released, Held], &[0, 2, 4], &[1]).pinning(ME, n));
    assert_eq!([pinned(2), pinned(3), pinned(5)], [Some(2), Some(0), Some(4)]);
}

#[test]
fn the_most_specific_audience_wins_then_a_pin_then_the_higher_version() {
    let base = || plugin(&[Released; 4], &[2], &[3]);
    assert_eq!(given(&base().pinning(MY_GROUP, 3).following(ME, "stable")), Some(2));
    assert_eq!(given(&base().pinning(Audience::Everyone, 3).pinning(MY_GROUP, 0)), Some(0));
    assert_eq!(given(&base().pinning(Audience::Public, 3).pinning(Audience::Everyone, 0)), Some(0));
    assert_eq!(given(&base().following(MY_GROUP, "beta").pinning(MY_OTHER_GROUP, 0)), Some(0));
    assert_eq!(given(&base().following(MY_GROUP, "beta").following(MY_OTHER_GROUP, "stable")), Some(3));

    let maintained = Plugin { maintainers: vec![MY_GROUP], ..base() };
    assert_eq!(given(&maintained), Some(2));
    assert_eq!(given(&maintained.pinning(Audience::Public, 0)), Some(0));
}

#[test]
fn a_grant_that_gives_nothing_does_not_hide_a_broader_one() {
    assert_eq!(
        given(&plugin(&[Released, Held], &[0], &[]).pinning(ME, 1).following(Audience::Everyone, "stable")),
        Some(0)
    );
}

#[test]
fn guests_stand_outside_everyone_and_admins_get_only_what_they_are_given() {
    let private = plugin(&[Released], &[0], &[]);
    assert_eq!(given_to(Some(&me(Role::Admin)), &private), None);
    let shared = private.following(Audience::Everyone, "stable");
    assert_eq!([given_to(Some(&me(Role::Guest)), &shared), given_to(None, &shared)], [None, None]);
    let public = shared.following(Audience::Public, "stable");
    assert_eq!([given_to(Some(&me(Role::Guest)), &public), given_to(None, &public)], [Some(0), Some(0)]);

    let mut closed = workspace();
    closed.workspace.public_sharing = false;
    assert!(!Resolver::new(&closed, None, NOW).sees(&public));
}

#[test]
fn reading_follows_the_grant() {
    let base = || plugin(&[Released, Yanked, Released, Released, Recalled, Held], &[0, 1, 2, 4], &[3]);
    assert_eq!(readable(Role::Member, &base().following(ME, "stable")), [0, 2]);
    assert_eq!(readable(Role::Member, &base().following(ME, "beta")), [3]);
    assert_eq!(readable(Role::Member, &base().pinning(ME, 1)), [1]);
    assert_eq!(readable(Role::Publisher, &base()), [0; 0]);
    assert_eq!(readable(Role::Admin, &base()), [0, 1, 2, 3, 5]);
}

fn any_steps() -> impl Strategy<Value = Vec<Step>> {
    vec((select(vec!["stable", "stable", "beta"]), 0..5usize, any::<bool>()), 0..9)
}

fn any_plugin() -> impl Strategy<Value = Plugin> {
    let audience = || select([[Audience::Public, Audience::Everyone], [ME, MY_GROUP], STRANGERS].concat());
    let grant =
        (audience(), option::of(0..5usize), select(vec!["stable", "beta"]), any::<bool>(), option::of(-1..2i64));
    let states = vec(select(vec![Released, Released, Held, Rejected, Yanked, Recalled]), 5);
    let maintainers = vec(select([&[ME, MY_GROUP][..], &STRANGERS].concat()), 0..2);
    let withdrawal = option::weighted(0.2, (0..5i64).prop_map(VersionId));
    (states, any_steps(), vec(grant, 0..6), maintainers, withdrawal).prop_map(
        |(states, steps, grants, maintainers, withdrawn_up_to)| {
            let mut plugin = Plugin { maintainers, withdrawn_up_to, ..plugin_after(&states, &steps) };
            for (audience, pin, channel, is_default, ends) in grants {
                plugin =
                    if let Some(n) = pin { plugin.pinning(audience, n) } else { plugin.following(audience, channel) };
                let grant = plugin.grants.last_mut().unwrap();
                grant.is_default = is_default;
                grant.expires_at = ends.map(|seconds| NOW + TimeDelta::seconds(seconds));
            }
            plugin
        },
    )
}

fn any_member() -> impl Strategy<Value = Member> {
    select(vec![Role::Guest, Role::Member, Role::Publisher, Role::Admin]).prop_map(me)
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn what_is_given_is_served_and_readable(plugin in any_plugin(), member in any_member()) {
        let snapshot = workspace();
        let resolver = Resolver::new(&snapshot, Some(&member), NOW);
        if let Some(choice) = resolver.choice(&plugin) {
            let is_pinned = choice.grant.is_some_and(|grant| matches!(grant.target, Target::Pin(_)));
            prop_assert!(choice.version.is_good() || (is_pinned && choice.version.state == Yanked));
            prop_assert!(resolver.sees(&plugin) && resolver.downloads(&plugin, choice.version));
            prop_assert!(resolver.finishes_fetch_of(&plugin, choice.version));
        }
    }

    #[test]
    fn a_rolled_back_version_is_given_only_where_a_pin_or_a_channel_names_it(plugin in any_plugin()) {
        for grant in &plugin.grants {
            let named = match &grant.target {
                Target::Pin(pin) => Some(pin),
                Target::Channel(name) => plugin.channels.get(name).or(plugin.channels.get(STABLE)).and_then(|had| had.last()),
            };
            let given = plugin.given_by(&grant.target);
            prop_assert!(given == named || given.is_none_or(|version| !plugin.is_rolled_back(version)));
        }
    }

    #[test]
    fn a_view_has_each_choice_also_after_a_change(plugins in [any_plugin(), any_plugin()], member in option::of(any_member())) {
        let mut snapshot = workspace();
        for plugin in plugins {
            Arc::make_mut(&mut snapshot.plugins).insert(plugin.clone());
            let resolver = Resolver::new(&snapshot, member.as_ref(), NOW);
            let chosen = resolver.choice(&plugin).map(|choice| choice.version);
            prop_assert_eq!(Vec::from_iter(resolver.view().map(|choice| choice.version)), Vec::from_iter(chosen));
            prop_assert_eq!(resolver.maintains_any(), resolver.maintains(&plugin));
        }
    }

    #[test]
    fn nothing_of_a_hidden_plugin_is_readable(plugin in any_plugin(), member in option::of(any_member())) {
        let snapshot = workspace();
        let resolver = Resolver::new(&snapshot, member.as_ref(), NOW);
        let reaches = |version: &Arc<Version>| resolver.reads(&plugin, version) || resolver.finishes_fetch_of(&plugin, version);
        prop_assert_eq!(resolver.sees(&plugin), plugin.versions.iter().any(reaches));
    }

    #[test]
    fn order_and_the_grants_of_others_do_not_matter(plugin in any_plugin(), member in any_member()) {
        let mut pruned = plugin.clone();
        pruned.grants.retain(|grant| !STRANGERS.contains(&grant.audience) && grant.expires_at.is_none_or(|end| end > NOW));
        pruned.grants.reverse();
        let snapshot = workspace();
        let outcome = |plugin| {
            Resolver::new(&snapshot, Some(&member), NOW).choice(plugin).map(|choice| (choice.version.id, choice.is_default))
        };
        prop_assert_eq!(outcome(&plugin), outcome(&pruned));
    }

    #[test]
    fn a_deactivated_member_gets_nothing(plugin in any_plugin(), member in any_member()) {
        let snapshot = workspace();
        let member = Member { deactivated_revision: Some(1), ..member };
        let resolver = Resolver::new(&snapshot, Some(&member), NOW);
        prop_assert!(resolver.choice(&plugin).is_none() && !resolver.sees(&plugin));
    }
}
