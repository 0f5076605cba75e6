//! The operator's commands for all that an installation holds.

use std::{
    io::{IsTerminal, stdout},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use sqlx::PgPool;

use crate::{
    backup::{self, Verification, create, restore, secrets, storage_marker},
    catalog::orphans,
    cli::output::{Output, Text, to_stderr, warn},
    evidence::keys,
    platform::{database::Purpose, location::Location, secrets::Keyring, storage::Storage, words::count},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the database and every object to one archive, also while servers run
    Backup {
        /// A new file, or - for standard output
        file: PathBuf,
    },
    /// Bring a backup up on an empty installation, with no server running
    Restore {
        /// A file, or - for standard input
        file: PathBuf,
        /// Use the storage of the installation that made the backup, which is gone for good
        #[arg(long)]
        take_over: bool,
    },
    /// Check every stored object against its checksum
    Verify,
    /// Remove the objects that no version names any more, as a server does every ten minutes
    Collect,
    /// Print the key of the stored secrets, which no backup holds
    SecretKey,
    /// Sign statements with a new key from now on
    RotateSigningKey {
        /// Also stop listing the former keys, as after a leak, so that what they signed stops verifying
        #[arg(long)]
        revoke: bool,
    },
}

impl Command {
    pub fn purpose(&self) -> Purpose {
        match self {
            Self::Backup { .. } => Purpose::BackingUp,
            Self::Restore { .. } => Purpose::Restoring,
            Self::Verify | Self::Collect | Self::SecretKey | Self::RotateSigningKey { .. } => Purpose::Command,
        }
    }

    pub async fn run(&self, db: &PgPool, location: &Location, output: Output) -> Result<ExitCode> {
        let storage = location.storage().await?;
        if !matches!(self, Self::Restore { .. }) {
            storage_marker::check(&mut *db.acquire().await?, &storage).await?;
        }
        match self {
            Self::Backup { file } if file == "-" => {
                ensure!(!stdout().is_terminal(), "send standard output to a file or a program");
                to_stderr(format!("Wrote {}.", create::write(db, &storage, stdout().lock()).await?.in_words()));
            }
            Self::Backup { file } => output.show(&create::to_file(db, &storage, file).await?, |text, label| {
                text.line(format!("Wrote {} to {}.", label.in_words(), file.display()));
            }),
            Self::Restore { file, take_over } => {
                let scratch = location.private_folder("scratch")?;
                let archive =
                    restore::seekable(file, &scratch).with_context(|| format!("cannot read {}", file.display()))?;
                location.check_secret_keys()?;
                let restored = restore::from(archive, db, &storage, &scratch, *take_over).await;
                output.show(&restored.context("nothing was restored")?, |text, label| {
                    text.line(format!("Restored {}.", label.in_words()));
                    text.line("All that came after it is undone: recalled versions are served again, and revoked");
                    text.line(
                        "tokens and deactivated members work again. To repeat those changes, give a later backup,",
                    );
                    text.line("an exported audit log or webhook messages to: plugyard admin replay FILE");
                    text.line("Then start the server with the --public-url that it had.");
                });
                warn(&secrets::encrypt_all(db, &location.keyring(db, &storage).await?).await?);
            }
            Self::SecretKey => {
                let keyring = servers_keyring(db, location, &storage).await?;
                output.show(&json!({ "key": keyring.current_key() }), |text, _| text.line(keyring.current_key()));
            }
            Self::RotateSigningKey { revoke } => {
                keys::rotate(db, &servers_keyring(db, location, &storage).await?, *revoke).await?;
                output.show(&json!({ "revoked": revoke }), |text, _| {
                    text.line("Every server signs with a new key now. Print it with: plugyard signing-key");
                });
            }
            Self::Verify => {
                let verification = backup::verify(db, &storage).await?;
                output.show(&verification, describe);
                return Ok(if verification.damaged.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
            }
            Self::Collect => {
                let uploads = orphans::collect(db, &storage).await?;
                let is_waiting = orphans::is_any_due(db).await?;
                output.show(&json!({ "uploads": uploads }), |text, _| {
                    text.line(format!("Removed the objects of {}.", count(uploads, "upload")));
                    if is_waiting {
                        text.line("More are due, and wait for a backup, a check or another server's collection.");
                    }
                });
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn servers_keyring(db: &PgPool, location: &Location, storage: &Storage) -> Result<Keyring> {
    let keyring = location.keyring(db, storage).await?;
    ensure!(
        !secrets::opens_none(db, &keyring).await?,
        "the stored secrets are under another key; run this with the server's --secret-key"
    );
    Ok(keyring)
}

fn describe(text: &mut Text, Verification { objects, damaged }: &Verification) {
    for damage in damaged {
        text.line(format!("{}: {}", damage.object, damage.fault));
    }
    match damaged.len() {
        0 => text.line(format!("Checked {}, and all are whole.", count(*objects, "object"))),
        some => {
            text.line(format!("Checked {}, and found {some} damaged.", count(*objects, "object")));
            text.line("Copy each from objects/ in a backup, or delete its version with `plugyard delete`.");
        }
    }
}
