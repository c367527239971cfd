//! Imports run one way, and the core crate has no means of I/O among its dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex_lite::Regex;
use testbed::{cargo, project_root, run};

/// The top-level modules of each crate, by its folder. A module may import only those before it.
const LAYERS: [(&str, &str); 4] = [
    (
        "crates/core/src",
        "api model compare manifest readiness convert discovery plan source set moving status pass fuzz",
    ),
    ("crates/http/src", "error basic_auth verifier roots proxy client"),
    (
        "crates/render/src",
        "error limits protocol address range access docker_config credential repository slots work_dir tree confine \
         process_group cores job program fetch build engine socket renderer",
    ),
    ("src", "telemetry cluster leader source push operator preview audit view moving web agent cli"),
];

/// A path below the root of a crate, such as `["plan", "waves"]`.
type ModulePath = Vec<String>;

/// For each module, the modules with the same parent that it imports, itself or through one of its descendants.
type Imports = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

/// The modules of one crate, each with all the paths that its code names. Tests are left out.
struct Crate(BTreeMap<ModulePath, Vec<Vec<String>>>);

impl Crate {
    fn read(folder: &str) -> Self {
        let root = project_root().join(folder);
        let mut modules = BTreeMap::new();
        for entry in walkdir::WalkDir::new(&root) {
            let file = entry.unwrap_or_else(|error| panic!("cannot read {folder}: {error}")).into_path();
            let module = module_of(file.strip_prefix(&root).unwrap());
            let is_test =
                module.iter().any(|name| ["tests", "simulation", "fixtures", "mock"].contains(&name.as_str()));
            if file.extension().is_some_and(|extension| extension == "rs") && !is_test && module != ["main"] {
                modules.insert(module, paths_in(&fs::read_to_string(&file).unwrap()));
            }
        }
        Self(modules)
    }

    /// Returns a path as it reads from the root of the crate, or `None` if it does not begin in this crate.
    fn absolute(&self, module: &[String], path: &[String]) -> Option<ModulePath> {
        let supers = path.iter().take_while(|name| *name == "super").count();
        match path[0].as_str() {
            "crate" => Some(path[1..].to_vec()),
            "self" => Some([module, &path[1..]].concat()),
            "super" => Some([&module[..module.len() - supers], &path[supers..]].concat()),
            _ => self.0.contains_key(&[module, &path[..1]].concat()).then(|| [module, path].concat()),
        }
    }

    /// Returns the module that has the item. If a module exports the item from one of its children, it is that child.
    fn defining_module(&self, path: &[String]) -> ModulePath {
        let length = (0..=path.len()).rfind(|length| self.0.contains_key(&path[..*length])).unwrap();
        let module = &path[..length];
        let Some(item) = path.get(length) else { return module.to_vec() };
        for exported in &self.0[module] {
            let child = [module, &exported[..1]].concat();
            if exported.last() == Some(item) && self.0.contains_key(&child) {
                return child;
            }
        }
        module.to_vec()
    }

    fn imports(&self) -> Imports {
        let mut imports = Imports::new();
        for (module, paths) in &self.0 {
            for path in paths.iter().filter_map(|path| self.absolute(module, path)) {
                let target = self.defining_module(&path);
                if let Some(fork) = module.iter().zip(&target).position(|(own, other)| own != other) {
                    imports.entry(module[..=fork].to_vec()).or_default().insert(target[..=fork].to_vec());
                }
            }
        }
        imports
    }
}

fn module_of(file: &Path) -> ModulePath {
    let file = file.with_extension("");
    let names = file.iter().map(|name| name.to_str().unwrap().to_owned());
    names.filter(|name| name != "mod" && name != "lib").collect()
}

/// Returns the paths in a file, with braces expanded: `a::{b, c::d}` gives `a::b` and `a::c::d`.
fn paths_in(text: &str) -> Vec<Vec<String>> {
    let without_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code: Vec<_> = without_tests.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = code.join("\n");
    let mut paths = Vec::new();
    // Each open brace of a `use` has the path that came before it.
    let mut prefixes: Vec<Vec<String>> = Vec::new();
    for token in Regex::new(r"\w+(::\w+)*(::\{)?|\}").unwrap().find_iter(&code).map(|token| token.as_str()) {
        if token == "}" {
            prefixes.pop();
            continue;
        }
        let mut path = prefixes.last().cloned().unwrap_or_default();
        path.extend(token.trim_end_matches("::{").split("::").map(str::to_owned));
        if token.ends_with('{') {
            prefixes.push(path);
        } else if path.len() > 1 {
            paths.push(path);
        }
    }
    paths
}

/// Returns the modules that import themselves by way of others.
fn modules_in_cycles(imports: &Imports) -> Vec<String> {
    let reaches_itself = |start: &ModulePath| {
        let mut reached = BTreeSet::new();
        let mut pending = vec![start];
        while let Some(module) = pending.pop() {
            pending.extend(imports.get(module).into_iter().flatten().filter(|next| reached.insert(*next)));
        }
        reached.contains(start)
    };
    imports.keys().filter(|module| reaches_itself(module)).map(|module| module.join("::")).collect()
}

#[test]
fn every_crate_and_every_top_level_module_has_its_layer() {
    let crates = fs::read_dir(project_root().join("crates")).unwrap();
    for name in crates.map(|entry| entry.unwrap().file_name()) {
        let folder = format!("crates/{}/src", name.display());
        assert!(LAYERS.iter().any(|(listed, _)| *listed == folder), "{folder} is not listed");
    }
    for (folder, layers) in LAYERS {
        let modules = Crate::read(folder).0;
        let found: BTreeSet<_> = modules.keys().filter_map(|module| module.first()).map(String::as_str).collect();
        assert_eq!(found, layers.split(' ').collect(), "the modules in {folder}, and those that are listed");
    }
}

#[test]
fn a_module_imports_only_the_layers_below_it() {
    let mut wrong = Vec::new();
    for (folder, layers) in LAYERS {
        let height = |module: &ModulePath| layers.split(' ').position(|layer| layer == module[0]);
        let imports = Crate::read(folder).imports();
        assert!(!imports.is_empty(), "no imports were found in {folder}");
        for (module, imported) in imports.iter().filter(|(module, _)| module.len() == 1) {
            for above in imported.iter().filter(|other| height(other) > height(module)) {
                wrong.push(format!("{folder}: {} imports {}", module[0], above[0]));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn only_the_command_line_imports_the_operator() {
    let imports = Crate::read("src").imports();
    let importers = imports.iter().filter(|(_, imported)| imported.iter().any(|module| *module == ["operator"]));
    assert_eq!(importers.map(|(module, _)| module.join("::")).collect::<Vec<_>>(), ["cli"]);
}

#[test]
fn the_parts_of_a_module_import_each_other_in_no_cycle() {
    let mut cycles =
        BTreeMap::from(LAYERS.map(|(folder, _)| (folder, modules_in_cycles(&Crate::read(folder).imports()))));
    cycles.retain(|_, modules| !modules.is_empty());
    assert!(cycles.is_empty(), "these modules are in a cycle: {cycles:#?}");
}

#[test]
fn a_cycle_is_found_through_braces_descendants_and_exports() {
    let files = [
        ("lib.rs", ""),
        ("top/mod.rs", "pub use c::Exported;"),
        ("top/a.rs", "use crate::{top::{b::Item, leaf}};"),
        ("top/b/mod.rs", ""),
        ("top/b/inner.rs", "fn f() { super::super::Exported::new() }"),
        ("top/c.rs", "use super::a::{self};"),
        ("top/leaf.rs", "// use super::a;\n#[cfg(test)]\nmod tests { use crate::top::a; }"),
    ];
    let example = Crate(files.map(|(file, text)| (module_of(Path::new(file)), paths_in(text))).into());
    assert_eq!(modules_in_cycles(&example.imports()), ["top::a", "top::b", "top::c"]);
}

#[test]
fn the_core_crate_depends_on_no_async_runtime_and_no_client() {
    let mut tree = cargo();
    tree.args(["tree", "--offline", "--package", "desiredconfig-core", "--edges", "normal", "--prefix", "none"]);
    let output = run(&mut tree, "");
    let packages = output.success();
    let names: BTreeSet<_> = packages.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(names.contains("kube-core"), "this is not the list of its dependencies: {packages}");
    for forbidden in ["tokio", "hyper", "kube-client", "desiredconfig-http", "desiredconfig-render"] {
        assert!(!names.contains(forbidden), "desiredconfig-core depends on {forbidden}");
    }
}
