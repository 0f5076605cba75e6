//! What a reader was last told, and whether a later snapshot changes it. This is what keeps polls off the
//! database while a workspace is busy.

use std::{collections::HashSet, sync::Arc, time::Instant};

use chrono::{DateTime, Utc};

use crate::{
    access::{
        Caller,
        model::{BuildId, Member, Plugin},
        resolver::Resolver,
    },
    clients::PerClient,
    git::ObjectId,
    package::name::PluginName,
};

/// A commit whose recipe is stored.
#[derive(Clone, Copy)]
pub struct Head {
    pub commit: ObjectId,
    /// After this it is stored again before it is advertised, since old recipes are pruned.
    pub stale_at: Instant,
}

#[derive(Clone)]
pub struct ResolvedFeed {
    pub head: Head,
    /// At which it holds.
    pub revision: i64,
    /// At which the ledger was last read.
    pub ledger_revision: i64,
    /// When a grant of it expires.
    pub until: Option<DateTime<Utc>>,
    pub member: Option<Arc<Member>>,
    pub tombstones: Arc<[PluginName]>,
}

/// Other builds of plugins that the feed has already, each with whether it is a default.
pub type Swaps = Vec<(BuildId, bool)>;

impl ResolvedFeed {
    pub fn has_ended(&self, now: DateTime<Utc>) -> bool {
        self.until.is_some_and(|until| until <= now) || self.head.stale_at <= Instant::now()
    }

    /// The feed at the caller's revision, and the swaps that its head still lacks. `None` if a plugin may have
    /// come or gone, which only the ledger can settle.
    pub fn carried_over(&self, caller: &Caller) -> Option<(Self, Swaps)> {
        let snapshot = &caller.snapshot;
        let resolver = caller.resolver();
        let member = caller.member();
        let steps = snapshot.history.since(self.revision).filter(|_| member == self.member.as_ref())?;
        let mut until = self.until;
        let mut swaps = Swaps::new();
        let mut seen = HashSet::new();
        for step in steps {
            // Another server may have sent a plugin that came and went between two of this one's snapshots.
            if member.and_then(|member| step.last_sent.get(&member.id)).is_some_and(|&at| at > self.ledger_revision) {
                return None;
            }
            for (name, before) in step.plugins.iter().filter(|(name, _)| seen.insert(name)) {
                let now = &*snapshot.plugins[name];
                if before.as_deref().map(|before| presence(resolver, before)).unwrap_or_default()
                    != presence(resolver, now)
                {
                    return None;
                }
                until = [until, resolver.next_expiry_of(now)].into_iter().flatten().min();
                let given = |plugin| resolver.choice(plugin).map(|choice| (choice.version.build.id, choice.is_default));
                swaps.extend(given(now).filter(|&swap| Some(swap) != before.as_deref().and_then(given)));
            }
        }
        Some((Self { revision: snapshot.workspace.revision, until, ..self.clone() }, swaps))
    }
}

/// All that a plugin means to a feed, but for its version.
#[derive(Default, PartialEq)]
struct Presence {
    /// The clients that it is offered to, which decide its tombstones, and its notice.
    offer: Option<(PerClient<bool>, Option<String>)>,
    was_public: bool,
    /// Another plugin's notice may name it.
    is_seen: bool,
}

fn presence(resolver: Resolver, plugin: &Plugin) -> Presence {
    let notice = || resolver.deprecation(plugin).map(|notice| notice.in_words());
    Presence {
        offer: resolver.choice(plugin).map(|choice| (choice.version.build.offered_to, notice())),
        was_public: plugin.was_public,
        is_seen: resolver.sees(plugin),
    }
}
