//! Finds out whether a chart's manifests depend on the release's namespace.
//!
//! With no namespace Helm renders for `default`, and a config that is packed so would be wrong in any other. The chart is
//! therefore rendered for another namespace too. That covers subcharts and `tpl`, and passes over templates that are
//! switched off.

use std::path::Path;

use anyhow::bail;
use base64::{Engine, prelude::BASE64_STANDARD};
use desiredconfig_core::manifest::{Document, flatten::flatten_documents};
use serde_json::Value;
use walkdir::WalkDir;

/// No chart has this text of its own. It is short, since charts cut names to 63 characters.
const PROBE_NAMESPACE: &str = "zq7probe";
/// A certificate in a Secret has two layers of base64, and one in a kubeconfig there has three.
const MAX_BASE64_LAYERS: usize = 3;
/// With these words a template can treat one namespace specially, which no render for another would show.
const BRANCHING_WORDS: [&str; 12] =
    ["eq", "ne", "has", "hasKey", "hasPrefix", "hasSuffix", "contains", "regexMatch", "index", "get", "dig", "pluck"];

/// Fails if the chart uses its namespace. `rendered` is what it gave with none, and `render_for` renders it again.
pub async fn refuse(
    chart: &Path,
    rendered: &[Document],
    render_for: impl AsyncFn(&str) -> anyhow::Result<Vec<Document>>,
) -> anyhow::Result<()> {
    let advice = "give the namespace that it will run in, with -n or --target-namespace";
    let probed = match render_for(PROBE_NAMESPACE).await {
        Ok(documents) => manifests(&documents),
        Err(error) => bail!("the chart {} does not render for every namespace: {advice} ({error})", chart.display()),
    };
    let first = manifests(rendered);
    let mut uses_namespace = branches_on_namespace(chart) || mentions_probe(&probed);
    if !uses_namespace && probed != first {
        // This render comes last, so that a clock which has moved since the first shows in it too.
        uses_namespace = differs_where_stable(&first, &manifests(&render_for("").await?), &probed);
    }
    if uses_namespace {
        bail!("the chart {} uses .Release.Namespace: {advice}", chart.display());
    }
    Ok(())
}

/// Returns the manifests that would be packed, as one list.
fn manifests(documents: &[Document]) -> Value {
    let copy = |document: &Document| Document {
        origin: String::new(),
        value: document.value.clone(),
        from_secret: false,
        secret_fields: None,
    };
    flatten_documents(documents.iter().map(copy)).documents.into_iter().map(|document| document.value).collect()
}

/// Returns whether `probed` has a difference that two renders for one namespace, `first` and `again`, do not have.
fn differs_where_stable(first: &Value, again: &Value, probed: &Value) -> bool {
    match (first, again, probed) {
        (Value::Object(first), Value::Object(again), Value::Object(probed)) if first.keys().eq(again.keys()) => {
            !first.keys().eq(probed.keys())
                || first.iter().any(|(key, value)| differs_where_stable(value, &again[key], &probed[key]))
        }
        (Value::Array(first), Value::Array(again), Value::Array(probed)) if first.len() == again.len() => {
            first.len() != probed.len()
                || (0..first.len()).any(|index| differs_where_stable(&first[index], &again[index], &probed[index]))
        }
        _ => first == again && first != probed,
    }
}

/// Finds the namespace also inside a value that is new in each render, such as a certificate.
fn mentions_probe(value: &Value) -> bool {
    match value {
        Value::String(text) => text_mentions_probe(text, MAX_BASE64_LAYERS),
        Value::Array(items) => items.iter().any(mentions_probe),
        Value::Object(fields) => fields.iter().any(|(key, item)| key.contains(PROBE_NAMESPACE) || mentions_probe(item)),
        _ => false,
    }
}

fn text_mentions_probe(text: &str, layers: usize) -> bool {
    if text.contains(PROBE_NAMESPACE) {
        return true;
    }
    if layers == 0 {
        return false;
    }
    // The lines of a PEM block are one value.
    let joined = text.replace('\n', "");
    let is_base64 = |character: char| character.is_ascii_alphanumeric() || "+/=".contains(character);
    let words = joined.split(|character| !is_base64(character)).chain(text.split(|character| !is_base64(character)));
    let mut decoded = words.filter_map(|word| BASE64_STANDARD.decode(word).ok());
    decoded.any(|bytes| text_mentions_probe(&String::from_utf8_lossy(&bytes), layers - 1))
}

/// Returns whether a template in the folder compares the namespace, or looks something up by it. A file that cannot be
/// read is passed over, since the chart has rendered without it.
fn branches_on_namespace(chart: &Path) -> bool {
    WalkDir::new(chart).follow_links(true).into_iter().flatten().any(|entry| {
        let is_template =
            entry.path().strip_prefix(chart).is_ok_and(|path| path.iter().any(|part| part == "templates"));
        is_template
            && entry.file_type().is_file()
            && entry.file_name() != "NOTES.txt"
            && std::fs::read_to_string(entry.path()).is_ok_and(|text| has_branching_action(&text))
    })
}

fn has_branching_action(template: &str) -> bool {
    let mut actions = template.split("{{").skip(1).filter_map(|rest| rest.split("}}").next());
    actions.any(|action| {
        let is_comment = action.trim_start_matches(['-', ' ']).starts_with("/*");
        let mut words = action.split([' ', '\n', '(', '|']);
        !is_comment && action.contains("Release.Namespace") && words.any(|word| BRANCHING_WORDS.contains(&word))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_random_value_hides_no_other_difference() {
        let render = |password: &str, hash: &str| json!([{"password": password, "hash": hash}]);
        assert!(!differs_where_stable(&render("a", "1"), &render("b", "1"), &render("c", "1")));
        assert!(differs_where_stable(&render("a", "1"), &render("b", "1"), &render("c", "2")));
        assert!(differs_where_stable(&render("a", "1"), &render("b", "1"), &json!([])));
    }

    #[test]
    fn the_namespace_is_found_in_a_certificate_in_a_secret() {
        let secret = |name: &str| {
            let body = BASE64_STANDARD.encode([&[0x82; 44], name.as_bytes()].concat());
            let pem =
                format!("-----BEGIN CERTIFICATE-----\n{}\n{}\n-----END CERTIFICATE-----", &body[..64], &body[64..]);
            json!({"data": {"tls.crt": BASE64_STANDARD.encode(pem)}})
        };
        assert!(mentions_probe(&secret(&format!("web.{PROBE_NAMESPACE}.svc"))));
        assert!(!mentions_probe(&secret("web.example.com")));
    }

    #[test]
    fn only_an_action_that_branches_on_the_namespace_counts() {
        assert!(has_branching_action(r#"{{- if (eq $.Release.Namespace "production") }}"#));
        assert!(has_branching_action("{{ index .Values.sizes .Release.Namespace }}"));
        assert!(!has_branching_action("{{ if eq .Values.a 1 }}{{ .Release.Namespace }}{{ end }}"));
        assert!(!has_branching_action("{{- /* It has .Release.Namespace */}}"));
    }
}
