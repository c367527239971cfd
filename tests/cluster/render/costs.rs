//! What a new revision costs, and when it leaves a render as it is.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use serde_json::{Value, json};

use super::{REMOTES, Renderer, Source, chart, chart_file, config_map, git, link, requests_under, tar, url};

impl Source<'_> {
    fn reads(&self) -> Value {
        self.render().unwrap()["reads"].take()
    }

    /// Asks whether the current revision has all that was read unchanged.
    fn still_has(&self, reads: &Value) -> bool {
        let request = self.render_request(self.resolve().unwrap())["Render"].take();
        self.renderer.call(json!({"IsUnchanged": [request, reads]})).unwrap() == true
    }
}

/// A file with several links counts once.
fn disk_bytes(renderer: &Renderer) -> u64 {
    let entries = walkdir::WalkDir::new(renderer.scratch.path()).into_iter().flatten();
    let files = entries.filter_map(|entry| entry.metadata().ok()).filter(|found| found.is_file());
    files.map(|found| (found.ino(), found.len())).collect::<HashMap<_, _>>().values().sum()
}

#[test]
fn a_commit_downloads_only_what_it_changes_and_nothing_is_unpacked() {
    let renderer = Renderer::start(&[]);
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(1 << 20).collect();
    REMOTES.write("growing.git", &[("other/noise", &noise)]);
    let source = git("growing").path("app").on(&renderer);
    for name in ["a", "b", "c"] {
        REMOTES.commit("growing", &[("app/a.yaml", &config_map(name))]);
        assert_eq!(source.text(), config_map(name));
    }
    REMOTES.git("growing", &["reset", "--hard", "HEAD~2"]);
    REMOTES.commit("growing", &[("app/b.yaml", &config_map("forced"))]);
    REMOTES.git("growing", &["reflog", "expire", "--expire=now", "--all"]);
    REMOTES.git("growing", &["gc", "--prune=now"]);
    assert!(disk_bytes(&renderer) < 1 << 20, "{} bytes", disk_bytes(&renderer));
    assert_eq!(source.text(), config_map("a") + &config_map("forced"));
}

#[test]
fn line_endings_are_those_of_a_checkout_and_count_as_a_change() {
    let text = config_map("a");
    REMOTES.commit("endings", &[(".gitattributes", "*.bat eol=crlf"), ("app/a.yaml", &text), ("app/b.yml", &text)]);
    let source = git("endings").path("app");
    let reads = source.reads();
    assert_eq!(source.text(), text.repeat(2));
    REMOTES.commit("endings", &[(".gitattributes", "app/*.yaml text eol=crlf")]);
    assert_eq!(source.text(), text.replace('\n', "\r\n") + &text);
    assert!(!source.still_has(&reads));
}

#[test]
fn a_change_to_anything_that_a_build_has_read_is_noticed_and_no_other() {
    let publish =
        |version: &str| REMOTES.publish_chart("reading-charts", &[("Chart.yaml", &chart_file("db", version))]);
    publish("1.0.0");
    REMOTES.commit(
        "reading-base",
        &[("base/kustomization.yaml", "resources: [r.yaml]"), ("base/r.yaml", &config_map("r"))],
    );
    let overlay = format!("resources: [../base, '{}/reading-base.git//base?ref=main']", REMOTES.url);
    let dependency =
        format!("dependencies: [{{name: db, version: 1.x, repository: '{}/reading-charts'}}]", REMOTES.url);
    link(&REMOTES.write("reading.git/web/templates", &[]), "a.yaml", "../../shared/template");
    let files = [
        ("overlay/kustomization.yaml", &*overlay),
        ("base/kustomization.yaml", "resources: [a.yaml]"),
        ("base/a.yaml", &config_map("a")),
        ("web/Chart.yaml", &(chart_file("web", "1.0.0") + &dependency)),
        ("shared/template", &config_map("t")),
    ];
    REMOTES.commit("reading", &files);
    let sources = ["overlay", "web"].map(|path| git("reading").path(path));
    let mut reads = sources.each_ref().map(Source::reads);
    let mut expect_changed = |what: &str, expected: [bool; 2]| {
        for ((source, reads), is_changed) in sources.iter().zip(&mut reads).zip(expected) {
            assert_eq!(!source.still_has(reads), is_changed, "{what}, for {}", source.request["path"]);
            if is_changed {
                *reads = source.reads();
            }
        }
    };
    for (repository, file, expected) in [
        ("reading", "README.md", [false, false]),
        ("reading", "base/unlisted.yaml", [false, false]),
        ("reading", "base/a.yaml", [true, false]),
        ("reading", "shared/template", [false, true]),
        ("reading", "web/values.yaml", [false, true]),
        ("reading-base", "README.md", [false, false]),
        ("reading-base", "base/r.yaml", [true, false]),
    ] {
        REMOTES.commit(repository, &[(file, &config_map(&repository.repeat(2)))]);
        expect_changed(file, expected);
    }
    publish("1.1.0");
    expect_changed("a dependency", [false, true]);
}

#[test]
fn an_archive_is_compared_by_the_files_that_were_read() {
    let publish = |name: &str, text: &str| {
        tar(&REMOTES.write("compared", &[(name, &config_map(text))]), &["czf", "../compared.tgz", "."]);
    };
    publish("app/a.yaml", "a");
    let source = url("compared.tgz").path("app");
    let reads = source.reads();
    publish("other/a.yaml", "a");
    assert!(source.still_has(&reads));
    publish("app/a.yaml", "b");
    assert!(!source.still_has(&reads));
}

#[test]
fn charts_share_an_index_that_is_recent_enough_for_each() {
    let publish = |version: &str| {
        let entry = json!([{"version": version, "urls": ["a.tgz"]}]);
        REMOTES.write("catalogue", &[("index.yaml", &json!({"entries": {"web": entry, "db": entry}}).to_string())]);
    };
    let version = |name: &str, max_age: Duration| {
        let source =
            chart(&format!("{}/catalogue", REMOTES.url), None).with("/remote/location/Chart/name", json!(name));
        let mut request = source.resolve_request();
        request["Look"]["max_index_age"] = json!(max_age);
        source.renderer.call(request).unwrap()["name"].take()
    };
    publish("1.0.0");
    assert_eq!(version("web", Duration::ZERO), "1.0.0");
    publish("2.0.0");
    assert_eq!(version("db", Duration::from_secs(60)), "1.0.0");
    assert_eq!(requests_under("/catalogue/").len(), 1);
    assert_eq!(version("db", Duration::ZERO), "2.0.0");
}
