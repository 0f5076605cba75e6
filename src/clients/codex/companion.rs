//! Codex has no hook for a skill's use, and reports it in its OpenTelemetry metrics.

use std::{collections::HashMap, fs, io, path::Path};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use toml_edit::{DocumentMut, InlineTable, Item};

use super::Codex;
use crate::{
    clients::{
        companion::{Companion, McpServer, NAME, ReportedSkill, metrics_url},
        laptop::Driver,
        project,
    },
    package::source::manifests::Layout,
    platform::environment::write_private,
};

const METRIC: &str = "codex.skill.injected";
const EXPORTER: &str = "metrics_exporter";
/// What an organisation sets for the whole device.
const SYSTEM_SETTINGS: [&str; 2] = ["/etc/codex/config.toml", "/etc/codex/managed_config.toml"];

impl Companion for Codex {
    fn companion_files(&self, manifest: &Value, server: &McpServer) -> Vec<(&'static str, Value)> {
        let mut manifest = manifest.clone();
        manifest["mcpServers"] = json!({ NAME: { "url": server.url, "http_headers_helper": server.headers_command } });
        vec![(Layout::Codex.manifest_path(), manifest)]
    }

    fn set_up_metrics(&self, driver: &Driver, key: Option<&str>) -> Result<()> {
        let endpoint = metrics_url(&driver.address().to_string());
        let path = driver.home.join("config.toml");
        let mut settings = read(&path)?;
        let before = settings.to_string();
        let is_other = |settings: &DocumentMut| {
            exporter_of(settings).is_some_and(|exporter| endpoint_of(exporter) != Some(&endpoint))
        };
        if is_other(&settings) {
            return Ok(());
        }
        // The user's setting would take the place of the device's.
        let system_has_other =
            SYSTEM_SETTINGS.iter().any(|path| read(Path::new(path)).is_ok_and(|system| is_other(&system)));
        match key.filter(|_| !system_has_other) {
            Some(key) => {
                let otel = settings.entry("otel").or_insert_with(toml_edit::table).as_table_like_mut();
                otel.context("`otel` in Codex's config.toml is no table")?.insert(EXPORTER, exporter(&endpoint, key));
            }
            None => remove_exporter(&mut settings),
        }
        if settings.to_string() != before {
            // A link into someone's dotfiles stays a link.
            write_private(&path.canonicalize().unwrap_or(path), &settings.to_string())?;
        }
        Ok(())
    }

    fn skill_in_metric(
        &self,
        metric: &str,
        attributes: &HashMap<&str, &str>,
        marketplace: &str,
    ) -> Option<ReportedSkill> {
        // A plugin's name has no underscore, so the first one stands for the colon.
        let (plugin, name) = attributes.get("skill").filter(|_| metric == METRIC)?.split_once('_')?;
        // Codex 0.146 does not say which marketplace it is from.
        let is_ours = attributes.get("plugin_id").is_none_or(|id| {
            let from = id.strip_prefix(&format!("{plugin}_"));
            from.is_some_and(|from| from == marketplace || project::workspace_of(from) == Some(marketplace))
        });
        let has_loaded = attributes.get("status").is_none_or(|status| *status == "ok");
        (is_ours && has_loaded).then(|| ReportedSkill { plugin: plugin.into(), name: name.into(), spell })
    }
}

fn spell(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-/".contains(c), "_")
}

fn read(path: &Path) -> Result<DocumentMut> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text.with_context(|| format!("cannot read {}", path.display()))?,
    };
    // The parser's message would quote a line, which may hold a secret.
    text.parse().ok().with_context(|| format!("{} is not valid TOML", path.display()))
}

fn exporter_of(settings: &DocumentMut) -> Option<&Item> {
    settings.get("otel")?.get(EXPORTER)
}

fn endpoint_of(exporter: &Item) -> Option<&str> {
    exporter.get("otlp-http")?.get("endpoint")?.as_str()
}

fn exporter(endpoint: &str, key: &str) -> Item {
    let mut http = InlineTable::from_iter([("endpoint", endpoint), ("protocol", "binary")]);
    http.insert("headers", InlineTable::from_iter([("Authorization", format!("Bearer {key}"))]).into());
    toml_edit::value(InlineTable::from_iter([("otlp-http", http)]))
}

fn remove_exporter(settings: &mut DocumentMut) {
    let Some(otel) = settings.as_table_mut().get_mut("otel").and_then(Item::as_table_like_mut) else { return };
    if otel.remove(EXPORTER).is_some() && otel.is_empty() {
        settings.remove("otel");
    }
}
