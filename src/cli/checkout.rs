//! The `--checkout` flag, and the source that a folder of `-f` stands for.

use std::{
    path::{Component, Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, anyhow, bail, ensure};
use desiredconfig_core::api::{Source, Spec};

use crate::preview::{Branches, Checkout};

/// A value of `--checkout`.
#[derive(Clone)]
pub struct CheckoutArg {
    url: Option<String>,
    folder: PathBuf,
}

impl CheckoutArg {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match text.split_once('=') {
            Some((url, folder)) if !Path::new(text).is_dir() => {
                if url.is_empty() || folder.is_empty() {
                    return Err("expected DIR or URL=DIR");
                }
                Ok(Self { url: Some(url.to_owned()), folder: folder.into() })
            }
            _ => Ok(Self { url: None, folder: text.into() }),
        }
    }

    /// Returns the checkout for the branch that these specs follow, or else for `base`.
    pub fn open(&self, base: Option<String>, specs: &[&Spec]) -> anyhow::Result<Checkout> {
        let shown = self.folder.display();
        ensure!(self.folder.is_dir(), "the checkout {shown} is not a folder");
        let (folder, urls) = match &self.url {
            Some(url) => (self.folder.clone(), vec![url.clone()]),
            None => {
                let root = git(&self.folder, &["rev-parse", "--show-toplevel"])?;
                let root =
                    PathBuf::from(root.with_context(|| format!("git finds no repository that it trusts in {shown}"))?);
                let remotes = git(&root, &["config", "--get-regexp", r"^remote\..*\.url$"])?;
                let remotes =
                    remotes.with_context(|| format!("{shown} has no remote: name one with --checkout URL={shown}"))?;
                (root, remotes.lines().filter_map(|line| Some(line.split_once(' ')?.1.to_owned())).collect())
            }
        };
        let mut checkout = Checkout { folder, urls, refs: Vec::new() };
        let followed: Vec<_> = specs.iter().flat_map(|spec| checkout.followed_by(spec)).collect();
        let branch = |name: &str, prefix: &str| -> anyhow::Result<_> {
            let target = git(&checkout.folder, &["symbolic-ref", "--quiet", name])?;
            Ok(target.and_then(|target| Some(target.strip_prefix(prefix)?.to_owned())))
        };
        let branches = Branches {
            base,
            checked_out: branch("HEAD", "refs/heads/")?,
            default: branch("refs/remotes/origin/HEAD", "refs/remotes/origin/")?,
        };
        checkout.refs = branches.merged_refs(&followed).map_err(|why| anyhow!("the checkout {shown}: {why}"))?;
        Ok(checkout)
    }
}

/// Returns what git prints, or `None` if it has no answer.
fn git(folder: &Path, arguments: &[&str]) -> anyhow::Result<Option<String>> {
    let output = Command::new("git").arg("-C").arg(folder).args(arguments).stdin(Stdio::null()).output();
    let output = output.context("cannot run git, which must be on PATH")?;
    Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().to_owned()))
}

/// Returns the position of the remote source that the folder stands for, if the spec has any. `folder` is canonical.
pub fn source_of_folder(spec: &Spec, folder: &Path) -> anyhow::Result<Option<usize>> {
    let remotes: Vec<_> = spec.resources_from.iter().enumerate().filter(|(_, source)| source.is_remote()).collect();
    if remotes.len() <= 1 {
        return Ok(remotes.first().map(|(index, _)| *index));
    }
    // A longer path is the better match. A source without one is the root of its repository, or else a chart.
    let rank = |source: &Source| match path_of(source).iter().count() {
        0 if source.git.is_some() && folder.join(".git").exists() => Some(0),
        0 => source.chart.as_ref().filter(|chart| folder.ends_with(&chart.name)).map(|_| 0),
        length => folder.ends_with(path_of(source)).then_some(length),
    };
    let best = remotes.iter().filter_map(|(_, source)| rank(source)).max();
    let mut matches = remotes.iter().filter(|(_, source)| best.is_some() && rank(source) == best);
    match (matches.next(), matches.next()) {
        (Some((index, _)), None) => Ok(Some(*index)),
        (first, _) => bail!(
            "{} of the config's {} remote sources has the path of {}; use --checkout",
            if first.is_some() { "more than one" } else { "none" },
            remotes.len(),
            folder.display()
        ),
    }
}

/// Returns the checkout that has the folder at the source's `path`, if there is one. `folder` is canonical.
pub fn checkout_around(source: &Source, folder: &Path) -> anyhow::Result<Option<Checkout>> {
    let path = path_of(source);
    let root = folder.ancestors().nth(path.iter().count());
    let root = root.filter(|root| folder.ends_with(&path) && root.join(".git").exists());
    let (Some(root), Some(git)) = (root, &source.git) else { return Ok(None) };
    let spec = Spec { resources_from: vec![Source { git: Some(git.clone()), ..Source::default() }], ..Spec::default() };
    let checkout = CheckoutArg { url: Some(git.url.clone()), folder: root.to_owned() }.open(None, &[&spec])?;
    Ok((!checkout.followed_by(&spec).is_empty()).then_some(checkout))
}

fn path_of(source: &Source) -> PathBuf {
    let path = Path::new(source.path.as_deref().unwrap_or_default().trim());
    path.components().filter(|part| !matches!(part, Component::CurDir | Component::RootDir)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_folder_stands_for_the_only_source_or_the_one_with_its_path() {
        for (paths, expected) in [
            (&[][..], Some(None)),
            (&["other"], Some(Some(0))),
            (&["more", "./apps/web/"], Some(Some(1))),
            (&["web", "apps/web"], Some(Some(1))),
            (&["eb", "more"], None),
            (&["web", "/web"], None),
        ] {
            let sources: Vec<_> = paths.iter().map(|path| json!({"git": {"url": "u"}, "path": path})).collect();
            let spec = serde_json::from_str(&json!({"resourcesFrom": sources}).to_string()).unwrap();
            assert_eq!(source_of_folder(&spec, Path::new("/repository/apps/web")).ok(), expected, "{paths:?}");
        }
    }
}
