//! Certificates for tests of TLS, made by the `openssl` command in a project's folder.

use std::process::Command;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::support::Project;

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

impl Project {
    pub fn openssl(&self, arguments: &str) {
        let mut command = Command::new("openssl");
        let output = command.args(arguments.split_whitespace()).current_dir(self.path("")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// Writes `NAME.crt` and `NAME.key` for a self-signed authority, which is also valid for 127.0.0.1.
    pub fn authority(&self, name: &str) {
        self.openssl(&format!(
            "req -x509 {NEW_KEY} -subj /CN={name} -keyout {name}.key -out {name}.crt \
             -addext subjectAltName=IP:127.0.0.1"
        ));
    }

    /// Writes `NAME.crt` and `NAME.key`, signed by the authority `root`, for a host such as `DNS:db.invalid`.
    pub fn certificate(&self, name: &str, host: &str) {
        self.openssl(&format!(
            "req -x509 {NEW_KEY} -subj /CN={name} -keyout {name}.key -out {name}.crt -CA root.crt -CAkey root.key \
             -addext subjectAltName={host} -addext basicConstraints=CA:FALSE"
        ));
    }

    pub fn server_config(&self, name: &str) -> Arc<ServerConfig> {
        let certificate = CertificateDer::from_pem_file(self.path(&format!("{name}.crt"))).unwrap();
        let key = PrivateKeyDer::from_pem_file(self.path(&format!("{name}.key"))).unwrap();
        #[expect(deprecated, reason = "ring is the only provider that the crate is built with")]
        let builder = ServerConfig::builder();
        Arc::new(builder.with_no_client_auth().with_single_cert(vec![certificate], key).unwrap())
    }
}
