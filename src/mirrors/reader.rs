//! Fetches a mirror's upstream on a thread of its own, and hands over one plugin at a time.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::PathBuf,
    sync::{Arc, atomic::Ordering},
    thread,
    time::{Duration, Instant},
};

use axum::http::HeaderValue;
use base64::{Engine, prelude::BASE64_STANDARD};
use bytesize::ByteSize;
use chrono::Utc;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;
use url::Url;

use super::settings::{Mirror, MirrorTerms};
use crate::{
    access::Registry,
    import::{
        collector::Omissions,
        confinement::Confinement,
        marketplace::{Entry, Rename},
        upstream::{Commit, Package, Upstream},
    },
    package::name::PluginName,
    platform::{
        error::{Code, Error, Result},
        relay::{Authorization, Relay},
        words::shorten,
    },
    translator,
};

const MOST_ENTRIES: usize = 5000;

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Mirrors")]
pub struct MirrorLimits {
    /// The most that one run of a mirror downloads, and the most that it checks out
    #[arg(long, env = "PLUGYARD_MAX_MIRROR_SIZE", value_name = "SIZE", default_value_t = ByteSize::gib(2))]
    max_mirror_size: ByteSize,
    /// Longest time for which one run of a mirror fetches
    #[arg(long, env = "PLUGYARD_MAX_MIRROR_TIME", value_name = "SECONDS", default_value_t = 900,
        value_parser = clap::value_parser!(u64).range(1..=86_400))]
    max_mirror_time: u64,
}

/// What earlier runs know of a plugin.
#[derive(Default)]
pub struct Known {
    /// If it is the same now, there is nothing to fetch.
    pub stamp: Option<String>,
    /// Of the latest version here.
    pub commit: Option<String>,
}

pub enum Message {
    /// It comes first.
    Listing(Listing),
    Plugin(Box<Fetched>),
}

pub struct Listing {
    pub commit: Option<String>,
    pub names: Vec<String>,
    pub renames: Vec<Rename>,
}

pub struct Fetched {
    pub name: String,
    pub stamp: Option<String>,
    pub outcome: Result<Download>,
}

pub struct Download {
    pub package: Package,
    pub omissions: Omissions,
    pub commits: Vec<Commit>,
}

/// Dropping it stops the thread.
pub struct Reader {
    pub messages: mpsc::Receiver<Result<Message>>,
    confinement: Arc<Confinement>,
    _relay: Relay,
}

impl Reader {
    pub async fn start(
        registry: &Registry,
        limits: MirrorLimits,
        mirror: &Mirror,
        workspace: &str,
        known: HashMap<String, Known>,
    ) -> Result<Self> {
        let authorization = authorization(registry, mirror)?;
        let relay = Relay::start(registry.outbound.clone(), authorization, limits.max_mirror_size).await?;
        let confinement = Arc::new(Confinement {
            relay: relay.link(),
            folder: registry.scratch.join(format!("mirror-{}", mirror.id)),
            deadline: Instant::now() + Duration::from_secs(limits.max_mirror_time),
            disk_limit: limits.max_mirror_size,
            disk_used: 0.into(),
            is_abandoned: false.into(),
        });
        let (sender, messages) = mpsc::channel(1);
        let work = Work {
            terms: mirror.terms.clone(),
            workspace: workspace.into(),
            known,
            confinement: confinement.clone(),
            sender,
        };
        thread::Builder::new().name("mirror".into()).spawn(move || work.run())?;
        Ok(Self { messages, confinement, _relay: relay })
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.confinement.is_abandoned.store(true, Ordering::Relaxed);
    }
}

fn authorization(registry: &Registry, mirror: &Mirror) -> Result<Option<Authorization>> {
    let Some(stored) = &mirror.encrypted_credential else { return Ok(None) };
    let credential = registry.keyring.decrypt(stored, "This mirror's credential")?;
    // GitHub, GitLab and Gitea take a token as the password of any user.
    let pair = if credential.contains(':') { credential } else { format!("x-access-token:{credential}") };
    let mut header =
        HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(pair))).map_err(Error::internal)?;
    header.set_sensitive(true);
    Ok(Some(Authorization { origin: Url::parse(&mirror.terms.url).map_err(Error::internal)?.origin(), header }))
}

struct Work {
    terms: MirrorTerms,
    workspace: String,
    known: HashMap<String, Known>,
    confinement: Arc<Confinement>,
    sender: mpsc::Sender<Result<Message>>,
}

impl Work {
    fn run(self) {
        if let Err(error) = self.read() {
            let _ = self.sender.blocking_send(Err(failure(error)));
        }
        let _ = fs::remove_dir_all(&self.confinement.folder);
    }

    fn read(&self) -> anyhow::Result<()> {
        let folder: &PathBuf = &self.confinement.folder;
        // A server that was killed has left its checkouts.
        let _ = fs::remove_dir_all(folder);
        fs::create_dir(folder)?;
        let mut upstream = Upstream::open_confined(&self.terms.url, self.terms.revision.clone(), &self.confinement)?;
        let marketplace = upstream.marketplace()?;
        anyhow::ensure!(marketplace.entries.len() <= MOST_ENTRIES, "it lists more than {MOST_ENTRIES} plugins");
        // Of two spellings of one name, the first counts.
        let mut seen = HashSet::new();
        let named = marketplace.entries.iter().map(|entry| (published_name(entry), entry));
        let mut entries: Vec<_> = named.filter(|(name, _)| seen.insert(name.clone())).collect();
        // If time or room runs out, it is those that nobody has chosen that wait for the next run.
        entries.sort_by_key(|(name, entry)| (!self.terms.takes(name), !entry.is_local()));
        let names = entries.iter().map(|(name, _)| name.clone()).collect();
        self.send(Message::Listing(Listing {
            commit: upstream.commit().map(Into::into),
            names,
            renames: marketplace.renames(),
        }))?;
        for (name, entry) in entries {
            let is_chosen = self.terms.takes(&name);
            let stamp = stamp(&upstream, entry, is_chosen);
            let known = self.known.get(&name);
            if stamp.is_some() && known.is_some_and(|known| known.stamp == stamp) {
                continue;
            }
            let packaged =
                self.confinement.check_time().and_then(|()| upstream.package(&marketplace, entry, &self.workspace));
            let outcome = packaged.map_err(failure).map(|(package, omissions)| {
                let since = known.and_then(|known| known.commit.as_deref());
                let commits = if is_chosen { upstream.commits(entry, since) } else { Vec::new() };
                Download { package, omissions, commits }
            });
            self.send(Message::Plugin(Box::new(Fetched { name, stamp, outcome })))?;
        }
        Ok(())
    }

    fn send(&self, message: Message) -> anyhow::Result<()> {
        self.sender.blocking_send(Ok(message)).map_err(|_| anyhow::anyhow!("the run has ended"))
    }
}

/// Inspection says what is wrong with one that cannot be a plugin's.
fn published_name(entry: &Entry) -> String {
    PluginName::lenient(&entry.name).map_or_else(|_| printable(&entry.name, 80), |name| name.to_string())
}

/// `None` where the files can change unseen. Of those, the ones that are only on offer are looked at once a day.
fn stamp(upstream: &Upstream, entry: &Entry, is_chosen: bool) -> Option<String> {
    let state = if entry.is_local() {
        upstream.commit()?.into()
    } else if entry.is_pinned() {
        String::new()
    } else if is_chosen {
        return None;
    } else {
        Utc::now().date_naive().to_string()
    };
    let all = json!([translator::REVISION, upstream.origin(), entry.fields, format!("{:?}", entry.source), state]);
    Some(hex::encode(Sha256::digest(all.to_string())))
}

fn failure(error: anyhow::Error) -> Error {
    Code::TargetFailed.because(printable(&format!("{error:#}"), 1000))
}

/// Upstream's text can hold what Postgres does not store.
pub fn printable(text: &str, limit: usize) -> String {
    shorten(&text.replace('\0', " "), limit)
}
