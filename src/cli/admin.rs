//! `plugyard admin`: straight to the database, whether or not a server is running.

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use serde_json::json;
use sqlx::PgPool;

use super::{
    output::{Output, aside},
    time,
};
use crate::{
    access::{
        Caller, Snapshots,
        model::{Role, Scope},
    },
    identity::{
        members::{self, MemberUpdate, NewMember},
        names::{Email, WorkspaceName},
        tokens::{self, CreatedToken, NewToken},
        workspaces,
    },
    platform::{
        database::{Database, Location, Purpose},
        input,
        telemetry::{self, LogFormat},
    },
};

#[derive(clap::Subcommand)]
pub enum Admin {
    /// Make an address an admin if need be, and print a token for it
    Token(Token),
    /// Create a further workspace
    Workspace {
        /// It becomes the marketplace's name, and never changes
        name: WorkspaceName,
        #[command(flatten)]
        location: Location,
    },
}

#[derive(clap::Args)]
pub struct Token {
    #[arg(long)]
    email: Email,
    /// Created if it does not exist [default: the server's default workspace]
    #[arg(long, env = "PLUGYARD_WORKSPACE", value_name = "NAME")]
    workspace: Option<WorkspaceName>,
    /// With a narrower scope, a member keeps their role
    #[arg(long, default_value = "admin")]
    scope: Scope,
    /// As 30d, 12h or 2030-01-31 [default: never]
    #[arg(long, value_name = "WHEN", value_parser = time::parse)]
    expires: Option<DateTime<Utc>>,
    #[command(flatten)]
    location: Location,
}

impl Admin {
    pub async fn run(self, output: Output) -> Result<()> {
        telemetry::init(LogFormat::Text, "warn")?;
        let (Self::Token(Token { location, .. }) | Self::Workspace { location, .. }) = &self;
        let database = Database::open(location, Purpose::Visiting).await?;
        let done = self.run_on(&database.pool, output).await;
        database.close().await;
        done
    }

    async fn run_on(&self, db: &PgPool, output: Output) -> Result<()> {
        match self {
            Self::Token(token) => output.show(&token.create(db).await?, |text, created| text.line(&created.token)),
            Self::Workspace { name, .. } => {
                let created = workspaces::create(db, name).await?;
                output.show(&json!({ "name": name.as_str(), "created": created }), |text, _| {
                    text.line(format!(
                        "The workspace {name} {}.",
                        if created { "is created" } else { "exists already" }
                    ));
                    text.line(format!("Give it an admin with: plugyard admin token --workspace {name} --email EMAIL"));
                });
            }
        }
        Ok(())
    }
}

impl Token {
    async fn create(&self, db: &PgPool) -> Result<CreatedToken> {
        self.expires.map(|end| input::expiry(end, Utc::now())).transpose()?;
        let workspace = match &self.workspace {
            Some(name) => {
                if workspaces::create(db, name).await? {
                    aside(format!("Created the workspace {name}."));
                }
                name.to_string()
            }
            None => {
                workspaces::default_name(db).await?.context("there is no workspace yet; name one with --workspace")?
            }
        };
        let snapshots = Snapshots::new(db.clone());
        let operator =
            async || anyhow::Ok(Caller::operator(snapshots.get(&workspace).await?.context("no such workspace")?));

        let (caller, email) = (operator().await?, self.email.as_str());
        if caller.snapshot.member_named(email).is_none() {
            let role = match self.scope {
                Scope::Install => Role::Member,
                Scope::Publish => Role::Publisher,
                Scope::Admin => Role::Admin,
            };
            members::add(&snapshots, &caller, NewMember { email: email.into(), role: Some(role) }).await?;
        } else if self.scope == Scope::Admin {
            let promotion = MemberUpdate { email: None, role: Some(Role::Admin), active: Some(true) };
            members::update(&snapshots, &caller, email, promotion).await?;
        }
        let new = NewToken { name: "from the operator".into(), scope: Some(self.scope), expires_at: self.expires };
        Ok(tokens::create(&snapshots, &operator().await?, email, new).await?)
    }
}
