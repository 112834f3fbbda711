//! The service's certificate, and the names that it is for.

use std::{io, path::PathBuf, sync::Arc};

use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio_rustls::TlsAcceptor;

use crate::base::{
    calendar::{Span, Timestamp},
    error::SettingsError,
    home::{self, Home},
    secret::sha256_hex,
    toml_file,
};

/// Apple's systems refuse a certificate that lasts over 825 days.
const LIFE_IN_DAYS: i64 = 820;

pub fn certificate(home: &Home) -> PathBuf {
    home.join("tls").join("cert.pem")
}

fn key(home: &Home) -> PathBuf {
    home.join("tls").join("key.pem")
}

fn names_file(home: &Home) -> PathBuf {
    home.join("tls").join("names")
}

/// The host names of the certificate that `service init` made. There are none before that, or if
/// the owner brought their own certificate.
pub fn names(home: &Home) -> Result<Vec<String>, SettingsError> {
    let text = toml_file::read(&names_file(home))
        .map_err(|error| format!("{} {error}", names_file(home).display()))?;
    Ok(text
        .iter()
        .flat_map(|text| text.split_whitespace())
        .map(String::from)
        .collect())
}

/// Makes a self-signed certificate, and returns its fingerprint and its expiry. It is not a CA
/// certificate, so a client that trusts it trusts nothing else.
pub fn create(home: &Home, names: &[String], now: Timestamp) -> io::Result<(String, Timestamp)> {
    let (pair, ends) = (
        KeyPair::generate().map_err(io::Error::other)?,
        now + Span::DAY.times(LIFE_IN_DAYS),
    );
    let mut params = CertificateParams::new(names).map_err(io::Error::other)?;
    params
        .distinguished_name
        .push(DnType::CommonName, "Interlock");
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    (params.not_before, params.not_after) = ((now - Span::DAY).utc(), ends.utc());
    let signed = params.self_signed(&pair).map_err(io::Error::other)?;
    home::replace(&key(home), pair.serialize_pem().as_bytes())?;
    home::replace(&names_file(home), (names.join("\n") + "\n").as_bytes())?;
    home::replace(&certificate(home), signed.pem().as_bytes())?;
    Ok((sha256_hex(signed.der()), ends))
}

pub fn acceptor(home: &Home) -> Result<TlsAcceptor, SettingsError> {
    let unread = |path: PathBuf| move |error| format!("{} cannot be used: {error}", path.display());
    let chain = CertificateDer::pem_file_iter(certificate(home)).and_then(Iterator::collect);
    let chain = chain.map_err(unread(certificate(home)))?;
    let private = PrivateKeyDer::from_pem_file(key(home)).map_err(unread(key(home)))?;
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ))
    .with_safe_default_protocol_versions()
    .and_then(|builder| {
        builder
            .with_no_client_auth()
            .with_single_cert(chain, private)
    })
    .map_err(|error| format!("the certificate and its key cannot be used: {error}"))?;
    Ok(TlsAcceptor::from(Arc::new(config)))
}
