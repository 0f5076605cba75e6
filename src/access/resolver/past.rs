//! What a member may learn of a version that they can no longer read.

use super::Resolver;
use crate::access::model::{Plugin, Target, Version};

impl Resolver<'_> {
    /// Whether this member would read the version, had it not been taken back. They may be told that it was.
    pub fn would_read(self, plugin: &Plugin, version: &Version) -> bool {
        let was_on = |channel: &str| plugin.channels.get(channel).into_iter().flatten().any(|v| v.id == version.id);
        self.reads(plugin, version)
            || self.grants(plugin).any(|grant| match &grant.target {
                Target::Pin(pin) => pin.id == version.id,
                Target::Channel(channel) => was_on(channel) || was_on(plugin.followed(channel)),
            })
    }
}
