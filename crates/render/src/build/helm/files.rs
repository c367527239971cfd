//! Visits and changes the files of a staged chart and of its subcharts, also inside their packages.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use walkdir::WalkDir;

use crate::{error::RenderError, limits::Limits};

const MAX_PACKAGE_NESTING: usize = 10;

/// What a file is to Helm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Template,
    /// `Chart.yaml` or `values.yaml`.
    Settings,
    Schema,
    Crd,
    /// A subchart as a `.tgz`.
    Package,
    Other,
}

pub struct ChartFile<'a> {
    pub role: Role,
    /// The path within the chart or subchart that has the file.
    pub path: &'a str,
    /// Helm's name for the file has at most this many slashes.
    pub depth: usize,
    pub content: &'a [u8],
}

pub enum Change {
    Keep,
    Replace(Vec<u8>),
    Remove,
}

struct Visit<'a> {
    visitor: &'a mut dyn FnMut(ChartFile) -> Change,
    /// How much more may be unpacked from packages.
    bytes_left: u64,
}

/// Calls `visitor` for each file but those of no role, in a fixed order. It blocks.
pub fn visit(chart: &Path, limits: &Limits, visitor: &mut dyn FnMut(ChartFile) -> Change) -> Result<(), RenderError> {
    let mut visit = Visit { visitor, bytes_left: limits.output_bytes };
    for file in files_under(chart)? {
        let path = file.strip_prefix(chart).unwrap_or(&file).to_string_lossy();
        if classify(&path).0 == Role::Other {
            continue;
        }
        let change = visit.file(&path, &fs::read(&file)?, 1, 0)?;
        if !matches!(change, Change::Keep) {
            // A package is a hard link into the cache, and must not be written through.
            fs::remove_file(&file)?;
        }
        if let Change::Replace(content) = change {
            fs::write(&file, content)?;
        }
    }
    Ok(())
}

/// Returns the files in a folder and below it, sorted. It blocks.
pub fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// Returns the role of the file at this path from a chart's root, and its path within its own chart or subchart.
fn classify(mut path: &str) -> (Role, &str) {
    while let Some(in_charts) = path.strip_prefix("charts/") {
        // Helm passes over these.
        if in_charts.starts_with(['_', '.']) {
            return (Role::Other, path);
        }
        match in_charts.split_once('/') {
            Some((_, in_subchart)) => path = in_subchart,
            None if in_charts.ends_with(".tgz") => return (Role::Package, path),
            None => return (Role::Other, path),
        }
    }
    let role = match path {
        "Chart.yaml" | "values.yaml" => Role::Settings,
        "values.schema.json" => Role::Schema,
        _ if path.starts_with("templates/") => Role::Template,
        _ if path.starts_with("crds/") => Role::Crd,
        _ => Role::Other,
    };
    (role, path)
}

impl Visit<'_> {
    /// `depth` counts the slashes before `path` in Helm's name, and `nesting` the packages around the file.
    fn file(&mut self, path: &str, content: &[u8], depth: usize, nesting: usize) -> Result<Change, RenderError> {
        let depth = depth + path.matches('/').count();
        match classify(path) {
            (Role::Other, _) => Ok(Change::Keep),
            (Role::Package, _) if nesting == MAX_PACKAGE_NESTING => {
                Err(RenderError::permanent(format!("its subcharts are nested more than {MAX_PACKAGE_NESTING} deep")))
            }
            (Role::Package, _) => Ok(Change::Replace(self.package(path, content, depth + 1, nesting + 1)?)),
            (role, path) => Ok((self.visitor)(ChartFile { role, path, depth, content })),
        }
    }

    /// Returns the package with its files changed.
    fn package(&mut self, name: &str, package: &[u8], depth: usize, nesting: usize) -> Result<Vec<u8>, RenderError> {
        let damaged = |error: io::Error| RenderError::permanent(format!("the subchart {name} is damaged: {error}"));
        let mut unpacked = Vec::new();
        MultiGzDecoder::new(package).take(self.bytes_left + 1).read_to_end(&mut unpacked).map_err(damaged)?;
        self.bytes_left = self.bytes_left.checked_sub(unpacked.len() as u64).ok_or_else(|| {
            RenderError::permanent("its packaged subcharts are larger than the limit (renderer --max-output-mib)")
        })?;

        let mut repacked = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
        for entry in tar::Archive::new(&unpacked[..]).entries().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            if !entry.header().entry_type().is_file() {
                continue;
            }
            // A package that was made on Windows may have backslashes.
            let full_path = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
            let Some((_, path)) = full_path.split_once('/') else { continue };
            let mut content = Vec::new();
            entry.read_to_end(&mut content).map_err(damaged)?;
            match self.file(path, &content, depth, nesting)? {
                Change::Keep => {}
                Change::Replace(new) => content = new,
                Change::Remove => continue,
            }
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            repacked.append_data(&mut header, format!("chart/{path}"), &content[..]).map_err(damaged)?;
        }
        Ok(repacked.into_inner()?.finish()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_its_role_in_whichever_subchart_holds_it() {
        for (path, expected) in [
            ("templates/a/b.yaml", (Role::Template, "templates/a/b.yaml")),
            ("charts/db/charts/lib/templates/_a.tpl", (Role::Template, "templates/_a.tpl")),
            ("charts/db/charts/lib-1.0.0.tgz", (Role::Package, "charts/lib-1.0.0.tgz")),
            ("charts/db/crds/a.yaml", (Role::Crd, "crds/a.yaml")),
            ("files/templates/a.yaml", (Role::Other, "files/templates/a.yaml")),
            ("charts/_old/values.yaml", (Role::Other, "charts/_old/values.yaml")),
        ] {
            assert_eq!(classify(path), expected);
        }
    }
}
