//! Logs, on standard error.

use std::{io::IsTerminal, time::Instant};

use axum::{extract::Request, middleware::Next, response::Response};
use tracing::Instrument;
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn init(format: LogFormat, filter: &str) -> anyhow::Result<()> {
    let filter = EnvFilter::try_new(format!("sqlx=warn,{filter}"))?;
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
    }
    Ok(())
}

/// Logs neither headers nor the query, which can hold secrets.
pub async fn log_request(request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let is_routine = ["/info/refs", "/git-upload-pack", "/healthz", "/readyz"].iter().any(|end| path.ends_with(end));
    let span = tracing::info_span!("request", method = %request.method(), path);
    let start = Instant::now();
    let response = next.run(request).instrument(span.clone()).await;
    let (status, millis) = (response.status().as_u16(), start.elapsed().as_millis() as u64);
    // Git's first try always gets a 401.
    if is_routine && matches!(status, 200 | 401) {
        tracing::debug!(parent: &span, status, millis, "answered");
    } else {
        tracing::info!(parent: &span, status, millis, "answered");
    }
    response
}
