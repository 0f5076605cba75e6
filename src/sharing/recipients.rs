//! Who gets what, and why: of one plugin, or for one member.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::grants::GrantView;
use crate::{
    access::{
        Caller,
        model::Member,
        resolver::{Choice, Resolver},
    },
    package::{name::PluginName, version::VersionNumber},
    platform::error::Result,
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Share {
    pub member: String,
    pub plugin: PluginName,
    pub version: VersionNumber,
    /// The grant that decides; null for someone who gets the plugin for maintaining it.
    pub grant: Option<GrantView>,
    pub default: bool,
}

/// By address.
pub fn of_plugin(caller: &Caller, name: &str) -> Result<Vec<Share>> {
    let plugin = caller.may_see_recipients(name)?;
    let members = caller.snapshot.members.values();
    let mut shares: Vec<Share> =
        members.filter_map(|member| Some(share(caller, member, resolver(caller, member).choice(plugin)?))).collect();
    shares.sort_by(|a, b| a.member.cmp(&b.member));
    Ok(shares)
}

/// By plugin.
pub fn of_member(caller: &Caller, email: &str) -> Result<Vec<Share>> {
    let member = caller.named_member(email)?;
    if caller.member().is_none_or(|own| own.id != member.id) {
        caller.may_audit("see what another member gets")?;
    }
    Ok(resolver(caller, member).view().map(|choice| share(caller, member, choice)).collect())
}

fn resolver<'a>(caller: &'a Caller, member: &'a Member) -> Resolver<'a> {
    Resolver::new(&caller.snapshot, Some(member), caller.now)
}

fn share(caller: &Caller, member: &Member, choice: Choice) -> Share {
    Share {
        member: member.email.clone(),
        plugin: choice.plugin.name.clone(),
        version: choice.version.number.clone(),
        grant: choice.grant.map(|grant| GrantView::of(&caller.snapshot, choice.plugin, grant)),
        default: choice.is_default,
    }
}
