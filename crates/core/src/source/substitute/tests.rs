use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{expand::ExpandError, syntax::SyntaxError, *};
use crate::{
    api::{Json, ObservedSource},
    model::{
        chart::{ChartState, Draw, KeptDraw},
        inputs::{InputKind, InputRef},
    },
    source::InputValue,
};

const SECRET: &str = "hunter2";

fn expanded(text: &str) -> Result<String, ExpandError> {
    let mut variables = Variables::default();
    let large = "x".repeat(1 << 20);
    for (name, value) in [("A", "web.Example.com/v1"), ("E", ""), ("N", "3"), ("U", "éß"), ("R", "${A}"), ("L", &large)]
    {
        variables.set(name, Some(value), false);
    }
    Ok(expand(text, &variables, &mut Allowance::default())?.text)
}

#[test]
fn each_operator_means_what_it_does_in_flux() {
    for (text, expected) in [
        ("$A $${A} $$$${A} $$${N} a$$b $", "$A ${A} $${A} $3 a$b $"),
        ("${R}", "${A}"),
        ("${X=a}${X:=b}${E:-c}${X:+d}${X:?e}${N:+f}${X:=}", "abcde3"),
        ("${X:=a${N}b${Y:-$$}}", "a3b$$"),
        ("${#A} ${#U}", "18 4"),
        ("${A:4} ${A:0:${N}} ${A:16:9} [${A:99}] ${N: -1} ${N:x}", "Example.com/v1 web v1 [] 3 3"),
        ("${A^} ${U^^} ${A,,}", "Web.Example.com/v1 Éß web.example.com/v1"),
        ("${A#*.} ${A##*.} ${A%.*} ${A%%.*} ${A#[u-x]?}", "Example.com/v1 com/v1 web.Example web b.Example.com/v1"),
        ("${N#*}|${N%[0-9]}|${N#[}", "|3|3"),
        ("${A/./-} ${A//./} ${A/\\//$$}", "web-Example.com/v1 webExamplecom/v1 web.Example.com$v1"),
        ("${N/#3/a}${N/%3/b}${N/#3/}${N/*/x}", "ab33"),
    ] {
        assert_eq!(expanded(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn what_flux_refuses_and_what_grows_without_bound_is_an_error() {
    let undefined = || ExpandError::Undefined("X".into());
    for (text, expected) in [
        ("${X}", undefined()),
        ("${X^^}", undefined()),
        ("${A:=${X}}", undefined()),
        ("${}", SyntaxError::MissingName.into()),
        ("${X-d}", SyntaxError::MissingBrace.into()),
        ("${A:=b", SyntaxError::MissingBrace.into()),
        ("${A#}", SyntaxError::MissingArgument.into()),
        ("${A:2:-1}", ExpandError::InvalidSubstring("A".into())),
        ("${U:1}", ExpandError::InvalidSubstring("U".into())),
        (&"${X:=".repeat(100_000), SyntaxError::TooDeep.into()),
        ("${L//x/${L}}", ExpandError::TooLarge),
        ("${L##${L}}", ExpandError::TooLarge),
        (&"${L}".repeat(65), ExpandError::TooLarge),
    ] {
        assert_eq!(expanded(text).err(), Some(expected), "{text:.20}");
    }
}

fn inputs() -> InputValues {
    let value = |data: Value| InputValue { json: Some(Json::from(&json!({"data": data}))), versions: Vec::new() };
    let secret =
        json!({"S": BASE64_STANDARD.encode(format!("{SECRET}\r\n")), "BAD": BASE64_STANDARD.encode("hunter2: [")});
    InputValues(
        [
            (InputRef::new(InputKind::ConfigMap, "m"), value(json!({"N": "3", "S": "public", "O": "m", "E": ""}))),
            (InputRef::new(InputKind::ConfigMap, "odd"), value(json!({"a.yaml": ""}))),
            (InputRef::new(InputKind::Secret, "s"), value(secret)),
        ]
        .into(),
    )
}

fn document(spec: Value) -> CompactDocument {
    let value = json!({"kind": "Thing", "metadata": {"name": "a"}, "spec": spec});
    Document { origin: "a.yaml:1".into(), value, from_secret: false, secret_fields: None }.into()
}

fn apply_with(
    substitute: Value,
    render: Option<&RenderedSource>,
    document: CompactDocument,
) -> Result<Document, String> {
    let mut documents = [document];
    let substitute = serde_json::from_value(substitute).unwrap();
    Substitution::default().apply(&substitute, &inputs(), render, &mut documents).map_err(|error| error.to_string())?;
    let [document] = documents;
    Ok(document.into())
}

fn apply(document: CompactDocument) -> Result<Document, String> {
    let from =
        json!([{"configMap": {"name": "m"}}, {"secret": {"name": "s"}}, {"secret": {"name": "x"}, "optional": true}]);
    apply_with(json!({"from": from, "values": {"O": "in\nline", "LIST": "[a, b]", "Q": "\""}}), None, document)
}

#[test]
fn a_value_takes_the_type_that_it_has_in_the_text() {
    let long = "word ".repeat(40);
    for (before, after) in [
        (json!("${N}"), json!(3)),
        (json!("${E}"), json!(null)),
        (json!("${X:=yes}"), json!(true)),
        (json!("${LIST}"), json!(["a", "b"])),
        (json!("${Q}${N}${Q}"), json!("3")),
        (json!("*.${O} 'x'"), json!("*.inline 'x'")),
        (json!("a: ${N}\n  b: ${LIST}\n"), json!("a: 3\n  b: [a, b]\n")),
        (json!({"${O}": "004"}), json!({"inline": "004"})),
        (json!(format!("${{X:={long}end}}")), json!(format!("{long}end"))),
    ] {
        let found = apply(document(before.clone())).unwrap();
        assert_eq!((&found.value["spec"], found.from_secret), (&after, false), "{before}");
    }
}

#[test]
fn a_marked_object_and_a_source_without_variables_are_left_alone() {
    for map in ["labels", "annotations"] {
        let value = json!({"metadata": {map: {OPT_OUT: "disabled"}}, "spec": "${X} $$"});
        let marked = CompactDocument { json: Json::from(&value), ..document(json!(1)) };
        assert_eq!(apply(marked).unwrap().value, value);
    }
    let missing = json!([{"secret": {"name": "x"}, "optional": true}]);
    for (substitute, expected) in [
        (json!({}), "a${X}$$"),
        (json!({"from": missing, "undefined": "Empty"}), "a${X}$$"),
        (json!({"undefined": "Empty"}), "a$"),
        (json!({"values": {"N": "1"}, "undefined": "Empty"}), "a$"),
    ] {
        assert_eq!(apply_with(substitute, None, document(json!("a${X}$$"))).unwrap().value["spec"], expected);
    }
}

#[test]
fn an_error_names_the_variable_the_object_and_the_field_and_nothing_secret() {
    let secret = |spec| CompactDocument { from_secret: true, ..document(spec) };
    let from = |name| json!({"from": [{"configMap": {"name": name}}]});
    for (result, expected) in [
        (
            apply(document(json!({"a": ["${typo}"]}))),
            "Thing a at a.yaml:1: .spec.a[0]: the variable typo is not defined",
        ),
        (apply(document(json!({"a": "${S-x}"}))), ".spec.a: a ${ has no closing brace"),
        (apply(document(json!({"a": "${BAD}"}))), "with its variables replaced, it cannot be read"),
        (apply(secret(json!("x${hunter2}"))), "a variable in a secret value is not defined"),
        (apply(secret(json!("${TYPO}"))), "the variable TYPO"),
        (apply_with(from("odd"), None, document(json!(1))), "ConfigMap odd has the key \"a.yaml\""),
        (apply_with(from("gone"), None, document(json!(1))), "ConfigMap gone was not found"),
    ] {
        let message = result.err().unwrap();
        assert!(message.contains(expected) && !message.contains(SECRET), "{message}");
    }
}

#[test]
fn only_the_fields_that_depend_on_a_secret_variable_are_secret() {
    let spec =
        json!({"a": "x-${S}", "b": "${#S}", "c": "${N:=${S}}", "d": "${E:=${S}}", "e": "${N}", "f": {"${S}": 1}});
    let found = apply(document(spec)).unwrap();
    assert_eq!((&found.value["spec"]["a"], found.from_secret), (&json!("x-hunter2"), true));
    let fields = found.secret_fields.unwrap();
    let is_secret = ["a", "b", "c", "d", "e", "f"].map(|name| !fields.field("spec").field(name).is_nothing());
    assert_eq!(is_secret, [true, true, false, true, false, true]);
    assert!(fields.field("metadata").is_nothing() && !json!(fields).to_string().contains(SECRET));
}

#[test]
fn a_field_that_was_secret_stays_so_even_if_a_variable_renames_it() {
    for (key, renamed, is_rest_public) in [("a", "a", true), ("${O}", "inline", false)] {
        let of_spec = SecretFields::of_fields([(key, SecretFields::Values)]);
        let secret_fields = Some(SecretFields::of_fields([("spec", of_spec)]));
        let before = CompactDocument { from_secret: true, secret_fields, ..document(json!({key: "pw", "b": "${N}"})) };
        let fields = apply(before).unwrap().secret_fields.unwrap();
        assert!(!fields.field("spec").field(renamed).is_nothing());
        assert_eq!(fields.field("spec").field("b").is_nothing(), is_rest_public);
    }
}

#[test]
fn a_generated_value_is_not_searched_for_expressions() {
    let password = "a$$b${c$";
    let draw = Draw {
        site: String::new(),
        occurrence: 0,
        function: "randAscii".into(),
        arguments: vec![],
        value: password.into(),
    };
    let draws = vec![KeptDraw { draw, places: Vec::new(), last_revision: 1, is_stand_in: false }];
    let manifest = document(json!(format!("{password}${{N}}$$")));
    let mut render =
        RenderedSource::new(ObservedSource::stored("Chart", "c", ""), vec![manifest.clone()], None).unwrap();
    render.chart = Some(ChartState { draws, ..ChartState::default() }.into());
    render.generated_fields.insert(0, ".spec".into());
    let run = |document| apply_with(json!({"values": {"N": "3"}}), Some(&render), document);
    assert_eq!(run(manifest.clone()).unwrap().value["spec"], format!("{password}3$"));
    let renamed = CompactDocument { json: Json::from(&json!({"metadata": {"name": "a${N}"}})), ..manifest };
    assert!(run(renamed).is_err_and(|message| message.contains("generated values")));
}

#[test]
fn the_fuzzers_properties_hold_for_random_texts() {
    let pieces =
        "${|${A|${S|${E|${N|}|}|}|$|:=|:|#|%|/|^|,|\\|*|[|]|-|1|a|é| | |\n|\t|'|\"|: |<<|---|😀|\u{85}|\u{a0}|no";
    let long = "some words ".repeat(7);
    let pieces: Vec<_> = pieces.split('|').chain([long.as_str()]).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let text: String = (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        crate::fuzz::substitution(text.as_bytes());
    }
}
