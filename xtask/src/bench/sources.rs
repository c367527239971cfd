//! What remote sources cost in memory, downloads, renders, disk, quota and other configs' time.

use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{Cluster, Config, Operator, Remotes, TempFolder, items, wait_until};

use super::report::{Goal, Table};
use super::{usage, workload};

const CHARTS: usize = 10;
const HANGING: usize = 70;
const COMMITS: usize = 18;
/// Each manifest of the large source has this many bytes of data.
const MANIFEST_BYTES: usize = 60_000;
const MIB: f64 = (1 << 20) as f64;

/// An operator of its own for one measurement, which runs the renderer in its own process.
struct Run<'a> {
    config: Config,
    remotes: &'a Remotes,
    temporary: TempFolder,
}

type Measurement = fn(&Run, usize, &mut Table) -> Result<()>;

/// The repository of many files has `files` of them, and the large source a twentieth as many manifests.
pub fn run(binary: &Path, files: usize) -> Result<Table> {
    let cluster = Cluster::builder().controllers().etcd_flag("--quota-backend-bytes=8589934592").start();
    let (remotes, path) = (Remotes::start(), workload::path_with_helm()?);
    let mut table = Table::new("Remote sources".to_owned(), &["Figure"]);
    let measurements: [(&str, Measurement); 6] = [
        ("index", index),
        ("readme", readme),
        ("files", many_files),
        ("hanging", hanging),
        ("quota", quota),
        ("memory", memory),
    ];
    for (name, measure) in measurements {
        eprintln!("Measuring remote sources: {name}");
        cluster.namespace(name);
        let temporary = TempFolder::new("sources");
        let operator = Operator::builder(&cluster, binary)
            .trust_all()
            .flags(&["--watch-namespace", name, "--allow-source", &format!("{}/", remotes.url)])
            .env("PATH", &path.to_string_lossy())
            .env("TMPDIR", &temporary.path().to_string_lossy())
            .start();
        let result = measure(&Run { config: operator.config(name), remotes: &remotes, temporary }, files, &mut table);
        operator.kill();
        result?;
    }
    Ok(table)
}

impl Run<'_> {
    /// Returns a source in the repository that is named after the measurement.
    fn git(&self, path: &str) -> Value {
        let url = format!("{}/{}.git", self.remotes.url, self.config.namespace);
        json!({"git": {"url": url, "branch": "main"}, "path": path, "interval": "1s"})
    }

    fn write(&self, name: &str, text: &str) {
        self.remotes.write(&format!("{}.git", self.config.namespace), &[(name, text)]);
    }

    /// Commits what has been written and a one-line change, and returns the commit.
    fn commit(&self, name: &str, level: usize) -> String {
        let mut manifest = workload::config_map("changing");
        manifest["data"]["level"] = level.to_string().into();
        self.remotes.commit(&self.config.namespace, &[(name, &manifest.to_string())])
    }

    /// Returns the time until the config is Ready at the commit.
    fn follow(&self, commit: &str) -> Result<Duration> {
        let start = Instant::now();
        let is_done = || {
            let config = self.config.object();
            let sources = items(&config["status"]["observedSources"]);
            sources.iter().any(|source| source["revision"] == commit) && workload::is_ready(&config)
        };
        ensure!(wait_until(Duration::from_secs(180), is_done), "{commit} was not applied");
        Ok(start.elapsed())
    }

    /// Returns the space that the renderer's files take on disk. A file with several links counts once.
    fn cache_mib(&self) -> Result<f64> {
        let printed = testbed::run(Command::new("du").arg("-sk").arg(self.temporary.path()), "").success();
        Ok(printed.split_whitespace().next().context("du has printed nothing")?.parse::<f64>()? / 1024.0)
    }
}

fn chart_files(name: &str) -> [(&'static str, String); 2] {
    let metadata = format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n");
    [("Chart.yaml", metadata), ("templates/a.yaml", workload::config_map(name).to_string())]
}

fn chart_names() -> impl Iterator<Item = String> {
    (0..CHARTS).map(|number| format!("chart-{number}"))
}

fn index(run: &Run, _: usize, table: &mut Table) -> Result<()> {
    let publish = |name: String| {
        let files = chart_files(&name);
        run.remotes.publish_chart("catalogue", &files.each_ref().map(|(file, text)| (*file, text.as_str())));
        json!({"chart": {"repository": format!("{}/catalogue", run.remotes.url), "name": name}})
    };
    run.config.set(json!({"resourcesFrom": Vec::from_iter(chart_names().map(publish))})).wait_for("Ready");
    let downloads = run.remotes.requests().iter().filter(|request| request.path == "/catalogue/index.yaml").count();
    let name = format!("Downloads of one index for {CHARTS} charts");
    table.row(&name, &[downloads.to_string()], Goal::target("one", downloads == 1));
    Ok(())
}

fn readme(run: &Run, _: usize, table: &mut Table) -> Result<()> {
    for name in chart_names() {
        chart_files(&name).iter().for_each(|(file, text)| run.write(&format!("{name}/{file}"), text));
    }
    let first = run.commit("README.md", 0);
    run.config.set(json!({"resourcesFrom": Vec::from_iter(chart_names().map(|name| run.git(&name)))}));
    run.follow(&first)?;
    let renders = || {
        let count =
            run.config.operator.metric("desiredconfig_source_duration_seconds_count", &[("operation", "render")]);
        count.context("no render has been counted")
    };
    let before = renders()?;
    run.follow(&run.commit("README.md", 1))?;
    let again = renders()? - before;
    let name = format!("Of {CHARTS} charts, those rendered again by a commit to a README");
    table.row(&name, &[format!("{again:.0}")], Goal::target("none", again == 0.0));
    Ok(())
}

fn many_files(run: &Run, files: usize, table: &mut Table) -> Result<()> {
    for number in 0..files {
        run.write(
            &format!("other/{}/{number}.yaml", number / 20),
            &workload::config_map(&format!("m{number}")).to_string(),
        );
    }
    let first = run.commit("app/a.yaml", 0);
    let mut source = run.git("app");
    // No poll falls between the commits, so only their own cost is counted.
    source["interval"] = "1h".into();
    run.config.set(json!({"resourcesFrom": [source]}));
    run.follow(&first)?;
    let pid = run.config.operator.pid();
    usage::wait_idle(pid)?;
    let (cpu_before, cache_before) = (usage::cpu_seconds(pid)?, run.cache_mib()?);
    let commits = 5;
    for level in 1..=commits {
        let commit = run.commit("app/a.yaml", level);
        run.config.reconcile();
        run.follow(&commit)?;
    }
    usage::wait_idle(pid)?;
    let cpu = (usage::cpu_seconds(pid)? - cpu_before) / commits as f64;
    let cache = (run.cache_mib()? - cache_before) / commits as f64;
    let subject = format!("a one-line commit to a repository of {files} files");
    table.row(&format!("CPU time for {subject} (s)"), &[format!("{cpu:.2}")], Goal::at_most(0.25, cpu));
    table.row(&format!("Cache for {subject} (MiB)"), &[format!("{cache:.2}")], Goal::at_most(1.0, cache));
    Ok(())
}

fn hanging(run: &Run, _: usize, table: &mut Table) -> Result<()> {
    run.remotes.route(|request| {
        if request.path.starts_with("/hangs-") {
            sleep(Duration::from_secs(60));
        }
        None
    });
    let first = run.commit("a.yaml", 0);
    run.config.set(json!({"resourcesFrom": [run.git("")]}));
    run.follow(&first)?;
    workload::in_parallel(HANGING, |number| {
        let name = format!("hangs-{number}");
        let source = json!({"git": {"url": format!("{}/{name}.git", run.remotes.url)}});
        let config = workload::config(&run.config.namespace, &name, json!({"resourcesFrom": [source]}));
        workload::apply(run.config.cluster(), &config);
    });
    let mut slowest = 0.0_f64;
    for level in 1..=5 {
        slowest = slowest.max(run.follow(&run.commit("a.yaml", level))?.as_secs_f64());
    }
    let name = format!("Longest time for a healthy repository's commit, beside {HANGING} that hang (s)");
    table.row(&name, &[format!("{slowest:.1}")], Goal::at_most(5.0, slowest));
    Ok(())
}

fn quota(run: &Run, _: usize, table: &mut Table) -> Result<()> {
    let Run { config, .. } = run;
    config.kubectl(&["create", "quota", "few", "--hard=secrets=5"]);
    testbed::eventually("the quota is counted", || {
        config.live("v1", "resourcequotas/few")["status"]["used"].is_object()
    });
    let add_secret = |number: usize| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": format!("own-{number}")}});
        run.write(&format!("{number}.yaml"), &secret.to_string());
    };
    add_secret(1);
    for level in 0..5 {
        let commit = run.commit("a.yaml", level);
        config.set(json!({"resourcesFrom": [run.git("")]}));
        run.follow(&commit)?;
    }
    (2..=5).for_each(add_secret);
    run.commit("a.yaml", 5);
    let own = || (1..=5).filter(|number| !config.live("v1", &format!("secrets/own-{number}")).is_null()).count();
    let has_all = wait_until(Duration::from_secs(20), || own() == 5);
    let name = "Secrets that an application gets of a quota of five, after five revisions";
    table.row(name, &[own().to_string()], Goal::target("all", has_all));
    Ok(())
}

fn memory(run: &Run, files: usize, table: &mut Table) -> Result<()> {
    let manifests = files.div_ceil(20);
    for number in 0..manifests {
        let mut manifest = workload::config_map(&format!("m{number}"));
        manifest["data"]["text"] = format!("{number:<10}").repeat(MANIFEST_BYTES / 10).into();
        run.write(&format!("{number}.yaml"), &manifest.to_string());
    }
    let pid = run.config.operator.pid();
    let idle = usage::peak_mib(pid)?;
    for level in 0..=COMMITS {
        let commit = run.commit("a.yaml", level);
        run.config.set(json!({"revisionHistoryLimit": 1, "resourcesFrom": [run.git("")]}));
        run.follow(&commit)?;
    }
    // The operator's fixed costs, such as its schemas, count too, so a source of a few MiB misses the target.
    let mib = (manifests * MANIFEST_BYTES) as f64 / MIB;
    let multiple = (usage::peak_mib(pid)? - idle) / mib;
    let name =
        format!("Peak memory over {COMMITS} one-line commits to a source of {mib:.0} MiB, as a multiple of its text");
    table.row(&name, &[format!("{multiple:.1}")], Goal::at_most(6.0, multiple));
    Ok(())
}
