//! The links in the Markdown files, and the paths of pages in all other files, lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;
use testbed::project_root;
use walkdir::WalkDir;

/// Returns each text file of the project with its content. What is built or fetched is left out.
fn text_files() -> Vec<(PathBuf, String)> {
    let is_ours = |entry: &walkdir::DirEntry| {
        !["target", ".git", "corpus", "node_modules"].iter().any(|name| entry.file_name() == *name)
    };
    let entries = WalkDir::new(project_root()).min_depth(1).into_iter().filter_entry(is_ours).map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
    files.filter_map(|path| Some((path.clone(), String::from_utf8(fs::read(path).unwrap()).ok()?))).collect()
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md")
}

fn without_code_blocks(markdown: &str) -> String {
    markdown.split("```").step_by(2).collect()
}

/// Returns the anchors that GitHub gives the headings.
fn anchors(markdown: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    for line in without_code_blocks(markdown).lines().filter(|line| line.starts_with('#')) {
        let title = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        let plain: String = title.chars().filter(|c| c.is_alphanumeric() || matches!(c, '-' | '_')).collect();
        let mut candidates = (0..).map(|n| if n == 0 { plain.clone() } else { format!("{plain}-{n}") });
        anchors.push(candidates.find(|candidate| !anchors.contains(candidate)).unwrap());
    }
    anchors
}

/// Returns the targets of the relative links and images.
fn links(markdown: &str) -> Vec<String> {
    let prose = Regex::new("`[^`\n]*`").unwrap().replace_all(&without_code_blocks(markdown), "").into_owned();
    let link = Regex::new(r"\]\(([^)\s]+)\)").unwrap();
    link.captures_iter(&prose).map(|found| found[1].to_owned()).filter(|target| !target.contains("://")).collect()
}

/// Says whether a target such as `../a.md#b` exists, as seen from this file.
fn exists(from: &Path, target: &str) -> bool {
    let (path, anchor) = target.split_once('#').unwrap_or((target, ""));
    let path = if path.is_empty() { from.to_owned() } else { from.with_file_name(path) };
    match anchor {
        "" => path.exists(),
        _ => fs::read_to_string(path).is_ok_and(|text| anchors(&text).iter().any(|known| known == anchor)),
    }
}

#[test]
fn links_and_anchors_are_read_as_github_reads_them() {
    let page = "# The `a.b`'s_c\n[x](a.md#b) `[y](no)` [`z`](#c) [w](https://example.com)\n```sh\n# [v](no)\n```\n## A\n## A\n";
    assert_eq!(anchors(page), ["the-abs_c", "a", "a-1"]);
    assert_eq!(links(page), ["a.md#b", "#c"]);
    let readme = project_root().join("README.md");
    assert!(exists(&readme, "#desiredconfig") && !exists(&readme, "#none") && !exists(&readme, "none.md"));
}

#[test]
fn every_link_and_every_named_page_exists() {
    let page = Regex::new(r"\bdocs/[\w/-]+\.md(#[\w-]+)?").unwrap();
    let readme = project_root().join("README.md");
    let mut broken = Vec::new();
    for (path, text) in text_files() {
        let linked = if is_markdown(&path) { links(&text) } else { Vec::new() };
        let dead_links = linked.iter().map(String::as_str).filter(|target| !exists(&path, target));
        // The plain search is far quicker than the regular expression, which matters for the large recordings.
        let lines = text.lines().filter(|line| line.contains("docs/"));
        let names = lines.flat_map(|line| page.find_iter(line)).map(|found| found.as_str());
        let dead_names = names.filter(|name| !exists(&readme, name));
        broken.extend(dead_links.chain(dead_names).map(|target| format!("{}: {target}", path.display())));
    }
    assert!(broken.is_empty(), "these lead nowhere:\n{}", broken.join("\n"));
}

#[test]
fn every_page_is_in_an_index() {
    let mut listed = vec![project_root().join("docs/README.md").canonicalize().unwrap()];
    for index in ["docs/README.md", "CONTRIBUTING.md"].map(|name| project_root().join(name)) {
        let targets = links(&fs::read_to_string(&index).unwrap());
        listed.extend(targets.iter().filter_map(|target| index.with_file_name(target).canonicalize().ok()));
    }
    for entry in WalkDir::new(project_root().join("docs")) {
        let path = entry.unwrap().path().canonicalize().unwrap();
        assert!(!is_markdown(&path) || listed.contains(&path), "no index lists {}", path.display());
    }
}
