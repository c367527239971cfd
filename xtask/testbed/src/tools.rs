//! Finds the programs that tests run, and fetches them on first use.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::pins::{DEFAULT_KUBERNETES, PINS, Pin};
use crate::{cargo, process, project_root};

const VERSION_SETTING: &str = "DESIREDCONFIG_TEST_KUBERNETES";

/// Returns the path of a pinned program, such as `kubectl`, `helm` or `prometheus`.
#[track_caller]
pub fn tool(program: &str) -> PathBuf {
    try_tool(program).unwrap_or_else(|error| panic!("{error}"))
}

/// Works like [`tool`], but returns the reason if the program cannot be had.
pub fn try_tool(program: &str) -> Result<PathBuf, String> {
    let given = path_from_env("KUBEBUILDER_ASSETS").map(|folder| project_root().join(folder).join(program));
    if let Some(path) = given.filter(|path| path.is_file()) {
        return Ok(path);
    }
    let version = env::var(VERSION_SETTING).ok().filter(|version| !version.is_empty());
    pinned(program, version.as_deref().unwrap_or(DEFAULT_KUBERNETES))
}

/// Returns the program from this minor version of Kubernetes, whatever the settings ask for.
pub(crate) fn pinned(program: &str, kubernetes: &str) -> Result<PathBuf, String> {
    let pin = pin(program, kubernetes)?;
    if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        return Err(format!(
            "{program} is pinned for x86-64 Linux only; put it into a folder named by KUBEBUILDER_ASSETS"
        ));
    }
    let cache = path_from_env("XDG_CACHE_HOME").or_else(|| Some(path_from_env("HOME")?.join(".cache")));
    let cache = cache.ok_or("neither XDG_CACHE_HOME nor HOME is set")?.join("desiredconfig/tools");
    let package = pin.archives[0].0.trim_end_matches(".conda").trim_end_matches(".tar.bz2");
    if !cache.join(package).exists() {
        fetch(pin, &cache, package)
            .map_err(|error| format!("cannot fetch {program} into {}: {error}", cache.display()))?;
    }
    // `helm@3` is another release of `helm`.
    Ok(cache.join(package).join("bin").join(program.split_once('@').map_or(program, |(name, _)| name)))
}

fn path_from_env(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn pin(program: &str, kubernetes: &str) -> Result<&'static Pin, String> {
    let candidates = || PINS.iter().filter(|pin| pin.programs.contains(&program));
    candidates().find(|pin| pin.kubernetes.is_none_or(|version| version == kubernetes)).ok_or_else(|| {
        let versions: Vec<_> = candidates().filter_map(|pin| pin.kubernetes).collect();
        if versions.is_empty() {
            format!("no package is pinned for {program}")
        } else {
            format!("{VERSION_SETTING} is {kubernetes}, but {program} is pinned for {}", versions.join(" and "))
        }
    })
}

/// A package's folder appears by a rename, so one that exists is complete.
fn fetch(pin: &Pin, cache: &Path, package: &str) -> std::io::Result<()> {
    fs::create_dir_all(cache)?;
    let lock = File::create(cache.join("lock"))?;
    lock.lock()?;
    if cache.join(package).exists() {
        return Ok(());
    }
    let partial = cache.join("partial");
    if partial.exists() {
        fs::remove_dir_all(&partial)?;
    }
    let mut fetch = cargo();
    fetch.args(["run", "--locked", "--manifest-path=xtask/fetch/Cargo.toml", "--target-dir=target/fetch", "--"]);
    fetch.arg(&partial).args(pin.archives.iter().map(|(file, digest)| format!("{file}={digest}")));
    let status = process::spawn(fetch.stdin(Stdio::null())).wait()?;
    if !status.success() {
        return Err(std::io::Error::other(format!("the download ended with {status}")));
    }
    fs::rename(partial, cache.join(package))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_setting_picks_kubernetes_and_nothing_else() {
        assert!(pin("kube-apiserver", "1.31").unwrap().archives[0].0.starts_with("kubernetes-server-1.31."));
        assert_eq!(pin("helm", "1.31").unwrap().archives, pin("helm", DEFAULT_KUBERNETES).unwrap().archives);
    }

    #[test]
    fn an_unpinned_version_is_refused_with_the_choices() {
        assert!(pin("kubectl", "1.2").err().unwrap().ends_with("pinned for 1.34 and 1.31"));
    }
}
