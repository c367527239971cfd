//! Files mean to us what they mean to the real kubectl, and so does the YAML that we print. No cluster is needed.

mod registry;

use std::{
    path::Path,
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use testbed::{Output, TempFolder, items, run, text, tool};

use crate::BINARY;

const HEAD: &str = "apiVersion: v1\nkind: Thing\nmetadata: {name: NAME}\n";

/// A program that can find no cluster and none of the user's settings.
fn offline(program: impl AsRef<Path>, folder: &TempFolder) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env_clear().env("HOME", folder.path()).current_dir(folder.path());
    command
}

fn manifest(name: &str) -> String {
    HEAD.replace("NAME", name)
}

fn pack(folder: &TempFolder, path: &str) -> Output {
    run(offline(BINARY, folder).args(["pack", "x", "-f", path]), "")
}

/// Removing a label that is not there makes kubectl print what it read.
fn kubectl_reads(folder: &TempFolder, path: &str, stdin: &str) -> Vec<Value> {
    let args = ["label", "--local", "-o", "json", "-f", path, "none-"];
    let printed = run(offline(tool("kubectl"), folder).args(args), stdin).success();
    let mut objects: Vec<Value> =
        serde_json::Deserializer::from_str(&printed).into_iter().map(Result::unwrap).collect();
    objects.iter_mut().for_each(|object| drop(object["metadata"].as_object_mut().unwrap().remove("labels")));
    objects
}

fn we_read(folder: &TempFolder, path: &str) -> Vec<Value> {
    items(&kubectl_reads(folder, "-", &pack(folder, path).success())[0]["spec"]["resources"]).to_vec()
}

#[track_caller]
fn assert_read_alike(content: impl AsRef<[u8]>, count: usize) {
    let folder = TempFolder::new("files");
    folder.write("f.yaml", content);
    let (ours, theirs) = (we_read(&folder, "f.yaml"), kubectl_reads(&folder, "f.yaml", ""));
    assert_eq!((ours.len(), theirs.len()), (count, count));
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
}

#[test]
fn yaml_forms_mean_what_they_mean_to_kubectl() {
    let forms = [
        "[y, Y, n, yes, No, yEs, On, OFF, true, tRue, ~, null, Null, nULL, '', 'yes', \"no\"]",
        "[0644, 0o17, 08, 0x1F, -0x1f, 0b11, 1_000, _1, +1, -0, 0x, 0b2, 9007199254740993, -9223372036854775808]",
        "[1e3, 1E+3, 1.0, 1., .5, -.5, 1_0.5, 09.5, 1e21, 1e999, 0.1e-7, ., ._5, -inf, 1.2.3, 500m]",
        "[1:30, 2001-01-01, 2001-01-01T10:00:00Z, =, <<, a#b, http://x/y]",
        "=",
        "{80: a, yes: b, 1.50: c, 0x10: d, 1e3: e, 2001-01-01: f, =: g, same: 1, same: 2}",
        "[!!str 1, !!int \"3\", !!float 1, !!binary aGk=, !local 12, ! 12, !!bool \"yes\", !!set {a, b}]",
        "{base: &b {x: 1, z: 1}, copy: *b, merged: {x: 2, <<: *b, z: 3}}",
        "{<<: [{x: 1}, {x: 2, w: 2}], \"<<\": 3}",
        "|\n  a\n\n    b # c\n  --- d\n",
        "|+\n  a\n\n",
        ">-\n  a\n  b\n\n   c\n",
        "|2\n    a\n",
        "a\n  b\n\n  c # d",
        "\"\\x41\\u00e9\\U0001F600\\e\\\n   b\nc\"",
        "[\na,\nb,\n]",
        "|\n  no line break at the end",
    ];
    let documents: Vec<_> =
        forms.iter().enumerate().map(|(index, form)| format!("{}v: {form}", manifest(&format!("n{index}")))).collect();
    assert_read_alike(documents.join("\n---\n"), forms.len());
}

#[test]
fn files_read_alike_however_they_were_saved() {
    let [a, b] = ["a", "b"].map(|name| manifest(name) + "v: |\n  é😀\n  two\n");
    let plain = format!("# top\n---\n---\n{a}--- # comment\n# only a comment\n---\n{b}---\n");
    let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    let object = |name| json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": name}, "v": [1.0, "\u{7f}"]});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [object("a"), object("b")]});
    for content in [
        plain.into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into_bytes(),
        format!("{a}---# Source: b\n\u{feff}{b}").into_bytes(),
        format!("{:#}\n{}", object("a"), object("b")).replace("  ", "\t").into_bytes(),
        format!("{list:#}").into_bytes(),
    ] {
        assert_read_alike(content, 2);
    }
}

#[test]
fn kubectl_and_kustomize_read_back_every_string_that_we_print() {
    let pieces: Vec<_> =
        "\u{202e}|\u{a0}|...|a|y|No|0|1|e|x|o|b|_|.|-|+|--|---|:| |#|\n|\n|\t|\r|\"|'|\\|~|=|<<|é|\u{85}|\u{2028}|\u{feff}|\0|😀|[|&|*|%|?"
            .split('|')
            .collect();
    let mut random = fastrand::Rng::with_seed(2);
    let mut texts: Vec<String> =
        ["yes", "0644", "1e3", "0x1F", "1_000", "1:30", "null", "2001-01-01", ".inf"].map(Into::into).into();
    texts.push("k".repeat(2000));
    texts.extend((0..3000).map(|_| (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect()));
    let folder = TempFolder::new("files");
    let print = |texts: &[String]| {
        let entries: Vec<_> = texts.iter().map(|text| json!({text: text})).collect();
        let thing = json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}, "v": entries});
        folder.write("f.json", thing.to_string());
        pack(&folder, "f.json").success()
    };
    let assert_holds = |printed: &str, texts: &[String]| {
        let read = kubectl_reads(&folder, "-", printed)[0]["spec"]["resources"][0]["v"].take();
        assert_eq!(items(&read).len(), texts.len());
        items(&read).iter().zip(texts).for_each(|(read, text)| assert_eq!(*read, json!({text: text})));
    };
    assert_holds(&print(&texts), &texts);

    // kustomize fails on a very long key or one with U+0085, and drops the key `<<`, however they are quoted.
    texts.retain(|text| text.len() < 1000 && !text.contains('\u{85}') && text != "<<");
    folder.write("packed/config.yaml", print(&texts));
    folder.write("packed/kustomization.yaml", "resources: [config.yaml]");
    assert_holds(&run(offline(tool("kustomize"), &folder).args(["build", "packed"]), "").success(), &texts);
}

#[test]
fn charts_that_helm_pulls_from_a_registry_read_like_local_ones() {
    let folder = TempFolder::new("files");
    folder.write("web/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n");
    folder.write("web/templates/thing.yaml", manifest("'{{ .Release.Name }}'"));
    let helm = |args: &[&str]| run(offline(tool("helm"), &folder).args(args), "");
    helm(&["package", "web"]).success();
    let url = registry::serve(std::fs::read(folder.path().join("web-1.0.0.tgz")).unwrap());

    let pulled = ["a", "b"].map(|release| {
        let output = helm(&["template", release, &url, "--version=1.0.0", "--plain-http"]);
        // The pinned Helm prints the notice on standard error, so the streams are joined as by `2>&1`.
        let both = output.stderr.clone() + &output.success();
        assert!(both.starts_with("Pulled: "), "{both}");
        both
    });
    folder.write("pulled.yaml", pulled.concat());
    folder.write("local.yaml", ["a", "b"].map(|release| helm(&["template", release, "web"]).success()).concat());
    assert_eq!(pack(&folder, "pulled.yaml").success(), pack(&folder, "local.yaml").success());
}

#[test]
fn a_folder_is_read_in_order_and_its_other_files_are_left_alone() {
    let folder = TempFolder::new("files");
    folder.write("app/c.yaml", manifest("c"));
    folder.write("app/b/deep.yml", manifest("b"));
    folder.write("app/a.json", r#"{"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}}"#);
    folder.write("app/empty.yaml", "");
    folder.write("app/README.md", "# Not: [YAML");
    folder.write("app/c.yaml.orig", manifest("c"));
    folder.write("app/.git/c.yaml", manifest("c"));
    folder.write("app/values.yaml", "replicas: 2");
    let names: Vec<_> =
        we_read(&folder, "app").iter().map(|object| text(&object["metadata"]["name"]).to_owned()).collect();
    assert_eq!(names, ["a", "b", "c"]);
    let warnings = pack(&folder, "app").stderr;
    assert!(warnings.contains("values.yaml is skipped"), "{warnings}");
}

/// Packs with the real Helm and kustomize on `PATH`.
fn pack_rendered(folder: &TempFolder, flags: &[&str]) -> Output {
    let tools = [tool("helm"), tool("kustomize")];
    let path = std::env::join_paths(tools.iter().map(|tool| tool.parent().unwrap())).unwrap();
    run(offline(BINARY, folder).env("PATH", path).args(["pack", "x", "-f", "app"]).args(flags), "")
}

#[test]
fn a_kustomization_gives_only_what_it_lists_at_any_depth_and_also_beside_a_chart() {
    for (base, file) in [("app", "kustomization.yaml"), ("app/deep", "Kustomization")] {
        let folder = TempFolder::new("files");
        folder.write(&format!("{base}/listed.yaml"), manifest("listed"));
        folder.write(&format!("{base}/dropped.yaml"), manifest("dropped"));
        folder.write(&format!("{base}/Chart.yaml"), "{apiVersion: v2, name: web, version: 1.0.0}");
        folder.write(&format!("{base}/{file}"), "resources: [listed.yaml]");
        let packed = pack_rendered(&folder, &[]).success();
        assert!(packed.contains("listed") && !packed.contains("dropped"), "{packed}");
        let with_values = pack_rendered(&folder, &["--values", &format!("{base}/Chart.yaml")]);
        assert!(with_values.code == 2 && with_values.stderr.contains("--values is for a chart"), "{with_values:?}");
        let without_kustomize = pack(&folder, "app");
        assert!(without_kustomize.code == 2 && without_kustomize.stdout.is_empty(), "{without_kustomize:?}");
    }
}

#[test]
fn a_chart_that_uses_its_namespace_is_packed_only_with_one() {
    let folder = TempFolder::new("files");
    folder.write("app/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    folder.write("app/templates/NOTES.txt", "{{ if .Release.Namespace }}It is in {{ .Release.Namespace }}.{{ end }}");
    let pack_value = |value: &str, flags: &[&str]| {
        folder.write("app/templates/a.yaml", format!("{}v: {value}\n", manifest("a")));
        pack_rendered(&folder, flags)
    };
    for value in [
        "{{ .Release.Namespace | sha256sum }}",
        "{{ if eq .Release.Namespace `production` }}3{{ else }}1{{ end }}",
        "{{ print (randAlpha 7) .Release.Namespace | b64enc }}",
    ] {
        let refused = pack_value(value, &[]);
        assert!(refused.code == 2 && refused.stdout.is_empty(), "{value}: {refused:?}");
        assert!(refused.stderr.contains("--target-namespace"), "{value}: {refused:?}");
    }
    pack_value("{{ randAlpha 7 }}", &[]).success();
    for flag in ["-n", "--target-namespace"] {
        assert!(pack_value("in-{{ .Release.Namespace }}", &[flag, "shop"]).success().contains("in-shop"));
    }
}

#[test]
fn bad_input_gets_its_place_and_cause_and_no_output() {
    let folder = TempFolder::new("files");
    folder.write("broken/a.yaml", manifest("a"));
    folder.write("broken/b.yaml", manifest("b") + "password: \"hunter2\n");
    folder.write("misspelt/a.yaml", manifest("a").replace("kind", "Kind"));
    folder.write("sops.yaml", manifest("a") + "sops: {mac: 'ENC[…]'}\n");
    folder.write("nothing/README.md", "");
    for (path, expected) in [
        ("broken", "broken/b.yaml:4: invalid YAML: unclosed quote"),
        ("misspelt", "misspelt/a.yaml:1: a manifest needs kind"),
        ("sops.yaml", "sops.yaml:1 is encrypted with SOPS"),
        ("nothing", "no manifests in nothing"),
        ("-", "no manifests on standard input"),
        ("gone\u{1b}[2J.yaml", r"cannot read gone\u{1b}[2J.yaml"),
    ] {
        let output = pack(&folder, path);
        assert!(output.code == 2 && output.stdout.is_empty() && output.stderr.contains(expected), "{output:?}");
        assert!(!output.stderr.contains("hunter2"));
    }
}

#[test]
fn a_spec_file_gives_the_other_fields_and_is_checked() {
    let folder = TempFolder::new("files");
    let with = |spec: &str| {
        folder.write("spec.yaml", spec);
        let args = ["pack", "x", "-f", "-", "--spec", "spec.yaml", "--target-namespace", "flag"];
        run(offline(BINARY, &folder).args(args), manifest("a"))
    };
    let spec = kubectl_reads(&folder, "-", &with("mode: Observe\ntargetNamespace: file").success())[0]["spec"].take();
    assert_eq!((text(&spec["mode"]), text(&spec["targetNamespace"])), ("Observe", "flag"));
    for (spec, expected) in
        [("mod: Observe", "no field \"mod\""), ("mode: Off", "mode is not valid"), ("resources: []", "-f")]
    {
        let output = with(spec);
        assert!(output.code == 2 && output.stderr.contains(expected), "{output:?}");
    }
}

#[test]
fn a_reader_that_has_gone_is_no_error() {
    let folder = TempFolder::new("files");
    for args in [&["crd"][..], &["completions", "bash"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = offline(BINARY, &folder).args(args).stdin(Stdio::null()).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn completions_know_the_subcommands_and_flags() {
    let folder = TempFolder::new("files");
    for shell in ["bash", "zsh", "fish"] {
        let script = run(offline(BINARY, &folder).args(["completions", shell]), "").success();
        assert!(script.contains("resume") && script.contains("target-namespace"), "{shell}");
    }
}
