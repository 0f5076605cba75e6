//! Who a plugin is shared with, and who maintains it.

pub mod collections;
pub mod defaults;
pub mod duties;
pub mod grants;
pub mod listings;
pub mod maintainers;
pub mod reach;
pub mod recipients;

use crate::{
    access::{Caller, model::Audience, not_found},
    identity::groups,
    platform::{
        error::{Code, Result},
        words::shorten,
    },
};

pub fn audience(caller: &Caller, raw: &str) -> Result<Audience> {
    let snapshot = &caller.snapshot;
    match raw.split_once(':') {
        None if raw == "public" => Ok(Audience::Public),
        None if raw == "everyone" => Ok(Audience::Everyone),
        Some(("group", name)) => groups::find(snapshot, name).map(Audience::Group),
        Some(("member", email)) => match snapshot.member_named(email) {
            Some(member) => Ok(Audience::Member(member.id)),
            None => Err(not_found(format_args!("member {email:?}"))),
        },
        _ => Err(Code::InvalidRequest.because(format!(
            "{:?} is not an audience. Write public, everyone, group:NAME or member:EMAIL.",
            shorten(raw, 80)
        ))),
    }
}
