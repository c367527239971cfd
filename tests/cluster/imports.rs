//! Imports run one way.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex_lite::Regex;
use testbed::project_root;

/// Each may import only those before it.
const LAYERS: [&str; 18] = [
    "api",
    "model",
    "diff",
    "manifest",
    "readiness",
    "telemetry",
    "cluster",
    "plan",
    "report",
    "render",
    "source",
    "reconcile",
    "leader",
    "controller",
    "preview",
    "audit",
    "agent",
    "cli",
];

/// The first name of each path that follows `prefix`, as `a` and `c` in `prefix{a::b, c}`. Tests don't count.
fn named_after(prefix: &str, file: &Path) -> BTreeSet<String> {
    let text = std::fs::read_to_string(file).unwrap();
    let code =
        text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines().filter(|line| !line.trim().starts_with("//"));
    let (code, word) = (code.collect::<String>(), Regex::new(r"^\s*(\w+)").unwrap());
    let mut names = BTreeSet::new();
    for rest in code.split(prefix).skip(1) {
        let (mut depth, mut starts) = (0, vec![0]);
        for (at, character) in rest.char_indices().take_while(|_| rest.starts_with('{')) {
            depth += i32::from(character == '{') - i32::from(character == '}');
            starts.extend((depth == 1 && matches!(character, '{' | ',')).then_some(at + 1));
            if depth == 0 {
                break;
            }
        }
        names.extend(starts.into_iter().filter_map(|at| Some(word.captures(&rest[at..])?[1].to_owned())));
    }
    names
}

fn sources(folder: &Path) -> impl Iterator<Item = std::path::PathBuf> {
    let is_test = |path: &Path| {
        path.iter().any(|part| ["tests", "tests.rs", "simulation", "fixtures.rs"].iter().any(|it| part == *it))
    };
    let files = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    files.filter(move |path| {
        path.extension().is_some_and(|it| it == "rs") && !is_test(path.strip_prefix(project_root()).unwrap())
    })
}

#[test]
fn a_module_imports_only_the_layers_below_it() {
    for (height, layer) in LAYERS.iter().enumerate() {
        for file in sources(&project_root().join("src").join(layer)) {
            for name in named_after("crate::", &file) {
                assert!(LAYERS[..=height].contains(&&*name), "{} imports {name}", file.display());
                let starts_it = file.ends_with("cli/run.rs") || *layer == "controller";
                assert!(name != "controller" || starts_it, "{} imports the controller", file.display());
            }
        }
    }
    assert!(named_after("crate::", &project_root().join("src/cli/run.rs")).contains("controller"));
}

#[test]
fn no_two_parts_of_a_module_import_each_other() {
    let root = project_root().join("src");
    let mut edges: BTreeMap<Vec<String>, BTreeSet<Vec<String>>> = BTreeMap::new();
    for file in sources(&root) {
        let parts = file.strip_prefix(&root).unwrap().with_extension("");
        let path: Vec<_> =
            parts.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod").collect();
        for depth in 1..path.len() {
            let (parent, mut names) =
                (&path[..depth], named_after(&format!("crate::{}::", path[..depth].join("::")), &file));
            names.extend(named_after(&format!(" {}::", parent[depth - 1]), &file).into_iter().filter(|_| depth == 1));
            names.extend(named_after("super::", &file).into_iter().filter(|_| depth == path.len() - 1));
            let siblings = names.into_iter().filter(|name| *name != path[depth]).map(|name| [parent, &[name]].concat());
            edges.entry(path[..=depth].to_vec()).or_default().extend(siblings);
        }
    }
    assert!(edges.values().flatten().count() > 100, "the imports were not found");
    while let Some(leaf) =
        edges.iter().find(|(_, to)| to.iter().all(|it| !edges.contains_key(it))).map(|(it, _)| it.clone())
    {
        edges.remove(&leaf);
    }
    assert!(edges.is_empty(), "these are in a circle, or import one: {:?}", edges.keys());
}
