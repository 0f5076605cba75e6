//! Takes uses from the OpenTelemetry metrics that a client sends, and drops all else in them.

use std::collections::HashMap;

use bytes::Bytes;
use prost::Message;
use sqlx::PgPool;

use super::counter::Counter;
use crate::{
    access::Caller,
    clients::{ClientId, companion::ReportedSkill},
    platform::{
        error::{Code, Result},
        work::Workers,
    },
};

/// In one report. A session cannot use a skill more often.
const MOST_USES: i64 = 1000;
const MOST_POINTS: usize = 1000;
/// Each report counts from the last. A cumulative one would be counted again and again.
const DELTA: i32 = 1;

/// A message of nothing but empty parts takes some thirty times its size.
static DECODING: Workers = Workers::new(1);

/// `body` is an `ExportMetricsServiceRequest`.
pub async fn count(counter: &Counter, db: &PgPool, caller: &Caller, body: Bytes) -> Result<()> {
    caller.needs_no_limit()?;
    let workspace = caller.snapshot.workspace.name.clone();
    for (skill, times) in DECODING.run(move || uses_in(&body, &workspace)).await?? {
        counter.count(db, caller, &skill.plugin, |name| (skill.spell)(name) == skill.name, times).await?;
    }
    Ok(())
}

fn uses_in(body: &[u8], workspace: &str) -> Result<Vec<(ReportedSkill, i64)>> {
    let request = Request::decode(body)
        .map_err(|_| Code::InvalidRequest.because("Send OTLP metrics as protobuf, which Codex calls binary."))?;
    let metrics = request.resources.iter().flat_map(|resource| &resource.scopes).flat_map(|scope| &scope.metrics);
    let sums =
        metrics.filter_map(|metric| Some((&metric.name, metric.sum.as_ref().filter(|sum| sum.temporality == DELTA)?)));
    let points = sums.flat_map(|(name, sum)| sum.points.iter().map(move |point| (name, point)));

    let uses = points.filter_map(|(name, point)| {
        let attributes: HashMap<&str, &str> = point
            .attributes
            .iter()
            .filter_map(|pair| Some((pair.key.as_str(), pair.value.as_ref()?.text.as_str())))
            .collect();
        let skill = ClientId::ALL.iter().find_map(|client| client.skill_in_metric(name, &attributes, workspace))?;
        let times = point.integer.unwrap_or(point.double as i64).min(MOST_USES);
        (times > 0).then_some((skill, times))
    });
    Ok(uses.take(MOST_POINTS).collect())
}

// Of OTLP's messages, only the fields that are read. The others are skipped without being decoded.

#[derive(Message)]
struct Request {
    #[prost(message, repeated, tag = 1)]
    resources: Vec<ResourceMetrics>,
}

#[derive(Message)]
struct ResourceMetrics {
    #[prost(message, repeated, tag = 2)]
    scopes: Vec<ScopeMetrics>,
}

#[derive(Message)]
struct ScopeMetrics {
    #[prost(message, repeated, tag = 2)]
    metrics: Vec<Metric>,
}

#[derive(Message)]
struct Metric {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(message, optional, tag = 7)]
    sum: Option<Sum>,
}

#[derive(Message)]
struct Sum {
    #[prost(message, repeated, tag = 1)]
    points: Vec<DataPoint>,
    #[prost(int32, tag = 2)]
    temporality: i32,
}

#[derive(Message)]
struct DataPoint {
    #[prost(double, tag = 4)]
    double: f64,
    #[prost(sfixed64, optional, tag = 6)]
    integer: Option<i64>,
    #[prost(message, repeated, tag = 7)]
    attributes: Vec<KeyValue>,
}

#[derive(Message)]
struct KeyValue {
    #[prost(string, tag = 1)]
    key: String,
    #[prost(message, optional, tag = 2)]
    value: Option<AnyValue>,
}

#[derive(Message)]
struct AnyValue {
    #[prost(string, tag = 1)]
    text: String,
}
