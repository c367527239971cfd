//! Which files of a plain folder are read. The globs mean what they do in Argo CD.

use std::path::Path;

use desiredconfig_core::api::Directory;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::error::RenderError;

pub struct Filter {
    pub recurses: bool,
    include: GlobSet,
    exclude: GlobSet,
}

impl Filter {
    pub fn new(directory: &Directory) -> Result<Self, RenderError> {
        Ok(Self {
            recurses: directory.recurse.unwrap_or(true),
            include: glob_set(&directory.include).map_err(|error| invalid("include", &error))?,
            exclude: glob_set(&directory.exclude).map_err(|error| invalid("exclude", &error))?,
        })
    }

    /// Whether the file at this path below the folder is read.
    pub fn admits(&self, path: &Path) -> bool {
        (self.include.is_empty() || self.include.is_match(path)) && !self.exclude.is_match(path)
    }
}

fn glob_set(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        // In Argo CD `**` is the same as `*`, while globset would let `**/` match no folder at all.
        let mut characters: Vec<_> = pattern.chars().collect();
        characters.dedup_by(|next, previous| *next == '*' && *previous == '*');
        set.add(GlobBuilder::new(&String::from_iter(characters)).empty_alternates(true).build()?);
    }
    set.build()
}

fn invalid(field: &str, error: &globset::Error) -> RenderError {
    RenderError::permanent(format!("directory.{field}: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_crosses_folders_and_exclude_wins() {
        let paths = ["a.yaml", "b.json", "test/a.yaml", "x/y/a.yaml"];
        for (include, exclude, expected) in [
            ("", "", "a.yaml b.json test/a.yaml x/y/a.yaml"),
            ("*.yaml", "test/*", "a.yaml x/y/a.yaml"),
            ("{a.yaml,*.json}", "", "a.yaml b.json"),
            ("a.yaml x/*", "a.*", "x/y/a.yaml"),
            ("", "**/a.yaml", "a.yaml b.json"),
        ] {
            let list = |text: &str| text.split_whitespace().map(str::to_owned).collect();
            let filter = Filter::new(&Directory { recurse: None, include: list(include), exclude: list(exclude) });
            let filter = filter.unwrap();
            let admitted: Vec<_> = paths.into_iter().filter(|path| filter.admits(Path::new(path))).collect();
            assert_eq!(admitted.join(" "), expected);
        }
    }
}
