//! TLS for PostgreSQL, with the checks that libpq makes for each `sslmode`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::version::{TLS12, TLS13};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    SupportedProtocolVersion,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::{Parameters, default_file};

#[derive(Clone)]
pub(super) struct Tls {
    /// The ways to connect, in order.
    pub modes: &'static [SslMode],
    /// Without roots, any certificate is accepted.
    roots: Option<Roots>,
    checks_name: bool,
    /// The client's certificate and its key.
    identity: Option<(File, File)>,
    versions: Vec<&'static SupportedProtocolVersion>,
    sends_name: bool,
}

#[derive(Clone)]
enum Roots {
    System,
    File(File),
}

#[derive(Clone)]
struct File {
    /// The parameter or variable that the file is for, as messages name it.
    source: String,
    path: PathBuf,
}

fn default_tls_file(name: &str) -> Option<PathBuf> {
    default_file(&format!(".postgresql/{name}"), name)
}

impl File {
    fn find(parameters: &Parameters, key: &str, default: &str) -> Option<Self> {
        let path = parameters.get(key).map(PathBuf::from).or_else(|| default_tls_file(default))?;
        Some(Self { source: parameters.source(key), path })
    }

    fn unusable(&self, cause: impl std::fmt::Display) -> String {
        format!("the file `{}`, for {}, can't be used: {cause}", self.path.display(), self.source)
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, String> {
        let all = CertificateDer::pem_file_iter(&self.path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let all = all.map_err(|error| self.unusable(error))?;
        if all.is_empty() { Err(self.unusable("it holds no PEM certificate")) } else { Ok(all) }
    }
}

impl Tls {
    pub fn new(parameters: &Parameters) -> Result<Self, String> {
        let file = File::find(parameters, "sslrootcert", "root.crt");
        let wants_system = file.as_ref().is_some_and(|file| file.path == Path::new("system"));
        let mode = parameters.get("sslmode").unwrap_or(if wants_system { "verify-full" } else { "prefer" });
        if wants_system && mode != "verify-full" {
            let source = parameters.source("sslrootcert");
            return Err(format!("{source} is `system`, which needs an `sslmode` of `verify-full`"));
        }
        let is_enabled = mode != "disable";
        let roots = match file.filter(|_| is_enabled && !wants_system) {
            Some(file) => Some(Roots::File(file)),
            None => mode.starts_with("verify-").then_some(Roots::System),
        };
        if let (Some(Roots::File(_)), Some(list)) = (&roots, default_tls_file("root.crl")) {
            return Err(format!(
                "`sslcrl` isn't supported, so the list in `{}` can't be checked",
                list.display()
            ));
        }
        let certificate = File::find(parameters, "sslcert", "postgresql.crt")
            .filter(|_| is_enabled && parameters.get("sslcertmode") != Some("disable"));
        let with_key = |certificate: File| match File::find(parameters, "sslkey", "postgresql.key") {
            Some(key) => Ok((certificate, key)),
            None => Err(certificate.unusable("it needs its key in `sslkey`")),
        };
        let mut versions = Vec::new();
        versions.extend((parameters.get("ssl_max_protocol_version") != Some("TLSv1.2")).then_some(&TLS13));
        versions.extend((parameters.get("ssl_min_protocol_version") != Some("TLSv1.3")).then_some(&TLS12));
        Ok(Self {
            modes: match mode {
                "disable" => &[SslMode::Disable],
                "allow" => &[SslMode::Disable, SslMode::Require],
                "prefer" => &[SslMode::Prefer, SslMode::Disable],
                _ => &[SslMode::Require],
            },
            // Anyone can get a certificate from a public authority, so it proves nothing without the name.
            checks_name: mode == "verify-full" || matches!(roots, Some(Roots::System)),
            roots,
            identity: certificate.map(with_key).transpose()?,
            versions,
            sends_name: parameters.get("sslsni") != Some("0"),
        })
    }

    /// Reads the files anew for each connection, so that a renewed certificate needs no restart.
    pub fn connector(&self) -> Result<MakeRustlsConnect, String> {
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds in a fraction of aws-lc's time"
        )]
        let provider = crypto::ring::default_provider();
        let verifier = Verifier {
            trusted: self.roots.as_ref().map(Roots::load).transpose()?,
            checks_name: self.checks_name,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(&self.versions)
            .map_err(|_| "`ssl_min_protocol_version` is above `ssl_max_protocol_version`")?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.identity {
            Some((certificate, key)) => {
                let secret = PrivateKeyDer::from_pem_file(&key.path).map_err(|error| {
                    key.unusable(format_args!("no unencrypted PEM key was read: {error}"))
                })?;
                let config = builder.with_client_auth_cert(certificate.certificates()?, secret);
                config.map_err(|error| certificate.unusable(error))?
            }
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.sends_name;
        // A server refuses `sslnegotiation=direct` unless the client names this protocol.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

impl Roots {
    fn load(&self) -> Result<Trusted, String> {
        let certificates = match self {
            Self::File(file) => file.certificates()?,
            Self::System => {
                let found = rustls_native_certs::load_native_certs();
                match found.errors.first().filter(|_| found.certs.is_empty()) {
                    Some(error) => {
                        return Err(format!("the system's root certificates can't be read: {error}"));
                    }
                    None => found.certs,
                }
            }
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Ok(Trusted { roots, certificates })
    }
}

#[derive(Debug)]
struct Trusted {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

#[derive(Debug)]
struct Verifier {
    trusted: Option<Trusted>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(Trusted { roots, certificates }) = &self.trusted else {
            return Ok(ServerCertVerified::assertion());
        };
        let parsed = ParsedCertificate::try_from(certificate)?;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            roots,
            intermediates,
            now,
            self.algorithms.all,
        ) {
            // `openssl req -x509` marks a self-signed certificate as an authority, which rustls refuses from
            // a server, after it has checked the dates. libpq accepts one that is itself a trusted root.
            Err(Error::InvalidCertificate(CertificateError::Other(cause)))
                if cause.to_string() == "CaUsedAsEndEntity" && certificates.contains(certificate) => {}
            checked => checked?,
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(certificate)?.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Returns a certificate's public key as DER.
///
/// The recipe in PostgreSQL's manual makes X.509 version 1 certificates, which rustls only parses as roots.
/// A root holds its key without the header of the enclosing sequence, so that is put back.
fn public_key(certificate: &CertificateDer<'_>) -> Result<Vec<u8>, Error> {
    let mut store = RootCertStore::empty();
    store.add(certificate.clone())?;
    let key = store.roots.first().ok_or(CertificateError::BadEncoding)?.subject_public_key_info.as_ref();
    let header = match u16::try_from(key.len()).map_err(|_| CertificateError::BadEncoding)?.to_be_bytes() {
        [0, length @ ..0x80] => vec![0x30, length],
        [0, length] => vec![0x30, 0x81, length],
        [high, low] => vec![0x30, 0x82, high, low],
    };
    Ok([&header, key].concat())
}
