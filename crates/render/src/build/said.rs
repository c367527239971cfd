//! What may be repeated of an error from Helm or kustomize.

use regex_lite::Regex;

/// Causes that can be named without any of the text around them.
const KNOWN: [&str; 19] = [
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

/// A program may quote its input in any form. So if that held a secret, only a place and a known cause are passed on.
pub fn cause(stderr: &str, is_secret: bool) -> String {
    let error = stderr.strip_prefix("Error: ").or_else(|| Some(stderr.split_once("\nError: ")?.1)).unwrap_or(stderr);
    let error = error.split("Use --debug flag").next().unwrap_or_default().trim();
    // kustomize quotes a whole patch, or a generator's literals, which may be those of a Secret that is not encrypted.
    let quotes_secret = ["kind: Secret", "kind\":\"Secret", "kind:Secret", "stringData", "literal source"];
    if !is_secret && !quotes_secret.iter().any(|sign| error.contains(sign)) {
        return error.to_owned();
    }
    // Only at the very start, where no value can stand.
    let place = Regex::new(concat!(
        r"^(?:template: |(?:execution|parse) error at \(|YAML parse error on )?([\w.-]+/[\w./-]+(?::\d+){0,2})",
        r"(?:: error converting YAML to JSON: yaml: (line \d+))?",
    ));
    let place = place.ok().and_then(|place| place.captures(error));
    let place = place.iter().flat_map(|found| found.iter().skip(1).flatten()).map(|part| part.as_str());
    let parts: Vec<_> = place.chain(KNOWN.into_iter().find(|known| error.contains(known))).collect();
    let hidden = "is hidden, since the input may hold secret values";
    if parts.is_empty() { format!("its message {hidden}") } else { format!("{}; the rest {hidden}", parts.join(": ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_secret_input_only_the_place_and_the_kind_of_fault_are_told() {
        for (stderr, told) in [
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
            let cause = cause(stderr, true);
            assert!(cause.starts_with(told) && !cause.contains("hunter2"), "{cause}");
        }
    }
}
