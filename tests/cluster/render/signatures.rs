//! Signed commits and tags, made with the real ssh-keygen and gpg.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use testbed::{KeyPair, Keyring, tool};

use super::{CANARY, REMOTES, config_map, git, git_at, url};

/// Makes a repository whose user signs with a new SSH key, and returns that key's line for `allowed_signers`.
fn sign_with_ssh(name: &str) -> String {
    let key = KeyPair::generate();
    let path = REMOTES.write("keys", &[(name, &key.private)]).join(name);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    REMOTES.commit(name, &[("a.yaml", &config_map("a"))]);
    REMOTES.git(name, &["config", "gpg.format", "ssh"]);
    REMOTES.git(name, &["config", "gpg.ssh.program", tool("ssh-keygen").to_str().unwrap()]);
    REMOTES.git(name, &["config", "user.signingKey", path.to_str().unwrap()]);
    format!("dev@example.com {}", key.public)
}

#[test]
fn a_commit_needs_the_signature_of_an_allowed_ssh_key() {
    let signer = sign_with_ssh("ssh-signed");
    let by = |signers: &str| git("ssh-signed").signed_by(json!({"allowed_signers": signers}));
    // The checkout in the cache lets nothing pass.
    assert_eq!(git("ssh-signed").text(), config_map("a"));
    by(&signer).fails(&format!("the commit {} is not signed", git("ssh-signed").revision()));

    REMOTES.git("ssh-signed", &["commit", "--amend", "--no-edit", "-S"]);
    let saved_on_windows = by(&format!("\u{feff}{}", signer.replace('\n', "\r\n")));
    assert_eq!(saved_on_windows.text(), config_map("a"));
    let fetches = REMOTES.fetch_count("ssh-signed");
    assert_eq!((saved_on_windows.text(), REMOTES.fetch_count("ssh-signed")), (config_map("a"), fetches));
    by(&format!("dev@example.com {}", KeyPair::generate().public)).fails("which allowed_signers does not allow");
    by(&signer.replacen(' ', " valid-before=\"20200101\" ", 1)).fails("which has expired");
    by(&signer.replacen(' ', " namespaces=\"file\" ", 1)).fails("the commit ");
    by(CANARY).fails("has neither allowed_signers");
    git("ssh-signed").signed_by(json!({})).fails("has neither allowed_signers");

    let altered = REMOTES.git("ssh-signed", &["cat-file", "commit", "HEAD"]) + " and more\n";
    REMOTES.write("ssh-signed.git", &[("altered", &altered)]);
    let forged = REMOTES.git("ssh-signed", &["hash-object", "-w", "-t", "commit", "altered"]);
    REMOTES.git("ssh-signed", &["update-ref", "HEAD", &forged]);
    by(&signer).fails(&format!("the commit {forged} has a signature that is not valid"));
}

#[test]
fn a_signed_tag_counts_only_under_its_own_name_and_for_a_source_that_follows_it() {
    let signers = json!({"allowed_signers": sign_with_ssh("tagged")});
    REMOTES.git("tagged", &["config", "uploadpack.allowFilter", "true"]);
    let at = |at| git_at(&format!("{}/tagged.git", REMOTES.url), at).signed_by(signers.clone());
    REMOTES.git("tagged", &["tag", "--sign", "--message=release", "v1.0.0"]);
    assert_eq!(at(json!({"Tag": "v1.0.0"})).text(), config_map("a"));
    assert_eq!(at(json!({"Semver": "1.x"})).text(), config_map("a"));
    at(json!("Head")).fails("is not signed");

    REMOTES.git("tagged", &["update-ref", "refs/tags/v2.0.0", "refs/tags/v1.0.0"]);
    at(json!({"Semver": "*"})).fails("the tag v2.0.0 was made under another name");
    REMOTES.git("tagged", &["tag", "light"]);
    at(json!({"Tag": "light"})).fails("the tag light is not signed");
    REMOTES.git("tagged", &["tag", "--force", "--annotate", "--message=release", "light"]);
    at(json!({"Tag": "light"})).fails("the tag light is not signed");
    REMOTES.git("tagged", &["tag", "--force", "--sign", "--message=release", "light"]);
    assert_eq!(at(json!({"Tag": "light"})).text(), config_map("a"));

    let unsigned = REMOTES.commit("tagged", &[("a.yaml", &config_map("b"))]);
    let other_commit = at(json!({"Tag": "v1.0.0"})).render_request(json!({"name": unsigned, "pin": ""}));
    git("tagged").renderer.call(other_commit).unwrap_err().assert_permanent("is not signed");
    REMOTES.git("tagged", &["commit", "--amend", "--no-edit", "-S"]);
    REMOTES.git("tagged", &["tag", "v3.0.0"]);
    assert_eq!(at(json!({"Tag": "v3.0.0"})).text(), config_map("b"));
}

#[test]
fn an_openpgp_key_must_be_known_and_neither_expired_nor_revoked() {
    let keyring = Keyring::start();
    let [good, expired] = [("good", "never"), ("expired", "1y")].map(|(name, time)| keyring.generate(name, time));
    REMOTES.commit("pgp-signed", &[("a.yaml", &config_map("a"))]);
    REMOTES.git("pgp-signed", &["config", "gpg.program", keyring.program.to_str().unwrap()]);
    let sign = |key: &str| REMOTES.git("pgp-signed", &["commit", "--amend", "--no-edit", &format!("-S{key}")]);
    let by = |keys: &str| git("pgp-signed").signed_by(json!({"team.asc": keys}));
    let both = keyring.export(&expired) + &keyring.export(&good);

    sign(&expired);
    by(&both).fails("which has expired");
    REMOTES.git("pgp-signed", &["tag", "--local-user", &good, "--message=release", "v1"]);
    assert_eq!(by(&both).with("/remote/location/Git/at", json!({"Tag": "v1"})).text(), config_map("a"));
    sign(&good);
    assert_eq!(by(&both.replace('\n', "\r\n")).text(), config_map("a"));
    by(&keyring.export(&expired)).fails("which is not in the Secret");
    by(&format!("-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n{CANARY}")).fails("team.asc is not a key that gpg can read");
    keyring.revoke(&good);
    by(&(both + &keyring.export(&good))).fails("which is revoked");
}

#[test]
fn a_file_at_a_url_cannot_be_verified() {
    REMOTES.write("unverifiable", &[("a.yaml", &config_map("a"))]);
    url("unverifiable/a.yaml").signed_by(json!({})).fails("verify is for git, oci, and a chart in an oci://");
}
