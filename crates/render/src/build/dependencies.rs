//! Finds what a chart depends on and does not have in its `charts` folder.

use serde_json::Value;

use super::parse::first_document;
use crate::{
    error::RenderError,
    limits::Limits,
    protocol::Location,
    range::{Range, parse_version},
    tree::{Node, Tree},
};

/// Entries beyond this many are not read, which bounds the search for duplicates.
const MAX_DECLARED: usize = 1000;

pub struct Dependency {
    pub name: String,
    pub source: DependencySource,
}

pub enum DependencySource {
    Remote(Location),
    /// A `file://` dependency, elsewhere in the same tree.
    Folder(Node),
}

/// An entry of `dependencies` in `Chart.yaml` or in a lock file. A field that is absent is empty.
#[derive(PartialEq)]
struct Declaration {
    name: String,
    repository: String,
    version: String,
}

/// Returns the dependencies to fetch or package. Each has the lock file's version if that is in its range. It blocks.
pub fn missing(tree: &Tree, chart: &Node, limits: &Limits) -> Result<Vec<Dependency>, RenderError> {
    let read_first = |folder: &Node, names: &[&str]| match tree.first_file(folder, names)? {
        Some(file) => first_document(&tree.read(&file, limits)?, &file.display_name()),
        None => Ok(Value::Null),
    };
    let mut declared = declarations(&read_first(chart, &["requirements.yaml", "Chart.yaml"])?);
    if declared.is_empty() {
        return Ok(Vec::new());
    }
    if let Some(charts) = tree.find(chart, "charts")?.filter(|node| node.is_folder) {
        for name in tree.list(&charts)? {
            let subchart = match tree.find(&charts, &name)? {
                Some(folder) if folder.is_folder => read_first(&folder, &["Chart.yaml"])?,
                _ => Value::Null,
            };
            let file_name = name.to_string_lossy();
            declared.retain(|wanted| subchart["name"] != wanted.name && !is_package_of(&file_name, &wanted.name));
        }
    }

    let locked = declarations(&read_first(chart, &["Chart.lock", "requirements.lock"])?);
    let mut missing = Vec::new();
    for declaration in declared {
        // Helm itself reports a missing dependency that has no repository.
        if declaration.repository.is_empty() {
            continue;
        }
        let source = source_of(tree, chart, &declaration, &locked)
            .map_err(|error| error.context(format_args!("the dependency {}", declaration.name)))?;
        missing.push(Dependency { name: declaration.name, source });
    }
    Ok(missing)
}

fn source_of(
    tree: &Tree,
    chart: &Node,
    declaration: &Declaration,
    locked: &[Declaration],
) -> Result<DependencySource, RenderError> {
    let Declaration { name, repository, version } = declaration;
    if let Some(path) = repository.strip_prefix("file://") {
        return Ok(DependencySource::Folder(tree.require(chart, path)?));
    }
    if repository.starts_with('@') || repository.starts_with("alias:") {
        return Err(RenderError::permanent("its repository is an alias from `helm repo add`; write the URL there"));
    }
    let lock = locked
        .iter()
        .find(|lock| lock.name == *name && lock.repository == *repository && range_allows(version, &lock.version));
    let version = lock.map_or(version, |lock| &lock.version).clone();
    Ok(DependencySource::Remote(Location::Chart {
        digest: None,
        ignores_index_digest: false,
        repository: repository.clone(),
        name: name.clone(),
        version: Some(version),
    }))
}

/// An empty range allows any version. An invalid one allows none, and is reported when the dependency is resolved.
fn range_allows(range: &str, version: &str) -> bool {
    match (Range::parse(range), parse_version(version)) {
        (Ok(range), Some(version)) => range.contains(&version),
        _ => range.is_empty(),
    }
}

/// Returns a file's `dependencies`. A chart that is listed under several aliases comes once.
fn declarations(file: &Value) -> Vec<Declaration> {
    let Some(entries) = file["dependencies"].as_array() else { return Vec::new() };
    let text = |value: &Value| match value {
        // YAML reads an unquoted `1.2` as a number.
        Value::Number(number) => number.to_string(),
        other => other.as_str().unwrap_or_default().trim().to_owned(),
    };
    let mut declarations = Vec::new();
    for entry in entries.iter().take(MAX_DECLARED) {
        let declaration = Declaration {
            name: text(&entry["name"]),
            repository: text(&entry["repository"]),
            version: text(&entry["version"]),
        };
        if !declarations.contains(&declaration) {
            declarations.push(declaration);
        }
    }
    declarations
}

/// Whether a file is named `CHART.tgz` or `CHART-VERSION.tgz`.
fn is_package_of(file_name: &str, chart_name: &str) -> bool {
    let Some(suffix) = file_name.strip_suffix(".tgz").and_then(|stem| stem.strip_prefix(chart_name)) else {
        return false;
    };
    suffix.is_empty() || suffix.strip_prefix('-').and_then(parse_version).is_some()
}
