//! One folder of a commit, which Git calls a tree.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
};

use globset::{Glob, GlobSet, GlobSetBuilder};

use crate::error::RenderError;

const MAX_PATTERNS: usize = 200;

pub struct Folder {
    pub items: BTreeMap<OsString, Item>,
    pub crlf_names: CrlfNames,
}

#[derive(Clone)]
pub struct Item {
    pub kind: Kind,
    /// The hash of its blob or tree, or of a submodule's commit.
    pub id: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    File,
    Folder,
    Link,
    Submodule,
}

/// The names of the files, at any depth, to which a `.gitattributes` may give `eol=crlf`. That is the only attribute by
/// which a checkout here differs from the stored content. Git decides for these files, so too many names do no harm.
pub enum CrlfNames {
    Matching(GlobSet),
    Any,
}

/// Parses a tree object. Each of its items is a mode in octal, a space, a name, a zero byte and a hash.
pub fn parse_items(mut object: &[u8], hash_bytes: usize) -> Result<BTreeMap<OsString, Item>, RenderError> {
    let damaged = || RenderError::permanent("a folder of the commit is damaged");
    let mut items = BTreeMap::new();
    while !object.is_empty() {
        let (mode, rest) = split_at_byte(object, b' ').ok_or_else(damaged)?;
        let (name, rest) = split_at_byte(rest, 0).ok_or_else(damaged)?;
        let (hash, rest) = rest.split_at_checked(hash_bytes).ok_or_else(damaged)?;
        object = rest;
        let mode = str::from_utf8(mode).ok().and_then(|mode| u32::from_str_radix(mode, 8).ok()).ok_or_else(damaged)?;
        let kind = match mode >> 12 {
            0o04 => Kind::Folder,
            0o10 => Kind::File,
            0o12 => Kind::Link,
            0o16 => Kind::Submodule,
            _ => return Err(damaged()),
        };
        // Files are copied under these names, so none may lead elsewhere.
        let is_plain =
            !matches!(name, b"" | b"." | b"..") && !name.contains(&b'/') && !name.eq_ignore_ascii_case(b".git");
        let id = hex::encode(hash);
        let name = OsStr::from_bytes(name);
        if !is_plain || items.insert(name.to_owned(), Item { kind, id }).is_some() {
            return Err(RenderError::permanent(format!("the commit has a name that is invalid or repeated: {name:?}")));
        }
    }
    Ok(items)
}

fn split_at_byte(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let position = bytes.iter().position(|byte| *byte == separator)?;
    Some((&bytes[..position], &bytes[position + 1..]))
}

impl CrlfNames {
    pub fn of(gitattributes: &str) -> Self {
        let lines = gitattributes.lines().filter(|line| line.contains("eol=crlf"));
        let patterns = lines.filter_map(|line| line.split_ascii_whitespace().next());
        let mut globs = GlobSetBuilder::new();
        for (index, pattern) in patterns.filter(|pattern| !pattern.starts_with('#')).enumerate() {
            match name_glob(pattern) {
                Some(glob) if index < MAX_PATTERNS => globs.add(glob),
                _ => return Self::Any,
            };
        }
        globs.build().map_or(Self::Any, Self::Matching)
    }

    pub fn contains(&self, name: &OsStr) -> bool {
        match self {
            Self::Matching(globs) => globs.is_match(name),
            Self::Any => true,
        }
    }
}

/// Returns `None` for a macro, and for a pattern that Git may read in another way than `globset`.
fn name_glob(pattern: &str) -> Option<Glob> {
    let is_special = ["[attr]", "\"", "\\", "[:", "[^", "[!"].iter().any(|special| pattern.contains(special));
    if is_special || !pattern.is_ascii() || (pattern.contains('[') && pattern.contains('/')) {
        return None;
    }
    // Braces have no meaning for Git.
    Glob::new(&pattern.rsplit('/').next()?.replace(['{', '}'], "?")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_could_lead_elsewhere_is_refused() {
        let parse = |names: &[&str]| {
            let object: String = names.iter().map(|name| format!("100644 {name}\0\x01\x7f")).collect();
            parse_items(object.as_bytes(), 2)
        };
        assert_eq!(parse(&["a b", ".github"]).unwrap()[OsStr::new("a b")].id, "017f");
        for names in [&[".."][..], &["."], &[""], &["a/b"], &[".GIT"], &["a", "a"]] {
            assert!(parse(names).is_err(), "{names:?}");
        }
        assert!(parse_items(b"100644 a\0\x01", 2).is_err());
    }

    #[test]
    fn a_file_is_left_to_git_unless_no_pattern_can_give_it_crlf() {
        for (gitattributes, may_match) in [
            ("* text=auto eol=lf\n*.{cmd,[cC][mM][dD]} eol=crlf\r\n# * eol=crlf\n/bin/*.bat eol=crlf", false),
            ("* text=auto eol=crlf", true),
            ("app/*.y*ml\teol=crlf", true),
            ("app/** eol=crlf", true),
            ("[attr]windows eol=crlf", true),
            ("\u{feff}*.yaml eol=crlf", true),
            ("\"a.yaml\" eol=crlf", true),
        ] {
            assert_eq!(CrlfNames::of(gitattributes).contains(OsStr::new("a.yaml")), may_match, "{gitattributes}");
        }
    }
}
