//! Who reviews, and who audits, without being an admin.

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    access::{Caller, Change, Event, Snapshots, model::Duty, permission::Admin},
    platform::error::{Code, Result},
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DutyView {
    pub duty: Duty,
    /// `member:EMAIL` or `group:NAME`.
    pub holder: String,
}

pub fn list(caller: &Caller) -> Result<Vec<DutyView>> {
    caller.may_see_reviews()?;
    let snapshot = &caller.snapshot;
    Ok(snapshot
        .duties
        .iter()
        .map(|&(duty, holder)| DutyView { duty, holder: snapshot.audience_name(holder) })
        .collect())
}

/// Returns whether that changed anything.
pub async fn set(snapshots: &Snapshots, admin: &Admin, duty: Duty, who: &str, has_it: bool) -> Result<bool> {
    let mut change = Change::begin(snapshots, admin).await?;
    let event = write(&mut change, duty, who, has_it).await?;
    change.commit_if(event).await
}

pub async fn write(change: &mut Change<'_>, duty: Duty, who: &str, has_it: bool) -> Result<Option<Event>> {
    change.caller.as_admin()?;
    let snapshot = change.snapshot();
    if !who.starts_with("group:") && !who.starts_with("member:") {
        return Err(Code::InvalidRequest.because("Write a reviewer or auditor as member:EMAIL or group:NAME."));
    }
    let holder = super::audience(&change.caller, who)?;
    if snapshot.duties.contains(&(duty, holder)) == has_it {
        return Ok(None);
    }
    let (_, group_id, member_id) = holder.columns();
    let workspace = snapshot.workspace.id.0;
    let (action, query) = if has_it {
        (
            "duty.add",
            sqlx::query!("insert into duties values ($1, $2, $3, $4)", workspace, duty as Duty, group_id, member_id),
        )
    } else {
        let query = sqlx::query!(
            "delete from duties where workspace_id = $1 and duty = $2 and (group_id = $3 or member_id = $4)",
            workspace,
            duty as Duty,
            group_id,
            member_id
        );
        ("duty.remove", query)
    };
    query.execute(change.db()).await?;
    Ok(Some(Event::new(action, &snapshot.audience_name(holder), json!({ "duty": duty }))))
}
