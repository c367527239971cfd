//! ID tokens that no real provider would give. The issuer here hands back the code as the token.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use ring::rand::SystemRandom;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use testbed::{Remotes, Visitor, WebResponse};
use url::form_urlencoded;

use super::{CLIENT_ID, SharedView};

fn new_key() -> (EncodingKey, Value) {
    let document = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new()).unwrap();
    let public = BASE64_URL_SAFE_NO_PAD.encode(Ed25519KeyPair::from_pkcs8(document.as_ref()).unwrap().public_key());
    (EncodingKey::from_ed_der(document.as_ref()), json!({"kty": "OKP", "crv": "Ed25519", "x": public}))
}

fn fields(encoded: &[u8]) -> HashMap<String, String> {
    form_urlencoded::parse(encoded).into_owned().collect()
}

fn issuer(public_key: Value) -> Remotes {
    let issuer = Remotes::start();
    let url = issuer.url.clone();
    issuer.route(move |request| {
        let body = match request.path.as_str() {
            "/.well-known/openid-configuration" => json!({
                "issuer": url, "authorization_endpoint": format!("{url}/authorize"),
                "token_endpoint": format!("{url}/token"), "jwks_uri": format!("{url}/keys"),
            }),
            "/keys" => json!({"keys": [{"kty": "unknown"}, {"kty": "oct", "k": "c2hhcmVk"}, public_key]}),
            "/token" => json!({"id_token": fields(&request.body)["code"]}),
            _ => return None,
        };
        Some(WebResponse::new(200, body.to_string()))
    });
    issuer
}

#[test]
fn only_a_token_of_this_issuer_for_this_client_and_this_login_opens_a_session_which_ends_with_it() {
    let (key, public_key) = new_key();
    let issuer = issuer(public_key);
    let shared = SharedView::start(&issuer.url);
    let now = || jiff::Timestamp::now().as_second();
    // Returns the request to the provider, and the address that it would send the browser back to.
    let begin = |visitor: &Visitor, changes: Value, algorithm, key: &EncodingKey| {
        let request = fields(shared.begin_login(visitor, "/").query().unwrap().as_bytes());
        let mut claims = json!({
            "iss": issuer.url, "aud": CLIENT_ID, "sub": "1", "exp": now() + 600,
            "nonce": request["nonce"], "email": "someone@example.com",
        });
        json_patch::merge(&mut claims, &changes);
        let token = jsonwebtoken::encode(&Header::new(algorithm), &claims, key).unwrap();
        (format!("{}?state={}&code={token}", request["redirect_uri"], request["state"]), request)
    };
    let refuses = |changes: Value, algorithm, key: &EncodingKey, cause: &str| {
        let visitor = Visitor::default();
        let reply = visitor.get(&begin(&visitor, changes.clone(), algorithm, key).0);
        assert!(reply.code == 403 && reply.text.contains(cause), "{changes}: {reply:?}");
        assert_eq!(visitor.get(&shared.view.url("/")).code, 303, "{changes}");
    };
    for (changes, cause) in [
        (json!({"aud": "other"}), "another audience"),
        (json!({"aud": null}), "claim aud"),
        (json!({"aud": [CLIENT_ID, "other"], "azp": "other"}), "another client"),
        (json!({"iss": "https://other.example"}), "another issuer"),
        (json!({"exp": now() - 600}), "expired"),
        (json!({"exp": now() - 1}), "expired"),
        (json!({"exp": null}), "claim exp"),
        (json!({"nbf": now() + 600}), "not valid yet"),
        (json!({"nonce": "other"}), "nonce"),
        (json!({"nonce": null}), "nonce"),
        (json!({"email_verified": false}), "not verified"),
    ] {
        refuses(changes, Algorithm::EdDSA, &key, cause);
    }
    refuses(json!({}), Algorithm::EdDSA, &new_key().0, "has signed");
    refuses(json!({}), Algorithm::HS256, &EncodingKey::from_secret(b"shared"), "has signed");

    let visitor = Visitor::default();
    let (callback, request) = begin(&visitor, json!({"exp": now() + 8}), Algorithm::EdDSA, &key);
    assert!(Visitor::default().get(&callback).text.contains("did not begin in this browser"));
    assert_eq!(visitor.get(&callback).header("location"), shared.view.url("/"));
    let redemption = issuer.requests().into_iter().rfind(|request| request.path == "/token").unwrap();
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&fields(&redemption.body)["code_verifier"]));
    assert_eq!(challenge, request["code_challenge"]);
    assert_eq!(redemption.header("authorization"), format!("Basic {}", BASE64_STANDARD.encode("web-view:open-sesame")));

    let updates: Vec<_> = visitor.updates(&shared.view.url("/")).collect();
    assert!(
        updates[0].contains("<h1>Configs") && updates.last().unwrap().contains("You are signed out"),
        "{updates:?}"
    );
    assert_eq!(visitor.get(&shared.view.url("/")).code, 303);
}
