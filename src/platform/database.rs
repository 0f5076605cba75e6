//! The connection to Postgres: the operator's, or a private cluster in the data directory.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use sqlx::{
    Connection, Executor, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};

#[cfg(unix)]
use super::embedded::Cluster;
use super::{location::Location, migrations::migrate, pooler};

pub const OLDEST_POSTGRES: u32 = 15;

/// How Plugyard's connections show in `pg_stat_activity`.
pub const APPLICATION: &str = "plugyard";

/// For what writes or reads any number of rows. It bounds a statement's time, and the memory that it takes.
pub const ROWS_AT_ONCE: usize = 1000;

/// A connection that has rested for longer is tried before it is used. Trying each would double a page's round trips.
/// In return, a request that meets a connection just after it broke gets a 503.
const TRUSTED_FOR: Duration = Duration::from_millis(250);

/// For a server's sessions, unless the operator has set others. Without them, a lock that someone holds in `psql`
/// would keep a connection for each request that meets it, and a frozen server would keep a workspace's lock.
const SET_TIME_LIMITS: &str = "
    select set_config(name, value, false)
    from (
        values ('lock_timeout', '8s'), ('statement_timeout', '15s'), ('idle_in_transaction_session_timeout', '60s')
    ) limits (name, value)
    where current_setting(name) = '0'";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Serving,
    /// A short command, beside a running server or without one.
    Command,
    /// The same, but the schema is left as it is: a backup comes before an upgrade.
    BackingUp,
    /// No server runs, and there may be no database yet.
    Restoring,
}

impl Purpose {
    /// Whether it has the data directory to itself.
    pub fn is_exclusive(self) -> bool {
        matches!(self, Self::Serving | Self::Restoring)
    }
}

pub struct Database {
    /// For all but polls and fetches.
    pub pool: PgPool,
    pub poll_pools: PollPools,
    cluster: Option<Cluster>,
}

/// Connections that no page, write, job or anonymous request can use up.
#[derive(Clone)]
pub struct PollPools {
    /// For the check of a workspace's revision, which waits for no row.
    pub revisions: PgPool,
    /// For making a feed, and for the record of who was sent it.
    pub feeds: PgPool,
}

impl PollPools {
    /// For a command, which answers no poll.
    pub fn sharing(pool: &PgPool) -> Self {
        Self { revisions: pool.clone(), feeds: pool.clone() }
    }
}

impl Database {
    pub async fn open(location: &Location, purpose: Purpose) -> Result<Self> {
        let (options, cluster) = match location.database_url() {
            Some(url) => (url.parse().context("write the database's URL as postgres://USER@HOST/NAME")?, None),
            None => {
                let cluster = Cluster::open(&location.data_dir()?, location.postgres_bin.as_deref(), purpose).await?;
                (cluster.connect_options(), Some(cluster))
            }
        };
        // PgBouncer refuses `extra_float_digits`, and since Postgres 12 floats are exact without it.
        let options = PgConnectOptions::application_name(options, APPLICATION).extra_float_digits(None);
        let database = if purpose == Purpose::Serving {
            // Together, one fewer than PgBouncer's default pool.
            let poll_pools = PollPools { revisions: server_pool(&options, 2), feeds: server_pool(&options, 8) };
            Self { pool: server_pool(&options, 9), poll_pools, cluster }
        } else {
            let pool = pool_options(1).connect_lazy_with(options.clone());
            Self { poll_pools: PollPools::sharing(&pool), pool, cluster }
        };
        if let Err(error) = prepare(&options, purpose).await {
            database.close().await;
            return Err(error);
        }
        Ok(database)
    }

    pub async fn close(self) {
        // A connection that a cut-off request still holds must not keep the process alive.
        let pools = [&self.pool, &self.poll_pools.revisions, &self.poll_pools.feeds];
        let _ = tokio::time::timeout(Duration::from_secs(5), join_all(pools.map(PgPool::close))).await;
        if let Some(cluster) = self.cluster {
            cluster.close().await;
        }
    }
}

fn pool_options(size: u32) -> PgPoolOptions {
    PgPoolOptions::new().max_connections(size).acquire_timeout(Duration::from_secs(5))
}

fn server_pool(options: &PgConnectOptions, size: u32) -> PgPool {
    pool_options(size)
        .after_connect(|connection, _| Box::pin(async { connection.execute(SET_TIME_LIMITS).await.map(drop) }))
        .test_before_acquire(false)
        .before_acquire(|connection, state| {
            Box::pin(async move {
                if state.idle_for > TRUSTED_FOR {
                    connection.ping().await?;
                }
                Ok(true)
            })
        })
        .connect_lazy_with(options.clone())
}

async fn prepare(options: &PgConnectOptions, purpose: Purpose) -> Result<()> {
    let connection = tokio::time::timeout(Duration::from_secs(20), PgConnection::connect_with(options)).await;
    let mut connection =
        connection.context("the database does not answer")?.context("cannot connect to the database")?;
    if connection.server_version_num().is_some_and(|number| number / 10_000 < OLDEST_POSTGRES) {
        bail!("the database is too old; Plugyard needs Postgres {OLDEST_POSTGRES} or later");
    }
    let checked = pooler::check_sessions_are_own(&mut connection, options);
    let checked = tokio::time::timeout(Duration::from_secs(20), checked).await;
    checked.context("the database gives no second connection; if it is behind a pooler, raise the pool's size")??;
    if matches!(purpose, Purpose::Serving | Purpose::Command) {
        migrate(&mut connection).await?;
    }
    Ok(connection.close().await?)
}

#[cfg(not(unix))]
enum Cluster {}

#[cfg(not(unix))]
impl Cluster {
    async fn open(_: &std::path::Path, _: Option<&std::path::Path>, _: Purpose) -> Result<Self> {
        bail!("the private database needs Linux or macOS; name another with --database-url")
    }

    fn connect_options(&self) -> PgConnectOptions {
        match *self {}
    }

    async fn close(self) {}
}
