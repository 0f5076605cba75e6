//! The commands by who needs them, with examples: for `--help`, and for the manual's reference.

use clap::{Arg, Command, builder::StyledStr};

/// A title and its commands. One that is in no section is the short spelling of a command under a noun.
const SECTIONS: [(&str, &str); 8] = [
    ("For everyone", "login logout install uninstall status sync doctor list search show ask request project export"),
    ("For authors", "init check try publish diff edit share unshare grants recipients maintainer release trust"),
    ("For admins: people", "member group token duty sso scim"),
    ("For admins: plugins", "import mirror review rule collection companion undefault rebuild"),
    ("For admins: the workspace", "workspace dump apply webhook managed-settings"),
    ("For those who check", "inventory report uses audit evidence verify"),
    ("For operators", "serve admin"),
    ("Other", "completions"),
];

/// Whose commands can also be given without the noun.
const NOUNS: [&str; 3] = ["release", "report", "evidence"];

const EXAMPLES: &str = r#"
login https://plugins.example.com/acme
install release-notes
uninstall release-notes
status
sync --schedule
project add release-notes@^1
doctor release-notes
list notes
search "draft the notes for a release"
show release-notes 1.0.0
ask deploy --reason "I am on call next week"
request list
export ./offline-marketplace
init recap
check recap --deny warnings
try recap --client claude
publish recap --bump --share member:bo@example.com
diff recap 0.2.0
share recap group:platform --default
unshare recap group:platform
recipients recap
release promote recap
release recall recap 0.2.0 --reason "It deletes files"
member add ada@example.com --role publisher
group add platform ada@example.com bo@example.com
token create laptop
import https://git.example.com/acme/plugins.git
mirror list
review list
rule set no-bad-cdn block --host cdn.bad.example --reason "It serves malware"
dump
apply workspace.toml --check
inventory --package firebase-tools
report machines
evidence sbom recap 0.2.0
serve --workspace acme
"#;

fn examples() -> impl Iterator<Item = &'static str> {
    EXAMPLES.trim().lines()
}

fn listed<'a>(root: &'a Command, names: &'a str) -> impl Iterator<Item = &'a Command> {
    names.split(' ').filter_map(|name| root.find_subcommand(name))
}

/// Its examples, also those that are written with its noun.
fn examples_of(name: &str) -> Vec<String> {
    let is_about = |example: &&str| match example.split(' ').collect::<Vec<_>>()[..] {
        [noun, verb, ..] if NOUNS.contains(&noun) => noun == name || verb == name,
        [first, ..] => first == name,
        [] => false,
    };
    examples().filter(is_about).map(|example| format!("plugyard {example}")).collect()
}

fn about(command: &Command) -> String {
    command.get_about().map(StyledStr::to_string).unwrap_or_default()
}

pub fn grouped(root: Command) -> Command {
    let styles = root.get_styles();
    let (header, literal) = (*styles.get_header(), *styles.get_literal());
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (title, names) in SECTIONS {
        template += &format!("\n{header}{title}:{header:#}\n");
        for command in listed(&root, names) {
            template += &format!("  {literal}{:<18}{literal:#}{}\n", command.get_name(), about(command));
        }
    }
    template += &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}");

    root.help_template(template).mut_subcommands(|command| {
        let examples = examples_of(command.get_name());
        if examples.is_empty() {
            return command;
        }
        let rest = command.get_after_help().map(|text| format!("\n\n{text}")).unwrap_or_default();
        command.after_help(format!("{header}Example:{header:#}\n  {}{rest}", examples.join("\n  ")))
    })
}

/// The text of `docs/commands.md`.
pub fn reference(mut root: Command) -> String {
    root.build();
    let mut page = String::from("# Commands\n\n<!-- Written by: plugyard reference > docs/commands.md -->\n\n");
    page += "Every command takes `--help`, and `--json` for output that a program can read. ";
    page += &format!("Those under `{}` also work without that word.\n", NOUNS.join("`, `"));
    for (title, names) in SECTIONS {
        page += &format!("\n## {title}\n");
        listed(&root, names).for_each(|command| describe(&mut page, command, "plugyard"));
    }
    page
}

fn describe(page: &mut String, command: &Command, parent: &str) {
    let name = format!("{parent} {}", command.get_name());
    let level = if parent == "plugyard" { "###" } else { "####" };
    let required = command.get_positionals().filter(|argument| !argument.is_hide_set());
    let spelled: String = required.map(|argument| format!(" {argument}")).collect();
    *page += &format!("\n{level} `{name}{spelled}`\n\n{}.\n", about(command));

    let examples = if parent == "plugyard" { examples_of(command.get_name()) } else { Vec::new() };
    if !examples.is_empty() {
        *page += &format!("\n```sh\n{}\n```\n", examples.join("\n"));
    }
    let arguments: String = command.get_arguments().filter_map(describe_argument).collect();
    if !arguments.is_empty() {
        *page += &format!("\n{arguments}");
    }
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set() && inner.get_name() != "help") {
        describe(page, inner, &name);
    }
}

fn describe_argument(argument: &Arg) -> Option<String> {
    if argument.is_hide_set() || ["help", "json"].contains(&argument.get_id().as_str()) {
        return None;
    }
    let mut facts = Vec::from_iter(argument.get_help().map(StyledStr::to_string));
    if argument.get_action().takes_values() {
        let values = Vec::from_iter(argument.get_possible_values().iter().map(|value| value.get_name().to_owned()));
        facts.extend((!values.is_empty()).then(|| format!("One of `{}`", values.join("`, `"))));
        facts.extend(argument.get_default_values().first().map(|value| format!("Default: `{}`", value.display())));
    }
    facts.extend(argument.get_env().map(|variable| format!("Variable: `{}`", variable.display())));
    match facts.is_empty() {
        true => (!argument.is_positional()).then(|| format!("- `{argument}`\n")),
        false => Some(format!("- `{argument}`: {}.\n", facts.join(". "))),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Arguments;

    #[test]
    fn the_help_leads_to_every_command() {
        let root = Arguments::command();
        let mut found = Vec::from_iter(SECTIONS.iter().flat_map(|(_, names)| names.split(' ')));
        found.extend(
            NOUNS.iter().flat_map(|noun| root.find_subcommand(noun).unwrap().get_subcommands()).map(Command::get_name),
        );
        found.sort();
        let mut all =
            Vec::from_iter(root.get_subcommands().filter(|command| !command.is_hide_set()).map(Command::get_name));
        all.sort();
        assert_eq!(found, all);
    }

    #[test]
    fn every_example_parses() {
        for example in examples() {
            let words = shlex::split(&format!("plugyard {example}")).unwrap();
            if let Err(error) = grouped(Arguments::command()).try_get_matches_from(words) {
                panic!("{example}: {error}");
            }
        }
    }
}
