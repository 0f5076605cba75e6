//! What only the registry can tell a publisher: how an upload relates to what is there.

use crate::{
    access::{
        Caller, Registry,
        model::{Plugin, STABLE},
        resolver::Resolver,
    },
    catalog::{
        browse::{self, PowersSince},
        visible,
    },
    package::report::{Code, Finding},
    platform::{
        error::{self, Result},
        words::count,
    },
    translator::report::Report,
};

pub async fn power_changes(
    registry: &Registry,
    plugin: Option<&Plugin>,
    report: &Report,
) -> Result<Option<PowersSince>> {
    match plugin.and_then(|plugin| plugin.on_channel(STABLE)).filter(|stable| stable.number != report.version) {
        Some(stable) => Ok(Some(browse::powers_since(&registry.db, stable, &report.powers).await?)),
        None => Ok(None),
    }
}

/// These name plugins that a later reader may not see, so they go to the publisher and are not stored.
pub async fn shared_server_names(registry: &Registry, caller: &Caller, report: &Report) -> Result<Vec<Finding>> {
    if report.contents.mcp_servers.is_empty() {
        return Ok(Vec::new());
    }
    let others = visible::seen(caller).filter(|(plugin, _)| plugin.name != report.name);
    let others: Vec<i64> = others.map(|(_, version)| version.build.id.0).collect();
    let clashes = sqlx::query!(
        r#"select server as "server!", min(name) as "plugin!"
           from inspections
           join builds v on v.id = build_id
           join plugins p on p.id = plugin_id, unnest(mcp_servers) server
           where v.id = any($1) and server = any($2)
           group by server
           order by server
           limit 25"#,
        &others,
        &report.contents.mcp_servers
    );
    let findings = clashes.fetch_all(&registry.db).await?.into_iter().map(|clash| {
        Code::SharedServerName.on_plugin(format!(
            "The plugin {} also has an MCP server {:?}. With both installed, Codex starts only one.",
            clash.plugin, clash.server
        ))
    });
    Ok(findings.collect())
}

/// Names such as `code-review` are in many marketplaces, and a mirror of one must not replace another's plugin.
pub async fn check_origin(registry: &Registry, plugin: &Plugin, origin: Option<&str>) -> Result<()> {
    let latest =
        sqlx::query_scalar!("select origin from versions where plugin_id = $1 order by id desc limit 1", plugin.id.0);
    let latest = latest.fetch_one(&registry.db).await?;
    if latest.as_deref().map(repository) != origin.map(repository) {
        let whence = latest.as_ref().map_or("was published directly".into(), |origin| format!("comes from {origin}"));
        return Err(error::Code::OriginDiffers.because(format!(
            "The plugin {} that is here {whence}. If this is the same plugin, go on with --take-over (?take_over=true).",
            plugin.name
        )));
    }
    Ok(())
}

pub fn same_origin(one: &str, other: &str) -> bool {
    repository(one) == repository(other)
}

/// The same whether it is reached by HTTPS or SSH.
fn repository(origin: &str) -> String {
    let address = origin.split_once("://").map_or(origin, |(_, rest)| rest);
    address.trim_start_matches("git@").trim_end_matches('/').trim_end_matches(".git").replace(':', "/").to_lowercase()
}

/// Whose plugin a publish would update, and who gets it.
pub fn ownership(caller: &Caller, plugin: &Plugin) -> String {
    let snapshot = &caller.snapshot;
    let names =
        Vec::from_iter(plugin.maintainers.iter().map(|&who| snapshot.audience_name(who).replace("member:", "")));
    let maintainers = if names.is_empty() { "nobody".into() } else { names.join(", ") };
    let members = snapshot
        .members
        .values()
        .filter(|member| Resolver::new(snapshot, Some(member), caller.now).choice(plugin).is_some());
    format!(
        "This updates the plugin {} that is here, which is maintained by {maintainers} and given to {}.",
        plugin.name,
        count(members.count(), "member")
    )
}
