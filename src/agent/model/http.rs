//! An HTTP client for one server, with the proxy and the root certificates that the environment names.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Proxy, ProxyProtocol};

/// Builds the client. Fails if the configured proxy or certificate file can't be used.
pub(crate) fn client(server: &Uri, timeout: Option<Duration>) -> Result<Agent, String> {
    let proxy = proxy(server)?;
    let uses_tls = server.scheme_str() == Some("https")
        || proxy.as_ref().is_some_and(|proxy| proxy.protocol() == ProxyProtocol::Https);
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds in a fraction of aws-lc's time"
    )]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let tls = if uses_tls { tls.root_certs(roots()?) } else { tls };
    // A redirect could carry the key, or the memories, to a host that the user never named.
    let config = Agent::config_builder().http_status_as_error(false).max_redirects(0);
    Ok(config.timeout_global(timeout).tls_config(tls.build()).proxy(proxy).build().into())
}

/// Returns the roots in `SSL_CERT_FILE` and `SSL_CERT_DIR`, or else the system's. A minimal container has
/// none, so Mozilla's are built in.
fn roots() -> Result<RootCerts, String> {
    let found = rustls_native_certs::load_native_certs();
    if !found.certs.is_empty() {
        return Ok(found.certs.iter().map(|der| Certificate::from_der(der).to_owned()).into());
    }
    let Some((name, path)) = variable(&["SSL_CERT_FILE", "SSL_CERT_DIR"]) else {
        return Ok(RootCerts::WebPki);
    };
    let cause = found.errors.first().map_or("it holds no PEM certificate".to_owned(), ToString::to_string);
    Err(format!("`{name}` names `{path}`, which can't be used: {cause}"))
}

/// Returns the name and value of the first of these variables that isn't empty.
fn variable(names: &[&'static str]) -> Option<(&'static str, String)> {
    names.iter().find_map(|name| Some((*name, std::env::var(name).ok().filter(|value| !value.is_empty())?)))
}

/// Picks the proxy for the server's scheme. By default, ureq would use the first that it finds for both
/// schemes.
fn proxy(server: &Uri) -> Result<Option<Proxy>, String> {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_ascii_lowercase();
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    let exemptions = variable(&["no_proxy", "NO_PROXY"]).unwrap_or_default().1.to_ascii_lowercase();
    if is_local || exemptions.split([',', ' ']).any(|entry| is_exempt(&host, entry)) {
        return Ok(None);
    }
    let names = match server.scheme_str() {
        Some("https") => ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
        _ => ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"],
    };
    let Some((name, url)) = variable(&names) else { return Ok(None) };
    let is_http = |proxy: &Proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
    // The message leaves the URL out, because it may hold a password.
    let refused = || format!("`{name}` must be the URL of an `http://` or `https://` proxy");
    Proxy::new(&url).ok().filter(is_http).map(Some).ok_or_else(refused)
}

/// An entry of `NO_PROXY` is a domain with its subdomains, an address, a CIDR range, or a prefix and a `*`.
fn is_exempt(host: &str, entry: &str) -> bool {
    if let Some((network, length)) = entry.split_once('/') {
        let shared_bits = match (host.parse(), network.parse()) {
            (Ok(IpAddr::V4(host)), Ok(IpAddr::V4(network))) => {
                (host.to_bits() ^ network.to_bits()).leading_zeros()
            }
            (Ok(IpAddr::V6(host)), Ok(IpAddr::V6(network))) => {
                (host.to_bits() ^ network.to_bits()).leading_zeros()
            }
            _ => return false,
        };
        return length.parse().is_ok_and(|length: u32| shared_bits >= length);
    }
    if let Some(prefix) = entry.strip_suffix('*').or(entry.ends_with('.').then_some(entry)) {
        return host.starts_with(prefix);
    }
    let domain = entry.trim_start_matches(['*', '.']).trim_matches(['[', ']']);
    !domain.is_empty() && host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
