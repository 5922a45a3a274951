//! Accepting connections, and draining them at the end.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::{sleep, timeout};

use crate::diagnostic::Diagnostic;

const BACKLOG: u32 = 4096;
const TO_DRAIN: Duration = Duration::from_secs(25);
/// Longer than the minute for which load balancers usually keep an idle connection.
const IDLE: Duration = Duration::from_secs(75);
const LARGEST_HEAD: usize = 64 << 10;

fn bind(address: SocketAddr) -> io::Result<(SocketAddr, TcpListener)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this would let two servers share the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    Ok((socket.local_addr()?, socket.listen(BACKLOG)?))
}

#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

pub(super) async fn run(address: SocketAddr, router: Router) -> Result<(), Diagnostic> {
    let mut stop = pin!(stop_signal().map_err(super::start_failure)?);
    let (address, listener) = bind(address).map_err(|error| {
        Diagnostic::error("server", format!("can't listen on {address}: {error}"))
            .with_hint("`--port` and `--host` choose another address")
    })?;
    let _ = io::Write::write_all(&mut io::stderr(), format!("Listening on http://{address}\n").as_bytes());
    let (connections, mut http) = (GracefulShutdown::new(), http1::Builder::new());
    http.timer(TokioTimer::new())
        .header_read_timeout(IDLE)
        .max_buf_size(LARGEST_HEAD)
        .max_header_size(LARGEST_HEAD);
    loop {
        let accepted = tokio::select! { accepted = listener.accept() => accepted, () = &mut stop => break };
        match accepted {
            Ok((stream, _)) => {
                let _ = stream.set_nodelay(true);
                let service = TowerToHyperService::new(router.clone());
                tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(stream), service)));
            }
            Err(error) => {
                // Most often the process has run out of descriptors, until some connection ends.
                tracing::warn!(%error, "can't accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    if timeout(TO_DRAIN, connections.shutdown()).await.is_err() {
        tracing::warn!("stopping with requests unanswered");
    }
    Ok(())
}
