//! How far a plain member may share a plugin that a plain member created.

use crate::{
    access::{
        Caller, Change,
        model::{Audience, Plugin, Role},
    },
    platform::error::{Code, Result},
};

pub async fn is_limited(db: impl sqlx::PgExecutor<'_>, caller: &Caller, plugin: &Plugin) -> Result<bool> {
    if caller.has_role(Role::Publisher) {
        return Ok(false);
    }
    Ok(sqlx::query_scalar!("select is_personal from plugins where id = $1", plugin.id.0).fetch_one(db).await?)
}

/// With named members, and with the groups that they are in. A maintainer gets the plugin too, so it holds for both.
pub(super) async fn check(change: &mut Change<'_>, plugin: &Plugin, audience: Audience) -> Result<()> {
    let caller = change.caller.clone();
    let is_near = match audience {
        Audience::Member(_) => true,
        Audience::Group(_) => caller.resolver().is_in(audience),
        Audience::Everyone | Audience::Public => false,
    };
    if is_near || !is_limited(change.db(), &caller, plugin).await? {
        return Ok(());
    }
    let name = &plugin.name;
    let audience = caller.snapshot.audience_name(audience);
    Err(Code::RequestNeeded.because(format!(
        "You can share {name} with named members and your own groups. For more, ask an admin: \
         plugyard ask {name} --for '{audience}' --reason WHY"
    )))
}
