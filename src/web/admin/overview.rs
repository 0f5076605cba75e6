//! What needs an admin's attention.

use askama::Template;
use axum::response::Response;

use crate::{
    access::{Caller, model::SkillBudget},
    identity::{expiry, tokens},
    mirrors,
    platform::{error::Result, words::count},
    reports::{
        budget,
        machines::{self, Health, StaleAfter},
        uses::unused,
    },
    requests,
    sharing::maintainers,
    web::{
        context::PageContext,
        filters,
        frame::{Frame, escaped, show},
    },
    webhooks,
};

const MOST_NAMED: usize = 6;

/// One kind of thing to look at.
struct Matter {
    title: &'static str,
    /// Below the workspace.
    path: String,
    names: Vec<String>,
}

impl Matter {
    fn new(title: &'static str, path: &str, names: impl IntoIterator<Item = String>) -> Self {
        Self { title, path: path.into(), names: names.into_iter().collect() }
    }

    fn first_names(&self) -> String {
        let more = self.names.len().saturating_sub(MOST_NAMED);
        let rest = if more > 0 { format!(", and {}", count(more, "other")) } else { String::new() };
        self.names[..self.names.len() - more].join(", ") + &rest
    }
}

#[derive(Template)]
#[template(path = "admin/overview.html")]
struct Overview {
    frame: Frame,
    matters: Vec<Matter>,
}

pub async fn page(context: PageContext) -> Result<Response> {
    let caller = &context.caller;
    caller.may_audit("see this page")?;
    let db = context.db();
    let plugins = caller.snapshot.plugins.values();
    let held = plugins
        .flat_map(|plugin| plugin.awaiting_review().map(|version| format!("{} {}", plugin.name, version.number)));
    let held = Vec::from_iter(held);
    let inbox = requests::inbox(db, caller).await?;
    let mirrors = mirrors::settings::all(db, caller.snapshot.workspace.id).await?;
    let webhooks = webhooks::list(db, caller).await?;
    let machines = machines::list(context.snapshots(), caller, StaleAfter::default()).await?;
    let with_health =
        |health| machines.iter().filter(move |machine| machine.health == health).map(|machine| machine.member.clone());
    let overfull = over_budget(caller)?;
    let first_overfull =
        format!("/budget/{}?defaults=true", escaped(overfull.first().map_or("everyone", String::as_str)));
    let unused = unused::list(context.app.with_uses_written().await?, caller).await?.items;
    let tokens = tokens::all(context.snapshots(), caller).await?;
    let ending =
        tokens.iter().filter(|owned| owned.token.expires_at.is_some_and(|end| end < caller.now + expiry::NOTICE));
    let unmaintained = maintainers::unmaintained(db, caller).await?;

    let matters = vec![
        Matter::new("Versions that wait for a review", "/admin/review", held),
        Matter::new("Open requests", "/requests", inbox.iter().map(|request| request.what())),
        Matter::new(
            "Failing mirrors",
            "/admin/mirrors",
            mirrors.into_iter().filter(|mirror| mirror.error.is_some()).map(|mirror| mirror.name),
        ),
        Matter::new(
            "Failing webhooks",
            "/admin/webhooks",
            webhooks.into_iter().filter(|webhook| webhook.failing).map(|webhook| webhook.target),
        ),
        Matter::new("Machines that are cut off and still have plugins", "/admin/machines", with_health(Health::CutOff)),
        Matter::new("Stale machines", "/admin/machines", with_health(Health::Stale)),
        Matter::new("Audiences whose defaults are over Codex's budget", &first_overfull, overfull),
        Matter::new("Unused defaults", "/admin/skills", unused.into_iter().map(|default| default.plugin.to_string())),
        Matter::new(
            "Tokens that end soon",
            "/admin/tokens",
            ending.map(|owned| format!("{} of {}", owned.token.name, owned.member)),
        ),
        Matter::new(
            "Plugins without a maintainer",
            "/admin/unmaintained",
            unmaintained.into_iter().map(|plugin| plugin.name.to_string()),
        ),
    ];
    show(&Overview { frame: Frame::new(&context, "Admin").await?, matters })
}

/// If everyone is, each group is too, and is not named.
fn over_budget(caller: &Caller) -> Result<Vec<String>> {
    let snapshot = &caller.snapshot;
    let is_over = |audience: &str| {
        Ok::<_, crate::platform::error::Error>(
            SkillBudget::BUILT_IN + budget::of_defaults(caller, audience)? > snapshot.workspace.skill_budget.tokens(),
        )
    };
    if is_over("everyone")? {
        return Ok(vec!["everyone".into()]);
    }
    let mut overfull = Vec::new();
    for audience in snapshot.groups.values().map(|name| format!("group:{name}")) {
        overfull.extend(is_over(&audience)?.then_some(audience));
    }
    Ok(overfull)
}
