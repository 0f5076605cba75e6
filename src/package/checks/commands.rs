//! Rules about what hooks and MCP servers start.

use std::sync::LazyLock;

use regex::Regex;

use crate::package::{
    paths,
    report::{Code, Finding},
    source::{
        Source,
        mcp::{Stdio, Transport, Workdir},
        template::{self, ROOT_REFERENCE},
    },
    tree::FileTree,
};

const INTERPRETERS: [&str; 8] = ["sh", "bash", "zsh", "node", "bun", "python", "python3", "ruby"];

pub(super) fn check(source: &Source, files: &FileTree, findings: &mut Vec<Finding>) {
    for group in source.hooks.all() {
        for handler in group.handlers.iter().filter(|handler| handler.kind() == "command") {
            let command = handler.action();
            let owner = format!("The {} hook", group.event);
            if !template::changes_folder(&command) {
                findings.extend(check_script(files, &group.origin, &owner, command.split_whitespace()));
            }
            for (offset, path) in template::rooted_paths(&command) {
                let is_program = command[..offset].trim_matches(['"', ' ']).is_empty();
                // A name with a space in it goes on past the match.
                if !files
                    .files
                    .range(path.to_owned()..)
                    .next()
                    .is_some_and(|(next, _)| next.starts_with(&format!("{path} ")))
                {
                    findings.extend(check_bundled(files, &group.origin, &owner, path, is_program));
                }
            }
        }
    }
    for server in source.servers.all() {
        let Transport::Stdio(stdio) = &server.transport else { continue };
        let owner = format!("The MCP server {:?}", server.name);
        for (position, word) in stdio.words().enumerate() {
            let path = match (word.strip_prefix(ROOT_REFERENCE), word.strip_prefix("./"), &stdio.workdir) {
                (Some(path), ..) => path.trim_start_matches('/').to_owned(),
                (_, Some(path), Workdir::Plugin(folder)) => paths::join(folder, path),
                (_, Some(path), _) if position == 0 => path.to_owned(),
                _ => continue,
            };
            findings.extend(check_bundled(files, &server.origin, &owner, &path, position == 0));
        }
        if !matches!(stdio.workdir, Workdir::Plugin(_)) {
            findings.extend(check_script(files, &server.origin, &owner, stdio.words()));
        }
        if stdio.command.split_once(' ').is_some_and(|(program, _)| !program.contains(['/', '\\', '$'])) {
            findings.push(
                Code::InvalidServer
                    .at(&server.origin, format!("{owner} has arguments in its `command`, so no client can start it.")),
            );
        }
        if let Some(package) = unpinned_package(stdio) {
            let message = format!(
                "{owner} runs whatever version of {package:?} is newest, so its code can change without a release here."
            );
            findings.push(Code::UnpinnedServer.at(&server.origin, message));
        }
    }
}

/// `node server.js` looks in the user's project, although the plugin has that file.
fn check_script<'a>(
    files: &FileTree,
    origin: &str,
    owner: &str,
    mut words: impl Iterator<Item = &'a str>,
) -> Option<Finding> {
    let first = words.next()?;
    let script =
        if INTERPRETERS.contains(&first) { words.next()? } else { Some(first).filter(|first| first.contains('/'))? };
    let message = format!("{owner} runs {script:?}, which is looked for in the user's project and not in the plugin.");
    files.has_file(script).then(|| Code::RelativePath.at(origin, message))
}

fn check_bundled(files: &FileTree, origin: &str, owner: &str, written: &str, is_program: bool) -> Option<Finding> {
    if written.contains(['$', '*', '{']) {
        return None;
    }
    let Some(path) = paths::from_manifest(written).filter(|path| files.has(path)) else {
        return Some(Code::MissingPath.at(origin, format!("{owner} needs {written:?}, which is not in the plugin.")));
    };
    let file = files.files.get(&path)?;
    (is_program && !file.executable)
        .then(|| Code::NotExecutable.at(&path, format!("{owner} runs this file, but it is not executable.")))
}

/// The package that `npx`, `uvx` or a relative of theirs fetches, unless it has an exact version.
fn unpinned_package(stdio: &Stdio) -> Option<&str> {
    static PINNED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(@|==)v?[0-9]+\.[0-9]+\.[0-9]+[\w.+-]*$|==[0-9][\w.]*$|[@#][0-9a-f]{40}").expect("valid")
    });
    let words: Vec<&str> = stdio.words().collect();
    let args = match words.as_slice() {
        [runner, args @ ..] if ["npx", "npx.cmd", "bunx", "uvx"].contains(&paths::file_name(runner)) => args,
        ["cmd", "/c", "npx", args @ ..]
        | ["pnpm" | "yarn", "dlx", args @ ..]
        | ["pipx", "run", args @ ..]
        | ["uv", "tool", "run", args @ ..] => args,
        _ => return None,
    };
    let is_python = words.iter().take(1).any(|runner| runner.contains("uv") || *runner == "pipx");
    let mut args = args.iter().copied();
    let package = loop {
        let arg = args.next()?;
        match arg
            .split_once('=')
            .filter(|_| arg.starts_with('-'))
            .map_or((arg, None), |(flag, value)| (flag, Some(value)))
        {
            ("--no-install" | "--no" | "--offline", _) => return None,
            ("-p", None) if is_python => drop(args.next()),
            ("--from" | "--package" | "--spec" | "-p", value) => break value.or_else(|| args.next())?,
            ("--python" | "--with" | "--index" | "--index-url" | "--registry", None) => drop(args.next()),
            (flag, _) if flag.starts_with('-') => {}
            _ => break arg,
        }
    };
    let is_local = package.starts_with(['.', '/', '$']);
    (!is_local && !PINNED.is_match(package)).then_some(package)
}
