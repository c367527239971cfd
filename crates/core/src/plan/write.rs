//! The writes that a plan can ask for, and their results.
//!
//! Each write is valid only for the version of the object that it was decided on. So a write that is delayed, as by a
//! leader that was frozen past its Lease, cannot overwrite what another replica has written since.

use serde_json::Value;

use crate::{
    api::names,
    compare::Secrecy,
    model::{
        Error,
        live::{annotation, config_entries, content, fingerprint, uid},
    },
};

/// A change to one object, which may take more than one request.
#[derive(Debug)]
pub enum Write {
    /// A server-side apply that fails if the object exists.
    Create(Value),
    /// An ordinary create, which needs no right but `create` and makes the config the manager of no field.
    CreateUnowned(Value),
    /// A server-side apply of `body`. An apply cannot remove a field that another manager owns or that nobody owns, so
    /// an ordinary `patch` may first take the object to its target in one step. The apply then only records ownership.
    Update {
        patch: Option<Value>,
        body: Value,
        /// The body has live values in it, so any change to the object makes it out of date.
        has_live_values: bool,
    },
    /// A dry run of the create, then the delete, and then the create once the object is gone.
    Recreate(Value),
    /// An ordinary patch that turns the object into this value.
    Patch(Value),
    Delete,
}

/// The result of a write that the server accepted.
#[derive(Debug)]
pub enum WriteResult {
    /// The object after the write, and the server's warnings.
    Written(Value, Vec<String>),
    /// The object is deleted.
    Gone,
    /// The object is being deleted, and still exists.
    Terminating,
    /// A preview assumes that the write would succeed. The error says why it could not try a dry run.
    Assumed(Option<Error>),
}

/// Returns whether an apply that lost a race may be sent again as it is. It may if no config has written the object
/// since `before`, and only the status or another controller's annotations have changed. Otherwise a controller that
/// updates the status often would keep the apply from ever succeeding.
pub fn may_resend_apply(before: &Value, current: &Value) -> bool {
    uid(before) == uid(current)
        && content(before).eq(content(current))
        && before["metadata"]["labels"] == current["metadata"]["labels"]
        && annotation(before, names::OWNER) == annotation(current, names::OWNER)
        && config_entries(before).eq(config_entries(current))
}

/// Returns whether a delete that lost a race may be sent again. It is stricter than [`may_resend_apply`], because a new
/// annotation may say to keep the object.
pub fn may_resend_delete(before: &Value, current: &Value) -> bool {
    fingerprint(before) == fingerprint(current) && config_entries(before).eq(config_entries(current))
}

/// Returns the server's warnings as one text. Those about a secret object are withheld.
pub fn format_warnings(warnings: &[String], secrecy: Secrecy) -> String {
    if warnings.is_empty() {
        return String::new();
    }
    match secrecy {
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
            let mut current = before.clone();
            *current.pointer_mut(pointer).unwrap() = value;
            assert_eq!(may_resend_apply(&before, &current), apply, "{about}");
            assert_eq!(may_resend_delete(&before, &current), delete, "{about}");
        }
    }
}
