//! The processes of a run: two clusters behind proxies, a Git server, the renderer and the operator.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::{Value, json};
use testbed::{AuditEvent, Cluster, EtcdSnapshot, History, Operator, Process, Proxy, Remotes};

use super::apps::{EDGE, HOME, NAMESPACE, SITES};
use super::controllers;

pub struct Site {
    // This comes first, so that the controllers stop before etcd does.
    pub history: Arc<History>,
    pub cluster: Cluster,
    /// Only the operator's requests go through it.
    pub proxy: Proxy,
}

pub struct World {
    pub operator: Operator,
    pub renderer: Mutex<Process>,
    pub remotes: Remotes,
    pub sites: [Site; 2],
    /// What the users have done, and which processes were killed.
    pub journal: Mutex<Vec<(Instant, String)>>,
    binary: PathBuf,
}

impl Site {
    fn start(random: Rng) -> Self {
        let cluster = Cluster::builder().apiserver_flag(EtcdSnapshot::STORE_JSON).start();
        cluster.namespace(NAMESPACE);
        let history = Arc::new(History::record(&cluster, NAMESPACE));
        controllers::start(testbed::Client::clone(&cluster), Arc::downgrade(&history), random);
        Self { proxy: Proxy::start(&cluster), cluster, history }
    }
}

impl World {
    pub fn start(binary: &Path, random: &mut Rng) -> Self {
        let starting = SITES.map(|_| random.fork()).map(|random| thread::spawn(|| Site::start(random)));
        let sites = starting.map(|site| site.join().expect("the cluster starts"));
        let (home, edge) = (&sites[HOME], &sites[EDGE]);
        let mut kubeconfig = edge.cluster.inline_kubeconfig(json!({"token": edge.cluster.operator_token()}));
        kubeconfig["clusters"][0]["cluster"]["server"] = edge.proxy.url().into();
        home.cluster.store_kubeconfig(NAMESPACE, SITES[EDGE], &kubeconfig);

        let remotes = Remotes::start();
        let renderer = Mutex::new(spawn_renderer(binary, &home.cluster));
        let token = home.cluster.operator_token();
        let operator = Operator::builder(&home.cluster, binary)
            .kubeconfig(home.cluster.write_kubeconfig("proxied", &home.proxy.url(), token, "default"))
            .flags(&["--renderer-socket", &socket(&home.cluster).to_string_lossy()])
            .flags(&["--allow-source", &format!("{}/", remotes.url), "--log-level=debug"])
            .trust_all()
            .start();
        Self { operator, renderer, remotes, sites, journal: Mutex::default(), binary: binary.to_owned() }
    }

    pub fn home(&self) -> &Cluster {
        &self.sites[HOME].cluster
    }

    pub fn note(&self, what: String) {
        self.journal.lock().push((Instant::now(), what));
    }

    /// Kills the renderer if it runs, and starts it again.
    pub fn respawn_renderer(&self) {
        let mut renderer = self.renderer.lock();
        renderer.kill();
        *renderer = spawn_renderer(&self.binary, self.home());
    }

    /// Returns the status of a config as a user would read it, or null if there is none.
    pub fn status(&self, path: &str) -> Value {
        self.home().get(path).body["status"].take()
    }

    /// Returns the present ends of the audit logs.
    pub fn audit_marks(&self) -> [usize; 2] {
        self.sites.each_ref().map(|site| site.cluster.audit_mark())
    }

    /// Returns the operator's writes since then, also those that failed or changed nothing.
    pub fn writes_since(&self, marks: [usize; 2]) -> Vec<AuditEvent> {
        let events = self.sites.iter().zip(marks).flat_map(|(site, mark)| site.cluster.audit(mark));
        events.filter(AuditEvent::is_write).collect()
    }
}

fn socket(home: &Cluster) -> PathBuf {
    home.dir().join("renderer.socket")
}

fn spawn_renderer(binary: &Path, home: &Cluster) -> Process {
    let mut command = home.command(binary);
    command.args(["renderer", "--socket"]).arg(socket(home)).arg("--cache").arg(home.dir().join("cache"));
    Process::spawn(command.env("PATH", Remotes::search_path()), home.dir().join("renderer.log"))
}
