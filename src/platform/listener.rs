//! Takes connections, and drops those that stall.

use std::{convert::Infallible, io, net::SocketAddr, time::Duration};

use axum::{body::Body, extract::Request, response::Response};
use futures::FutureExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
};
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;

use super::metrics::METRICS;

/// After a release, a whole office connects at once.
const BACKLOG: u32 = 4096;
/// What a slow reader keeps in memory.
const BUFFER: usize = 256 << 10;

pub async fn bind(address: &str) -> io::Result<TcpListener> {
    // Where this fails, the usual limit of open files stands.
    let _ = rlimit::increase_nofile_limit(1 << 16);
    let addresses: Vec<SocketAddr> = lookup_host(address).await?.collect();
    let address = *addresses.iter().min_by_key(|address| address.is_ipv6()).ok_or(io::ErrorKind::NotFound)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Until `stopping`, and then until the requests under way are answered. A client has `time_limit` to send a
/// request's head, and to read on.
pub async fn serve<F>(
    listener: TcpListener,
    answer: impl Fn(Request, SocketAddr) -> F + Clone + Send + 'static,
    time_limit: Duration,
    stopping: CancellationToken,
) where
    F: Future<Output = Response> + Send + 'static,
{
    let mut http = http1::Builder::new();
    let open = GracefulShutdown::new();
    http.timer(TokioTimer::new()).header_read_timeout(time_limit).max_buf_size(BUFFER);
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        let (socket, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(cause = error.to_string(), "cannot take a connection");
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            }
        };
        let _ = socket.set_nodelay(true);
        let mut socket = TimeoutStream::new(socket);
        socket.set_write_timeout(Some(time_limit));
        let answer = answer.clone();
        let service =
            service_fn(move |request: Request<Incoming>| answer(request.map(Body::new), peer).map(Ok::<_, Infallible>));
        let connection = open.watch(http.serve_connection(TokioIo::new(Box::pin(socket)), service));
        METRICS.connections.inc();
        tokio::spawn(async move {
            let _ = connection.await;
            METRICS.connections.dec();
        });
    }
    drop(listener);
    open.shutdown().await;
}
