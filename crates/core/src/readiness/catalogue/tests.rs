//! Holds each file in `projects/` against the file of the same name in `snapshots/`.

use std::{collections::HashSet, fs, path::Path, ptr};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    lookup::{FILES, File, judge_by},
    project::Project,
};
use crate::{
    api::Readiness,
    readiness::{context::Context, judge::judge, status::Object},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Snapshot {
    expect: Readiness,
    /// Words that the message must have.
    #[serde(default)]
    says: String,
    #[serde(default)]
    metadata: Value,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

/// By `Kind.group`.
type Snapshots = std::collections::BTreeMap<String, Vec<Snapshot>>;

fn object(kind_and_group: &str, snapshot: &Snapshot) -> Value {
    let (kind, group) = kind_and_group.split_once('.').unwrap();
    let mut object = json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": snapshot.metadata});
    object["metadata"]["generation"] = json!(2);
    for (field, value) in [("spec", &snapshot.spec), ("status", &snapshot.status)] {
        if !value.is_null() {
            object[field] = value.clone();
        }
    }
    object
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> T {
    let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    serde_saphyr::from_str(&text).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// What is wrong with one project's rules or snapshots.
fn problems(project: &Project, snapshots: &Snapshots) -> Vec<String> {
    let mut problems = Vec::new();
    let mut shown = HashSet::new();
    for (name, snapshot) in snapshots.iter().flat_map(|(name, all)| all.iter().map(move |one| (name, one))) {
        let object = object(name, snapshot);
        let verdict = judge(&object, None, &Context::default());
        if verdict.state != snapshot.expect || !verdict.message.contains(&snapshot.says) {
            problems.push(format!(
                "{name} {}: {verdict:?}, not {:?} {:?}",
                snapshot.status, snapshot.expect, snapshot.says
            ));
        }
        let (group, kind) = Object(&object).group_kind();
        let Some(entry) = project.entry(group, kind) else { continue };
        shown.insert((ptr::from_ref(entry), snapshot.expect == Readiness::Ready));
        if entry.rule().as_ref().is_ok_and(|rule| rule.state(Object(&object)).is_err()) {
            problems.push(format!("{name} {}: the rule cannot be evaluated", snapshot.status));
        }
    }
    for (number, entry) in (1..).zip(&project.rules) {
        problems.extend(entry.rule().as_ref().err().map(|error| format!("rule {number}: {error}")));
        if [true, false].into_iter().any(|is_ready| !shown.contains(&(ptr::from_ref(entry), is_ready))) {
            problems.push(format!("rule {number} needs a snapshot that is Ready and one that is not"));
        }
    }
    problems
}

#[test]
fn every_rule_compiles_and_gives_its_snapshots_their_verdicts() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/readiness/catalogue");
    let mut all = Vec::new();
    for file in fs::read_dir(folder.join("projects")).unwrap().map(Result::unwrap) {
        let (project, snapshots) = (read(&file.path()), read(&folder.join("snapshots").join(file.file_name())));
        all.extend(problems(&project, &snapshots).into_iter().map(|problem| format!("{}: {problem}", project.name)));
    }
    assert!(all.is_empty(), "{}", all.join("\n"));
    assert_eq!(fs::read_dir(folder.join("snapshots")).unwrap().count(), FILES.len(), "snapshots without rules");
}

#[test]
fn the_build_script_reads_each_files_groups_as_yaml_does() {
    for file in &FILES {
        assert_eq!(file.project().as_ref().unwrap().groups, file.groups);
    }
}

const GADGETS: &str = "
project: Gadgets
groups: ['*.example.com']
rules:
  - {target: {kinds: [Gadget]}, ready: self.status.size > 1, quote: [/status/size, /status/message]}
  - {target: {kinds: [Gizmo]}, ready: 'true'}
";

fn gadget(api_version: &str, status: Value) -> Value {
    json!({"apiVersion": api_version, "kind": "Gadget", "status": status})
}

#[test]
fn nothing_is_parsed_or_compiled_for_a_kind_that_is_not_in_use() {
    let files = [File::new(&["*.example.com"], GADGETS)];
    assert!(judge_by(&files, Object(&gadget("notexample.com/v1", json!({})))).is_none());
    assert!(files[0].parsed.get().is_none());
    assert!(judge_by(&files, Object(&gadget("a.example.com/v1", json!({})))).is_some());
    let rules = &files[0].project().as_ref().unwrap().rules;
    assert_eq!(rules.iter().map(|entry| entry.compiled.get().is_some()).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn the_message_names_the_rule_and_only_the_open_one_quotes_the_object() {
    let object = gadget("a.example.com/v1", json!({"size": 1, "message": "hunter2"}));
    let verdict = judge_by(&[File::new(&["*.example.com"], GADGETS)], Object(&object)).unwrap();
    assert_eq!(verdict.message, "not ready, by the catalogue's rule for Gadgets: size=1: hunter2");
    assert_eq!(verdict.redacted, "not ready, by the catalogue's rule for Gadgets");
}

#[test]
fn a_rule_that_breaks_on_a_status_leaves_it_to_the_general_reading() {
    let object = gadget("a.example.com/v1", json!({"size": "large"}));
    assert!(judge_by(&[File::new(&["*.example.com"], GADGETS)], Object(&object)).is_none());
}
