//! The servers that a URL names, and how to connect to each.

use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{LoadBalanceHosts, SslMode, SslNegotiation};

use super::parameters::{Parameters, default_file};
use super::passfile;
use super::tls::Tls;

const DEFAULT_PORT: u16 = 5432;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct Settings {
    /// The store's name in messages, which leaves out the user and the password.
    pub name: String,
    pub application_name: String,
    /// How long each attempt to connect may take.
    pub timeout: Duration,
    pub tls: Tls,
    servers: Vec<Server>,
    is_shuffled: bool,
}

#[derive(Clone)]
pub(super) struct Server {
    pub config: Config,
    /// The ways to connect, in order. `allow` and `prefer` each have a second.
    pub modes: &'static [SslMode],
}

impl Settings {
    pub fn read(url: &str) -> Result<Self, String> {
        let parameters = Parameters::read(url)?;
        let (mut config, tls) = (parameters.config()?, Tls::new(&parameters)?);
        if config.get_ssl_negotiation() == SslNegotiation::Direct && tls.modes != [SslMode::Require] {
            let source = parameters.source("sslnegotiation");
            return Err(format!("{source} is `direct`, which needs an `sslmode` of `require` or stricter"));
        }
        let application_name = (parameters.get("application_name"))
            .or(parameters.get("fallback_application_name"))
            .unwrap_or("outweigh");
        config.application_name(application_name);
        // The client library leaves a timeout of 0 unset, and to libpq it means no limit.
        let unset = if parameters.get("connect_timeout").is_some() { Duration::MAX } else { DEFAULT_TIMEOUT };

        let addresses = addresses(&parameters)?;
        let port = addresses[0].port.map(|port| format!(":{port}")).unwrap_or_default();
        Ok(Self {
            name: format!(
                "postgres://{}{port}/{}",
                addresses[0].host,
                config.get_dbname().unwrap_or_default()
            ),
            application_name: application_name.to_owned(),
            timeout: config.get_connect_timeout().copied().unwrap_or(unset),
            servers: addresses.iter().map(|it| it.server(config.clone(), &parameters, &tls)).collect(),
            is_shuffled: config.get_load_balance_hosts() == LoadBalanceHosts::Random,
            tls,
        })
    }

    /// Returns the servers in the order in which to try them.
    pub fn servers(&self) -> Vec<&Server> {
        let mut servers: Vec<&Server> = self.servers.iter().collect();
        if self.is_shuffled {
            servers.sort_by_cached_key(|_| RandomState::new().hash_one(()));
        }
        servers
    }
}

struct Address<'a> {
    host: &'a str,
    ip: Option<IpAddr>,
    port: Option<u16>,
}

/// Pairs up the lists in `host`, `hostaddr` and `port`. The result is never empty.
fn addresses(parameters: &Parameters) -> Result<Vec<Address<'_>>, String> {
    let [hosts, ips, ports] = ["host", "hostaddr", "port"]
        .map(|key| parameters.get(key).map_or(Vec::new(), |list| list.split(',').map(str::trim).collect()));
    let count = hosts.len().max(ips.len()).max(1);
    if ![0, count].contains(&hosts.len()) || ![0, count].contains(&ips.len()) {
        return Err("`host` and `hostaddr` list different numbers of servers".to_owned());
    }
    if ![0, 1, count].contains(&ports.len()) {
        return Err(format!("{} must have one port, or one for each host", parameters.source("port")));
    }
    let address = |at: usize| {
        let [host, ip, port] = [hosts.get(at), ips.get(at), ports.get(at).or(ports.first())]
            .map(|item| item.copied().filter(|item| !item.is_empty()));
        let invalid = |key: &str, what: &str| format!("{} isn't {what}", parameters.source(key));
        Ok(Address {
            // libpq's default is a folder that is chosen when it is built, so there is none to follow.
            host: host
                .or(ip)
                .ok_or("it names no host; put a host or a socket's folder in the URL or `PGHOST`")?,
            ip: ip.map(str::parse).transpose().map_err(|_| invalid("hostaddr", "an IP address"))?,
            port: port.map(str::parse).transpose().map_err(|_| invalid("port", "a port number"))?,
        })
    };
    (0..count).map(address).collect()
}

impl Address<'_> {
    fn server(&self, mut config: Config, parameters: &Parameters, tls: &Tls) -> Server {
        config.host(self.host).port(self.port.unwrap_or(DEFAULT_PORT));
        if let Some(ip) = self.ip {
            config.hostaddr(ip);
        }
        let password = parameters.password().map(<[u8]>::to_vec);
        if let Some(password) = password.or_else(|| Some(self.saved_password(parameters)?.into_bytes())) {
            config.password(password);
        }
        // libpq ignores `sslmode` on a Unix socket.
        Server { config, modes: if self.is_socket() { &[SslMode::Disable] } else { tls.modes } }
    }

    fn is_socket(&self) -> bool {
        self.ip.is_none() && self.host.starts_with('/')
    }

    fn saved_password(&self, parameters: &Parameters) -> Option<String> {
        let named = parameters.get("passfile").map(PathBuf::from);
        let file = named.or_else(|| default_file(".pgpass", "pgpass.conf"))?;
        let login = std::env::var(if cfg!(windows) { "USERNAME" } else { "USER" }).unwrap_or_default();
        let user = parameters.get("user").unwrap_or(&login);
        let (port, database) = (self.port.unwrap_or(DEFAULT_PORT), parameters.get("dbname").unwrap_or(user));
        let find = |host| passfile::password(&file, [host, &port.to_string(), database, user]);
        find(self.host).or_else(|| self.is_socket().then(|| find("localhost"))?)
    }
}
