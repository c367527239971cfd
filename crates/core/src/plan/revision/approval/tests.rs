use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::{
    api::Mode,
    plan::fixtures::{desired, manifest, owner, spec},
};

/// A config whose revision 1 has the value `1`, and a user who looks at it.
struct Case {
    fields: Value,
    history: History,
    approved: Approved,
    request: Option<ApprovalRequest>,
    effects: Effects,
    is_incomplete: bool,
    second: i64,
}

fn identity(value: &str) -> Identity {
    desired(json!({"resources": [manifest("a", value)]})).identity
}

impl Case {
    fn new(fields: Value) -> Self {
        let mut history = History::default();
        history.begin(&identity("1"), &[], Timestamp::UNIX_EPOCH);
        Self {
            fields,
            history,
            approved: Approved { version: "first".into(), by: None, rules: Rules::of(&Spec::default()), copy: None },
            request: None,
            effects: Effects { writes: true, ..Effects::default() },
            is_incomplete: false,
            second: 0,
        }
    }

    /// Makes a pass a second later, with this value loaded.
    fn pass(&mut self, value: &str) -> String {
        self.second += 1;
        let (us, spec) = (owner("us"), spec(self.fields.clone()));
        let now = Timestamp::from_second(self.second).unwrap();
        let options = ReconcileOptions { now, ..ReconcileOptions::new(&us, &spec, Mode::Enforce) };
        let review = Review {
            request: self.request.as_ref(),
            approved: Some(&self.approved),
            approved_identity: Some(&identity("1")),
            pending_digest: None,
            is_incomplete: self.is_incomplete,
            effects: Some(&self.effects),
        };
        let novelty = if value == "1" { Novelty::None } else { Novelty::Manifests };
        let (pending, text) = match decide(&options, &self.history, &identity(value), novelty, &review) {
            Verdict::Go(approved) => (None, format!("go {}", approved.by.unwrap_or_default())),
            Verdict::Wait(Some(it)) => (Some(it.clone()), format!("{:?} {}", it.reason, it.until.unwrap_or_default())),
            other => (None, format!("{other:?}")),
        };
        self.history.pending = pending;
        text.trim_end().to_owned()
    }

    fn approve(&mut self, overrides_windows: bool) {
        let id = self.history.pending.as_ref().unwrap().id.clone();
        self.request = Some(ApprovalRequest { id, by: Some("ada".into()), overrides_windows });
    }
}

fn closed_until_noon() -> Value {
    json!([{"kind": "Allow", "schedule": "0 12 * * *", "duration": "1h"}])
}

#[test]
fn a_change_waits_for_what_the_spec_asks_and_only_if_it_writes() {
    let (manual, deletions) = (json!({"approval": "Manual"}), json!({"approval": "Deletions"}));
    let windows = json!({"windows": closed_until_noon()});
    let at_noon = "OutsideWindow 1970-01-01T12:00:00Z";
    for (fields, value, writes, deleted, expected) in [
        (&manual, "1", true, 0, "go"),
        (&manual, "2", true, 0, "AwaitingApproval"),
        (&manual, "2", false, 0, "go"),
        (&json!({"approval": "Manual", "takeOver": true}), "1", true, 0, "AwaitingApproval"),
        (&json!({"approval": "Manual", "hooks": true, "progressDeadline": "1m"}), "1", true, 0, "go"),
        (&deletions, "2", true, 0, "go"),
        (&deletions, "2", true, 1, "AwaitingApproval"),
        (&windows, "2", true, 1, at_noon),
        (&windows, "2", false, 0, "go"),
        (&json!({"approval": "Deletions", "windows": closed_until_noon()}), "2", true, 0, at_noon),
    ] {
        let mut case = Case::new(fields.clone());
        case.effects = Effects { writes, deletions: deleted, ..Effects::default() };
        assert_eq!(case.pass(value), expected, "{fields} {value} {writes} {deleted}");
    }
}

#[test]
fn an_approval_lets_exactly_its_change_go() {
    let mut case = Case::new(json!({"approval": "Manual"}));
    case.pass("2");
    case.approve(false);
    let shown = case.history.clone();
    assert_eq!(case.pass("2"), "go ada");
    for detour in ["3", "1"] {
        case.history = shown.clone();
        case.pass(detour);
        assert_eq!([case.pass("2"), case.pass("2")], ["AwaitingApproval"; 2], "after {detour}");
    }
    case.history = History { pending: None, ..shown.clone() };
    assert_eq!([case.pass("2"), case.pass("2")], ["AwaitingApproval"; 2], "after a lost status");
    case.history = shown;
    case.fields["ignore"] = json!([{"paths": [".data"]}]);
    assert_eq!(case.pass("2"), "AwaitingApproval", "under other rules");
}

#[test]
fn an_approved_change_waits_for_its_window_unless_the_approval_overrides_that() {
    let mut case = Case::new(json!({"approval": "Manual", "windows": closed_until_noon()}));
    assert_eq!(case.pass("2"), "AwaitingApproval");
    case.approve(false);
    assert_eq!(case.pass("2"), "OutsideWindow 1970-01-01T12:00:00Z");
    let waiting = case.history.clone();
    case.approve(true);
    assert_eq!(case.pass("2"), "go ada");
    case.history = waiting;
    case.approve(false);
    case.second = 12 * 3600;
    assert_eq!(case.pass("2"), "go ada");
}

#[test]
fn a_part_of_a_change_is_neither_shown_nor_let_through() {
    let mut case = Case { is_incomplete: true, ..Case::new(json!({"approval": "Deletions"})) };
    assert_eq!(case.pass("2"), "Wait(None)");
}

#[test]
fn the_status_has_nothing_that_derives_from_a_secret_value() {
    let digests = |value: &str| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"a": value}});
        let target = json!({"apiVersion": "v1", "kind": "Secret", "name": "t"});
        let patch = json!({"target": target, "fields": {"data": {"a": value}}});
        let rules = Rules::of(&Spec::default());
        [json!({"resources": [secret]}), json!({"patches": [patch]})].map(|fields| {
            let identity = desired(fields).identity;
            (public_change_digest(&identity, &rules), whole_change_digest(&identity, &rules))
        })
    };
    for (one, other) in digests("MQ==").into_iter().zip(digests("Mg==")) {
        assert!(one.0 == other.0 && one.1 != other.1);
    }
}
