//! The commands that fetch a version's files and evidence, and verify one against the other.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};

use super::output::{Output, Text};
use crate::{
    api_client::ApiClient,
    catalog::browse::{PluginView, VersionView},
    evidence::{envelope::PublicKey, keys::SigningKey},
    machine::verify::{self, Verified},
    package::digest::HashingWriter,
    platform::paging::Page,
};

#[derive(clap::Args)]
pub struct Version {
    plugin: String,
    /// [default: the one that you get]
    version: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Save a version's files, as its author published them, as a .tar.gz
    Download {
        #[command(flatten)]
        version: Version,
        /// A new file [default: PLUGIN-VERSION.tar.gz]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Print a version's bill of materials, in CycloneDX
    Sbom(Version),
    /// Print the signed statement about a version's build
    Attestation(Version),
    /// Print the public key that verifies such statements
    SigningKey {
        /// With the former keys, which verify what they signed
        #[arg(long)]
        all: bool,
    },
}

#[derive(clap::Args)]
pub struct Verify {
    /// An export; or with --attestation, an archive or a plugin's folder
    path: PathBuf,
    /// From `plugyard attestation`
    #[arg(long, value_name = "FILE")]
    attestation: Option<PathBuf>,
    /// From `plugyard signing-key`; with it, no server is asked
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl Command {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<()> {
        match self {
            Self::Download { version, output: file } => version.download(client, file, output)?,
            Self::Sbom(version) => Output { json: true }.show(&version.get::<Value>(client, &["sbom"])?, |_, _| {}),
            // cosign reads an envelope from one line.
            Self::Attestation(version) => Output { json: false }
                .show(&version.get::<Value>(client, &["attestation"])?, |text, envelope| {
                    text.line(envelope.to_string())
                }),
            Self::SigningKey { all } => {
                let mut keys = client.list::<SigningKey>(&["signing-keys"], &[])?;
                keys.items.retain(|key| all || key.current);
                output.show(&keys, |text, keys| {
                    keys.items.iter().flat_map(|key| key.public_key.lines()).for_each(|line| text.line(line))
                });
            }
        }
        Ok(())
    }
}

impl Version {
    fn number(&self, client: &ApiClient) -> Result<String> {
        match &self.version {
            Some(number) => Ok(number.clone()),
            None => Ok(client.call::<PluginView>(Method::GET, &["plugins", &self.plugin])?.summary.version.into()),
        }
    }

    fn get<T: serde::de::DeserializeOwned>(&self, client: &ApiClient, part: &[&str]) -> Result<T> {
        client.call(Method::GET, &[&["plugins", &self.plugin, "versions", &self.number(client)?], part].concat())
    }

    fn download(&self, client: &ApiClient, file: Option<PathBuf>, output: Output) -> Result<()> {
        let VersionView { report, sha256, .. } = self.get(client, &[])?;
        let file = file.unwrap_or(format!("{}-{}.tar.gz", report.name, report.version).into());
        let path = ["plugins", &self.plugin, "versions", &report.version.to_string(), "archive"];
        let mut content = client.open(client.request(Method::GET, &path))?;
        let cannot_write = || format!("cannot write {}", file.display());
        let folder = file.parent().unwrap_or(Path::new("."));
        let mut writer = HashingWriter::new(tempfile::NamedTempFile::new_in(folder).with_context(cannot_write)?);
        io::copy(&mut content, &mut writer).context("the download broke off")?;
        let (written, digest) = writer.finish();
        ensure!(digest == sha256, "the download does not match its checksum; try again");
        written.persist_noclobber(&file).map_err(|failed| failed.error).with_context(cannot_write)?;
        output.show(&json!({ "path": file, "sha256": sha256 }), |text, _| {
            text.line(format!("Wrote {}.", file.display()))
        });
        Ok(())
    }
}

impl Verify {
    pub fn run(self, client: impl Fn() -> Result<ApiClient>, output: Output) -> Result<ExitCode> {
        let keys = match &self.key {
            Some(file) => {
                let read = || PublicKey::all_in(&encoding_rs::UTF_8.decode(&fs::read(file)?).0);
                read().with_context(|| format!("cannot read {}", file.display()))?
            }
            None => {
                let client = client().context("give --key FILE, or log in so that the server can be asked")?;
                let keys = client.list::<SigningKey>(&["signing-keys"], &[])?.items;
                PublicKey::all_in(&String::from_iter(keys.into_iter().map(|key| key.public_key)))?
            }
        };
        let verified = Page::whole(verify::run(&self.path, self.attestation.as_deref(), &keys)?);
        output.show(&verified, describe);
        Ok(if verified.items.iter().all(|one| one.error.is_none()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn describe(text: &mut Text, verified: &Page<Verified>) {
    for Verified { name, error, statement } in &verified.items {
        error.iter().for_each(|error| text.line(format!("FAILED    {name}: {error}")));
        if let Some(signed) = statement {
            let by = |deed: &str, who: &Option<String>| who.as_ref().map(|who| format!(", {deed} by {who}"));
            let people = [by("published", &signed.publisher), by("approved", &signed.approver)];
            let people = String::from_iter(people.into_iter().flatten());
            text.line(format!("verified  {} {} of {}{people}", signed.plugin, signed.build, signed.registry));
        }
    }
    text.line("A signature says what was served when it was made. It knows nothing of a later recall.");
}
