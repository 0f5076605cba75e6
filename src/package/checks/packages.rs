//! The rule about packages that a hook or MCP server needs, and a client does not install.

use crate::{
    package::{
        report::{Code, Finding},
        source::{
            Source,
            imports::{Importer, Language},
            packages::Install,
        },
    },
    platform::words::shorten,
};

pub(super) fn check(source: &Source, findings: &mut Vec<Finding>) {
    for missing in &source.missing_packages {
        if missing.installed_by_claude && !missing.in_dialect.codex {
            continue;
        }
        let owner = match missing.importer {
            Importer::Hook => format!("The {} hook", missing.name),
            Importer::Server => format!("The MCP server {:?}", missing.name),
        };
        let names = shorten(&Vec::from_iter(missing.packages.iter().map(String::as_str)).join(", "), 200);
        let finding = |outcome: &str| {
            Code::PackagesNotInstalled.at(&missing.origin, format!("{owner} imports {names}, which {outcome}."))
        };
        findings.push(match (missing.language, &source.install) {
            (Language::Python, _) => finding("no client installs, so it starts only where the user has installed that")
                .with_fix("Start it with uv run, which installs what the script or its pyproject.toml declares."),
            _ if missing.installed_by_claude => finding("only Claude Code installs, so it cannot start in Codex")
                .with_fix("Bundle the code with its packages into one file."),
            (_, Install::Skipped(why)) => finding(&format!("no client installs, so it cannot start: {why}")),
            (_, Install::From { .. }) => {
                finding("no client installs, so it cannot start: Claude Code reads only the package.json at the top")
            }
        });
    }
}
