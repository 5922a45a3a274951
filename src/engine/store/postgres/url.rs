//! Splits a PostgreSQL URL into libpq's connection parameters.
//!
//! The client library's own parser can't be used. It refuses parameters such as `sslrootcert`, and fills in
//! defaults before the environment has been consulted.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

/// Returns each parameter's decoded value. A query parameter replaces the same one from earlier in the URL.
pub(super) fn parameters(url: &str) -> Result<BTreeMap<String, Vec<u8>>, &'static str> {
    let (credentials, rest) = split_credentials(url.split_once("://").map_or(url, |(_, rest)| rest));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    let servers = servers.split(',').map(split_port).collect::<Result<Vec<_>, _>>()?;
    let (hosts, ports): (Vec<&str>, Vec<&str>) = servers.into_iter().unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let mut pairs = vec![
        ("user", user),
        ("password", password),
        ("dbname", database),
        ("host", &hosts),
        ("port", &ports),
    ];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(match pair.split_once('=').ok_or("a parameter after the `?` has no `=`")? {
            // libpq accepts this spelling for the sake of JDBC's URLs.
            ("ssl", "true") => ("sslmode", "require"),
            pair => pair,
        });
    }
    let decode = |(key, value)| {
        (percent_decode_str(key).decode_utf8_lossy().into_owned(), percent_decode_str(value).collect())
    };
    Ok(pairs.into_iter().filter(|(_, value)| !value.is_empty()).map(decode).collect())
}

/// A password often has an unescaped `/`, `?` or `@`, and no part of it may be shown as the host.
fn split_credentials(text: &str) -> (&str, &str) {
    let is_in_query = |at: &usize| text[..*at].split_once('/').is_some_and(|(_, path)| path.contains('?'));
    let Some(first) = text.find('@').filter(|at| !is_in_query(at)) else { return ("", text) };
    let end = text[first..].find(['/', '?']).map_or(text.len(), |length| first + length);
    let last = text[..end].rfind('@').unwrap_or(first);
    (&text[..last], &text[last + 1..])
}

fn split_port(server: &str) -> Result<(&str, &str), &'static str> {
    let Some(bracketed) = server.strip_prefix('[') else {
        return Ok(server.split_once(':').unwrap_or((server, "")));
    };
    let parts = bracketed.split_once("]:").or_else(|| Some((bracketed.strip_suffix(']')?, "")));
    parts.ok_or("an IPv6 address is written as `[::1]` or `[::1]:5432`")
}
