//! Plays the files in `tests/cases`, whose README gives their format.

mod drift;
mod readiness;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use serde_json::Value;
use testbed::{Config, Operator, items, project_root, yaml};

/// Cases spend most of their time watching for what must not happen.
const AT_ONCE: usize = 14;

struct Case {
    name: String,
    file: Value,
    config: Config,
}

/// The cases of a folder, each with its namespace and its given objects.
fn prepare(operator: &Operator, folder: &str) -> Vec<Case> {
    let entries = fs::read_dir(project_root().join("tests/cases").join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert!(!paths.is_empty(), "no cases in {folder}");
    let prepare = |(number, path): (usize, &std::path::PathBuf)| {
        let file = yaml(&fs::read_to_string(path).unwrap());
        let config = operator.config(&format!("{folder}-case-{number}"));
        for manifest in items(&file["given"]) {
            if manifest["kind"] == "CustomResourceDefinition" {
                config.cluster().install_crd(manifest);
            } else {
                config.try_kubectl(&["apply", "--server-side", "-f", "-"], &manifest.to_string()).success();
            }
        }
        for manifest in items(&file["givenClientSide"]) {
            config.try_kubectl(&["apply", "-f", "-"], &manifest.to_string()).success();
        }
        Case { name: path.file_stem().unwrap().to_string_lossy().into_owned(), file, config }
    };
    paths.iter().enumerate().map(prepare).collect()
}

/// Plays every case, each on a thread that bears its name, and then fails if any did.
fn play_all(cases: &[Case], play: impl Fn(&Case) + Sync) {
    let next = AtomicUsize::new(0);
    let fails = |case: &&Case| {
        let named = thread::Builder::new().name(case.name.clone());
        thread::scope(|scope| named.spawn_scoped(scope, || play(case)).unwrap().join().is_err())
    };
    let queue = || std::iter::from_fn(|| cases.get(next.fetch_add(1, Ordering::Relaxed)));
    let work = || queue().filter(fails).map(|case| case.name.as_str()).collect::<Vec<_>>();
    let failed: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..AT_ONCE).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "{} of {} cases failed: {failed:#?}", failed.len(), cases.len());
}
