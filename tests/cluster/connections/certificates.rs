//! Client certificates, and whom to trust.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::SignatureScheme;
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use serde_json::json;
use testbed::Certificate;

use super::{CLUSTER, SECRET, Setup};

pub static FIRST: LazyLock<Certificate> = LazyLock::new(|| version_1("first"));
/// This certificate's user is the one whose requests the audit log records.
pub static SECOND: LazyLock<Certificate> = LazyLock::new(|| version_1("operator"));

fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let length = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, low @ ..128] => vec![low],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [vec![tag], length, content].concat()
}

/// Makes an administrator's self-signed certificate in X.509 v1. `openssl x509 -req` wrote that version until 3.2, and
/// rcgen cannot write it.
fn version_1(user: &str) -> Certificate {
    let key_pem = Certificate::new(&[]).key_pem;
    let key = PrivateKeyDer::from_pem_slice(key_pem.as_bytes()).unwrap();
    let key = rustls::crypto::ring::sign::any_ecdsa_type(&key).unwrap();
    let sequence = |parts: &[&[u8]]| der(0x30, parts);
    let attribute = |id, text: &str| der(0x31, &[&sequence(&[&[6, 3, 0x55, 4, id], &der(0x0c, &[text.as_bytes()])])]);
    let name = sequence(&[&attribute(10, "system:masters"), &attribute(3, user)]);
    let ecdsa_with_sha384 = sequence(&[&[6, 8, 0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, 3]]);
    let validity = sequence(&[&der(0x17, &[b"200101000000Z"]), &der(0x18, &[b"99991231235959Z"])]);
    let serial = [2, 1, 1];
    let body = sequence(&[&serial, &ecdsa_with_sha384, &name, &validity, &name, &key.public_key().unwrap()]);
    let signature = key.choose_scheme(&[SignatureScheme::ECDSA_NISTP384_SHA384]).unwrap().sign(&body).unwrap();
    let encoded = BASE64_STANDARD.encode(sequence(&[&body, &ecdsa_with_sha384, &der(3, &[&[0], &signature])]));
    Certificate { pem: format!("-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n"), key_pem }
}

fn in_files(pem: &str, key: &str) -> Setup {
    Setup::as_user(json!({"client-certificate": "crt", "client-key": "key"})).file("crt", pem).file("key", key)
}

#[test]
fn a_version_1_client_certificate_works_from_files_and_inline() {
    in_files(&FIRST.pem, &FIRST.key_pem).works();
    in_files(&FIRST.pem.replace('\n', "\r\n"), &FIRST.key_pem.replace('\n', "\r\n")).works();
    let [certificate, mut key] = [&FIRST.pem, &FIRST.key_pem].map(|pem| BASE64_STANDARD.encode(pem));
    key.insert(76, '\n');
    Setup::as_user(json!({"client-certificate-data": certificate, "client-key-data": key})).works();
}

#[test]
fn a_certificate_or_key_that_is_of_no_use_is_named() {
    in_files(&FIRST.pem, &SECOND.key_pem).fails("client-key is not the key of client-certificate");
    in_files(&FIRST.pem, SECRET).fails("client-key must be an unencrypted key");
    in_files(SECRET, &FIRST.key_pem).fails("client-certificate holds no certificate");
    let pasted = json!({"client-certificate": "ca.crt", "client-key": SECRET});
    Setup::as_user(pasted).fails("cannot read the file that client-key names");
}

#[test]
fn a_server_is_trusted_as_the_kubeconfig_says() {
    let stranger = Certificate::new(&[]).pem;
    Setup::as_admin(json!({})).file("ca.crt", &stranger).fails("certificate-authority");
    Setup::as_admin(json!({})).file("ca.crt", stranger + &CLUSTER.certificate().pem).works();
    Setup::as_admin(json!({"certificate-authority": null})).fails("certificate-authority");
    Setup::as_admin(json!({"certificate-authority": null, "insecure-skip-tls-verify": true})).works();
    Setup::as_admin(json!({"tls-server-name": "other.example.com"})).fails("tls-server-name");
}
