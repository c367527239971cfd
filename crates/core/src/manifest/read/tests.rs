//! What each YAML form means is pinned against the real kubectl, in `tests/cluster/files.rs`.

use serde_json::json;

use super::*;

fn values(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    documents(bytes.as_ref(), "f").unwrap().into_iter().map(|document| document.value).collect()
}

fn error(bytes: impl AsRef<[u8]>) -> String {
    documents(bytes.as_ref(), "f").err().unwrap().to_string()
}

#[test]
fn documents_know_their_line_and_empty_ones_are_dropped() {
    for (text, expected) in [
        ("# c\n---\n---\n\na: 1\n--- # c\nnull\n---\nb: 2\n", ["f:5", "f:9"]),
        ("\n{\"a\":\n1}\n\n{\"b\": 2}", ["f:2", "f:5"]),
        ("{\"a\": 1}\n---\n{b: 2}", ["f:1", "f:3"]),
    ] {
        let origins: Vec<_> =
            documents(text.as_bytes(), "f").unwrap().into_iter().map(|document| document.origin).collect();
        assert_eq!(origins, expected);
    }
}

#[test]
fn the_encoding_and_line_ends_do_not_change_a_value() {
    let text = "\u{feff}a: |\r\n  é\r\n  😀\r\n";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), &little, &big] {
        assert_eq!(values(bytes), [json!({"a": "é\n😀\n"})]);
    }
}

#[test]
fn invalid_utf_16_is_refused_with_its_line() {
    let text: Vec<u8> = "\u{feff}a: 1\nb: 2".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for end in [&[0x00, 0xd8][..], &[0x41]] {
        assert!(error([&text, end].concat()).starts_with("f:2: not valid UTF-16LE"));
    }
    assert_eq!(values("a: \u{fffd}"), [json!({"a": "\u{fffd}"})]);
}

const PULLED: &str = "Pulled: example.com:5000/charts/web:1.0.0\nDigest: sha256:0123abcd\n";

#[test]
fn helms_pull_notice_is_skipped_before_each_chart_and_lines_keep_their_numbers() {
    for mark in ["", "\u{feff}"] {
        let joined = format!("{mark}{PULLED}---\na: |+\n  x\n{mark}{PULLED}{PULLED}---\nb: 2\n{PULLED}");
        for text in [joined.clone(), joined.replace('\n', "\r\n")] {
            let found = documents(text.as_bytes(), "f").unwrap();
            let found: Vec<_> = found.iter().map(|document| (document.origin.as_str(), &document.value)).collect();
            assert_eq!(found, [("f:4", &json!({"a": "x\n"})), ("f:11", &json!({"b": 2}))]);
            assert!(error(text + "---\nc: @").starts_with("f:15: invalid YAML"));
        }
    }
    assert!(values(PULLED).is_empty());
}

#[test]
fn text_that_only_resembles_a_pull_notice_is_kept() {
    let indented = format!("log: |\n  {}", PULLED.replace('\n', "\n  "));
    assert_eq!(values(indented.trim_end_matches(' ')), [json!({"log": PULLED})]);
    assert_eq!(values("Pulled: pork\nDigest: slowly"), [json!({"Pulled": "pork", "Digest": "slowly"})]);
    assert_eq!(values("a: 1\nDigest: sha256:ab"), [json!({"a": 1, "Digest": "sha256:ab"})]);
}

#[test]
fn an_error_gives_the_line_and_cause_but_none_of_the_text() {
    for (text, expected) in [
        (&b"a: 1\nb: hunter2\xff"[..], "f:2: not valid UTF-8"),
        (b"a: 1\nb: hunter2\0\nc: 1", "f:2: a control character"),
        (b"a: 1\nb: \"hunter2", "f:2: invalid YAML: unclosed quote"),
        (b"a: 1\nb: *hunter2", "f:2: invalid YAML"),
        (b"a: 1\nb: @hunter2", "f:2: invalid YAML: a character that"),
        (b"a: 1\nb: !!int hunter2", "f:2: the value is not of the type"),
        (b"a: 1\nb: {{ hunter2 }}", "f:2: a key must be"),
        (b"a: 1\n<<: hunter2", "f:2: the value of a merge key"),
        (b"a: &hunter2\n  b: *hunter2", "f:2: an alias refers"),
        (b"a: 1\nb: -.inf", "f:2: infinity"),
        (b"a: 1\n---\nhunter2", "f:3: this document is a single value"),
        (b"a: 1\n---b: hunter2", "f:2: text follows the ---"),
        (b"kind: A\nkind: hunter2", "f:2: the document has a second kind"),
        (b"metadata: {name: a}\nmetadata: {name: hunter2}", "f:2: the document has a second kind or name"),
        (b"- hunter2", "f:1: this document is a list"),
        (b"{\"a\": 1,\n\"b\": \"hunter2\" \"c\"}", "f:2: invalid JSON: expected `,` or `}`"),
    ] {
        let error = error(text);
        assert!(error.starts_with(expected) && !error.contains("hunter2") && !error.contains('@'), "{error}");
    }
}

#[test]
fn a_no_break_space_near_an_error_is_pointed_out() {
    assert!(error("a:\u{a0}1\nb: 2").contains("no-break space"));
}

#[test]
fn nesting_is_bounded_also_through_aliases() {
    let lists = |depth, inner| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    for form in [|value| format!("a: {value}"), |value| format!("{{\"a\": {value}}}")] {
        let deepest = values(form(lists(99, ""))).remove(0);
        let list = json!({"items": [{"spec": {"resources": [deepest]}}]});
        assert!(serde_json::from_str::<Value>(&list.to_string()).is_ok());
        for depth in [100, 100_000] {
            assert!(error(form(lists(depth, ""))).contains("100 levels"));
        }
    }
    assert!(error(format!("a: &a {}\nb: {}", lists(60, ""), lists(60, "*a"))).contains("100 levels"));
}

#[test]
fn an_alias_bomb_is_refused() {
    let levels = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    assert!(error(format!("a0: &a0 x\n{}", levels.collect::<String>())).contains("aliases expand"));
    let wide = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(1000));
    assert!(error(wide).contains("aliases expand"));
}

#[test]
fn small_text_that_would_fill_memory_is_refused() {
    assert!(error(format!("{{\"a\": [{}1]}}", "{},".repeat(1_000_000))).contains("512 MiB"));
}

#[test]
fn a_list_that_is_read_one_item_at_a_time_gives_the_same_objects() {
    use crate::manifest::flatten::flatten_documents;
    for text in [
        "{apiVersion: v1, items: [{metadata: {name: a}}, {metadata: {name: b}}], kind: SecretList}",
        r#"{"items": [{"kind": "A"}], "kind": "List", "items": [{"kind": "B"}, {"kind": "C"}]}"#,
        "items: [{kind: A}]\nkind: List\nitems: [{kind: B}, {kind: C}]",
        "items: [{kind: A}]\nkind: List\n<<: {items: [{kind: B}, {kind: C}]}",
        "items: &all [{kind: A}, {kind: B}]\nkind: List\ncopy: *all",
        "kind: List\nitems: [{kind: A}, {kind: AllowList, metadata: {name: a}, items: [1]}]",
    ] {
        let compact = compact_documents(text.as_bytes(), "f", false, &mut ParseBudget::default()).unwrap();
        let objects = |documents: Vec<Document>| -> Vec<_> {
            let flattened = flatten_documents(documents).documents;
            flattened.into_iter().map(|document| (document.origin, document.value)).collect()
        };
        let read_by_item = objects(compact.into_iter().map(Document::from).collect());
        let read_whole = objects(documents(text.as_bytes(), "f").unwrap());
        assert_eq!(read_by_item, read_whole, "{text}");
        assert_eq!(read_by_item.len(), 2, "{text}");
    }
    let custom = compact_documents(
        b"{kind: AllowList, metadata: {name: a}, items: [1, 2]}",
        "f",
        false,
        &mut ParseBudget::default(),
    );
    assert_eq!(custom.unwrap()[0].json.parse().unwrap()["items"], serde_json::json!([1, 2]));
}
