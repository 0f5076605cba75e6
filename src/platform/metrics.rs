//! What `/metrics` tells Prometheus. No label names a workspace, member or plugin.

use std::{sync::LazyLock, time::Duration};

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Histogram>,
    cache_lookups: Family<Labels<1>, Counter>,
    cache_misses: Family<Labels<1>, Counter>,
    cache_bytes: Family<Labels<1>, Gauge>,
    pub feed_builds: Histogram,
    pub feed_resolutions: Counter,
    pub connections: Gauge,
    pub database_connections: Gauge,
    pub damaged_objects: Counter,
}

fn durations() -> Histogram {
    Histogram::new(exponential_buckets(0.0001, 4.0, 10))
}

fn registered<M: prometheus_client::registry::Metric + Clone>(
    to: &mut Registry,
    name: &str,
    help: &str,
    metric: M,
) -> M {
    to.register(name, help, metric.clone());
    metric
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("plugyard");
        let to = &mut registry;
        let requests = Family::new_with_constructor(durations as fn() -> Histogram);
        Self {
            requests: registered(to, "request_duration_seconds", "Until the answer begins", requests),
            cache_lookups: registered(to, "cache_lookups", "Hits and misses", Family::default()),
            cache_misses: registered(to, "cache_misses", "Lookups that had to make the value", Family::default()),
            cache_bytes: registered(to, "cache_bytes", "Roughly, as of the last insertion", Family::default()),
            feed_builds: registered(to, "feed_build_duration_seconds", "Of one view's commit", durations()),
            feed_resolutions: registered(to, "feed_resolutions", "Polls that needed the database", Counter::default()),
            connections: registered(to, "connections", "Open to clients", Gauge::default()),
            database_connections: registered(to, "database_connections", "In use", Gauge::default()),
            damaged_objects: registered(to, "damaged_objects", "Reads that failed their checksum", Counter::default()),
            registry,
        }
    }

    pub fn note_request(&self, kind: &'static str, status: u16, took: Duration) {
        let class = match status {
            401 => "401",
            429 => "429",
            ..300 => "2xx",
            300..400 => "3xx",
            400..500 => "4xx",
            _ => "5xx",
        };
        self.requests.get_or_create(&[("kind", kind), ("status", class)]).observe(took.as_secs_f64());
    }

    /// Its lookups, misses and bytes.
    pub(super) fn of_cache(&self, name: &'static str) -> (Counter, Counter, Gauge) {
        let label = [("cache", name)];
        let [lookups, misses] =
            [&self.cache_lookups, &self.cache_misses].map(|family| family.get_or_create_owned(&label));
        (lookups, misses, self.cache_bytes.get_or_create_owned(&label))
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a string takes anything");
        text
    }
}
