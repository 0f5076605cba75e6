//! The connection to Postgres: the operator's, or a private cluster in the data directory.

use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use sqlx::{
    Connection, PgConnection, PgPool,
    migrate::MigrateError,
    postgres::{PgConnectOptions, PgPoolOptions},
};

#[cfg(unix)]
use super::embedded::Cluster;

pub const OLDEST_POSTGRES: u32 = 15;

#[derive(Clone, clap::Args)]
pub struct Location {
    /// Where the private database and the objects are kept [default: /var/lib/plugyard for root, else ~/.local/share/plugyard]
    #[arg(long, env = "PLUGYARD_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// A Postgres 15 or later to use instead of the private one [or env: DATABASE_URL]
    #[arg(long, env = "PLUGYARD_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// The folder of `postgres` and `initdb`, if they are in no usual place
    #[arg(long, env = "PLUGYARD_POSTGRES_BIN", value_name = "DIR")]
    postgres_bin: Option<PathBuf>,
}

impl Location {
    pub fn data_dir(&self) -> Result<PathBuf> {
        if let Some(chosen) = &self.data_dir {
            return Ok(std::path::absolute(chosen)?);
        }
        #[cfg(unix)]
        if nix::unistd::geteuid().is_root() {
            return Ok("/var/lib/plugyard".into());
        }
        let chosen = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let base = chosen.or_else(|| Some(env::home_dir()?.join(".local/share")));
        Ok(base.context("there is no home directory; choose a folder with --data-dir")?.join("plugyard"))
    }

    pub fn database_url(&self) -> Option<String> {
        self.database_url.clone().or_else(|| env::var("DATABASE_URL").ok()).filter(|url| !url.is_empty())
    }

    pub fn chosen_data_dir(&self) -> Option<&Path> {
        self.data_dir.as_deref()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Serving,
    /// A short command, beside a running server or without one.
    Visiting,
}

pub struct Database {
    pub pool: PgPool,
    cluster: Option<Cluster>,
}

impl Database {
    /// Connects and migrates.
    pub async fn open(location: &Location, purpose: Purpose) -> Result<Self> {
        let (options, cluster) = match location.database_url() {
            Some(url) => (url.parse().context("write the database's URL as postgres://USER@HOST/NAME")?, None),
            None => {
                let cluster = Cluster::open(&location.data_dir()?, location.postgres_bin.as_deref(), purpose).await?;
                (cluster.connect_options(), Some(cluster))
            }
        };
        let pool = PgPoolOptions::new()
            .max_connections(if purpose == Purpose::Serving { 16 } else { 1 })
            .acquire_timeout(Duration::from_secs(5))
            .connect_lazy_with(PgConnectOptions::clone(&options));
        let database = Self { pool, cluster };
        if let Err(error) = migrate(&options).await {
            database.close().await;
            return Err(error);
        }
        Ok(database)
    }

    pub async fn close(self) {
        // A connection that a cut-off request still holds must not keep the process alive.
        let _ = tokio::time::timeout(Duration::from_secs(5), self.pool.close()).await;
        if let Some(cluster) = self.cluster {
            cluster.close().await;
        }
    }
}

async fn migrate(options: &PgConnectOptions) -> Result<()> {
    let mut connection = PgConnection::connect_with(options).await.context("cannot connect to the database")?;
    if connection.server_version_num().is_some_and(|number| number / 10_000 < OLDEST_POSTGRES) {
        bail!("the database is too old; Plugyard needs Postgres {OLDEST_POSTGRES} or later");
    }
    match sqlx::migrate!().run(&mut connection).await {
        Err(MigrateError::VersionMissing(_)) => bail!("a newer Plugyard has upgraded this database; run that release"),
        migrated => migrated.context("cannot migrate the database")?,
    }
    Ok(connection.close().await?)
}

#[cfg(not(unix))]
enum Cluster {}

#[cfg(not(unix))]
impl Cluster {
    async fn open(_: &Path, _: Option<&Path>, _: Purpose) -> Result<Self> {
        bail!("the private database needs Linux or macOS; name another with --database-url")
    }

    fn connect_options(&self) -> PgConnectOptions {
        match *self {}
    }

    async fn close(self) {}
}
