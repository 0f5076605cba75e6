//! Text with `${VARIABLE}` and `${VARIABLE:-default}` in it, as Claude Code expands them.

use std::sync::LazyLock;

use regex::Regex;

pub const ROOT: &str = "CLAUDE_PLUGIN_ROOT";
pub const DATA: &str = "CLAUDE_PLUGIN_DATA";
pub const PROJECT: &str = "CLAUDE_PROJECT_DIR";
pub const ROOT_REFERENCE: &str = "${CLAUDE_PLUGIN_ROOT}";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(&'a str),
    Variable { name: &'a str, default: Option<&'a str> },
}

pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$\{(user_config\.[A-Za-z0-9_]+|[A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}").expect("valid")
    });
    let mut pieces = Vec::new();
    let mut end = 0;
    for found in REFERENCE.captures_iter(text) {
        let whole = found.get_match();
        pieces.push(Piece::Text(&text[end..whole.start()]));
        pieces.push(Piece::Variable {
            name: found.get(1).map_or("", |name| name.as_str()),
            default: found.get(2).map(|default| default.as_str()),
        });
        end = whole.end();
    }
    pieces.push(Piece::Text(&text[end..]));
    pieces.retain(|piece| *piece != Piece::Text(""));
    pieces
}

pub fn variables(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).into_iter().filter_map(|piece| match piece {
        Piece::Variable { name, .. } => Some(name),
        Piece::Text(_) => None,
    })
}

/// Whether the client supplies it, rather than the user's environment.
pub fn is_supplied(name: &str) -> bool {
    [ROOT, DATA, PROJECT].contains(&name)
}

/// A setting that Claude Code asks the user for.
pub fn is_user_config(name: &str) -> bool {
    name.starts_with("user_config.")
}

/// Writes the plugin's root and data folder under the names that both clients know.
pub fn with_claude_names(text: &str) -> String {
    static OTHER_NAMES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$(?:\{(?:CODEX_)?PLUGIN_(ROOT|DATA)\}|(?:CODEX_)?PLUGIN_(ROOT|DATA)\b)").expect("valid")
    });
    // A shell command that sets the variable itself means its own.
    if text.contains("PLUGIN_ROOT=") || text.contains("PLUGIN_DATA=") {
        return text.into();
    }
    OTHER_NAMES.replace_all(text, "$${CLAUDE_PLUGIN_${1}${2}}").into_owned()
}

/// The paths that follow the root variable in `text`, each with the offset of its variable.
pub fn rooted_paths(text: &str) -> impl Iterator<Item = (usize, &str)> {
    static ROOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\$(?:\{CLAUDE_PLUGIN_ROOT\}|CLAUDE_PLUGIN_ROOT)"?/([^\s"'`;&|)<>:]*)"#).expect("valid")
    });
    ROOTED.captures_iter(text).filter_map(|found| Some((found.get_match().start(), found.get(1)?.as_str())))
}

/// Whether a shell command has a `cd` in it.
pub fn changes_folder(command: &str) -> bool {
    command.split([' ', ';', '&', '(']).any(|word| word == "cd")
}
