//! Puts the parts of a server together, and takes them apart in order.

mod background;
mod dispatch;
mod middleware;
mod retention;

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use clap::builder::NonEmptyStringValueParser;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    access::{Registry, Snapshots},
    backup,
    feed::{Feeds, InlineBudget},
    http::{
        App, Services,
        connect_options::ConnectOptions,
        rates::{RateOptions, Rates},
    },
    identity::{addresses, names::WorkspaceName, workspaces},
    package::limits::Limits,
    platform::{
        database::{Database, Purpose},
        issuers::Issuers,
        listener,
        location::Location,
        outbound::{Outbound, Targets},
        public_url::PublicUrl,
        telemetry::{self, LogFormat},
    },
    search::Search,
};

pub const DEFAULT_WORKSPACE: &str = "team";
/// For the requests that are under way at a shutdown.
const GRACE: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Options {
    /// The address to listen on
    #[arg(long, env = "PLUGYARD_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: String,
    /// The address by which clients reach the server [default: the one it listens on]
    #[arg(long, env = "PLUGYARD_PUBLIC_URL", value_name = "URL")]
    public_url: Option<PublicUrl>,
    /// Public URLs that it had before, with commas between, if it does not remember them by itself
    #[arg(long, env = "PLUGYARD_FORMER_URLS", value_name = "LIST", value_delimiter = ',')]
    former_url: Vec<PublicUrl>,
    /// The default workspace, created if need be [default: the same as last time, or team]
    #[arg(long, env = "PLUGYARD_WORKSPACE", value_name = "NAME")]
    workspace: Option<WorkspaceName>,
    #[command(flatten)]
    location: Location,
    /// How log lines are written
    #[arg(long, env = "PLUGYARD_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// How much is logged; `debug` adds every poll
    #[arg(long, env = "PLUGYARD_LOG", value_name = "FILTER", default_value = "info")]
    log: String,
    /// How long a client may send or read nothing before it is cut off
    #[arg(long, env = "PLUGYARD_CLIENT_TIMEOUT", value_name = "SECONDS", default_value_t = 75,
        value_parser = clap::value_parser!(u64).range(1..=3600))]
    client_timeout: u64,
    /// Answer /metrics only to this Bearer token [default: to anyone]
    #[arg(long, env = "PLUGYARD_METRICS_TOKEN", hide_env_values = true, value_name = "TOKEN",
        value_parser = NonEmptyStringValueParser::new())]
    metrics_token: Option<String>,
    #[command(flatten)]
    connect_options: ConnectOptions,
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    rates: RateOptions,
    #[command(flatten)]
    budget: InlineBudget,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    jobs: background::JobOptions,
}

impl Options {
    /// `on_ready` is called once the server listens.
    pub async fn run(self, on_ready: impl AsyncFnOnce(&App, &Location) -> Result<()>) -> Result<()> {
        telemetry::init(self.log_format, &self.log)?;
        let stopping = stop_on_signal()?;
        let listener = listener::bind(&self.listen).await;
        let listener =
            listener.with_context(|| format!("cannot listen on {}; choose another --listen", self.listen))?;
        let data_dir = self.location.data_dir()?;
        let scratch = self.location.private_folder("scratch")?;
        let database = Database::open(&self.location, Purpose::Serving).await?;
        let served = async {
            let app = self.assemble(&database, scratch, listener.local_addr()?).await?;
            tracing::info!(address = %listener.local_addr()?, data_dir = %data_dir.display(), "listening");
            background::enqueue_first_jobs(&app).await?;
            on_ready(&app, &self.location).await?;
            answer(listener, app, self.jobs, Duration::from_secs(self.client_timeout), stopping).await
        };
        let served = served.await;
        database.close().await;
        served.inspect(|()| tracing::info!("stopped"))
    }

    async fn assemble(&self, database: &Database, scratch: PathBuf, address: SocketAddr) -> Result<App> {
        let db = &database.pool;
        let storage = self.location.storage().await?;
        backup::storage_marker::join(db, &storage).await?;
        let keyring = self.location.keyring(db, &storage).await?;
        for warning in backup::secrets::encrypt_all(db, &keyring).await? {
            tracing::warn!("{warning}");
        }
        let workspace = match &self.workspace {
            Some(chosen) => chosen.clone(),
            None => workspaces::default_name(db).await?.as_deref().unwrap_or(DEFAULT_WORKSPACE).parse()?,
        };
        workspaces::create(db, &workspace).await?;
        workspaces::make_default(db, &workspace).await?;
        if self.public_url.is_none() && address.ip().is_unspecified() {
            tracing::warn!("feeds link to 127.0.0.1; set --public-url to the address that other machines use");
        }
        let outbound = Arc::new(Outbound::new(&self.targets)?);
        let registry = Arc::new(Registry {
            issuers: Issuers::new(outbound.clone()),
            outbound,
            snapshots: Snapshots::loaded(db.clone(), database.poll_pools.clone()).await?,
            db: db.clone(),
            storage,
            keyring,
            public_url: self.public_url.clone().unwrap_or_else(|| PublicUrl::of_listener(address)),
            limits: self.limits,
            scratch,
        });
        let former_urls = addresses::remember(db, &registry.public_url, &self.former_url).await?;
        let feeds = Arc::new(Feeds::new(registry.clone(), self.budget));
        let search = Search::open(registry.clone(), &self.location.private_folder("search")?);
        Ok(App(Arc::new(Services {
            registry,
            feeds,
            search: Arc::new(search.context("cannot keep a search index in the data directory")?),
            uses: Arc::default(),
            rates: Arc::new(Rates::new(self.rates.clone())),
            connect_options: Arc::new(self.connect_options.clone()),
            metrics_token: self.metrics_token.as_deref().map(|token| token.trim().into()),
            former_urls: former_urls.into(),
            default_workspace: workspace.as_str().into(),
        })))
    }
}

async fn answer(
    listener: TcpListener,
    app: App,
    jobs: background::JobOptions,
    time_limit: Duration,
    stopping: CancellationToken,
) -> Result<()> {
    let router = dispatch::router(&app);
    let state = app.clone();
    let dispatch = move |request, peer| dispatch::answer(&state, &router, request, peer);
    // On a worker, which then answers a new connection without waking another thread.
    let server = tokio::spawn(listener::serve(listener, dispatch, time_limit, stopping.clone()));
    let out_of_time = async {
        stopping.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        served = server => served?,
        () = out_of_time => tracing::warn!("cutting off the requests that are still under way"),
        () = background::run(&app, jobs) => {}
    }
    background::flush(&app).await;
    Ok(())
}

/// Listens from this moment, so that a signal during start-up also ends in a clean stop.
fn stop_on_signal() -> Result<CancellationToken> {
    let stopping = CancellationToken::new();
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?]
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c()?];
    for mut signal in signals {
        let stopping = stopping.clone();
        tokio::spawn(async move {
            signal.recv().await;
            stopping.cancel();
            tracing::info!("stopping");
        });
    }
    Ok(stopping)
}
