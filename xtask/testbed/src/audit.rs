//! The API server's own record of what the operator asked of it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use serde_json::Value;

use crate::text;

/// Records the user `operator`, and ServiceAccounts for operators that run as one.
pub(crate) const POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, RequestReceived]
rules:
  - {level: Metadata, users: [operator]}
  - {level: Metadata, userGroups: ['system:serviceaccounts']}
  - {level: None}
";

/// One finished request. A field that does not apply is empty.
#[derive(Debug, Clone)]
pub struct AuditEvent {
    pub verb: String,
    pub uri: String,
    pub code: u64,
    pub user: String,
    pub impersonated: String,
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
}

impl AuditEvent {
    fn parse(line: &[u8]) -> Self {
        let event: Value = serde_json::from_slice(line).expect("the audit log is JSON");
        let field = |pointer| event.pointer(pointer).map(text).unwrap_or_default().to_owned();
        Self {
            verb: field("/verb"),
            uri: field("/requestURI"),
            code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
            user: field("/user/username"),
            impersonated: field("/impersonatedUser/username"),
            resource: field("/objectRef/resource"),
            subresource: field("/objectRef/subresource"),
            namespace: field("/objectRef/namespace"),
            name: field("/objectRef/name"),
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.uri.contains("dryRun")
    }

    /// Returns whether it tries to store something, status and Events included. Access reviews store nothing.
    pub fn is_write(&self) -> bool {
        matches!(self.verb.as_str(), "create" | "update" | "patch" | "delete" | "deletecollection")
            && !self.is_dry_run()
            && !self.resource.ends_with("reviews")
    }

    /// Returns whether it writes to anything but configs, Events, Leases and the copies of revisions.
    pub fn is_object_write(&self) -> bool {
        self.is_write()
            && !matches!(self.resource.as_str(), "desiredconfigs" | "events" | "leases")
            && !self.targets_revision_copy()
    }

    /// Returns whether it is about the copy of a revision or of fetched content.
    pub fn targets_revision_copy(&self) -> bool {
        is_revision_copy(&self.resource, &self.name)
    }
}

/// Returns whether this is the copy of a revision, or of fetched or approved content, such as `CONFIG.UID.rN.PART`.
pub fn is_revision_copy(resource: &str, name: &str) -> bool {
    let slot = name.rsplit('.').nth(1).unwrap_or_default();
    let number = ["r", "fetched", "approved"].iter().find_map(|prefix| slot.strip_prefix(prefix));
    matches!(resource, "controllerrevisions" | "secrets") && number.is_some_and(|digits| digits.parse::<u32>().is_ok())
}

pub(crate) struct AuditLog {
    path: PathBuf,
    offset: u64,
    events: Vec<AuditEvent>,
}

impl AuditLog {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path, offset: 0, events: Vec::new() }
    }

    /// Reads the whole lines that were added since the last call, and returns every event so far.
    pub(crate) fn read(&mut self) -> &[AuditEvent] {
        let mut fresh = Vec::new();
        let mut file = File::open(&self.path).expect("the API server has opened its audit log");
        file.seek(SeekFrom::Start(self.offset))
            .and_then(|_| file.read_to_end(&mut fresh))
            .expect("the log is readable");
        for line in fresh.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")) {
            self.events.push(AuditEvent::parse(line));
            self.offset += line.len() as u64;
        }
        &self.events
    }
}
