//! Objects as etcd holds them, and files that belong with them.
//!
//! Unlike an export, a snapshot keeps the objects' UIDs, `managedFields` and resource versions.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::wait::{WAIT_TIMEOUT, wait_until};
use crate::{Cluster, ClusterBuilder, Process, TempFolder, free_port, items, text, tool};

/// The stored state of a cluster, which can be saved as JSON lines and restored.
pub struct EtcdSnapshot {
    /// Entries of the form `{key, revision, value}`, oldest first. An object's resource version is its revision.
    objects: Vec<Value>,
    /// Entries of the form `{file, text}`, or `{file, base64}` for a file that is not UTF-8.
    files: Vec<Value>,
}

impl EtcdSnapshot {
    /// The API server flag that a cluster needs for [`EtcdSnapshot::take`].
    pub const STORE_JSON: &str = "--storage-media-type=application/json";

    /// Stands for the URL of the [`Remotes`](crate::Remotes) in a saved snapshot, because their port differs in each run.
    pub const REMOTES_URL: &str = "http://remotes.invalid";

    /// The name under which a snapshot holds that of another cluster. The namespace that has the config for that cluster,
    /// and its Secret, have this name too.
    pub const OTHER_CLUSTER: &str = "other-cluster";

    /// Copies the objects whose etcd key, such as `/registry/configmaps/NAMESPACE/NAME`, is wanted.
    pub fn take(cluster: &Cluster, is_wanted: impl Fn(&str) -> bool) -> Self {
        let range = json!({"key": encode("/registry/"), "range_end": encode("/registry0")});
        let reply = call_etcd(cluster.etcd_url(), "range", &range).expect("etcd answers");
        let mut objects = Vec::new();
        for stored in items(&reply["kvs"]) {
            let key = String::from_utf8(decode(&stored["key"])).expect("the API server's keys are UTF-8");
            if is_wanted(&key) {
                let value: Value = serde_json::from_slice(&decode(&stored["value"])).expect("the cluster stores JSON");
                objects.push(json!({"key": key, "revision": number(&stored["mod_revision"]), "value": value}));
            }
        }
        objects.sort_by_key(|entry| entry["revision"].as_u64());
        Self { objects, files: Vec::new() }
    }

    /// Adds each wanted file below `folder`, under the name `{prefix}/{its relative path}`.
    pub fn add_files(&mut self, prefix: &str, folder: &Path, is_wanted: &impl Fn(&str) -> bool) {
        let entries = fs::read_dir(folder).expect("the folder can be listed");
        let mut entries: Vec<_> = entries.map(|entry| entry.expect("the folder can be listed")).collect();
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let name = format!("{prefix}/{}", entry.file_name().display());
            if entry.path().is_dir() {
                self.add_files(&name, &entry.path(), is_wanted);
            } else if is_wanted(&name) {
                let content = fs::read(entry.path()).expect("the file can be read");
                self.files.push(match std::str::from_utf8(&content) {
                    Ok(text) => json!({"file": name, "text": text}),
                    Err(_) => json!({"file": name, "base64": BASE64_STANDARD.encode(&content)}),
                });
            }
        }
    }

    pub fn add_other_cluster(&mut self, other: &Self) {
        self.files.push(json!({"file": Self::OTHER_CLUSTER, "text": other.to_lines()}));
    }

    pub fn other_cluster(&self) -> Option<Self> {
        let entry = self.files.iter().find(|entry| entry["file"] == Self::OTHER_CLUSTER)?;
        Some(Self::from_lines(text(&entry["text"])))
    }

    /// Writes the files that were added with this prefix into `folder`.
    pub fn restore_files(&self, prefix: &str, folder: &Path) {
        for entry in &self.files {
            let Ok(relative) = Path::new(text(&entry["file"])).strip_prefix(prefix) else { continue };
            let content = match entry["text"].as_str() {
                Some(text) => text.as_bytes().to_vec(),
                None => decode(&entry["base64"]),
            };
            let path = folder.join(relative);
            fs::create_dir_all(path.parent().unwrap_or(folder)).expect("the folder can be made");
            fs::write(&path, content).expect("the file can be written");
        }
    }

    /// Reads what [`EtcdSnapshot::to_lines`] wrote.
    pub fn from_lines(lines: &str) -> Self {
        let entries = lines.lines().map(|line| serde_json::from_str::<Value>(line).expect("each line is JSON"));
        let (files, objects) = entries.partition(|entry| entry["file"].is_string());
        Self { objects, files }
    }

    /// Returns one line of JSON for each object, and then one for each file.
    pub fn to_lines(&self) -> String {
        self.objects.iter().chain(&self.files).map(|entry| format!("{entry}\n")).collect()
    }

    /// Returns the objects, oldest first.
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().map(|entry| &entry["value"])
    }

    /// Starts a cluster that has these objects from its first moment. Its etcd keeps its data in `folder`.
    pub fn restore(&self, cluster: ClusterBuilder, folder: &TempFolder) -> Cluster {
        let data_flag = format!("--data-dir={}", folder.path().join("etcd").display());
        let url = format!("http://127.0.0.1:{}", free_port());
        let mut command = Command::new(tool("etcd"));
        // etcd writes everything out when it is stopped, so it need not sync each of these many writes.
        command.env_clear().args([&data_flag, "--unsafe-no-fsync"]);
        command.args([format!("--listen-client-urls={url}"), format!("--advertise-client-urls={url}")]);
        command.arg(format!("--listen-peer-urls=http://127.0.0.1:{}", free_port()));
        let mut etcd = Process::spawn(&mut command, folder.path().join("etcd.log"));
        let answers = wait_until(WAIT_TIMEOUT, || call_etcd(&url, "range", &json!({"key": encode("/")})).is_ok());
        assert!(answers, "etcd did not start:\n{}", etcd.tail(20));

        let put = |key: &str, value: &str| {
            let reply = call_etcd(&url, "put", &json!({"key": encode(key), "value": encode(value)}));
            number(&reply.expect("etcd takes a write")["header"]["revision"])
        };
        let mut revision = 1;
        for entry in &self.objects {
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
        cluster.etcd_flag(data_flag).start()
    }
}

/// Sends one request to etcd's JSON gateway, which spells bytes in base64 and numbers as strings.
fn call_etcd(url: &str, method: &str, request: &Value) -> Result<Value, Box<dyn std::error::Error>> {
    let agent = ureq::Agent::config_builder().proxy(None).timeout_global(Some(WAIT_TIMEOUT)).build().new_agent();
    let mut reply = agent.post(format!("{url}/v3/kv/{method}")).send(request.to_string())?;
    Ok(serde_json::from_reader(reply.body_mut().as_reader())?)
}

pub(crate) fn encode(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

pub(crate) fn decode(bytes: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text(bytes)).expect("the bytes are in base64")
}

pub(crate) fn number(digits: &Value) -> u64 {
    text(digits).parse().expect("etcd sends a number")
}
