//! The files that Flux leaves out of a source. The patterns are those of `.gitignore`.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::parse::decode_text;
use crate::{
    error::RenderError,
    limits::Limits,
    tree::{Node, Tree, normalize},
};

const MAX_PATTERNS: usize = 1000;

/// Those of Flux's default patterns that can match a manifest. They count only in a source with no pattern of its own.
const DEFAULTS: &str = ".github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\ncloudbuild.yaml\n\
    codeship-services.yml\ncodeship-steps.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml";

struct Pattern {
    /// The folder of the file that has the pattern.
    folder: PathBuf,
    glob: GlobMatcher,
    is_negated: bool,
    is_for_folders: bool,
}

/// Its methods block, except `leaves_out`.
pub struct SourceIgnore<'a> {
    tree: &'a Tree,
    limits: Limits,
    of_files: Vec<Pattern>,
    of_spec: Vec<Pattern>,
    defaults: Vec<Pattern>,
}

impl<'a> SourceIgnore<'a> {
    /// Begins with the spec's patterns, and those of the folders above `start`.
    pub fn above(tree: &'a Tree, start: &Node, of_spec: Option<&str>, limits: Limits) -> Result<Self, RenderError> {
        let root = Path::new("");
        let (of_spec, defaults) = (parse(of_spec.unwrap_or_default(), root)?, parse(DEFAULTS, root)?);
        let mut ignore = Self { tree, limits, of_files: Vec::new(), of_spec, defaults };
        if !tree.is_whole_file_system() {
            let start = normalize(&start.name);
            for path in Vec::from_iter(start.ancestors().skip(1)).into_iter().rev() {
                ignore.add_file_in(&tree.require(&Node::root(), path)?)?;
            }
        }
        Ok(ignore)
    }

    pub fn add_file_in(&mut self, folder: &Node) -> Result<(), RenderError> {
        let Some(file) = self.tree.first_file(folder, &[".sourceignore"])? else { return Ok(()) };
        let text = decode_text(&self.tree.read(&file, &self.limits)?, &file.display_name())?;
        self.of_files.extend(parse(&text, &folder.name)?);
        if self.of_files.len() > MAX_PATTERNS { Err(too_many()) } else { Ok(()) }
    }

    /// The last pattern that matches decides. Unlike in Git, that may bring back a file of a folder that is left out.
    pub fn leaves_out(&self, file: &Path) -> bool {
        let defaults = if self.of_files.is_empty() && self.of_spec.is_empty() { &self.defaults[..] } else { &[] };
        let mut patterns = defaults.iter().chain(&self.of_files).chain(&self.of_spec);
        patterns.rfind(|pattern| pattern.matches(file)).is_some_and(|pattern| !pattern.is_negated)
    }
}

impl Pattern {
    fn matches(&self, file: &Path) -> bool {
        let Ok(below) = file.strip_prefix(&self.folder) else { return false };
        let mut candidates = below.ancestors().skip(self.is_for_folders.into());
        candidates.any(|path| !path.as_os_str().is_empty() && self.glob.is_match(path))
    }
}

fn too_many() -> RenderError {
    RenderError::permanent(format!("the source has more than {MAX_PATTERNS} patterns of files to ignore"))
}

fn parse(text: &str, folder: &Path) -> Result<Vec<Pattern>, RenderError> {
    let mut patterns = Vec::new();
    for line in text.lines().map(str::trim_end).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if patterns.len() == MAX_PATTERNS {
            return Err(too_many());
        }
        let rule = line.strip_prefix('!').unwrap_or(line);
        let path = rule.trim_end_matches('/');
        let glob = if path.contains('/') { path.trim_start_matches('/').to_owned() } else { format!("**/{path}") };
        // Braces have no meaning in these patterns. In Flux, a pattern that is malformed matches nothing.
        let glob = glob.replace('{', "[{]").replace('}', "[}]");
        let Ok(glob) = GlobBuilder::new(&glob).literal_separator(true).build() else { continue };
        patterns.push(Pattern {
            folder: folder.to_owned(),
            glob: glob.compile_matcher(),
            is_negated: line.starts_with('!'),
            is_for_folders: rule.ends_with('/'),
        });
    }
    Ok(patterns)
}
