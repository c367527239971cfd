//! Decides how much of an error from Helm or kustomize may be shown.

use regex_lite::Regex;

/// These causes can be named without any of the text around them.
const SAFE_CAUSES: [&str; 19] = [
    "nil pointer",
    "wrong type for value",
    "can't evaluate field",
    "YAML parse error",
    "parse error",
    "execution error",
    "error calling",
    "values don't meet the specifications of the schema",
    "failed to parse",
    "chart requires kubeVersion",
    "no such file or directory",
    "is not in or below",
    "already registered id",
    "no matches for Id",
    "failed to find unique target for patch",
    "cycle detected",
    "unable to parse SM or JSON patch",
    "invalid literal source",
    "MalformedYAMLError",
];

/// kustomize quotes a whole patch, or a generator's literals. These phrases show that the quote is of a Secret, which
/// need not have been encrypted.
const SIGNS_OF_A_SECRET: [&str; 5] = ["kind: Secret", "kind\":\"Secret", "kind:Secret", "stringData", "literal source"];

/// Returns the cause in a program's error output. A program may quote its input in any form. So if the input held a
/// secret, only the place of the error and a known cause are returned.
pub fn error_cause(stderr: &str, input_has_secrets: bool) -> String {
    let error = without_warnings_and_advice(stderr);
    if !input_has_secrets && !SIGNS_OF_A_SECRET.iter().any(|sign| error.contains(sign)) {
        return error.to_owned();
    }
    let mut parts = place_of(error);
    if let Some(cause) = SAFE_CAUSES.into_iter().find(|cause| error.contains(cause)) {
        parts.push(cause);
    }
    let hidden = "is hidden, since the input may hold secret values";
    if parts.is_empty() { format!("its message {hidden}") } else { format!("{}; the rest {hidden}", parts.join(": ")) }
}

pub fn without_warnings_and_advice(stderr: &str) -> &str {
    let after_warnings = || stderr.split_once("\nError: ").map(|(_, error)| error);
    let error = stderr.strip_prefix("Error: ").or_else(after_warnings).unwrap_or(stderr);
    error.split("Use --debug flag").next().unwrap_or_default().trim()
}

/// Returns the file and the line that the error names. They are taken only from its very start, where no value can stand.
fn place_of(error: &str) -> Vec<&str> {
    #[allow(clippy::expect_used, reason = "the pattern is fixed")]
    let pattern = Regex::new(concat!(
        r"^(?:template: |(?:execution|parse) error at \(|YAML parse error on )?([\w.-]+/[\w./-]+(?::\d+){0,2})",
        r"(?:: error converting YAML to JSON: yaml: (line \d+))?",
    ))
    .expect("the pattern is valid");
    match pattern.captures(error) {
        Some(captures) => captures.iter().skip(1).flatten().map(|part| part.as_str()).collect(),
        None => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_secret_input_only_the_place_and_the_kind_of_fault_are_shown() {
        for (stderr, expected) in [
            (
                "Error: execution error at (web/templates/a.yaml:3:4): hunter2",
                "web/templates/a.yaml:3:4: execution error;",
            ),
            (
                "Error: template: web/templates/a.yaml:1:9: at <x>: error calling f: hunter2",
                "web/templates/a.yaml:1:9: error",
            ),
            (
                "Error: YAML parse error on web/templates/a.yaml: error converting YAML to JSON: yaml: line 4: hunter2",
                "web/templates/a.yaml: line 4: YAML parse error;",
            ),
            ("warning: hunter2\nError: cannot use hunter2/hunter2:1", "its message is hidden"),
        ] {
            let cause = error_cause(stderr, true);
            assert!(cause.starts_with(expected) && !cause.contains("hunter2"), "{cause}");
        }
    }
}
