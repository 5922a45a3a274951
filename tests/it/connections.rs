//! Connecting to PostgreSQL: settings, TLS and connection poolers.

use serde_json::json;

use crate::postgres::Cluster;
use crate::support::{Project, Ran, assert_has};

impl Project {
    fn connect(&self, variables: &[(&str, &str)], url: &str) -> Ran {
        self.write("state.json", "{}")
            .run_with(variables, &format!("decide policy.yaml state.json --store {url}"))
    }
}

impl Cluster {
    /// Restarts the server with these lines as its `pg_hba.conf`, and with the certificate `NAME.crt`.
    fn restart_with_tls(&self, project: &Project, name: &str, access: &str) {
        self.write("data/server.crt", &project.read(&format!("{name}.crt")));
        self.write("data/server.key", &project.read(&format!("{name}.key")));
        self.write("data/root.crt", &project.read("root.crt"));
        self.write("data/postgresql.auto.conf", "ssl = on\nssl_ca_file = 'root.crt'\n");
        self.restart_with(access);
    }

    fn restart_with(&self, access: &str) {
        self.write("data/pg_hba.conf", access);
        self.stop();
        self.start();
    }
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn variables_fill_in_what_the_url_leaves_out() {
    let cluster = Cluster::new();
    let (project, url, port) = (Project::new("", ""), cluster.database(), cluster.port.to_string());
    cluster.sql(&url, "CREATE ROLE \"ana@x\" LOGIN SUPERUSER; CREATE SCHEMA mine");
    let database = url.rsplit('/').next().unwrap();
    let variables = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", &port),
        ("PGUSER", "ana@x"),
        ("PGDATABASE", database),
        ("PGOPTIONS", "-c search_path=mine"),
    ];
    project.connect(&variables, "postgres://").succeeded();
    project.connect(&variables, "postgresql://127.0.0.1").succeeded();
    project.connect(&variables, &format!("{url}?options=-c%20search_path%3Dpublic")).succeeded();
    let owners = "SELECT schemaname, tableowner FROM pg_tables WHERE tablename = 'outweigh_facts' ORDER BY 1";
    assert_eq!(cluster.sql(&url, owners), "mine|ana@x\npublic|test");

    let folder = cluster.folder().display();
    for url in [
        format!("postgres:///{database}?host={folder}&port={port}&user=ana@x&sslmode=require"),
        format!("postgres://test@/{database}?hostaddr=127.0.0.1&port={port}&keepalives_count=3"),
        format!("postgres://test@/{database}?host={folder}/absent,127.0.0.1&port={port}&connect_timeout=0"),
    ] {
        project.connect(&[], &url).succeeded();
    }
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn a_password_comes_from_the_url_or_the_variable_or_the_password_file() {
    let cluster = Cluster::new();
    let (project, url) = (Project::new("", ""), cluster.database());
    cluster.sql(&url, "ALTER ROLE test PASSWORD 'a:b/c@d'");
    cluster.restart_with("host all all 127.0.0.1/32 scram-sha-256");
    let bare = url.replace(":sesame", "");
    project.connect(&[], &url.replace("sesame", "a%3Ab%2Fc%40d")).succeeded();
    project.connect(&[], &url.replace("sesame", "a:b/c@d")).succeeded();
    project.connect(&[("PGPASSWORD", "a:b/c@d")], &bare).succeeded();
    project.connect(&[("PGPASSWORD", "a:b/c@d")], &url).failed_with("password authentication failed");
    project.connect(&[], &bare).failed_with("password missing");

    cluster.write(
        ".pgpass",
        &format!("# Mine\n*:*:*:other:wrong\n127.0.0.1:{}:*:test:a\\:b/c@d\n", cluster.port),
    );
    let file = cluster.folder().join(".pgpass");
    project.connect(&[("PGPASSFILE", file.to_str().unwrap())], &bare).succeeded();
    project.connect(&[("HOME", cluster.folder().to_str().unwrap())], &bare).succeeded();
}

#[test]
fn a_setting_that_cannot_be_followed_is_refused_by_name() {
    // The socket's folder doesn't exist, so no case can reach a server.
    let project = Project::new("", "");
    let url = format!("postgres://me:sesame@/db?host={}", project.path("absent").display());
    for (variable, query, cause) in [
        (("PGSERVICE", "main"), "", "`PGSERVICE` isn't supported"),
        (("PGSSLMODE", "on"), "", "`PGSSLMODE` can't be `on`"),
        (("PGGSSENCMODE", "require"), "", "`PGGSSENCMODE` can't be `require`"),
        (("PGCONNECT_TIMEOUT", "soon"), "", "`PGCONNECT_TIMEOUT` can't be `soon`"),
        (("PGPORT", "70000"), "", "`PGPORT` isn't a port number"),
        (("PGSSLROOTCERT", "absent.crt"), "", "`absent.crt`, for `PGSSLROOTCERT`"),
        (("PGSSLROOTCERT", "system"), "&sslmode=require", "needs an `sslmode` of `verify-full`"),
        (("PGUSER", ""), "&sslpassword=sesame", "`sslpassword` isn't supported"),
        (("PGUSER", ""), "&sslcrl=list.crl", "`sslcrl` isn't supported"),
        (("PGUSER", ""), "&sslnegotiation=direct", "needs an `sslmode` of `require`"),
        (("PGUSER", ""), "&port=1,2", "one for each host"),
        (("PGUSER", ""), "&sslmode", "has no `=`"),
    ] {
        assert!(
            !project.connect(&[variable], &format!("{url}{query}")).failed_with(cause).err.contains("sesame")
        );
    }
    project.connect(&[], "postgres:///db").failed_with("it names no host");
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn each_sslmode_connects_where_libpq_does() {
    let cluster = Cluster::new();
    let (project, url) = (Project::new("", ""), cluster.database());
    ["root", "other"].into_iter().for_each(|name| project.authority(name));
    project.certificate("right", "IP:127.0.0.1");
    project.certificate("wrong", "DNS:db.invalid");
    // This is the recipe in PostgreSQL's manual, whose certificate has no extensions.
    project.openssl("req -new -nodes -subj /CN=plain -keyout plain.key -out plain.csr");
    project.openssl("x509 -req -in plain.csr -CA root.crt -CAkey root.key -CAcreateserial -out plain.crt");

    let modes = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
    for (certificate, kind, root, working) in [
        ("right", "hostssl", "root.crt", &modes[1..]),
        ("wrong", "hostssl", "root.crt", &modes[1..5]),
        ("root", "hostssl", "root.crt", &modes[1..]),
        ("right", "hostssl", "other.crt", &[][..]),
        ("other", "hostssl", "root.crt", &[][..]),
        ("right", "host", "other.crt", &modes[..3]),
        ("wrong", "hostssl", "", &modes[1..4]),
        ("plain", "hostssl", "", &modes[1..4]),
        ("right", "hostnossl", "root.crt", &modes[..3]),
    ] {
        cluster.restart_with_tls(&project, certificate, &format!("{kind} all all 127.0.0.1/32 trust"));
        let ours = |mode: &&str| {
            project.connect(&[("PGSSLROOTCERT", root)], &format!("{url}?sslmode={mode}")).code == Some(0)
        };
        let libpqs = |mode: &&str| {
            let mut psql = std::process::Command::new(crate::real_data::outside("OUTWEIGH_POSTGRES", "psql"));
            psql.env_clear()
                .env("HOME", project.path(""))
                .env("PGSSLROOTCERT", root)
                .current_dir(project.path(""));
            psql.args(["--command=SELECT", &format!("{url}?sslmode={mode}")])
                .output()
                .unwrap()
                .status
                .success()
        };
        let case = format!("{certificate}, {kind}, {root}");
        assert_eq!(modes.into_iter().filter(ours).collect::<Vec<_>>(), working, "{case}");
        assert_eq!(modes.into_iter().filter(libpqs).collect::<Vec<_>>(), working, "libpq: {case}");
    }
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn roots_and_client_certificates_are_found_where_libpq_looks() {
    let cluster = Cluster::new();
    let (project, url) = (Project::new("", ""), cluster.database());
    ["root", "other"].into_iter().for_each(|name| project.authority(name));
    project.certificate("test", "IP:127.0.0.1");
    cluster.restart_with_tls(&project, "test", "hostssl all all 127.0.0.1/32 cert");
    let certified = format!("{url}?sslcert=test.crt&sslkey=test.key");
    project.connect(&[], &url).failed_with("requires a valid client certificate");
    project.connect(&[], &format!("{certified}&ssl_max_protocol_version=TLSv1.2")).succeeded();
    for query in ["sslrootcert=system", "sslmode=verify-full"] {
        project.connect(&[("SSL_CERT_FILE", "root.crt")], &format!("{certified}&{query}")).succeeded();
        project
            .connect(&[("SSL_CERT_FILE", "other.crt")], &format!("{certified}&{query}"))
            .failed_with("UnknownIssuer");
    }
    for (name, file) in
        [("postgresql.crt", "test.crt"), ("postgresql.key", "test.key"), ("root.crt", "other.crt")]
    {
        project.write(&format!(".postgresql/{name}"), project.read(file));
    }
    project.connect(&[("PGSSLMODE", "require")], &url).failed_with("UnknownIssuer");
    project.write(".postgresql/root.crt", project.read("root.crt"));
    project.connect(&[("PGSSLMODE", "verify-full")], &url).succeeded();
}

#[test]
#[cfg_attr(not(all(has_pgbouncer, has_postgres)), ignore = "needs OUTWEIGH_PGBOUNCER and OUTWEIGH_POSTGRES")]
fn a_pooled_session_is_left_with_no_setting_lock_or_statement() {
    let cluster = Cluster::pooled(1);
    let (project, url) = (Project::new("", ""), cluster.database());
    let session = "SELECT pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'),
        (SELECT string_agg(name || '=' || setting, ',') FROM pg_settings)";
    let before = cluster.sql(&url, session);
    let start = || project.serve(&format!("--store {url}"));
    let replicas =
        std::thread::scope(|scope| [0, 1].map(|_| scope.spawn(start)).map(|it| it.join().unwrap()));
    for replica in replicas.iter().cycle().take(4) {
        replica.post("decide", json!({"state": {}, "session": "s"}));
    }
    assert_eq!(project.run(&format!("log --store {url}"), "").succeeded().lines().len(), 4);
    assert_eq!(cluster.sql(&url, session), before);
}

#[test]
#[cfg_attr(not(all(has_pgbouncer, has_postgres)), ignore = "needs OUTWEIGH_PGBOUNCER and OUTWEIGH_POSTGRES")]
fn a_write_has_its_settings_on_any_connection_and_prepared_statements_on_a_direct_one() {
    for (cluster, seen) in [(Cluster::new(), "10s|t"), (Cluster::pooled(1), "10s|f")] {
        let (project, url) = (Project::new("", ""), cluster.database());
        project.connect(&[], &url).succeeded();
        cluster.sql(
            &url,
            "CREATE TABLE seen (timeout text, prepared bool);
             CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                INSERT INTO seen SELECT current_setting('lock_timeout'), count(*) > 0 FROM pg_prepared_statements;
                RETURN NULL;
             END $$;
             CREATE TRIGGER note AFTER INSERT ON outweigh_decisions EXECUTE FUNCTION note()",
        );
        project.connect(&[], &url).succeeded();
        assert_has(cluster.sql(&url, "SELECT * FROM seen"), seen);
    }
}
