//! Caches that are bounded in bytes, and count their hits.

use std::{hash::Hash, sync::Arc};

use prometheus_client::metrics::{counter::Counter, gauge::Gauge};

use super::{error::Result, metrics::METRICS};

/// What a library keeps beside each entry.
const OVERHEAD: usize = 256;
/// In bytes. It tells the library how many entries to expect.
const USUAL_ENTRY: usize = 1024;

/// It makes a missing value once, however many ask.
pub struct Cache<K, V> {
    entries: moka::future::Cache<K, V>,
    usage: Usage,
}

impl<K: Hash + Eq + Send + Sync + 'static, V: Clone + Send + Sync + 'static> Cache<K, V> {
    /// `size` gives the bytes that a value points to.
    pub fn new(name: &'static str, mebibytes: u64, size: fn(&V) -> usize) -> Self {
        let weigh = move |_: &K, value: &V| weight::<K, V>(size, value) as u32;
        let entries = moka::future::Cache::builder().eviction_policy(moka::policy::EvictionPolicy::lru());
        Self { entries: entries.max_capacity(mebibytes << 20).weigher(weigh).build(), usage: Usage::of(name) }
    }

    pub async fn get(&self, key: &K) -> Option<V> {
        self.usage.count(self.entries.get(key).await)
    }

    pub async fn insert(&self, key: K, value: V) {
        self.entries.insert(key, value).await;
        self.usage.bytes.set(self.entries.weighted_size() as i64);
    }

    pub async fn remove_if(&self, key: &K, is_stale: impl FnOnce(V) -> bool) {
        if self.get(key).await.is_some_and(is_stale) {
            self.entries.invalidate(key).await;
        }
    }

    /// A failure goes to all who waited, and is not kept.
    pub async fn get_or_make<F: Future<Output = Result<V>>>(&self, key: K, make: impl FnOnce() -> F) -> Result<V> {
        self.usage.lookups.inc();
        if let Some(value) = self.entries.get(&key).await {
            return Ok(value);
        }
        // Boxed, so that a hit does not carry the state of a build around.
        let made = Box::pin(self.entries.try_get_with(key, async {
            self.usage.misses.inc();
            make().await
        }));
        let made = made.await;
        self.usage.bytes.set(self.entries.weighted_size() as i64);
        made.map_err(Arc::unwrap_or_clone)
    }
}

/// For values that the caller puts in. A lookup costs a fraction of a [`Cache`]'s, which counts where a feed makes
/// one for each plugin.
pub struct QuickCache<K, V> {
    entries: quick_cache::sync::Cache<K, V, BySize<V>>,
    usage: Usage,
}

#[derive(Clone)]
struct BySize<V>(fn(&V) -> usize);

impl<K, V> quick_cache::Weighter<K, V> for BySize<V> {
    fn weight(&self, _: &K, value: &V) -> u64 {
        weight::<K, V>(self.0, value) as u64
    }
}

impl<K: Hash + Eq, V: Clone> QuickCache<K, V> {
    /// `size` gives the bytes that a value points to.
    pub fn new(name: &'static str, mebibytes: u64, size: fn(&V) -> usize) -> Self {
        let bytes = mebibytes << 20;
        let entries = quick_cache::sync::Cache::with_weighter(bytes as usize / USUAL_ENTRY, bytes, BySize(size));
        Self { entries, usage: Usage::of(name) }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.usage.count(self.entries.get(key))
    }

    pub fn insert(&self, key: K, value: V) {
        self.entries.insert(key, value);
        self.usage.bytes.set(self.entries.weight() as i64);
    }
}

struct Usage {
    lookups: Counter,
    misses: Counter,
    bytes: Gauge,
}

impl Usage {
    fn of(cache: &'static str) -> Self {
        let (lookups, misses, bytes) = METRICS.of_cache(cache);
        Self { lookups, misses, bytes }
    }

    fn count<V>(&self, found: Option<V>) -> Option<V> {
        self.lookups.inc();
        if found.is_none() {
            self.misses.inc();
        }
        found
    }
}

fn weight<K, V>(size: fn(&V) -> usize, value: &V) -> usize {
    OVERHEAD + size_of::<(K, V)>() + size(value)
}
