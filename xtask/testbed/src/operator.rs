//! The operator as a black box: its process, its command line and its metrics.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::wait::{WAIT_TIMEOUT, wait_until};
use crate::{Cluster, Config, Output, Process, free_port, http_get, run};

/// The options of an [`Operator`]. By default it runs as the user `operator`, with no flags but `--listen`.
pub struct OperatorBuilder {
    cluster: Cluster,
    binary: PathBuf,
    kubeconfig: PathBuf,
    flags: Vec<String>,
    environment: Vec<(String, String)>,
    install_crd: bool,
}

impl OperatorBuilder {
    /// Adds flags to `desiredconfig run`.
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(ToString::to_string));
        self
    }

    /// Lets configs in every namespace act as the operator itself.
    pub fn trust_all(self) -> Self {
        self.flags(&["--trusted-namespace", "*"])
    }

    pub fn kubeconfig(mut self, path: impl Into<PathBuf>) -> Self {
        self.kubeconfig = path.into();
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Leaves it to the caller to install the CRD.
    pub fn without_crd(mut self) -> Self {
        self.install_crd = false;
        self
    }

    /// Starts it and waits until it is ready.
    #[track_caller]
    pub fn start(self) -> Operator {
        let operator = self.spawn();
        operator.wait_ready();
        operator
    }

    /// Starts it and returns at once.
    #[track_caller]
    pub fn spawn(self) -> Operator {
        if self.install_crd {
            self.cluster.install_crds(&run(Command::new(&self.binary).arg("crd"), "").success());
        }
        let port = free_port();
        Operator(Arc::new(OperatorInner { process: Mutex::new(self.launch(port)), port, options: self }))
    }

    fn launch(&self, port: u16) -> Process {
        let mut command = self.cluster.command(&self.binary);
        command.args(["run", "--listen", &format!("127.0.0.1:{port}")]).args(&self.flags);
        command.env("KUBECONFIG", &self.kubeconfig).envs(self.environment.iter().cloned());
        Process::spawn(&mut command, self.cluster.dir().join(format!("operator-{port}.log")))
    }
}

/// A handle on `desiredconfig run`, which is killed when the last clone is dropped.
#[derive(Clone)]
pub struct Operator(Arc<OperatorInner>);

struct OperatorInner {
    process: Mutex<Process>,
    port: u16,
    options: OperatorBuilder,
}

impl Operator {
    pub fn builder(cluster: &Cluster, binary: impl AsRef<Path>) -> OperatorBuilder {
        OperatorBuilder {
            cluster: cluster.clone(),
            binary: binary.as_ref().to_owned(),
            kubeconfig: cluster.operator_kubeconfig(),
            flags: Vec::new(),
            environment: Vec::new(),
            install_crd: true,
        }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.0.options.cluster
    }

    /// Creates the namespace, and returns a config named `config` in it that is not stored yet.
    #[track_caller]
    pub fn config(&self, namespace: &str) -> Config {
        Config::new(self, namespace, "config")
    }

    /// Returns the port of `/metrics`, which stays the same across restarts.
    pub fn port(&self) -> u16 {
        self.0.port
    }

    pub fn pid(&self) -> u32 {
        self.0.process.lock().pid()
    }

    /// Returns all that it has printed, across restarts.
    pub fn log(&self) -> String {
        self.0.process.lock().log()
    }

    /// Waits until `/readyz` answers, and panics if the operator ends first.
    #[track_caller]
    pub fn wait_ready(&self) {
        wait_until(WAIT_TIMEOUT, || self.exited().is_some() || self.get_page("/readyz").is_some());
        assert!(self.get_page("/readyz").is_some(), "the operator is not ready:\n{}", self.0.process.lock().tail(20));
    }

    /// Returns how it ended, if it has.
    pub fn exited(&self) -> Option<ExitStatus> {
        self.0.process.lock().exited()
    }

    /// Ends it with SIGKILL.
    pub fn kill(&self) {
        self.0.process.lock().kill();
    }

    /// Sends a signal by name, such as `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        self.0.process.lock().signal(name);
    }

    /// Sends SIGTERM and waits for the end.
    #[track_caller]
    pub fn terminate(&self) -> ExitStatus {
        self.signal("TERM");
        self.0.process.lock().wait()
    }

    /// Kills it if it runs, and starts it again without waiting.
    pub fn respawn(&self) {
        let mut process = self.0.process.lock();
        process.kill();
        *process = self.0.options.launch(self.port());
    }

    /// Kills it if it runs, starts it again and waits until it is ready.
    #[track_caller]
    pub fn restart(&self) {
        self.respawn();
        self.wait_ready();
    }

    /// Runs another subcommand of the same binary, as `admin`.
    pub fn cli(&self, args: &[&str], stdin: &str) -> Output {
        run(self.cluster().command(&self.0.options.binary).args(args), stdin)
    }

    /// Returns the body of one of its HTTP pages, if it answers 200.
    pub fn get_page(&self, path: &str) -> Option<String> {
        http_get(self.port(), path).and_then(|(code, body)| (code == 200).then_some(body))
    }

    /// Returns the sum of a metric's series that have these labels, or `None` if there is no such series.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let page = self.get_page("/metrics").expect("the operator serves /metrics");
        let mut sum = None;
        for line in page.lines() {
            let Some((series, value)) = line.strip_prefix(name).and_then(|rest| rest.rsplit_once(' ')) else {
                continue;
            };
            // Otherwise `name` is only the start of this metric's name.
            let is_this_metric = series.is_empty() || series.starts_with('{');
            if is_this_metric && labels.iter().all(|(label, value)| has_label(series, label, value)) {
                *sum.get_or_insert(0.0) += value.parse::<f64>().expect("a sample is a number");
            }
        }
        sum
    }
}

/// `series` is the labels of one sample, such as `{kind="Pod",namespace="shop"}`.
fn has_label(series: &str, label: &str, value: &str) -> bool {
    ['{', ','].iter().any(|before| series.contains(&format!("{before}{label}=\"{value}\"")))
}
