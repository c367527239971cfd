//! Files and archives at a URL, and the limits on what is fetched.

use serde_json::json;
use sha2::{Digest, Sha256};
use testbed::{WebResponse, eventually_eq};

use super::{CANARY, REMOTES, Renderer, chart, chart_file, config_map, git, login, requests_under, source, tar, url};

#[test]
fn a_file_is_downloaded_once_until_it_changes_and_may_be_pinned() {
    REMOTES.write("file", &[("install", &config_map("a"))]);
    let digest = format!("{:x}", Sha256::digest(config_map("a")));
    assert_eq!(
        (url("file/install").text(), url("file/install").revision()),
        (config_map("a"), format!("sha256:{digest}"))
    );
    let is_conditional =
        requests_under("/file/").into_iter().map(|request| !request.header("if-none-match").is_empty());
    assert_eq!(is_conditional.collect::<Vec<_>>(), [false, true]);
    let pinned =
        |digest: &str| source(json!({"Url": {"url": format!("{}/file/install", REMOTES.url), "sha256": digest}}));
    assert_eq!(pinned(&digest.to_uppercase()).text(), config_map("a"));
    pinned(&"0".repeat(64)).fails("and not the given sha256");
    REMOTES.write("file", &[("install", &config_map("b"))]);
    assert_eq!(url("file/install").text(), config_map("b"));
    url(&format!("file/nothing?token={CANARY}")).fails("/file/nothing was not found");
}

#[test]
fn an_archive_comes_over_https_with_a_password() {
    let folder = REMOTES
        .write("private-archive", &[("top/prod/a.yaml", &config_map("a")), ("top/test/b.yaml", &config_map("b"))]);
    std::fs::hard_link(folder.join("top/prod/a.yaml"), folder.join("top/prod/again.yaml")).unwrap();
    tar(&folder, &["czf", "all.tar.gz", "./top"]);
    let archive = source(json!({"Url": {"url": format!("{}/private-archive/all.tar.gz", REMOTES.secure_url)}}));
    archive.clone().secret(login()).fails("is not trusted");
    let mut entries = login();
    entries["ca.crt"] = json!(REMOTES.ca);
    assert_eq!(archive.clone().secret(entries.clone()).path("top/prod").text(), config_map("a").repeat(2));
    entries["password"] = json!(CANARY);
    archive.secret(entries).fails("refused the password");
}

#[test]
fn half_a_download_is_a_failure() {
    let folder = REMOTES.write("half", &[("a.yaml", &config_map("a"))]);
    tar(&folder, &["czf", "whole.tgz", "a.yaml"]);
    let whole = std::fs::read(folder.join("whole.tgz")).unwrap();
    std::fs::write(folder.join("cut.tgz"), &whole[..whole.len() - 6]).unwrap();
    url("half/cut.tgz").fails_transiently("cannot unpack the archive");
    REMOTES.route(|request| {
        (request.path == "/half/a.yaml")
            .then(|| WebResponse::new(200, config_map("a")).with_header("Content-Length", "999"))
    });
    url("half/a.yaml").fails_transiently("broke off");
}

#[test]
fn what_passes_a_limit_is_refused_by_name_and_the_cache_stays_within_its_own() {
    let flags =
        ["--max-download-mib=1", "--max-unpacked-mib=3", "--max-files=20", "--max-output-mib=2", "--max-cache-mib=3"];
    let renderer = Renderer::start(&flags);
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(2 << 20).collect();
    let (blank, names) = ("\n".repeat(5 << 19), (0..21).map(|index| format!("{index}.yaml")).collect::<Vec<_>>());
    for (name, files, cause) in [
        ("limit-download", vec![("a.yaml", &*noise)], "1 MiB (renderer --max-download-mib)"),
        ("limit-unpacked", vec![("a.yaml", &blank), ("b.yaml", &blank)], "3 MiB (renderer --max-unpacked-mib)"),
        ("limit-output", vec![("a.yaml", &blank)], "2 MiB (renderer --max-output-mib)"),
        ("limit-files", names.iter().map(|name| (&**name, "")).collect(), "20 (renderer --max-files)"),
    ] {
        // A Git commit is unpacked only if git has to convert line endings.
        REMOTES.write(
            &format!("{name}.git"),
            &[(".gitattributes", if name == "limit-unpacked" { "* eol=crlf" } else { "" })],
        );
        REMOTES.commit(name, &files);
        git(name).on(&renderer).fails(cause);
        tar(REMOTES.root(), &["czf", &format!("{name}.tgz"), "--exclude=.git", &format!("{name}.git")]);
        url(&format!("{name}.tgz")).on(&renderer).fails(cause);
    }
    for round in 0..5 {
        let files = [("a.yaml", &*config_map(&format!("a{round}"))), ("ballast", &blank[..1 << 20])];
        tar(&REMOTES.write("limit-cache", &files), &["czf", "all.tgz", "a.yaml", "ballast"]);
        url("limit-cache/all.tgz").on(&renderer).text();
    }
    eventually_eq("the checkouts that are kept", || renderer.count_files("ballast"), 2);
}

#[test]
fn a_package_may_come_late_and_a_stale_digest_takes_a_switch() {
    let files = [("Chart.yaml", &*chart_file("web", "1.0.0")), ("templates/a.yaml", &config_map("a"))];
    let package = REMOTES.publish_chart("stale", &files);
    let index = format!("entries: {{web: [{{version: 1.0.0, urls: [late.tgz], digest: {}}}]}}", "ab".repeat(32));
    REMOTES.write("stale", &[("index.yaml", &index)]);
    let strict = chart(&format!("{}/stale", REMOTES.url), None);
    let lenient = strict.clone().with("/remote/location/Chart/ignores_index_digest", json!(true));
    lenient.fails("was not found");
    std::fs::rename(&package, package.with_file_name("late.tgz")).unwrap();
    testbed::eventually("the package is fetched", || lenient.render().is_ok());
    strict.fails("chart.ignoreIndexDigest");
}

#[test]
fn an_index_may_have_many_aliases_but_none_that_multiply() {
    let entries = "  - {version: 0.0.1, urls: *urls}\n".repeat(2000);
    let mut laughs = "a0: &a0 [x, x]\n".to_owned();
    for level in 1..60 {
        laughs += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
    }
    let index = format!("entries:\n  web:\n  - {{version: 1.0.0, urls: &urls [a.tgz]}}\n{entries}");
    REMOTES.write("aliases", &[("many/index.yaml", &index), ("nested/index.yaml", &(laughs + &index))]);
    assert_eq!(chart(&format!("{}/aliases/many", REMOTES.url), None).revision(), "1.0.0");
    chart(&format!("{}/aliases/nested", REMOTES.url), None).fails("is not a chart repository's index");
}
