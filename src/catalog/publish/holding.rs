//! Why a new version waits for a review.

use sqlx::{PgConnection, PgExecutor, types::Json};

use super::{PublishOptions, same_origin};
use crate::{
    access::{
        Snapshot,
        model::{Plugin, ReviewPolicy, STABLE},
    },
    catalog::review::baseline,
    package::{checks::credentials::redact, prose::ActiveParts},
    platform::error::Result,
};

const MOST_REASONS: usize = 30;

/// None if it goes straight out, as far as no rule holds it.
pub async fn reasons(
    db: &mut PgConnection,
    snapshot: &Snapshot,
    plugin: Option<&Plugin>,
    options: &PublishOptions,
    parts: &ActiveParts,
) -> Result<Vec<String>> {
    let mirrored = options.mirrored.as_ref();
    let mut reasons = mirrored.map(|mirrored| mirrored.held_because.clone()).unwrap_or_default();
    if let Some(plugin) = plugin.filter(|_| options.revise) {
        let holds_imports = sqlx::query_scalar!("select holds_imports from plugins where id = $1", plugin.id.0);
        if holds_imports.fetch_one(&mut *db).await? {
            reasons.push("The plugin was withdrawn, so what upstream brings waits until a version is approved.".into());
        }
    }
    if plugin.is_none() && options.revise {
        reasons.extend(after_a_recall_nearby(db, snapshot, options).await?);
    }
    let policy = mirrored.and_then(|mirrored| mirrored.review).unwrap_or(snapshot.workspace.review);
    reasons.extend(under_policy(db, policy, plugin, parts).await?);
    if policy == ReviewPolicy::All {
        let reviewer = if policy == snapshot.workspace.review { "workspace" } else { "mirror" };
        reasons.insert(0, format!("This {reviewer} reviews every version."));
    }
    Ok(reasons)
}

/// Upstream could bring a plugin back under another name.
async fn after_a_recall_nearby(
    db: &mut PgConnection,
    snapshot: &Snapshot,
    options: &PublishOptions,
) -> Result<Option<String>> {
    let mirror = options.mirrored.as_ref().map(|mirrored| &mirrored.mirror);
    let recalled = sqlx::query!(
        "select name, origin, mirror, reason
         from versions v
         join plugins p on p.id = plugin_id
         where workspace_id = $1
             and state = 'recalled'
             and decided_at > now() - interval '90 days'
             and (holds_imports or (mirror = $2 and v.id = (select max(id) from versions where plugin_id = p.id)))
         order by decided_at desc",
        snapshot.workspace.id.0,
        mirror
    );
    let nearby = recalled.fetch_all(db).await?.into_iter().find(|row| {
        let has_same_origin =
            row.origin.as_ref().zip(options.origin.as_ref()).is_some_and(|(one, other)| same_origin(one, other));
        has_same_origin || (mirror.is_some() && row.mirror.as_ref() == mirror)
    });
    // Whoever imports may not be able to see that one.
    Ok(nearby.map(|row| match mirror {
        Some(_) => format!(
            "It is new, and {} from the same upstream was recalled: {}",
            row.name,
            row.reason.unwrap_or_default()
        ),
        None => "It is new, and another plugin from the same upstream is withdrawn.".into(),
    }))
}

async fn under_policy(
    db: impl PgExecutor<'_>,
    policy: ReviewPolicy,
    plugin: Option<&Plugin>,
    parts: &ActiveParts,
) -> Result<Vec<String>> {
    if policy == ReviewPolicy::Off {
        return Ok(Vec::new());
    }
    let before = sqlx::query!(
        r#"select active_parts as "parts: Json<ActiveParts>",
               difference is not null and report->'powers' <> '[]' as "is_outdated!"
           from inspections
           where build_id = $1"#,
        plugin.and_then(baseline).map(|version| version.build.id.0)
    );
    let before = before.fetch_optional(db).await?;
    let is_outdated = before.as_ref().is_some_and(|before| before.is_outdated);
    let mut reasons = parts.changes_since(&before.map(|before| before.parts.0).unwrap_or_default());
    if is_outdated {
        reasons.insert(0, "The version before it has an outdated build, so this may start what that did not.".into());
    }
    if reasons.len() > MOST_REASONS {
        let more = reasons.split_off(MOST_REASONS).len();
        reasons.push(format!("And {more} more."));
    }
    if let Some((plugin, baseline)) = plugin.and_then(|plugin| Some((plugin, baseline(plugin)?)))
        && !reasons.is_empty()
        && plugin.on_channel(STABLE).is_none_or(|stable| stable.id != baseline.id)
    {
        reasons.push(format!(
            "That is against {}, the highest released version that was not rolled back, which is not on stable.",
            baseline.number
        ));
    }

    Ok(redact(reasons)?)
}
