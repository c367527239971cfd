//! The writes that a plan can ask for, and what comes of one.
//!
//! Each holds only for the version of the object that it was decided on. So a write that is delayed, as by a leader
//! that was frozen past its Lease, cannot land on what another replica has written since.

use serde_json::Value;

use crate::{
    api::names,
    compare::Secrecy,
    model::{
        Error,
        live::{annotation, config_entries, content, fingerprint, uid},
    },
};

#[derive(Debug)]
pub enum Write {
    /// A server-side apply that fails if the object exists.
    Create(Value),
    /// A server-side apply. That can't remove what another manager owns or what nobody does, so an ordinary `patch`
    /// may first take the object to its target in one step; the apply then only records the ownership.
    Update {
        patch: Option<Value>,
        body: Value,
        /// The body has live values in it, and so is out of date after any change.
        copies_live: bool,
    },
    /// A dry run of the create, the delete, and the create once the object is gone.
    Recreate(Value),
    /// An ordinary patch that makes the object into this.
    Patch(Value),
    Delete,
}

#[derive(Debug)]
pub enum Reply {
    /// The object after the write, with the server's warnings.
    Written(Value, Vec<String>),
    Gone,
    Terminating,
    /// A preview takes the write to succeed. With the reason, if it could not try.
    Assumed(Option<Error>),
}

/// Whether an apply that lost a race may be sent again as it is: no config has written the object since `before`, and
/// what has changed is the status or another's bookkeeping. A controller that reports often would starve it otherwise.
pub fn may_resend_apply(before: &Value, now: &Value) -> bool {
    uid(before) == uid(now)
        && content(before).eq(content(now))
        && before["metadata"]["labels"] == now["metadata"]["labels"]
        && annotation(before, names::OWNER) == annotation(now, names::OWNER)
        && config_entries(before).eq(config_entries(now))
}

/// The same for a delete, which any annotation may have ruled out.
pub fn may_resend_delete(before: &Value, now: &Value) -> bool {
    fingerprint(before) == fingerprint(now) && config_entries(before).eq(config_entries(now))
}

/// The server's warnings, as they may be shown.
pub fn show_warnings(warnings: &[String], secrecy: Secrecy) -> String {
    match secrecy {
        _ if warnings.is_empty() => String::new(),
        Secrecy::Public => warnings.join("; "),
        Secrecy::Secret => "its text is withheld because it may quote a secret value".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_write_is_sent_again_after_status_churn_and_never_after_a_write_by_a_config() {
        let before = json!({"spec": {"size": 1}, "status": {"seen": 1}, "metadata": {
            "uid": "1", "resourceVersion": "1", "annotations": {},
            "managedFields": [{"manager": "desiredconfig/team/web", "operation": "Apply", "time": "10:00"}],
        }});
        for (about, pointer, value, apply, delete) in [
            ("the status", "/status/seen", json!(2), true, true),
            ("a controller's note", "/metadata/annotations", json!({"revision": "2"}), true, false),
            ("the content", "/spec/size", json!(2), false, false),
            ("another apply", "/metadata/managedFields/0/time", json!("10:01"), false, false),
            ("the owner", "/metadata/annotations", json!({names::OWNER: "team/other/2"}), false, false),
            ("the object", "/metadata/uid", json!("2"), false, false),
        ] {
            let mut now = before.clone();
            *now.pointer_mut(pointer).unwrap() = value;
            assert_eq!((may_resend_apply(&before, &now), may_resend_delete(&before, &now)), (apply, delete), "{about}");
        }
    }
}
