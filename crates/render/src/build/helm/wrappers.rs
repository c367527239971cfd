//! The templates that are added to a chart. They reach the [stand-in](super::stand_in) with `lookup`, which is the only
//! way out of a template.

use desiredconfig_core::model::chart::{DRAW_FUNCTIONS, DrawFunction, DrawKind};

use super::rewrite::UNORDERED_FUNCTIONS;

/// The stand-in serves this API, but does not list it among the capabilities.
pub const API_VERSION: &str = "render.desiredconfig.dev/v1";
/// A message is sent as the names of objects: all parts but the last with this kind.
pub const PART_KIND: &str = "Part";
/// The object of this kind holds the reply.
pub const MESSAGE_KIND: &str = "Message";
/// A URL may have 64 KiB.
const PART_BYTES: usize = 30_000;

/// Returns a file that defines every wrapper.
pub fn definitions(reverses_maps: bool) -> String {
    let names = DRAW_FUNCTIONS.iter().map(|function| function.name).chain(UNORDERED_FUNCTIONS).chain(["tpl"]);
    let names = names.collect::<Vec<_>>().join("|");
    let order = if reverses_maps { "sortAlpha | reverse | toStrings" } else { "sortAlpha" };
    let mut text = format!(
        r#"
{{{{- define "desiredconfig.send" -}}}}
  {{{{- $text := toJson . | b64enc | replace "/" "_" -}}}}
  {{{{- range $start := untilStep 0 (len $text) {PART_BYTES} -}}}}
    {{{{- $end := add $start {PART_BYTES} | int -}}}}
    {{{{- $kind := ternary "{PART_KIND}" "{MESSAGE_KIND}" (lt $end (len $text)) -}}}}
    {{{{- (lookup "{API_VERSION}" $kind "" (substr $start $end $text)).reply -}}}}
  {{{{- end -}}}}
{{{{- end -}}}}
{{{{- define "desiredconfig.rewrite" -}}}}
  {{{{- if and (contains "{{{{" .) (regexMatch `[\s{{(|=]({names})\b` .) -}}}}
    {{{{- include "desiredconfig.send" (dict "rewrite" .) -}}}}
  {{{{- else -}}}}
    {{{{- . -}}}}
  {{{{- end -}}}}
{{{{- end -}}}}
{{{{- define "desiredconfig.keys" -}}}}
  {{{{- $keys := keys dict -}}}}
  {{{{- range slice . 2 -}}}}{{{{- $keys = concat $keys (keys .) -}}}}{{{{- end -}}}}
  {{{{- $_ := set (first .) "result" ($keys | {order}) -}}}}result
{{{{- end -}}}}
{{{{- define "desiredconfig.values" -}}}}
  {{{{- $map := index . 2 -}}}}
  {{{{- $values := list -}}}}
  {{{{- range keys $map | {order} -}}}}{{{{- $values = append $values (index $map .) -}}}}{{{{- end -}}}}
  {{{{- $_ := set (first .) "result" $values -}}}}result
{{{{- end -}}}}
"#
    );
    text.extend(DRAW_FUNCTIONS.iter().map(draw_wrapper));
    text
}

/// The wrapper's context is the dict for the result, the site, and then the arguments. It calls the real function only if
/// the stand-in has no value for the call.
fn draw_wrapper(function: &DrawFunction) -> String {
    let argument = |position: usize| {
        let value = format!("(index . {})", position + 2);
        if function.has_issuer() && position == DrawFunction::ISSUER_POSITION {
            // A CA that has come through a wrapper is a dict.
            format!("(buildCustomCert (b64enc {value}.Cert) (b64enc {value}.Key))")
        } else {
            value
        }
    };
    let name = function.name;
    let arguments = (0..function.parameters).map(argument).collect::<Vec<_>>().join(" ");
    let conversion = match (name, function.kind) {
        ("now", DrawKind::Clock) => r#" | toDate "2006-01-02T15:04:05.999999999Z07:00""#,
        ("randInt", DrawKind::Value) => " | int",
        _ => "",
    };
    format!(
        r#"
{{{{- define "desiredconfig.{name}" -}}}}
  {{{{- $call := dict "site" (index . 1) "function" "{name}" "arguments" (slice . 2) -}}}}
  {{{{- $reply := include "desiredconfig.send" (dict "call" $call) -}}}}
  {{{{- if not $reply -}}}}
    {{{{- $reply = include "desiredconfig.send" (dict "result" ({name} {arguments})) -}}}}
  {{{{- end -}}}}
  {{{{- $_ := set (first .) "result" (mustFromJson $reply{conversion}) -}}}}result
{{{{- end -}}}}
"#
    )
}

/// Returns a template that sets the release's number. `.Release` is one map for a chart and all its subcharts.
pub fn set_revision(revision: u32) -> String {
    format!(r#"{{{{- $_ := set .Release "Revision" {revision} -}}}}"#)
}
