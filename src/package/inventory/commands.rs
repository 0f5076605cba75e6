//! Finds the packages and images that commands such as `npx`, `pip install` and `docker run` fetch.

use std::sync::LazyLock;

use regex::Regex;

use super::{Ecosystem, Found, PackageUrl, downloads, pattern, words::Words};

static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    let anywhere = "npx|bunx|pnpx|uvx|dnx";
    let with_verb = "npm|pnpm|yarn|bun|deno|uv|pipx|pip3?|poetry|cargo|gem|go|brew|apt-get|apt|dotnet|docker|podman";
    pattern(&format!(r"(?-u)\b({anywhere}|{with_verb})(?:\.cmd|\.exe)?\b"))
});

/// What follows a command's name in a sentence about it.
const PROSE: &str = "a all an and any are as at be before by can command commands dependencies does fails first for \
    from has if in installed instead into is it its may must needs not of on once only or package packages run runs \
    should so that the them then these this to unless using via was when which will with without works you your";

#[derive(Clone, Copy, PartialEq)]
enum Operands {
    /// The others are that package's own arguments.
    First,
    All,
    /// Only options name packages. An operand is a local file, unless it says where it comes from.
    None,
    /// `npm create NAME` runs `create-NAME`.
    Initializer,
}

pub(super) fn read(text: &str, found: &mut Found) {
    // No word is read twice, so a file full of commands takes linear time.
    let mut offset = 0;
    while let Some(program) = PROGRAM.captures_at(text, offset) {
        offset = program.get_match().end();
        let mut words = Words::after(text, offset);
        if let Some((ecosystem, operands)) = command(&program[1], &mut words) {
            read_arguments(ecosystem, operands, &mut words, found);
            offset = words.offset;
        }
    }
}

/// Takes the words that say what the program is to do.
fn command(program: &str, words: &mut Words) -> Option<(Ecosystem, Operands)> {
    let mut verb = || words.take(3).map(|(word, _)| word).find(|word| !word.starts_with('-') && *word != "global");
    let own = match program {
        "npx" | "bunx" | "pnpx" => return Some((Ecosystem::Npm, Operands::First)),
        "uvx" => return Some((Ecosystem::Pypi, Operands::First)),
        "dnx" => return Some((Ecosystem::Nuget, Operands::First)),
        _ => verb()?,
    };
    Some(match (program, own) {
        ("npm" | "bun", "x") | ("npm", "exec") | ("pnpm" | "yarn", "dlx") => (Ecosystem::Npm, Operands::First),
        ("npm" | "pnpm" | "yarn" | "bun", "install" | "i" | "add") => (Ecosystem::Npm, Operands::All),
        ("npm", "init") | ("npm" | "pnpm" | "yarn" | "bun", "create") => (Ecosystem::Npm, Operands::Initializer),
        ("pip" | "pip3" | "pipx", "install") | ("uv" | "poetry", "add") => (Ecosystem::Pypi, Operands::All),
        ("pipx", "run") => (Ecosystem::Pypi, Operands::First),
        ("uv", "run") => (Ecosystem::Pypi, Operands::None),
        ("deno", "run" | "install" | "x") => (Ecosystem::Npm, Operands::None),
        ("uv", "tool" | "pip") => match verb()? {
            "run" => (Ecosystem::Pypi, Operands::First),
            "install" => (Ecosystem::Pypi, Operands::All),
            _ => return None,
        },
        ("cargo", "install" | "add") => (Ecosystem::Cargo, Operands::All),
        ("gem", "install") => (Ecosystem::Gem, Operands::All),
        ("go", "install" | "get" | "run") => (Ecosystem::Golang, Operands::First),
        ("brew", "install") => (Ecosystem::Brew, Operands::All),
        ("apt" | "apt-get", "install") => (Ecosystem::Deb, Operands::All),
        ("dotnet", "tool") if verb()? == "install" => (Ecosystem::Nuget, Operands::First),
        ("dotnet", "add") if verb()? == "package" => (Ecosystem::Nuget, Operands::First),
        ("docker" | "podman", "run" | "pull") => (Ecosystem::Docker, Operands::First),
        _ => return None,
    })
}

fn read_arguments(ecosystem: Ecosystem, mut operands: Operands, words: &mut Words, found: &mut Found) {
    while let Some((word, offset)) = words.next() {
        if !word.starts_with('-') {
            if operands == Operands::None && (word.contains("://") || word.starts_with("npm:")) {
                return add(ecosystem, word, offset, found);
            }
            if operands == Operands::None || PROSE.split(' ').any(|common| common == word) {
                return;
            }
            match operands {
                Operands::Initializer => add(ecosystem, &initializer(word), offset, found),
                _ => add(ecosystem, word, offset, found),
            }
            if operands != Operands::All {
                return;
            }
            continue;
        }
        let (option, attached) = word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
        let mut value = || attached.map(|value| (value.trim_matches(['"', '\'']), offset)).or_else(|| words.next());
        let names_package = match ecosystem {
            Ecosystem::Npm => matches!(option, "-p" | "--package"),
            Ecosystem::Pypi => matches!(option, "--from" | "--spec" | "--with" | "-e"),
            Ecosystem::Cargo => option == "--git",
            _ => false,
        };
        if names_package && let Some((specs, offset)) = value() {
            specs.split(',').for_each(|spec| add(ecosystem, spec, offset, found));
            // The operand is then a program in that package.
            if option != "--with" && operands == Operands::First {
                operands = Operands::None;
            }
        } else if takes_value(ecosystem, option) && let Some((value, offset)) = value()
// A list of requirements, or another registry, decides what is installed.
&& value.contains("://") && ecosystem != Ecosystem::Docker
        {
            found.fetch(downloads::shown(value), offset);
        }
    }
}

fn takes_value(ecosystem: Ecosystem, option: &str) -> bool {
    let is_among = |options: &str| options.split(' ').any(|known| known == option);
    match ecosystem {
        Ecosystem::Npm => is_among("--registry --prefix --filter --workspace --cache --tag --loglevel -c --call"),
        Ecosystem::Pypi => is_among(
            "-r -c -i -t -f -p --requirement --constraint --index --index-url --extra-index-url --find-links \
             --target --python --directory --project --group --extra --env-file --with-requirements",
        ),
        Ecosystem::Cargo => is_among("--version --features --path --branch --rev --tag --bin -F"),
        Ecosystem::Docker => {
            let is_short_switches = option[1..].chars().all(|letter| "ditPq".contains(letter));
            !is_short_switches && !is_among("--rm --init --interactive --tty --detach --privileged --read-only --quiet")
        }
        _ => is_among("-v --version"),
    }
}

fn initializer(word: &str) -> String {
    match word.split_once('/') {
        Some((scope, name)) => format!("{scope}/create-{name}"),
        None => format!("create-{word}"),
    }
}

fn add(ecosystem: Ecosystem, spec: &str, offset: usize, found: &mut Found) {
    if spec.contains("://") {
        return found.fetch(downloads::shown(spec), offset);
    }
    // To npm, `OWNER/NAME` is a repository on GitHub.
    let on_github = || PackageUrl::new(Ecosystem::Github, spec, None).filter(|_| ecosystem == Ecosystem::Npm);
    if let Some(package) = PackageUrl::of_spec(ecosystem, spec).or_else(on_github) {
        found.fetch(package.to_string(), offset);
        found.package(Some(package), offset);
    }
}
