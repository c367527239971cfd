use super::*;

fn evaluate_ready(source: &str, object: &Value) -> Result<Verdict, String> {
    Ok(evaluate(object, Some(&compile_rule(json!({"ready": source}))?), &VerdictInputs::default()))
}

#[test]
fn expressions_follow_cel_and_wait_for_what_is_missing() {
    let status = "count: 2, ratio: 0.5, word: hunter2, none: null, empty: [], items: [{a: 1}, {b: 2}, {a: 3}]";
    let object = test_object("example.com/v1/Widget", &format!("status: {{{status}}}"));
    for (source, expected) in [
        ("self.status.count - 3 == -1 && self.status.count > 1.5 && self.status.ratio < 1", Ready),
        ("self.status.count in [1, 2] ? !false : false", Ready),
        ("self.status.items.exists(i, i.a == 3)", Ready),
        ("!self.status.items.all(i, i.a == 1)", Ready),
        ("self.status.items.filter(i, has(i.a)).map(i, i.a * 2) == [2, 6]", Ready),
        ("self.status.items.map(i, has(i.b), i.b) == [2]", Ready),
        ("self.status.items.exists_one(i, 'b' in i)", Ready),
        ("self.?status.?gone.orValue(4) % 2 == 0 && self.status.items[?0].hasValue()", Ready),
        ("self.status.word.matches('^h\\\\w+$') && !matches(self.status.word, 'x')", Ready),
        ("self.status.word.upperAscii().split('T')[0] == 'HUN' && size(self.status) / 2 == 3", Ready),
        ("type(self.status['count']) == int && {'a': 1}.a == 1", Ready),
        ("self.status.gone == 1 || true", Ready),
        ("has(self.status.gone)", Progressing),
        ("self.status.gone.deeper == 1", Progressing),
        ("self.status.empty[0].a == 1", Progressing),
        ("self.status.none.a == 1", Progressing),
        ("self.status.none[0] == 1", Progressing),
        ("self.status.none.all(i, i)", Progressing),
        ("self.status.none + 1 > 1", Progressing),
        ("self.status[self.status.word]", Progressing),
        ("self.status.word", Failed),
        ("self.status.word > 1", Failed),
        ("int(self.status.word) == 1", Failed),
        ("self.status.count / 0 == 1", Failed),
    ] {
        let verdict = evaluate_ready(source, &object).unwrap();
        assert_verdict(&verdict, expected, "", source);
        assert!(!verdict.redacted_message.contains("hunter2"), "{verdict:?}");
    }
}

fn large_object() -> Value {
    let mut object = test_object("example.com/v1/Widget", "");
    let items: Vec<_> = (0..1000).map(|index| json!({"name": format!("item-{index}"), "up": true})).collect();
    object["status"] = json!({"items": items, "text": "a".repeat(1 << 20)});
    object
}

#[test]
fn a_pass_over_a_large_object_is_within_the_limit() {
    let source = "self.status.items.filter(i, i.up && i.name.startsWith('item') && size(self.status.items) > 0)";
    assert_verdict(&evaluate_ready(&format!("{source}.size() == 1000"), &large_object()).unwrap(), Ready, "", source);
}

#[test]
fn no_expression_escapes_the_cost_limit() {
    let object = large_object();
    for source in [
        format!("{}true{}", "[0,1,2,3,4,5,6,7,8,9].all(x, ".repeat(9), ")".repeat(9)),
        "self.status.items.exists(a, self.status.items.exists(b, a.gone)) || true".into(),
        format!("['ab']{}.size() > 0", ".map(s, s+s+s+s+s+s+s+s)".repeat(12)),
        format!("[0]{}.size() > 0", ".map(l, [l,l,l,l,l,l,l,l])".repeat(12)),
        "self.status.items.map(i, self).size() > 0".into(),
        "self.status.items.all(i, self.?status.text.hasValue())".into(),
        "[self.?status].all(o, self.status.items.all(i, o.items[0].up.hasValue()))".into(),
        "self.status.text.split('').size() > 0".into(),
        "self.status.text.matches('(a|aa){50}b')".into(),
    ] {
        assert_verdict(&evaluate_ready(&source, &object).unwrap(), Failed, "cost limit", &source);
    }
}

#[test]
fn no_nesting_overflows_the_stack() {
    let object = test_object("v1/ConfigMap", "");
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("{1:", "}"),
        ("dyn(", ")"),
        ("-(", ")"),
        ("[1].all(x,", ")"),
        ("[1].map(x,true,", ")"),
        ("true?1:", ""),
        ("", "+1"),
        ("", "[0]"),
        ("", ".size()"),
        ("(", ""),
    ] {
        let nested = |depth| evaluate_ready(&format!("{}self{}", open.repeat(depth), close.repeat(depth)), &object);
        // At depths near the limit, an expression that compiles is evaluated too.
        let admitted = [8, 15, 29, 30, 31].into_iter().filter(|depth| nested(*depth).is_ok()).count();
        assert!(admitted > 0 || (open, close) == ("(", ""), "{open}{close}");
        for depth in [2040 / (open.len() + close.len()), 100_000] {
            assert!(nested(depth).is_err(), "{open}{close}");
        }
    }
}
