//! A cache that is bounded in bytes, counts its hits, and makes a missing value once however many ask.

use std::{hash::Hash, sync::Arc};

use prometheus_client::metrics::{counter::Counter, gauge::Gauge};

use super::{error::Result, metrics::METRICS};

/// What the library keeps beside each entry.
const OVERHEAD: usize = 256;

pub struct Cache<K, V> {
    entries: moka::future::Cache<K, V>,
    lookups: Counter,
    misses: Counter,
    bytes: Gauge,
}

impl<K: Hash + Eq + Send + Sync + 'static, V: Clone + Send + Sync + 'static> Cache<K, V> {
    /// `size` gives the bytes that a value points to.
    pub fn new(name: &'static str, mebibytes: u64, size: fn(&V) -> usize) -> Self {
        let weigh = move |_: &K, value: &V| (OVERHEAD + size_of::<(K, V)>() + size(value)) as u32;
        let entries = moka::future::Cache::builder().eviction_policy(moka::policy::EvictionPolicy::lru());
        let (lookups, misses, bytes) = METRICS.of_cache(name);
        Self { entries: entries.max_capacity(mebibytes << 20).weigher(weigh).build(), lookups, misses, bytes }
    }

    pub async fn get(&self, key: &K) -> Option<V> {
        let value = self.entries.get(key).await;
        self.lookups.inc();
        if value.is_none() {
            self.misses.inc();
        }
        value
    }

    pub async fn insert(&self, key: K, value: V) {
        self.entries.insert(key, value).await;
        self.bytes.set(self.entries.weighted_size() as i64);
    }

    pub async fn remove_if(&self, key: &K, is_stale: impl FnOnce(V) -> bool) {
        if self.get(key).await.is_some_and(is_stale) {
            self.entries.invalidate(key).await;
        }
    }

    /// A failure goes to all who waited, and is not kept.
    pub async fn get_or_make<F: Future<Output = Result<V>>>(&self, key: K, make: impl FnOnce() -> F) -> Result<V> {
        self.lookups.inc();
        if let Some(value) = self.entries.get(&key).await {
            return Ok(value);
        }
        // Boxed, so that a hit does not carry the state of a build around.
        let made = Box::pin(self.entries.try_get_with(key, async {
            self.misses.inc();
            make().await
        }));
        let made = made.await;
        self.bytes.set(self.entries.weighted_size() as i64);
        made.map_err(Arc::unwrap_or_clone)
    }
}
