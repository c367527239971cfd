//! `import`, and the move of a cluster from Flux and from Argo CD.

mod argo_cd;
mod controllers;
mod flux;
mod import;

use std::process::Command;

use serde_json::{Value, json};
use testbed::{Cluster, Fault, Operator, Output, Process, Proxy, Remotes, WAIT_TIMEOUT, items, run, text, wait_until};

use crate::BINARY;

/// A cluster with an operator that follows the remotes.
struct Site {
    cluster: Cluster,
    remotes: Remotes,
    operator: Operator,
    move_flags: Vec<String>,
}

impl Site {
    fn start(cluster: Cluster) -> Self {
        let remotes = Remotes::start();
        let builder = Operator::builder(&cluster, BINARY).env("PATH", Remotes::search_path().to_str().unwrap());
        let operator = builder.flags(&["--allow-source", &format!("{}/", remotes.url)]).trust_all().start();
        Self { cluster, remotes, operator, move_flags: Vec::new() }
    }

    /// Installs a CRD that takes any content.
    fn install(&self, group: &str, version: &str, kind: &str, plural: &str, subresources: Value) {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        self.cluster.install_crd(&json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [
                {"name": version, "served": true, "storage": true, "schema": schema, "subresources": subresources}]},
        }));
    }

    fn move_command(&self) -> Command {
        let mut command = self.cluster.command(BINARY);
        let prefix = format!("{}/", self.remotes.url);
        command.env("PATH", Remotes::search_path()).args([
            "import",
            "-A",
            "--move",
            "--timeout=60s",
            "--allow-source",
            &prefix,
        ]);
        command.args(&self.move_flags);
        command
    }

    fn run_move(&self) -> Output {
        run(&mut self.move_command(), "")
    }

    /// Runs the move, and kills it when it tries another write after this many. Returns whether it was complete by then.
    fn move_for(&self, writes: usize) -> bool {
        let proxy = Proxy::start(&self.cluster);
        let mut seen = 0;
        proxy.inject(move |request| {
            seen += usize::from(request.is_write());
            (seen > writes).then_some(Fault::Hang)
        });
        let kubeconfig = self.cluster.write_kubeconfig("move", &proxy.url(), self.cluster.admin_token(), "default");
        let mut process = Process::spawn(
            self.move_command().env("KUBECONFIG", kubeconfig),
            self.cluster.dir().join(format!("move-{}.log", testbed::free_port())),
        );
        let is_held = || proxy.calls().iter().any(|call| call.fault.is_some());
        wait_until(WAIT_TIMEOUT * 3, || is_held() || process.exited().is_some());
        let status = process.exited();
        process.kill();
        assert!(status.map_or_else(is_held, |status| status.success()), "{}\n{}", process.log(), self.operator.log());
        status.is_some()
    }

    fn list(&self, kinds: &str, namespace: &str) -> Vec<Value> {
        items(&self.cluster.try_kubectl(&["get", kinds, "-n", namespace, "-o", "json"], "").json()["items"]).to_vec()
    }

    fn names(&self, kinds: &str, namespace: &str) -> Vec<String> {
        self.list(kinds, namespace).iter().map(|object| text(&object["metadata"]["name"]).to_owned()).collect()
    }

    /// Returns what a replacement, a restart or an edit of the namespace's objects would change.
    fn identities(&self, namespace: &str) -> Vec<Value> {
        let identity =
            |it: &Value| json!([it["metadata"]["name"], it["metadata"]["uid"], it["spec"]["template"], it["data"]]);
        self.list("deployments,replicasets,configmaps", namespace).iter().map(identity).collect()
    }

    fn value(&self, namespace: &str, name: &str) -> Value {
        self.cluster.get(&format!("/api/v1/namespaces/{namespace}/configmaps/{name}")).body["data"]["key"].take()
    }

    fn commit(&self, files: &[(&str, Value)]) {
        let texts: Vec<_> =
            files.iter().map(|(_, it)| it.as_str().map_or_else(|| format!("{it:#}"), str::to_owned)).collect();
        self.remotes
            .commit("fleet", &files.iter().zip(&texts).map(|((path, _), text)| (*path, &**text)).collect::<Vec<_>>());
    }

    fn repository(&self) -> String {
        format!("{}/fleet.git", self.remotes.url)
    }
}

fn object(api_version: &str, kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec})
}
