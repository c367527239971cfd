//! What a chart depends on, and does not have in its `charts` folder.

use serde_json::Value;

use super::settings;
use crate::{
    limits::Limits,
    order::{Failure, Location},
    range::{self, Range},
    tree::{Node, Tree},
};

pub enum Dependency {
    Remote(Location),
    /// Elsewhere in the same tree.
    Folder(Node),
}

#[derive(PartialEq)]
struct Listed {
    name: String,
    repository: String,
    version: String,
}

/// Each with its name, and at the version in the lock file if that is in its range. Blocks.
pub fn missing(tree: &Tree, chart: &Node, limits: &Limits) -> Result<Vec<(String, Dependency)>, Failure> {
    let read = |folder: &Node, names: &[&str]| match tree.first_file(folder, names)? {
        Some(file) => settings(&tree.read(&file, limits)?, &file.shown()),
        None => Ok(Value::Null),
    };
    let mut wanted = listed(&read(chart, &["requirements.yaml", "Chart.yaml"])?);
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    if let Some(charts) = tree.find(chart, "charts")?.filter(|node| node.is_folder) {
        for entry in tree.list(&charts)? {
            let (file, folder) = (entry.to_string_lossy(), tree.find(&charts, &entry)?.filter(|node| node.is_folder));
            let present = folder.map(|folder| read(&folder, &["Chart.yaml"])).transpose()?.unwrap_or_default();
            wanted.retain(|it| present["name"] != it.name && !is_package_of(&file, &it.name));
        }
    }
    let (locked, mut missing) = (listed(&read(chart, &["Chart.lock", "requirements.lock"])?), Vec::new());
    // One without a repository is for Helm to report.
    for Listed { name, repository, version } in wanted.into_iter().filter(|it| !it.repository.is_empty()) {
        let about = |failure: Failure| failure.about(format_args!("the dependency {name}"));
        let dependency = if let Some(path) = repository.strip_prefix("file://") {
            Dependency::Folder(tree.require(chart, path).map_err(about)?)
        } else if repository.starts_with('@') || repository.starts_with("alias:") {
            return Err(about(Failure::lasting(
                "its repository is an alias from `helm repo add`; write the URL there",
            )));
        } else {
            let range = Range::parse(&version).ok();
            let fits = |it: &&Listed| {
                let is_in_range = range.as_ref().zip(range::version(&it.version)).is_some_and(|(a, b)| a.contains(&b));
                it.name == name && it.repository == repository && (is_in_range || version.is_empty())
            };
            let version = Some(locked.iter().find(fits).map_or(&version, |it| &it.version).clone());
            Dependency::Remote(Location::Chart { repository, name: name.clone(), version })
        };
        missing.push((name, dependency));
    }
    Ok(missing)
}

/// A chart that is listed under several aliases comes once.
fn listed(file: &Value) -> Vec<Listed> {
    let text = |value: &Value| match value {
        Value::Number(number) => number.to_string(),
        other => other.as_str().unwrap_or_default().trim().to_owned(),
    };
    let mut all = Vec::new();
    for entry in file["dependencies"].as_array().into_iter().flatten().take(1000) {
        let [name, repository, version] = ["name", "repository", "version"].map(|field| text(&entry[field]));
        let listed = Listed { name, repository, version };
        if !all.contains(&listed) {
            all.push(listed);
        }
    }
    all
}

fn is_package_of(file: &str, name: &str) -> bool {
    let rest = file.strip_suffix(".tgz").and_then(|stem| stem.strip_prefix(name));
    rest.is_some_and(|rest| rest.is_empty() || rest.strip_prefix('-').and_then(range::version).is_some())
}
