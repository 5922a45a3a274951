//! libpq's connection parameters, from a URL and the `PG…` environment variables.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tokio_postgres::Config;

use self::Support::{Client, Ignored, Only, Own};
use crate::diagnostic::{abridge, list};

enum Support {
    /// The client library implements the parameter.
    Client,
    /// This crate implements the parameter.
    Own,
    /// The parameter only configures a feature that is never used, so any value is harmless.
    Ignored,
    /// These values are accepted, and any other is refused.
    Only(&'static [&'static str]),
}

const TLS_VERSIONS: &[&str] = &["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

/// Each parameter, with the environment variable that gives its default if there is one.
const KNOWN: &[(&str, &str, Support)] = &[
    ("host", "PGHOST", Own),
    ("hostaddr", "PGHOSTADDR", Own),
    ("port", "PGPORT", Own),
    ("dbname", "PGDATABASE", Client),
    ("user", "PGUSER", Client),
    ("password", "PGPASSWORD", Own),
    ("passfile", "PGPASSFILE", Own),
    ("options", "PGOPTIONS", Client),
    ("application_name", "PGAPPNAME", Client),
    ("fallback_application_name", "", Own),
    ("connect_timeout", "PGCONNECT_TIMEOUT", Client),
    ("channel_binding", "PGCHANNELBINDING", Client),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", Client),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", Client),
    ("keepalives", "", Client),
    ("keepalives_idle", "", Client),
    ("keepalives_interval", "", Client),
    ("keepalives_count", "", Client),
    ("keepalives_retries", "", Client),
    ("tcp_user_timeout", "", Client),
    ("client_encoding", "", Only(&["UTF8", "utf8", "UTF-8", "utf-8", "auto"])),
    ("sslmode", "PGSSLMODE", Only(&["disable", "allow", "prefer", "require", "verify-ca", "verify-full"])),
    ("sslnegotiation", "PGSSLNEGOTIATION", Client),
    ("sslrootcert", "PGSSLROOTCERT", Own),
    ("sslcert", "PGSSLCERT", Own),
    ("sslkey", "PGSSLKEY", Own),
    ("sslcertmode", "PGSSLCERTMODE", Only(&["disable", "allow"])),
    ("sslsni", "PGSSLSNI", Only(&["0", "1"])),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", Only(TLS_VERSIONS)),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", Only(&["TLSv1.2", "TLSv1.3"])),
    ("min_protocol_version", "PGMINPROTOCOLVERSION", Only(&["3.0"])),
    ("gssencmode", "PGGSSENCMODE", Only(&["disable", "prefer"])),
    ("requiressl", "PGREQUIRESSL", Only(&["0"])),
    ("max_protocol_version", "PGMAXPROTOCOLVERSION", Ignored),
    ("sslcompression", "PGSSLCOMPRESSION", Ignored),
    ("krbsrvname", "PGKRBSRVNAME", Ignored),
    ("gsslib", "PGGSSLIB", Ignored),
    ("gssdelegation", "PGGSSDELEGATION", Ignored),
    ("service", "PGSERVICE", Only(&[])),
    ("require_auth", "PGREQUIREAUTH", Only(&[])),
    ("requirepeer", "PGREQUIREPEER", Only(&[])),
    ("sslcrl", "PGSSLCRL", Only(&[])),
    ("sslcrldir", "PGSSLCRLDIR", Only(&[])),
    ("sslpassword", "", Only(&[])),
    ("replication", "", Only(&[])),
];

pub(super) struct Parameters {
    /// A password may be any bytes, so values aren't kept as text.
    values: BTreeMap<String, Vec<u8>>,
    /// The variables that values came from, by parameter.
    variables: BTreeMap<&'static str, &'static str>,
}

impl Parameters {
    /// A parameter that the URL leaves out comes from its variable. An empty value counts as left out.
    pub fn read(url: &str) -> Result<Self, String> {
        let mut this = Self { values: super::url::parameters(url)?, variables: BTreeMap::new() };
        if let Some(key) = this.values.keys().find(|key| KNOWN.iter().all(|(known, ..)| known != key)) {
            return Err(format!("unknown option `{}`", abridge(key)));
        }
        for (key, variable, support) in KNOWN {
            if !variable.is_empty()
                && !this.values.contains_key(*key)
                && let Some(value) = std::env::var_os(variable).filter(|value| !value.is_empty())
            {
                this.values.insert((*key).to_owned(), value.into_encoded_bytes());
                this.variables.insert(key, variable);
            }
            if this.values.contains_key(*key) && *key != "password" {
                this.check(key, support)?;
            }
        }
        Ok(this)
    }

    fn check(&self, key: &str, support: &Support) -> Result<(), String> {
        let source = self.source(key);
        let value = self.get(key).ok_or_else(|| format!("{source} isn't UTF-8"))?;
        match support {
            Only([]) => Err(format!("{source} isn't supported")),
            Only(values) if !values.contains(&value) => {
                Err(format!("{source} can't be `{}`; it takes {}", abridge(value), list(*values, "or")))
            }
            Client if assignment(key, value).parse::<Config>().is_err() => {
                Err(format!("{source} can't be `{}`", abridge(value)))
            }
            Client | Own | Ignored | Only(_) => Ok(()),
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.values.get(key)?).ok()
    }

    pub fn password(&self) -> Option<&[u8]> {
        self.values.get("password").map(Vec::as_slice)
    }

    /// Names a parameter as the user gave it, for a message.
    pub fn source(&self, key: &str) -> String {
        format!("`{}`", self.variables.get(key).unwrap_or(&key))
    }

    /// Returns the parameters that the client library implements, in its own type.
    pub fn config(&self) -> Result<Config, String> {
        let keys = KNOWN.iter().filter(|(.., support)| matches!(support, Client));
        let assignments: String =
            keys.filter_map(|(key, ..)| Some(assignment(key, self.get(key)?))).collect();
        assignments.parse().map_err(|error: tokio_postgres::Error| error.to_string())
    }
}

/// Writes a parameter as the client library reads it. The library has its own name for `keepalives_count`.
fn assignment(key: &str, value: &str) -> String {
    let key = if key == "keepalives_count" { "keepalives_retries" } else { key };
    format!("{key}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"))
}

/// Returns a file in the folder where libpq looks by default, if the file exists.
pub(super) fn default_file(on_unix: &str, on_windows: &str) -> Option<PathBuf> {
    let path = if cfg!(windows) {
        PathBuf::from(std::env::var_os("APPDATA")?).join("postgresql").join(on_windows)
    } else {
        std::env::home_dir()?.join(on_unix)
    };
    path.is_file().then_some(path)
}
