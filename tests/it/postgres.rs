//! A PostgreSQL server of a test's own, on loopback, and a way to run one test on both stores.
//!
//! `OUTWEIGH_POSTGRES` names the folder that has `initdb`, and `OUTWEIGH_PGBOUNCER` the one that has
//! `pgbouncer`. Without them these tests say that they are skipped.

use std::cell::RefCell;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::rc::Rc;

use tempfile::TempDir;

use crate::real_data::outside;
use crate::served::eventually;

thread_local! {
    static CURRENT: RefCell<Option<Rc<Cluster>>> = const { RefCell::new(None) };
}

pub struct Cluster {
    programs: PathBuf,
    folder: TempDir,
    pub port: u16,
    /// A pgbouncer in front of the server, and its port.
    pooler: Option<(Child, u16)>,
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Cluster {
    pub fn new() -> Self {
        let programs = outside("OUTWEIGH_POSTGRES", "initdb").parent().unwrap().to_owned();
        let cluster =
            Self { programs, folder: tempfile::tempdir().unwrap(), port: free_port(), pooler: None };
        cluster.run(
            "initdb",
            &["--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C"],
        );
        cluster.start();
        cluster
    }

    /// Starts a server behind pgbouncer in transaction mode. Each database has this many sessions, which
    /// take transactions in turn.
    pub fn pooled(sessions: usize) -> Self {
        let (program, mut cluster, port) =
            (outside("OUTWEIGH_PGBOUNCER", "pgbouncer"), Self::new(), free_port());
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={} user=test\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n\
             default_pool_size = {sessions}\nmin_pool_size = {sessions}\nserver_round_robin = 1\n",
            cluster.port
        );
        cluster.write("pgbouncer.ini", &settings);
        let child = cluster.command(program, &["pgbouncer.ini"]).stderr(Stdio::null()).spawn().unwrap();
        cluster.pooler = Some((child, port));
        eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        cluster
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file that only the server's user can read, as PostgreSQL requires of a key.
    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder().join(name);
        std::fs::write(&path, text).unwrap();
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
            chown(&path, Some(self.folder().metadata().unwrap().uid()), None).unwrap();
            std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
        }
    }

    fn command(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.args(arguments).current_dir(self.folder.path()).env("PGDATA", "data");
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            use std::os::unix::process::CommandExt;
            // PostgreSQL refuses to run as root.
            const NOBODY: u32 = 65534;
            if [0, NOBODY].contains(&self.folder.path().metadata().unwrap().uid()) {
                std::os::unix::fs::chown(self.folder.path(), Some(NOBODY), None).unwrap();
                command.uid(NOBODY);
            }
        }
        command
    }

    fn run(&self, program: &str, arguments: &[&str]) -> String {
        let output = self.command(program, arguments).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub fn start(&self) {
        let options = format!("-p {} -h 127.0.0.1 -k '{}' -c fsync=off", self.port, self.folder().display());
        self.run("pg_ctl", &["start", "--wait", "--log=log", "--options", &options]);
    }

    pub fn stop(&self) {
        self.run("pg_ctl", &["stop", "--mode=fast"]);
    }

    /// Returns the rows, with `|` between their columns.
    pub fn sql(&self, url: &str, statement: &str) -> String {
        self.run("psql", &["--no-psqlrc", "--tuples-only", "--no-align", "--command", statement, url])
    }

    /// Returns the URL of an empty database, through the pooler if there is one.
    pub fn database(&self) -> String {
        let port = self.pooler.as_ref().map_or(self.port, |(_, port)| *port);
        let (server, name) = (format!("postgres://test:sesame@127.0.0.1:{port}"), fastrand::u64(..));
        self.sql(&format!("{server}/postgres"), &format!("CREATE DATABASE d{name}"));
        format!("{server}/d{name}")
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Some((pooler, _)) = &mut self.pooler {
            drop((pooler.kill(), pooler.wait()));
        }
        drop(self.command("pg_ctl", &["stop", "--mode=immediate"]).output());
    }
}

/// A new database, if this test is running on PostgreSQL.
pub fn database() -> Option<String> {
    CURRENT.with_borrow(|cluster| cluster.as_ref().map(|cluster| cluster.database()))
}

/// The server that this test is running on, if any.
pub fn current() -> Option<Rc<Cluster>> {
    CURRENT.with_borrow(Clone::clone)
}

pub fn run_on(cluster: Cluster, test: fn()) {
    CURRENT.set(Some(Rc::new(cluster)));
    let result = std::panic::catch_unwind(test);
    CURRENT.take();
    result.unwrap();
}

/// Runs these tests again, with a database in place of each project's `s.db`, directly and through pgbouncer.
macro_rules! also_on_postgres {
    ($($test:ident,)*) => {
        mod on_postgres {
            $(#[test]
            #[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
            fn $test() {
                $crate::postgres::run_on($crate::postgres::Cluster::new(), super::$test);
            })*
        }

        mod through_pgbouncer {
            $(#[test]
            #[cfg_attr(not(all(has_postgres, has_pgbouncer)), ignore = "needs OUTWEIGH_POSTGRES and OUTWEIGH_PGBOUNCER")]
            fn $test() {
                $crate::postgres::run_on($crate::postgres::Cluster::pooled(3), super::$test);
            })*
        }
    };
}
pub(crate) use also_on_postgres;

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn a_database_that_cannot_be_used_is_refused_without_showing_the_password() {
    let cluster = Cluster::new();
    let (project, url) = (crate::support::Project::new("", ""), cluster.database());
    let refused = |command: &str, url: &str, cause: &str| {
        assert!(
            !project.run(&format!("{command} --store {url}"), "{}").failed_with(cause).err.contains("sesame")
        );
    };
    refused("log", &url, "the database holds no Outweigh store");
    refused("log", &format!("{url}x"), "does not exist");
    refused("log", &format!("{url}?sslmode=require"), "server does not support TLS");
    refused("log", &format!("{url}?sslmode=verify-full"), "server does not support TLS");
    cluster.sql(&url, "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
    refused("log", &format!("{}/latin", url.rsplit_once('/').unwrap().0), "its encoding is LATIN1");
    refused("log", &format!("{url}?colour=red"), "unknown option `colour`");
    project.run(&format!("decide policy.yaml --store {url}"), "{}").succeeded();
    cluster.sql(&url, "UPDATE outweigh_facts SET value = '99' WHERE name = 'format'");
    refused("decide policy.yaml", &url, "it has format 99, from a newer Outweigh");
    cluster.stop();
    refused("decide policy.yaml", &url, "error connecting to server");
}
