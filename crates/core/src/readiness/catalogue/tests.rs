//! Checks the rules of each file in `projects/` against the objects in the file of the same name in `snapshots/`.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    path::Path,
};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    lookup::{PROJECT_FILES, ProjectFile, verdict_from_files},
    project::Project,
};
use crate::{
    api::Readiness,
    readiness::{VerdictInputs, evaluate, object::LiveObject},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Snapshot {
    expect: Readiness,
    #[serde(default, rename = "says")]
    message_contains: String,
    #[serde(default)]
    metadata: Value,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

/// The keys are of the form `Kind.group`.
type Snapshots = BTreeMap<String, Vec<Snapshot>>;

fn snapshot_object(kind_and_group: &str, snapshot: &Snapshot) -> Value {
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

fn read_yaml<T: serde::de::DeserializeOwned>(path: &Path) -> T {
    let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    serde_saphyr::from_str(&text).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Returns what is wrong with one project's rules or snapshots.
fn find_problems(project: &Project, snapshots: &Snapshots) -> Vec<String> {
    let mut problems = Vec::new();
    let mut rules_seen_ready = HashSet::new();
    let mut rules_seen_not_ready = HashSet::new();
    for (kind_and_group, snapshots_of_kind) in snapshots {
        for snapshot in snapshots_of_kind {
            let Snapshot { expect, message_contains, status, .. } = snapshot;
            let json = snapshot_object(kind_and_group, snapshot);
            let verdict = evaluate(&json, None, &VerdictInputs::default());
            if verdict.readiness != *expect || !verdict.message.contains(message_contains) {
                problems.push(format!("{kind_and_group} {status}: {verdict:?}, not {expect:?} {message_contains:?}"));
            }
            let object = LiveObject::new(&json);
            let Some(rule) = project.find_rule(object.group(), object.kind()) else { continue };
            let rule_index = project.rules.iter().position(|other| std::ptr::eq(other, rule)).unwrap();
            if *expect == Readiness::Ready {
                rules_seen_ready.insert(rule_index);
            } else {
                rules_seen_not_ready.insert(rule_index);
            }
            if let Ok(compiled) = rule.compile()
                && compiled.readiness(object).is_err()
            {
                problems.push(format!("{kind_and_group} {status}: the rule cannot be evaluated"));
            }
        }
    }
    for (index, rule) in project.rules.iter().enumerate() {
        let number = index + 1;
        if let Err(error) = rule.compile() {
            problems.push(format!("rule {number}: {error}"));
        }
        if !rules_seen_ready.contains(&index) || !rules_seen_not_ready.contains(&index) {
            problems.push(format!("rule {number} needs a snapshot that is Ready and one that is not"));
        }
    }
    problems
}

#[test]
fn every_rule_compiles_and_gives_its_snapshots_their_verdicts() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/readiness/catalogue");
    let mut problems = Vec::new();
    for file in fs::read_dir(folder.join("projects")).unwrap().map(Result::unwrap) {
        let project: Project = read_yaml(&file.path());
        let snapshots: Snapshots = read_yaml(&folder.join("snapshots").join(file.file_name()));
        for problem in find_problems(&project, &snapshots) {
            problems.push(format!("{}: {problem}", project.name));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    let snapshot_files = fs::read_dir(folder.join("snapshots")).unwrap().count();
    assert_eq!(snapshot_files, PROJECT_FILES.len(), "snapshots without rules");
}

#[test]
fn the_build_script_reads_each_files_groups_as_yaml_does() {
    for file in &PROJECT_FILES {
        assert_eq!(file.project().as_ref().unwrap().group_patterns, file.group_patterns);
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
    let files = [ProjectFile::new(&["*.example.com"], GADGETS)];
    assert!(verdict_from_files(&files, LiveObject::new(&gadget("notexample.com/v1", json!({})))).is_none());
    assert!(files[0].parsed.get().is_none());
    assert!(verdict_from_files(&files, LiveObject::new(&gadget("a.example.com/v1", json!({})))).is_some());
    let rules = &files[0].project().as_ref().unwrap().rules;
    assert_eq!(rules.iter().map(|rule| rule.compiled.get().is_some()).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn the_message_names_the_rule_and_only_the_unredacted_one_quotes_the_object() {
    let object = gadget("a.example.com/v1", json!({"size": 1, "message": "hunter2"}));
    let verdict =
        verdict_from_files(&[ProjectFile::new(&["*.example.com"], GADGETS)], LiveObject::new(&object)).unwrap();
    assert_eq!(verdict.message, "not ready, by the catalogue's rule for Gadgets: size=1: hunter2");
    assert_eq!(verdict.redacted_message, "not ready, by the catalogue's rule for Gadgets");
}

#[test]
fn a_rule_that_breaks_on_a_status_leaves_it_to_the_general_reading() {
    let object = gadget("a.example.com/v1", json!({"size": "large"}));
    assert!(verdict_from_files(&[ProjectFile::new(&["*.example.com"], GADGETS)], LiveObject::new(&object)).is_none());
}
