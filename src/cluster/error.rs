//! Why a request failed, and what kind of failure that is.

use std::fmt;

use desiredconfig_core::model::Blame;
use kube::core::{Status, response::StatusCause as Cause};
use serde::de::IgnoredAny;

use super::quota_refusal;

/// A failed request to the API server. Its message may quote the object that was sent, so for a secret object show only
/// [`ApiError::redacted`].
#[derive(Clone, Debug, Default)]
pub struct ApiError {
    /// The HTTP status code. It is 0 if there was no reply, or none that could be read.
    pub code: u16,
    pub message: String,
    pub causes: Vec<Cause>,
}

impl ApiError {
    pub fn new(code: u16, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), causes: Vec::new() }
    }

    /// Reads the `Status` in a response. `code` is `None` for an error inside a watch, whose `Status` has the code.
    pub(super) fn from_body(code: Option<u16>, body: &[u8]) -> Self {
        // A proxy may answer with something other than a `Status`. The code alone then describes the error.
        let status: Status = serde_json::from_slice(body).unwrap_or_default();
        let code = code.unwrap_or(status.code);
        let causes = status.details.map(|details| details.causes).unwrap_or_default();
        let message = match causes.as_slice() {
            // A patch that does not decode is quoted in full, before the cause.
            [Cause { field, message, .. }] if field == "patch" => {
                message.rsplit_once("}\": ").map_or(message.as_str(), |(_, cause)| cause).to_owned()
            }
            _ if status.message.is_empty() => format!("the API server answered {code}"),
            _ => status.message,
        };
        Self { code, message, causes }
    }

    /// Returns the error for a request that got no reply.
    pub(super) fn transport(error: &(dyn std::error::Error + 'static)) -> Self {
        let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Self::new(0, format!("cannot reach the API server: {root}"))
    }

    /// Returns the error for a reply that does not parse. It leaves out the parser's message, which would quote the reply.
    pub fn unreadable(error: &serde_json::Error) -> Self {
        Self::new(
            0,
            format!("cannot read the API server's JSON ({:?} error at column {})", error.classify(), error.column()),
        )
    }

    pub fn is_not_found(&self) -> bool {
        self.code == 404
    }

    /// Returns whether the object has changed, or has been replaced, since it was read.
    pub fn is_stale(&self) -> bool {
        self.code == 409 || self.causes.iter().any(|cause| cause.field == "metadata.uid")
    }

    /// Returns the authorizer's words for the right that is missing, such as `User "x" cannot patch resource "secrets" in …`.
    pub fn missing_right(&self) -> Option<&str> {
        if self.code != 403 {
            return None;
        }
        let (_, denial) = self.message.split_once("is forbidden: ")?;
        (denial.starts_with("User \"") && denial.contains("\" cannot ")).then_some(denial)
    }

    /// Returns whether the sender lacks the right to impersonate the user that it named.
    pub fn refuses_impersonation(&self) -> bool {
        self.missing_right().is_some_and(|right| right.contains("cannot impersonate"))
    }

    /// Returns whether the request itself is wrong, so that sending it again will not help.
    pub fn is_invalid(&self) -> bool {
        // Server-side apply reports a manifest that breaks the schema, or is too large, as a 500.
        const BAD_INPUT: [&str; 6] = [
            "failed to create typed",
            "failed to convert",
            "failed to merge",
            "failed to create manager",
            "too large",
            "larger than max",
        ];
        matches!(self.code, 400 | 405 | 413 | 415 | 422)
            || (self.code == 500 && BAD_INPUT.iter().any(|words| self.message.contains(words)))
    }

    /// Returns whether the same request may succeed later, without anybody changing anything.
    pub fn is_transient(&self) -> bool {
        !self.is_invalid() && !matches!(self.code, 403 | 404) && !self.is_namespace_terminating()
    }

    pub fn is_namespace_terminating(&self) -> bool {
        self.causes.iter().any(|cause| cause.reason == "NamespaceTerminating")
    }

    /// Returns what the refusal is about. The server has no reason code for most of these, so its wording decides.
    pub fn blame(&self) -> Blame {
        match self.code {
            403 if self.missing_right().is_some() || self.message.contains("RBAC permissions not currently held") => {
                Blame::Sender
            }
            422 | 500 if self.message.contains("is already allocated") => Blame::Taken,
            _ if self.message.contains("not declared in schema") => Blame::Schema,
            404 if self.message.starts_with("namespaces ") => Blame::MissingNamespace,
            404 => Blame::MissingReference,
            403 if ["not found", "was found"].iter().any(|words| self.message.contains(words)) => {
                Blame::MissingReference
            }
            _ => Blame::Object,
        }
    }

    /// Returns the refused fields without their indexes, such as `spec.ports.name`.
    pub fn refused_fields(&self) -> Vec<String> {
        let without_indexes =
            |field: &str| field.split('[').map(|part| part.split_once(']').map_or(part, |(_, rest)| rest)).collect();
        self.causes.iter().map(|cause| without_indexes(&cause.field)).collect()
    }

    /// Returns the fields that validation says can't be changed, each as `field: why` and without its value.
    ///
    /// The server has many wordings for this, and no reason code. `Forbidden` is not one: most of what validation forbids
    /// would be just as wrong in a new object.
    pub fn immutable_fields(&self) -> Vec<String> {
        const WORDINGS: [&str; 8] = [
            "immutable",
            "may not change",
            "cannot change",
            "not be changed",
            "not be updated",
            "not be modified",
            "may not add or remove",
            "updates to",
        ];
        if self.code != 422 {
            return Vec::new();
        }
        let mut fields = Vec::new();
        for cause in &self.causes {
            let why = without_quoted_value(&cause.message);
            if WORDINGS.iter().any(|words| why.to_lowercase().contains(words)) {
                fields.push(format!("{}: {why}", cause.field));
            }
        }
        fields
    }

    /// Describes the error without the server's free text, which may quote a secret value.
    pub fn redacted(&self) -> String {
        let described = |cause: &Cause| {
            let what = if cause.message.contains("immutable") {
                "Immutable"
            } else {
                cause.reason.trim_start_matches("FieldValue")
            };
            format!("{}: {what}", cause.field)
        };
        let fields: Vec<_> = self.causes.iter().filter(|cause| !cause.field.is_empty()).map(described).collect();
        match self.missing_right() {
            Some(right) => right.to_owned(),
            None if self.code == 0 => self.message.clone(),
            None if self.blame() == Blame::MissingNamespace => "its namespace does not exist".to_owned(),
            None if self.is_namespace_terminating() => "its namespace is being deleted".to_owned(),
            None if let Some(refusal) = quota_refusal::describe(self.code, &self.message) => refusal,
            None if !fields.is_empty() => format!("the API server refused {}", fields.join(", ")),
            None => {
                let by = if self.message.contains("webhook") { "an admission webhook" } else { "the API server" };
                format!("{by} answered {}; its message is withheld because it may quote a secret value", self.code)
            }
        }
    }
}

/// Returns the first line of a cause's message, without the value that it quotes. That value may be a whole pod template,
/// and so may contain any word.
fn without_quoted_value(message: &str) -> &str {
    let rest = match message.strip_prefix("Invalid value: ") {
        None => message.trim_start_matches("Forbidden: "),
        Some(value) => {
            let mut json = serde_json::Deserializer::from_str(value).into_iter::<IgnoredAny>();
            let after_json = json.next().and_then(Result::ok).and_then(|_| value.get(json.byte_offset()..));
            // Before 1.34 the server prints a struct as Go does.
            after_json
                .and_then(|rest| rest.strip_prefix(": "))
                .or_else(|| Some(value.rsplit_once(": ")?.1))
                .unwrap_or(value)
        }
    };
    rest.lines().next().unwrap_or_default()
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ApiError {}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn error(code: u16, body: serde_json::Value) -> ApiError {
        ApiError::from_body(Some(code), body.to_string().as_bytes())
    }

    #[test]
    fn a_500_is_transient_unless_it_blames_the_manifest() {
        assert!(error(500, json!({"message": "etcdserver: leader changed"})).is_transient());
        assert!(error(500, json!({"message": "failed to create typed patch object (a/b): .x"})).is_invalid());
        assert!(ApiError::from_body(Some(502), b"<html>").is_transient());
    }

    #[test]
    fn only_a_complaint_about_a_change_makes_a_field_immutable() {
        for (reason, message, expected) in [
            ("Invalid", r#"Invalid value: {"a":"b: c"}: field is immutable"#, Some("field is immutable")),
            ("Invalid", r#"Invalid value: v1.Selector{App:"a"}: field is immutable"#, Some("field is immutable")),
            (
                "Forbidden",
                "Forbidden: updates to parameters are forbidden.",
                Some("updates to parameters are forbidden."),
            ),
            (
                "Forbidden",
                "Forbidden: pod updates may not change fields\n- a\n+ b",
                Some("pod updates may not change fields"),
            ),
            ("Forbidden", "Forbidden: may not be used when `type` is 'ClusterIP'", None),
            ("Forbidden", "Forbidden: field can not be less than status.capacity", None),
            ("Invalid", r#"Invalid value: "Immutable": must be lower case"#, None),
        ] {
            let cause = json!({"reason": format!("FieldValue{reason}"), "message": message, "field": "spec"});
            let found = error(422, json!({"details": {"causes": [cause]}})).immutable_fields();
            assert_eq!(found, Vec::from_iter(expected.map(|why| format!("spec: {why}"))), "{message}");
        }
    }

    #[test]
    fn the_redacted_form_names_the_field_and_never_the_value() {
        let cause = json!({"reason": "FieldValueInvalid", "message": "Invalid value: \"hunter2\"", "field": "data[a]"});
        let refused = error(422, json!({"message": "hunter2", "details": {"causes": [cause]}}));
        assert_eq!(refused.redacted(), "the API server refused data[a]: Invalid");
        assert!(
            !error(403, json!({"message": "secrets \"a\" is forbidden: policy saw hunter2"}))
                .redacted()
                .contains("hunter2")
        );
    }
}
