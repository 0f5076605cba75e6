//! What the API, the pages and SCIM share: the server's state, credentials, errors and rate limits.

pub mod connect_options;
pub mod extract;
pub mod problem;
pub mod rates;

use std::{ops::Deref, sync::Arc};

use sqlx::PgPool;

use self::connect_options::ConnectOptions;
use crate::{
    access::Registry,
    feed::Feeds,
    platform::{error::Result, public_url::PublicUrl},
    reports::uses::counter::Counter,
    search::Search,
};

/// One pointer, since each layer of the router clones it for every request.
#[derive(Clone)]
pub struct App(pub Arc<Services>);

impl Deref for App {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.0
    }
}

pub struct Services {
    pub registry: Arc<Registry>,
    pub feeds: Arc<Feeds>,
    pub search: Arc<Search>,
    pub uses: Arc<Counter>,
    pub rates: Arc<rates::Rates>,
    pub connect_options: Arc<ConnectOptions>,
    /// What `/metrics` asks for, if the operator has set it.
    pub metrics_token: Option<Arc<str>>,
    /// The public URLs that the server had before this one.
    pub former_urls: Arc<[PublicUrl]>,
    /// The workspace that the server's bare URL stands for.
    pub default_workspace: Arc<str>,
}

impl App {
    /// The database, with the uses that this server has counted so far in it.
    pub async fn with_uses_written(&self) -> Result<&PgPool> {
        self.uses.write(&self.registry.db).await?;
        Ok(&self.registry.db)
    }
}
