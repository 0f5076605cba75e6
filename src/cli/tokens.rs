//! `plugyard token`.

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use reqwest::Method;

use super::{
    output::{Output, Text, to_stderr},
    time,
};
use crate::{
    access::model::Scope,
    api::Removal,
    api_client::{ApiClient, ci},
    clients::connect_script,
    identity::{
        tokens::{CreatedToken, NewToken, OwnedToken, TokenView},
        workspaces::WorkspaceView,
    },
    platform::words::wire_name,
};

#[derive(clap::Args)]
pub struct Owner {
    /// Whose tokens; another member's need an admin
    #[arg(long, value_name = "EMAIL", default_value = "me")]
    member: String,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token, and print it this once
    Create {
        /// Where it will be used, such as laptop
        name: String,
        #[command(flatten)]
        owner: Owner,
        /// [default: install, or publish with --plugin]
        #[arg(long)]
        scope: Option<Scope>,
        /// Limit it to publishing this plugin; can be repeated
        #[arg(long = "plugin", value_name = "PLUGIN")]
        plugins: Option<Vec<String>>,
        /// As 30d, 12h or 2030-01-31 [default: never for install, else 90d; never later than your own token]
        #[arg(long, value_name = "WHEN", value_parser = time::parse)]
        expires: Option<DateTime<Utc>>,
        /// Print a shell script that gives the token to git, through which every client signs in
        #[arg(long)]
        git_setup: bool,
    },
    /// In a trusted CI job: print a short-lived token, for several commands to use
    Exchange {
        #[arg(long, default_value = "publish")]
        scope: Scope,
    },
    /// List tokens
    List {
        #[command(flatten)]
        owner: Owner,
        /// Everyone's that work, for an admin or an auditor
        #[arg(long, conflicts_with = "member")]
        all: bool,
    },
    /// Revoke a token, which withdraws the plugins of the machine that has it
    Revoke {
        id: i64,
        #[command(flatten)]
        owner: Owner,
    },
}

impl Command {
    pub fn run(self, client: impl Fn() -> Result<ApiClient>, output: Output) -> Result<()> {
        match self {
            Self::Exchange { scope } => output.show(&ci::exchange(scope)?, |text, created| text.line(&created.token)),
            Self::Create { name, owner, scope, plugins, expires, git_setup } => {
                let client = client()?;
                ensure!(!(git_setup && output.json), "choose either --git-setup or --json");
                let workspace: WorkspaceView = client.call(Method::GET, &[])?;
                let new = NewToken { name, scope, expires_at: expires, plugins };
                let created: CreatedToken =
                    client.call_with(Method::POST, &["members", &owner.member, "tokens"], &new)?;
                let url = workspace.feed_url.trim_end_matches(".git");
                let secret =
                    if git_setup { connect_script::with_token(url, &created.token) } else { created.token.clone() };
                output.show(&created, |text, CreatedToken { member, details, .. }| {
                    let scope = wire_name(details.scope);
                    let expires = time::show_expiry(details.expires_at);
                    to_stderr(format!("Made token {} for {member}. Scope: {scope}. Expires: {expires}.", details.id));
                    secret.lines().for_each(|line| text.line(line));
                });
            }
            Self::List { all: true, .. } => {
                output.show(&client()?.list::<OwnedToken>(&["tokens"], &[])?, |text, page| {
                    let rows = page.items.iter().map(|OwnedToken { member, token }| {
                        [
                            token.id.to_string(),
                            member.clone(),
                            token.name.clone(),
                            wire_name(token.scope),
                            token.used_at.map_or("never".into(), time::show),
                            time::show_expiry(token.expires_at),
                        ]
                    });
                    text.table(["ID", "MEMBER", "NAME", "SCOPE", "LAST USED", "ENDS"], rows, "There are no tokens.");
                })
            }
            Self::List { owner, .. } => {
                output.show(&client()?.list(&["members", &owner.member, "tokens"], &[])?, |text, page| {
                    table(text, &page.items)
                });
            }
            Self::Revoke { id, owner } => {
                let removal = client()?.call(Method::DELETE, &["members", &owner.member, "tokens", &id.to_string()])?;
                output.show(&removal, |text, Removal { removed }| {
                    text.line(format!("Token {id} {}.", if *removed { "is revoked" } else { "was revoked already" }));
                });
            }
        }
        Ok(())
    }
}

fn table(text: &mut Text, tokens: &[TokenView]) {
    let rows = tokens.iter().map(|token| {
        let end =
            token.revoked_at.map_or(time::show_expiry(token.expires_at), |at| format!("{} (revoked)", time::show(at)));
        let [used, synced] = [token.used_at, token.synced_at].map(|at| at.map_or("never".into(), time::show));
        [
            token.id.to_string(),
            token.name.clone(),
            wire_name(token.scope)
                + &token.plugins.as_ref().map(|names| format!(": {}", names.join(", "))).unwrap_or_default(),
            time::show(token.created_at),
            used,
            synced,
            end,
        ]
    });
    text.table(
        ["ID", "NAME", "SCOPE", "CREATED", "LAST USED", "LAST SYNC", "ENDS"],
        rows,
        "There are no tokens. Make one with: plugyard token create NAME",
    );
}
