//! The command line. A command parses, calls and prints.

mod admin;
mod check;
mod collections;
mod confirm;
mod declared;
mod diff;
mod duties;
mod evidence;
mod help;
mod import;
mod init;
mod inventory;
mod login;
mod machine;
mod managed_settings;
mod mirrors;
mod monorepo;
mod output;
mod people;
mod plugins;
mod project;
mod publish;
mod rebuild;
mod report;
mod requests;
mod review;
mod rollout;
mod rules;
mod serve;
mod sharing;
mod sign_on;
mod skills;
mod status;
mod time;
mod tokens;
mod trial;
mod trust;
mod usage;
mod webhooks;
mod workspace;

use std::{
    io::{Write, stdout},
    process::ExitCode,
};

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::output::Output;
use crate::{
    access::model::Scope,
    api_client::{ci, login::Login},
    server,
};

/// A self-hosted registry for Codex, Claude Code and Copilot CLI plugins
#[derive(Parser)]
#[command(
    version,
    after_help = "Commands that call a server use PLUGYARD_URL (https://host/WORKSPACE) and PLUGYARD_TOKEN, or your login."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true, display_order = 1000)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(Box<server::Options>),
    /// For the operator, on the server's machine
    Admin(admin::Admin),
    /// Succeed if the server on this machine is ready
    #[command(hide = true)]
    Ready(serve::Probe),
    #[command(flatten)]
    Machine(machine::Command),
    /// Write a new plugin, with one skill and its example requests
    Init(init::Init),
    /// Start a client with a plugin loaded, without publishing or installing it
    Try(trial::Try),
    /// Ask for a listed plugin, for a repository that is not here yet, or for a wider audience
    Ask(requests::Ask),
    /// Your requests, and those that are yours to answer
    #[command(subcommand)]
    Request(requests::Command),
    /// This repository's plugins, in plugyard.toml and plugyard.lock
    #[command(subcommand)]
    Project(project::Command),
    /// Inspect a plugin as publishing would, without a server
    Check(check::Check),
    /// Publish a plugin's folder or archive
    Publish(publish::Publish),
    /// Publish every plugin of a marketplace, from a folder or a git URL
    Import(import::Import),
    /// Write your plugins to a folder, as a marketplace that needs no server
    Export(machine::Export),
    #[command(flatten)]
    Plugins(plugins::Command),
    #[command(flatten)]
    Skills(skills::Command),
    /// Show how a version differs from another: its powers, then its files
    Diff(diff::Compare),
    /// A version's files and their proof: download, sbom, attestation, signing-key
    #[command(subcommand)]
    Evidence(evidence::Command),
    #[command(flatten)]
    BareEvidence(evidence::Command),
    /// Check an export, an archive or a plugin's folder against the registry's signature
    Verify(evidence::Verify),
    /// Find the versions that name a host or a package, and who was sent them
    Inventory(inventory::Search),
    /// Warn of, hold or block the versions that match
    #[command(subcommand)]
    Rule(rules::Command),
    /// Upstream repositories that the server follows by itself
    #[command(subcommand)]
    Mirror(mirrors::Command),
    /// Those who review, or read everything, without being admins
    #[command(subcommand)]
    Duty(duties::Command),
    #[command(flatten)]
    Sharing(sharing::Command),
    /// Named sets of plugins, shared as one
    #[command(subcommand)]
    Collection(collections::Command),
    #[command(flatten)]
    Rollout(rollout::Command),
    /// Move or take back versions: channel, promote, rollback, yank, recall, delete, restore, deprecate
    #[command(subcommand)]
    Release(rollout::Command),
    /// After an upgrade, serve the better translation of versions that are published already
    Rebuild(rebuild::Options),
    /// The versions that wait for a review
    #[command(subcommand)]
    Review(review::Command),
    #[command(flatten)]
    Usage(usage::Command),
    /// Who has what: usage, sent, machines, budget
    #[command(subcommand)]
    Report(usage::Command),
    /// Export the settings that connect Codex and Claude Code, for device management or a repository
    ManagedSettings(managed_settings::Export),
    /// People and service accounts
    #[command(subcommand)]
    Member(people::MemberCommand),
    /// Groups of members
    #[command(subcommand)]
    Group(people::GroupCommand),
    /// Tokens for machines and jobs
    #[command(subcommand)]
    Token(tokens::Command),
    /// The CI jobs that may publish a plugin, or install as a service account, with no secret
    #[command(subcommand)]
    Trust(trust::Command),
    /// Single sign-on with OpenID Connect
    #[command(subcommand)]
    Sso(sign_on::SsoCommand),
    /// The token with which a directory keeps members and groups
    #[command(subcommand)]
    Scim(sign_on::ScimCommand),
    /// Tell other programs of changes
    #[command(subcommand)]
    Webhook(webhooks::Command),
    #[command(flatten)]
    Workspace(workspace::Command),
    /// Print the workspace's configuration as TOML, with no secret
    Dump(declared::Dump),
    /// Make the workspace as such a file has it: all of it, or nothing
    Apply(declared::Apply),
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the reference of all commands, in Markdown
    #[command(hide = true)]
    Reference,
}

pub fn main() -> ExitCode {
    let matches = help::grouped(Arguments::command()).get_matches();
    let Arguments { command, json } = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let output = Output { json };
    run(command, output).unwrap_or_else(|error| {
        output.failure(&error);
        ExitCode::FAILURE
    })
}

fn run(command: Command, output: Output) -> Result<ExitCode> {
    let client = || Login::only(Login::all()?)?.widest()?.client();
    let publisher = || login::for_publishing(Login::only(ci::logins(Scope::Publish)?)?, output)?.client();
    match command {
        Command::Check(check) => return check.run(output),
        Command::Init(init) => init.run(output),
        Command::Try(trial) => return trial.run(),
        Command::Ask(ask) => ask.run(&client()?, output),
        Command::Request(command) => command.run(&client()?, output),
        Command::Machine(command) => return command.run(output),
        Command::Import(import) => return import.run(&publisher()?, output),
        Command::Serve(options) => serve::run(*options),
        Command::Admin(admin) => return tokio::runtime::Runtime::new()?.block_on(admin.run(output)),
        Command::Ready(probe) => probe.run(),
        Command::Reference => stdout().write_all(help::reference(Arguments::command()).as_bytes()).map_err(Into::into),
        Command::Completions { shell } => print_completions(shell),
        Command::Export(export) => export.run(&Login::only(ci::logins(Scope::Install)?)?, output),
        Command::Publish(publish) => return publish.run(&publisher()?, output),
        Command::Project(command) => command.run(output),
        Command::Plugins(command) => command.run(&client()?, output),
        Command::Skills(command) => command.run(&client()?, output),
        Command::Diff(command) => command.run(&client()?, output),
        Command::Evidence(command) | Command::BareEvidence(command) => command.run(&client()?, output),
        Command::Inventory(command) => command.run(&client()?, output),
        Command::Rule(command) => command.run(&client()?, output),
        Command::Mirror(command) => command.run(&client()?, output),
        Command::Duty(command) => command.run(&client()?, output),
        Command::Verify(verify) => return verify.run(client, output),
        Command::Sharing(command) => command.run(&client()?, output),
        Command::Collection(command) => command.run(&client()?, output),
        Command::Release(command) | Command::Rollout(command) => command.run(&client()?, output),
        Command::Rebuild(command) => command.run(&client()?, output),
        Command::Review(command) => command.run(&client()?, output),
        Command::Report(command) | Command::Usage(command) => command.run(&client()?, output),
        Command::ManagedSettings(export) => export.run(&client()?, output),
        Command::Member(command) => command.run(&client()?, output),
        Command::Group(command) => command.run(&client()?, output),
        Command::Token(command) => command.run(client, output),
        Command::Trust(command) => command.run(&client()?, output),
        Command::Sso(command) => command.run(&client()?, output),
        Command::Scim(command) => command.run(&client()?, output),
        Command::Webhook(command) => command.run(&client()?, output),
        Command::Workspace(command) => command.run(&client()?, output),
        Command::Dump(dump) => dump.run(&client()?, output),
        Command::Apply(apply) => return apply.run(&client()?, output),
    }
    .map(|()| ExitCode::SUCCESS)
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "plugyard", &mut script);
    // A reader that has gone is no error.
    let _ = stdout().write_all(&script);
    Ok(())
}

#[test]
fn every_command_is_well_formed() {
    Arguments::command().debug_assert();
}
