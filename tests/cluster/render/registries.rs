//! OCI artifacts.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use testbed::{Remotes, WebResponse};

use super::{CANARY, REMOTES, Source, chart, chart_file, config_map, requests_under, run_directly, source, tar};

pub fn artifact(name: &str, at: Value) -> Source<'static> {
    let registry = REMOTES.registry();
    source(json!({"Oci": {"url": format!("oci://{registry}/{name}"), "at": at}}))
        .allow_only(&[&format!("http://{registry}")])
}

#[test]
fn artifacts_of_flux_and_oras_are_found_by_tag_range_and_digest() {
    let folder = REMOTES.write("artifact", &[("a.yaml", &config_map("a")), ("more/b.yaml", &config_map("b"))]);
    let push = |tag: &str, files: &[&str]| {
        let target = format!("{}/team/shop:{tag}", REMOTES.registry());
        run_directly(&folder, "oras", &[&["push", "--plain-http", &target], files].concat());
    };
    tar(&folder, &["czf", "content", "a.yaml"]);
    push("1.2.0", &["content:application/vnd.cncf.flux.content.v1.tar+gzip"]);
    push("1.10.0", &["a.yaml", "more"]);
    let shop = |at| artifact("team/shop", at);
    assert_eq!(shop(json!({"Tag": "1.2.0"})).text(), config_map("a"));
    assert_eq!(shop(json!({"Semver": "1.x"})).text(), config_map("a") + &config_map("b"));
    assert_eq!(shop(json!({"Digest": shop(json!({"Tag": "1.10.0"})).revision()})).path("more").text(), config_map("b"));
    shop(json!({"Tag": "latest"})).fails("has no tag latest");
    shop(json!({"Tag": "../../other/manifests/1"})).fails("not a valid tag");
    shop(json!({"Semver": "2.x"})).fails("has no version in the range 2.x");
    shop(json!({"Digest": format!("sha256:{}", "0".repeat(64))})).fails("has no digest");
}

#[test]
fn a_chart_comes_from_a_registry() {
    let files =
        [("Chart.yaml", &*chart_file("web", "1.2.0+b7")), ("templates/a.yaml", &config_map("{{ .Release.Name }}"))];
    let (package, repository) =
        (REMOTES.publish_chart("pushed", &files), format!("oci://{}/charts", REMOTES.registry()));
    run_directly(REMOTES.root(), "helm", &["push", "--plain-http", package.to_str().unwrap(), &repository]);
    for version in [None, Some("1.2.0+b7")] {
        let source = chart(&repository, version).allow_only(&[&format!("http://{}", REMOTES.registry())]);
        assert!(source.revision() == "1.2.0+b7" && source.text().contains(&config_map("shop")));
    }
}

/// The real registry has no logins, so a mock in front of it asks for a token.
#[test]
fn a_docker_config_gets_a_token_and_no_credential_follows_a_redirect() {
    let folder = REMOTES.write("guarded", &[("a.yaml", &config_map("a"))]);
    run_directly(&folder, "oras", &["push", "--plain-http", &format!("{}/guarded:v1", REMOTES.registry()), "a.yaml"]);
    REMOTES.write("private-token", &[("grant", r#"{"token": "granted"}"#)]);
    REMOTES.route(|request| {
        request.path.starts_with("/v2/guarded/").then(|| match request.header("authorization") {
            "Bearer granted" if request.path.contains("/blobs/") => {
                WebResponse::new(307, "").with_header("Location", &format!("{}/guarded/a.yaml", REMOTES.secure_url))
            }
            "Bearer granted" => WebResponse::new(307, "")
                .with_header("Location", &format!("http://{}{}", REMOTES.registry(), request.path)),
            _ => WebResponse::new(401, "").with_header(
                "WWW-Authenticate",
                &format!(r#"Bearer realm="{}/private-token/grant",service="s""#, REMOTES.url),
            ),
        })
    });
    let (host, behind) = (REMOTES.url.trim_start_matches("http://"), format!("http://{}", REMOTES.registry()));
    let with = |password: &str| {
        let config =
            json!({"auths": {host: {"auth": BASE64_STANDARD.encode(format!("{}:{password}", Remotes::USERNAME))}}});
        source(json!({"Oci": {"url": format!("oci://{host}/guarded"), "at": {"Tag": "v1"}}}))
            .allow_only(&[&REMOTES.url, &REMOTES.secure_url, &behind])
            .secret(json!({".dockerconfigjson": config.to_string(), "ca.crt": REMOTES.ca}))
    };
    assert_eq!(with(Remotes::PASSWORD).text(), config_map("a"));
    assert_eq!(requests_under("/private-token/")[0].query, "service=s&scope=repository%3Aguarded%3Apull");
    assert_eq!(requests_under("/guarded/")[0].header("authorization"), "");
    with(CANARY).fails("refused the password");
    with(Remotes::PASSWORD).allow_only(&[&REMOTES.url, &behind]).fails("/guarded/a.yaml is not allowed");
    REMOTES.write("guarded", &[("a.yaml", &config_map("swapped"))]);
    with(Remotes::PASSWORD).with("/remote/access/is_trusted", json!(true)).fails_transiently("in place of sha256:");
}

#[test]
fn an_identity_token_is_exchanged_and_an_oci_prefix_covers_a_redirect_on_the_same_server() {
    let layer = format!("sha256:{:x}", Sha256::digest(config_map("a")));
    let manifest = json!({"layers": [{"digest": layer}]}).to_string();
    REMOTES.write("exchanged", &[("manifest", &manifest), ("layer", &config_map("a"))]);
    REMOTES.route(|request| {
        if request.path == "/exchange" {
            let form = format!(
                "service=s&scope=repository%3Aexchanged%3Apull&grant_type=refresh_token&client_id=desiredconfig&\
                 refresh_token={CANARY}"
            );
            let status = if request.method == "POST" && request.body == form.as_bytes() { 200 } else { 401 };
            return Some(WebResponse::new(status, r#"{"access_token": "granted"}"#));
        }
        let file = if request.path.strip_prefix("/v2/exchanged/")?.starts_with("blobs") { "layer" } else { "manifest" };
        Some(match request.header("authorization") {
            "Bearer granted" => WebResponse::new(302, "").with_header("Location", &format!("/exchanged/{file}")),
            _ => WebResponse::new(401, "").with_header("WWW-Authenticate", r#"Bearer realm="/exchange",service="s""#),
        })
    });
    let url = format!("{}/exchanged", REMOTES.secure_url.replace("https", "oci"));
    let with = |token: &str| {
        let config = json!({"auths": {&REMOTES.secure_url: {"identitytoken": token}}});
        source(json!({"Oci": {"url": url, "at": {"Tag": "v1"}}}))
            .allow_only(&[&url])
            .secret(json!({".dockerconfigjson": config.to_string(), "ca.crt": REMOTES.ca}))
    };
    assert_eq!(with(CANARY).text(), config_map("a"));
    with("stale").fails("refused the password or token");
}
