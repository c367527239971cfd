//! Objects as etcd holds them. Unlike an export, this keeps their UIDs, `managedFields` and resource versions.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::wait::{PATIENCE, until};
use crate::{Cluster, ClusterBuilder, Process, Scratch, free_port, items, text, tool};

/// Entries of the form `{key, revision, value}`, oldest first. An object's resource version is its revision.
pub struct Snapshot(Vec<Value>);

impl Snapshot {
    /// The flag that a cluster needs for [`Snapshot::take`].
    pub const STORE_JSON: &str = "--storage-media-type=application/json";

    /// The entries with a wanted key, such as `/registry/configmaps/NAMESPACE/NAME`.
    pub fn take(cluster: &Cluster, wanted: impl Fn(&str) -> bool) -> Self {
        let range = json!({"key": encode("/registry/"), "range_end": encode("/registry0")});
        let reply = call(cluster.etcd_url(), "range", &range).expect("etcd answers");
        let entry = |stored: &Value| {
            let key = Some(String::from_utf8(decode(&stored["key"])).ok()?).filter(|key| wanted(key))?;
            let value: Value = serde_json::from_slice(&decode(&stored["value"])).expect("the cluster stores JSON");
            Some(json!({"key": key, "revision": number(&stored["mod_revision"]), "value": value}))
        };
        let mut entries: Vec<_> = items(&reply["kvs"]).iter().filter_map(entry).collect();
        entries.sort_by_key(|entry| entry["revision"].as_u64());
        Self(entries)
    }

    pub fn from_lines(lines: &str) -> Self {
        Self(lines.lines().map(|line| serde_json::from_str(line).expect("each line is JSON")).collect())
    }

    pub fn to_lines(&self) -> String {
        self.0.iter().map(|entry| format!("{entry}\n")).collect()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().map(|entry| &entry["value"])
    }

    /// Starts a cluster that has these objects from its first moment. Its etcd keeps its data in `folder`.
    pub fn restore(&self, cluster: ClusterBuilder, folder: &Scratch) -> Cluster {
        let data = format!("--data-dir={}", folder.path().join("etcd").display());
        let url = format!("http://127.0.0.1:{}", free_port());
        let mut command = Command::new(tool("etcd"));
        command.env_clear().arg(&data);
        command.args([format!("--listen-client-urls={url}"), format!("--advertise-client-urls={url}")]);
        command.arg(format!("--listen-peer-urls=http://127.0.0.1:{}", free_port()));
        let mut etcd = Process::spawn(&mut command, folder.path().join("etcd.log"));
        let answers = until(PATIENCE, || call(&url, "range", &json!({"key": encode("/")})).is_some());
        assert!(answers, "etcd did not start:\n{}", etcd.tail(20));

        let put = |key: &str, value: &str| {
            let reply = call(&url, "put", &json!({"key": encode(key), "value": encode(value)}));
            number(&reply.expect("etcd takes a write")["header"]["revision"])
        };
        let mut revision = 1;
        for entry in &self.0 {
            let wanted = entry["revision"].as_u64().expect("an entry has a revision");
            // A revision cannot be chosen: each write takes the next.
            while revision + 1 < wanted {
                revision = put("/filler", "");
            }
            revision = put(text(&entry["key"]), &entry["value"].to_string());
            assert_eq!(revision, wanted, "the revision of {}", entry["key"]);
        }
        etcd.signal("TERM");
        etcd.wait();
        cluster.etcd_flag(data).start()
    }
}

/// One request to etcd's JSON gateway, which spells bytes in base64 and numbers as strings.
fn call(etcd: &str, method: &str, request: &Value) -> Option<Value> {
    let agent = ureq::Agent::config_builder().proxy(None).timeout_global(Some(PATIENCE)).build().new_agent();
    let mut reply = agent.post(format!("{etcd}/v3/kv/{method}")).send(request.to_string()).ok()?;
    serde_json::from_reader(reply.body_mut().as_reader()).ok()
}

fn encode(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

fn decode(bytes: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text(bytes)).expect("etcd sends base64")
}

fn number(digits: &Value) -> u64 {
    text(digits).parse().expect("etcd sends a number")
}
