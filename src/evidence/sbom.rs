//! A version's bill of materials, in CycloneDX 1.6.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    access::{Caller, Registry, not_found},
    catalog::browse,
    package::inventory::PackageUrl,
    platform::error::{Code, Error, Result},
    policy::facts::{self, Fact, FactKind},
    translator,
};

pub const MEDIA_TYPE: &str = "application/vnd.cyclonedx+json; version=1.6";

/// Also of a version that is recalled or blocked, which is when it is asked for.
pub async fn of(registry: &Registry, caller: &Caller, name: &str, number: &str) -> Result<Value> {
    let version = caller.version(caller.plugin(name)?, number)?;
    if version.is_deleted {
        return Err(not_found("bill of materials of a deleted version"));
    }
    if version.inspected_by < translator::FIRST_WITH_INVENTORY {
        return Err(Code::VersionUnavailable
            .because("This version has no inventory yet. After an upgrade, the server reads each in turn."));
    }
    let view = browse::version(registry, caller, name, number, None).await?;
    let about = &view.report.about;
    let own = format!("{name}@{}", version.number);
    let inventory = facts::inventory(&registry.db, version.id, None).await?;
    let (hosts, packages): (Vec<&Fact>, _) = inventory.iter().partition(|fact| fact.kind == FactKind::Host);
    let plugins = &view.report.contents.dependencies;
    let mut components = packages.into_iter().map(component).collect::<Result<Vec<_>>>()?;
    components.extend(
        BTreeSet::from_iter(plugins)
            .into_iter()
            .map(|plugin| json!({ "type": "application", "bom-ref": format!("plugin:{plugin}"), "name": plugin })),
    );
    let services: Vec<Value> = hosts.into_iter().map(service).collect();
    let named = Vec::from_iter(components.iter().chain(&services).map(|part| &part["bom-ref"]));
    let origin = [("plugyard:origin", &view.origin), ("plugyard:origin-commit", &view.origin_commit)];
    let origin = origin.into_iter().filter_map(|(name, value)| Some(json!({ "name": name, "value": value.as_ref()? })));
    Ok(json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "timestamp": view.published_at,
            "tools": { "components": [{ "type": "application", "name": "plugyard", "version": env!("CARGO_PKG_VERSION") }] },
            "component": {
                "type": "application",
                "bom-ref": own,
                "name": name,
                "version": version.number,
                "description": about.description,
                "hashes": [{ "alg": "SHA-256", "content": view.sha256 }],
                // An author's text need not be an SPDX identifier.
                "licenses": Vec::from_iter(about.license.iter().map(|name| json!({ "license": { "name": name } }))),
                "properties": Vec::from_iter(origin),
            },
        },
        "components": components,
        "services": services,
        "dependencies": [{ "ref": own, "dependsOn": named }],
        // What those packages need in turn is known only from a lockfile.
        "compositions": [{ "aggregate": "incomplete", "assemblies": [own] }],
    }))
}

fn component(fact: &Fact) -> Result<Value> {
    let package: PackageUrl = fact.value.parse().map_err(Error::internal)?;
    let mut component = json!({
        "type": if package.is_image() { "container" } else { "library" },
        "bom-ref": fact.value,
        "name": package.name,
        "purl": fact.value,
        "evidence": { "occurrences": [{ "location": fact.path, "line": fact.line }] },
    });
    if let Some(version) = package.version {
        component["version"] = version.into();
    }
    Ok(component)
}

fn service(fact: &Fact) -> Value {
    json!({
        "bom-ref": format!("host:{}", fact.value),
        "name": fact.value,
        "properties": [{ "name": "plugyard:named-at", "value": fact.place() }],
    })
}
