//! What a path holds, found as `-f` finds it.

use super::{references::KUSTOMIZATIONS, sops::Encrypted, text};
use crate::{
    limits::{Limits, Tally},
    order::{Failure, File},
    tree::{Node, Tree},
};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

pub enum Part {
    Plain(File),
    /// The file has no text yet.
    Encrypted(File, Encrypted),
    Kustomization(Node),
    Chart(Node),
}

/// In the order of their names, and at least one. Blocks.
pub fn parts(tree: &Tree, start: &Node, limits: Limits) -> Result<Vec<Part>, Failure> {
    let (mut parts, mut tally, mut size) = (Vec::new(), Tally::new(limits), 0);
    let is_visible = |name: &std::ffi::OsStr| !name.as_encoded_bytes().starts_with(b".");
    tree.walk(start, is_visible, |node, within| {
        tally.add(0)?;
        let is_found = !within.as_os_str().is_empty();
        if node.is_folder {
            if tree.first_file(node, &KUSTOMIZATIONS)?.is_some() {
                parts.push(Part::Kustomization(node.clone()));
            } else if tree.first_file(node, &["Chart.yaml"])?.is_some() {
                parts.push(Part::Chart(node.clone()));
            } else {
                return Ok(true);
            }
        } else if !is_found || node.name.extension().is_some_and(|found| EXTENSIONS.iter().any(|it| found == *it)) {
            let (bytes, name) = (tree.read(node, &limits)?, node.shown());
            size += bytes.len() as u64;
            if size > limits.output {
                return Err(limits.past_output("the sum of its manifests"));
            }
            let file = |text| File { name: name.clone(), text, is_secret: false, is_found };
            parts.push(match Encrypted::detect(&bytes, &name) {
                Some(encrypted) => Part::Encrypted(file(String::new()), encrypted),
                None => Part::Plain(file(text(&bytes, &name)?)),
            });
        }
        Ok(false)
    })?;
    if parts.is_empty() {
        let place = if start.name.as_os_str().is_empty() { "the source".to_owned() } else { start.shown() };
        return Err(Failure::lasting(format!("no manifests in {place}: it is empty, or holds only other files")));
    }
    Ok(parts)
}
