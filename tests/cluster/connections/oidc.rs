//! The `oidc` auth provider.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::{CLUSTER, SECRET, Setup, read_head};

/// A ServiceAccount's token is a JWT that the API server takes, and so serves as an ID token.
static ID_TOKEN: LazyLock<String> = LazyLock::new(|| {
    CLUSTER.kubectl(&["create", "serviceaccount", "person"]);
    CLUSTER.kubectl(&[
        "create",
        "clusterrolebinding",
        "person",
        "--clusterrole=cluster-admin",
        "--serviceaccount=default:person",
    ]);
    CLUSTER.service_account_token("default", "person")
});

/// The issuer answers 503 to this refresh token.
const TOKEN_FOR_AN_OUTAGE: &str = "outage";

/// This issuer takes each refresh token once, as Dex does.
struct Issuer {
    url: String,
    refreshes: AtomicU32,
    /// A public client has no secret, and names itself in the form.
    is_public: bool,
}

impl Issuer {
    fn start(is_public: bool) -> Arc<Self> {
        LazyLock::force(&ID_TOKEN);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let issuer = Arc::new(Self { url, refreshes: 0.into(), is_public });
        let serving = issuer.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let tls = rustls::ServerConnection::new(CLUSTER.certificate().server_config()).unwrap();
                let _ = serving.serve(rustls::StreamOwned::new(tls, socket));
            }
        });
        issuer
    }

    fn refreshes(&self) -> u32 {
        self.refreshes.load(Ordering::SeqCst)
    }

    fn refresh_token(&self) -> String {
        format!("{SECRET}+{}", self.refreshes())
    }

    fn serve(&self, mut client: impl Read + Write) -> io::Result<()> {
        let head = read_head(&mut client)?;
        let length = head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        client.read_exact(&mut body)?;
        let form: HashMap<_, _> = url::form_urlencoded::parse(&body).collect();
        let has = |key: &str, value: &str| form.get(key).is_some_and(|given| given == value);
        let is_client = match self.is_public {
            true => has("client_id", "cli"),
            false => head.contains(&BASE64_STANDARD.encode(format!("cli:{SECRET}%2B"))),
        };
        let (status, reply) = if head.starts_with("GET /.well-known/openid-configuration ") {
            (200, json!({"token_endpoint": format!("{}/token", self.url)}))
        } else if has("refresh_token", TOKEN_FOR_AN_OUTAGE) {
            (503, json!({}))
        } else if is_client && has("grant_type", "refresh_token") && has("refresh_token", &self.refresh_token()) {
            self.refreshes.fetch_add(1, Ordering::SeqCst);
            (200, json!({"access_token": "unused", "id_token": *ID_TOKEN, "refresh_token": self.refresh_token()}))
        } else {
            (400, json!({"error": "invalid_grant", "error_description": form.get("refresh_token")}))
        };
        let (reply, headers) = (reply.to_string(), "Connection: close\r\nContent-Type: application/json");
        client.write_all(
            format!("HTTP/1.1 {status} \r\n{headers}\r\nContent-Length: {}\r\n\r\n{reply}", reply.len()).as_bytes(),
        )
    }

    /// Returns a kubeconfig for this issuer, with an ID token that has expired.
    fn setup(&self, changes: Value) -> Setup {
        let mut config = json!({
            "idp-issuer-url": self.url, "idp-certificate-authority-data": BASE64_STANDARD.encode(&CLUSTER.certificate().pem),
            "client-id": "cli", "id-token": expired(), "refresh-token": self.refresh_token(),
        });
        if !self.is_public {
            config["client-secret"] = json!(format!("{SECRET}+"));
        }
        json_patch::merge(&mut config, &changes);
        Setup::as_user(json!({"auth-provider": {"name": "oidc", "config": config}}))
    }
}

fn expired() -> String {
    format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#))
}

#[test]
fn an_id_token_is_refreshed_in_turn_with_kubectl_and_neither_logs_the_other_out() {
    for is_public in [false, true] {
        let issuer = Issuer::start(is_public);
        let setup = issuer.setup(json!({}));
        for (turn, command) in (1..).zip([Setup::ours, Setup::kubectl, Setup::ours]) {
            command(&setup).success();
            setup.works();
            assert_eq!(issuer.refreshes(), turn);
            setup.folder.write("kubeconfig", setup.read("kubeconfig").replace(&*ID_TOKEN, &expired()));
        }
    }
}

#[test]
fn saving_the_tokens_keeps_the_kubeconfigs_link_mode_and_other_settings() {
    let issuer = Issuer::start(false);
    let setup = issuer.setup(json!({"id-token": null}));
    let mut expected = testbed::yaml(&setup.read("kubeconfig"));
    expected["users"].as_array_mut().unwrap().push(json!({"name": "yes", "user": {"token": "0123", "future": 1}}));
    let target = setup.folder.write("target", expected.to_string());
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    fs::remove_file(setup.kubeconfig()).unwrap();
    std::os::unix::fs::symlink(&target, setup.kubeconfig()).unwrap();

    setup.ours().success();
    let tokens = json!({"id-token": *ID_TOKEN, "refresh-token": issuer.refresh_token()});
    json_patch::merge(&mut expected["users"][0]["user"]["auth-provider"]["config"], &tokens);
    assert_eq!(testbed::yaml(&setup.read("target")), expected);
    assert!(setup.kubeconfig().is_symlink());
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    setup.kubectl().success();
}

#[test]
fn tokens_that_cannot_be_saved_are_used_with_a_warning() {
    let setup = Issuer::start(false).setup(json!({})).file("kubeconfig.lock", "");
    let (before, output) = (setup.read("kubeconfig"), setup.ours());
    assert!(output.ok() && output.stderr.contains("cannot save the new tokens"), "{output:?}");
    assert_eq!([setup.read("kubeconfig"), setup.read("kubeconfig.lock")], [before, String::new()]);
}

#[test]
fn a_refresh_that_fails_names_the_setting_and_shows_no_token() {
    let issuer = Issuer::start(false);
    issuer.setup(json!({"refresh-token": SECRET})).fails("the issuer refused refresh-token");
    issuer.setup(json!({"refresh-token": TOKEN_FOR_AN_OUTAGE})).fails("the issuer is unavailable (503");
    issuer.setup(json!({"refresh-token": null})).fails("refresh-token is missing");
    issuer.setup(json!({"idp-certificate-authority-data": null})).fails("idp-certificate-authority");
    issuer
        .setup(json!({"idp-issuer-url": format!("{}/other", issuer.url)}))
        .fails("idp-issuer-url names no token_endpoint");
    issuer.setup(json!({"id-token": SECRET})).fails("id-token is no JWT");
    Setup::as_user(json!({"auth-provider": {"name": "azure"}})).fails("the auth-provider \"azure\" is not supported");
}
