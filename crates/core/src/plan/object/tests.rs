use std::time::Instant;

use serde_json::{Value, json};

use super::*;
use crate::{
    api::{Mode, Origin, Readiness, Role, SyncState},
    compare::{IgnoreRules, openapi},
    model::{Blame, Cause, Error, Record, Refusal, Severity, Stall},
    plan::{
        ReconcileOptions, Write, WriteResult,
        fixtures::{created_by, desired, live, manifest, owned, owner, record, spec},
        ownership::{Claim, Peer, claim},
        waves::Gate,
    },
};

/// The input of one decision. By default an enforcing config lists `a` with the value 1, and has created it so.
struct Case {
    spec: Value,
    mode: Mode,
    is_applied: bool,
    live: Option<Value>,
    gate: Option<Gate>,
    is_contested: bool,
    forced: bool,
    finished: Option<Readiness>,
    answers: ServerAnswers,
}

fn case() -> Case {
    let spec = json!({"resources": [manifest("a", "1")]});
    let live = Some(created_by("us", "1"));
    let answers = ServerAnswers::default();
    Case {
        spec,
        mode: Mode::Enforce,
        is_applied: true,
        live,
        gate: None,
        is_contested: false,
        forced: false,
        finished: None,
        answers,
    }
}

/// Returns the case in which a person has set the value to 2.
fn drifted() -> Case {
    let mut live = created_by("us", "2");
    let entries = live["metadata"]["managedFields"].as_array_mut().unwrap();
    entries.push(json!({"manager": "kubectl-edit", "operation": "Update", "fieldsV1": entries[0]["fieldsV1"]}));
    entries[0]["fieldsV1"] = json!({"f:metadata": {"f:name": {}}});
    Case { live: Some(live), ..case() }
}

fn edited() -> Case {
    Case { is_applied: false, live: Some(created_by("us", "0")), ..case() }
}

impl Case {
    /// Decides, and passes the input and the decision to `inspect`.
    fn with_decision<T>(&self, inspect: impl FnOnce(&ObjectInput, ObjectDecision) -> T) -> T {
        let us = owner("us");
        let spec = spec(self.spec.clone());
        let desired = desired(self.spec.clone());
        let options = &ReconcileOptions { forced: self.forced, ..ReconcileOptions::new(&us, &spec, self.mode) };
        let object = &desired.objects[0];
        let mut record = record("a");
        if self.is_applied {
            record = Record { applied: Some(desired.applied_digest(object).into()), ..owned("a", Origin::Created) };
        }
        record.role = object.role();
        record.finished = self.finished;
        if record.role.is_some() {
            record.origin = None;
        }
        let claim = &self.live.as_ref().map_or(Claim::Nobody, |live| claim(&us, &record, live, &Peer::Unseen));
        let cached = CachedFacts { contested_until: self.is_contested.then(Instant::now), ..CachedFacts::default() };
        let input = ObjectInput {
            awaits_rollout: false,
            options,
            desired: &desired,
            object,
            schema: &openapi::unknown(),
            ignore: &IgnoreRules::default(),
            record: &record,
            live: self.live.as_ref(),
            claim,
            patchers: &[],
            sequencing: Sequencing { gate: self.gate, ..Sequencing::default() },
            cached,
        };
        inspect(&input, decide(&input, &self.answers))
    }

    /// Returns the action, and the state that the object has unless a write changes it.
    fn decided(&self) -> (String, SyncState) {
        self.with_decision(|_, decision| {
            let action = match &decision.action {
                ObjectAction::Write(_, verb) => verb.to_string(),
                ObjectAction::DryRun(_) => "dry run".into(),
                other => format!("{other:?}"),
            };
            (action, decision.finding.sync)
        })
    }

    fn mode(mut self, mode: Mode) -> Self {
        self.spec["mode"] = json!(mode);
        Self { mode, ..self }
    }

    /// Adds a dry run that the server answers with this value.
    fn answered(mut self, value: &str) -> Self {
        self.answers.dry_runs.push(Ok(created_by("us", value)));
        self
    }

    fn refused(mut self, stall: Stall) -> Self {
        self.answers.refusals.push(Refusal {
            error: Error::new(stall, "no"),
            fields: Vec::new(),
            blame: Blame::Object,
        });
        self
    }
}

#[track_caller]
fn assert_decided<const N: usize>(table: [(&str, Case, &str, SyncState); N]) {
    for (about, case, action, sync) in table {
        assert_eq!(case.decided(), (action.to_owned(), sync), "{about}");
    }
}

#[test]
fn the_mode_says_whether_drift_and_edits_are_written() {
    use SyncState::*;
    let paused = |case| Case { mode: Mode::Observe, ..case };
    assert_decided([
        ("in sync", case(), "InSync", InSync),
        ("drift", drifted(), "updated", Drifted),
        ("an edit", edited(), "updated", Pending),
        ("deleted", Case { live: None, ..case() }, "created", Missing),
        ("new", Case { live: None, ..edited() }, "created", Pending),
        ("someone's", Case { live: Some(live("1", "helm")), ..edited() }, "adopted", Pending),
        ("Apply asks about drift", drifted().mode(Mode::Apply), "dry run", Pending),
        ("Apply leaves drift", drifted().mode(Mode::Apply).answered("1"), "Report", Drifted),
        ("the server would undo the correction", drifted().mode(Mode::Apply).answered("2"), "InSync", InSync),
        ("Apply writes an edit", edited().mode(Mode::Apply), "updated", Pending),
        (
            "Observe adopts nothing",
            Case { live: Some(live("1", "helm")), ..edited() }.mode(Mode::Observe),
            "InSync",
            InSync,
        ),
        ("Observe creates nothing", Case { live: None, ..edited() }.mode(Mode::Observe), "Report", Missing),
        ("a pause holds an edit", paused(edited()).answered("1"), "Report", Drifted),
    ]);
}

#[test]
fn an_edit_waits_for_its_wave_and_a_correction_only_for_its_backoff() {
    use SyncState::*;
    let gate = Some(Gate::Wave(0));
    let theirs = || Some(created_by("other", "1"));
    let mut terminating = created_by("us", "1");
    terminating["metadata"]["deletionTimestamp"] = "now".into();
    assert_decided([
        ("an edit", Case { gate, ..edited() }.answered("1"), "Wait", Pending),
        ("a create", Case { gate, live: None, ..edited() }, "Wait", Pending),
        ("a correction", Case { gate, ..drifted() }, "updated", Drifted),
        ("contested", Case { is_contested: true, ..drifted() }.answered("1"), "Report", Drifted),
        ("contested, on request", Case { is_contested: true, forced: true, ..drifted() }, "updated", Drifted),
        ("being deleted", Case { live: Some(terminating), ..case() }, "Wait", Drifted),
        ("another's", Case { live: theirs(), ..edited() }, "Fail", Conflict),
        ("another's, observed", Case { live: theirs(), ..edited() }.mode(Mode::Observe), "InSync", InSync),
    ]);
}

#[test]
fn only_an_immutable_field_and_a_manifest_that_allows_it_have_an_object_replaced() {
    use SyncState::*;
    let allowing = || {
        let mut case = edited();
        case.spec["resources"][0]["metadata"]["annotations"] = json!({"desiredconfig.dev/recreate": "true"});
        case
    };
    assert_decided([
        ("not allowed", edited().refused(Stall::Immutable), "Fail", Failed),
        ("allowed", allowing().refused(Stall::Immutable), "recreated", Pending),
        ("invalid", allowing().refused(Stall::InvalidManifest), "Fail", Failed),
        (
            "its replacement is invalid",
            allowing().refused(Stall::Immutable).refused(Stall::InvalidManifest),
            "Fail",
            Failed,
        ),
    ]);
}

#[test]
fn a_job_that_removed_itself_runs_again_on_a_reconcile_only_if_it_failed() {
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"},
                     "spec": {"ttlSecondsAfterFinished": 1}});
    let gone = || Case { spec: json!({"resources": [job]}), live: None, ..case() };
    let ended = |result| Case { forced: true, finished: Some(result), ..gone() };
    assert_decided([
        ("it has run", gone(), "InSync", SyncState::InSync),
        ("it never has", Case { is_applied: false, ..gone() }, "created", SyncState::Pending),
        ("a reconcile, unseen", Case { forced: true, ..gone() }, "InSync", SyncState::InSync),
        ("a reconcile, succeeded", ended(Readiness::Ready), "InSync", SyncState::InSync),
        ("a reconcile, failed", ended(Readiness::Failed), "created", SyncState::Pending),
        ("a reconcile, paused", Case { mode: Mode::Observe, ..ended(Readiness::Failed) }, "InSync", SyncState::InSync),
    ]);
}

#[test]
fn a_patch_never_creates_and_an_absent_object_is_deleted() {
    use SyncState::*;
    let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "a"});
    let with_live =
        |spec: Value, value: Option<&str>| Case { spec, live: value.map(|value| live(value, "helm")), ..case() };
    let patch = |value| with_live(json!({"patches": [{"target": target, "fields": {"data": {"key": "1"}}}]}), value);
    let absent = |value| with_live(json!({"absent": [target]}), value);
    assert_decided([
        ("in place", patch(Some("1")), "InSync", InSync),
        ("overwritten", patch(Some("2")).answered("1"), "patched", Drifted),
        ("no target", patch(None), "Wait", Missing),
        ("absent", absent(None), "InSync", InSync),
        ("present", absent(Some("1")), "deleted", Drifted),
        ("present, observed", absent(Some("1")).mode(Mode::Observe), "Report", Drifted),
        ("present, and another's", Case { live: Some(created_by("other", "1")), ..absent(None) }, "Fail", Conflict),
    ]);
    assert_eq!(absent(None).with_decision(|_, decision| decision.record.role), Some(Role::Absent));
}

#[test]
fn without_the_server_the_local_estimate_is_reported_as_unconfirmed() {
    let mut case = drifted().mode(Mode::Observe);
    case.answers.dry_runs.push(Err(Error::new(Severity::Transient, "the webhook is down").into()));
    case.with_decision(|_, decision| assert!(decision.finding.differs() && decision.finding.is_unconfirmed()));
}

#[test]
fn a_write_records_the_origin_and_is_a_correction_only_of_what_was_applied() {
    for (case, origin, cause, changed) in [
        (drifted(), Origin::Created, Cause::Drift, 1),
        (Case { live: None, ..case() }, Origin::Created, Cause::Drift, 0),
        (edited(), Origin::Created, Cause::Edit, 1),
        (Case { live: Some(live("1", "helm")), ..edited() }, Origin::Adopted, Cause::Edit, 0),
    ] {
        let (outcome, applied_change) = case.with_decision(|input, decision| {
            let ObjectAction::Write(Write::Create(_) | Write::Update { .. }, verb) = &decision.action else {
                panic!("no apply")
            };
            conclude(input, &decision, verb, &WriteResult::Written(created_by("us", "1"), vec!["deprecated".into()]))
        });
        let applied_change = applied_change.unwrap();
        assert_eq!(outcome.record.origin, Some(origin));
        assert_eq!(applied_change.cause, cause);
        assert_eq!(applied_change.drift.len(), changed);
        assert!(outcome.record.applied.is_some() && outcome.record.warning == "deprecated");
    }
}

#[test]
fn a_patch_whose_undo_record_would_not_fit_is_not_written() {
    let patch =
        json!({"target": {"apiVersion": "v1", "kind": "ConfigMap", "name": "a"}, "fields": {"data": {"key": "1"}}});
    for (kib, fits) in [(255, true), (256, false)] {
        let live = Some(live(&"x".repeat(kib << 10), "helm"));
        Case { spec: json!({"patches": [patch]}), live, ..edited() }.answered("1").with_decision(|_, decision| {
            assert_eq!(matches!(decision.action, ObjectAction::Write(..)), fits);
            assert_eq!(
                decision.finding.stalls(Stall::TooLarge) && decision.finding.message.contains("undo record"),
                !fits
            );
        });
    }
}

#[test]
fn a_service_that_stops_being_headless_has_changed_something_immutable() {
    use SyncState::*;
    let service = |address: &str, recreate: bool| {
        let metadata = json!({"name": "a", "annotations": {"desiredconfig.dev/recreate": recreate.to_string()}});
        let manifest = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {}});
        let mut live = json!({"apiVersion": "v1", "kind": "Service", "spec": {"clusterIP": address}});
        live["metadata"] = created_by("us", "1")["metadata"].take();
        live["metadata"]["annotations"]["desiredconfig.dev/recreate"] = recreate.to_string().into();
        live["metadata"]["managedFields"][0]["fieldsV1"] = json!({"f:spec": {"f:clusterIP": {}}});
        let answers = ServerAnswers { dry_runs: vec![Ok(live.clone())], ..ServerAnswers::default() };
        Case { spec: json!({"resources": [manifest]}), live: Some(live), answers, ..edited() }
    };
    assert_decided([
        ("headless", service("None", false), "Fail", Failed),
        ("it may be replaced", service("None", true), "recreated", Pending),
        ("observed", service("None", true).mode(Mode::Observe), "Report", Drifted),
        ("an earlier release took it", Case { is_applied: true, ..service("None", true) }, "InSync", InSync),
        ("an address", service("10.0.0.7", true), "InSync", InSync),
    ]);
}

#[test]
fn only_a_takeover_from_a_deploy_tool_marks_the_object_and_every_later_apply_keeps_the_mark() {
    let is_marked = |case: Case| {
        case.with_decision(|_, decision| {
            let ObjectAction::Write(Write::Update { body, .. }, _) = &decision.action else { panic!("no update") };
            crate::plan::ownership::is_taken_over(body)
        })
    };
    for (manager, annotations, take_over, expected) in [
        ("helm", json!({}), true, true),
        ("kustomize-controller", json!({}), true, true),
        ("terraform-provider-helm", json!({"meta.helm.sh/release-name": "web"}), true, true),
        ("helm", json!({"helm.sh/hook": "pre-install"}), true, false),
        ("kubectl", json!({}), true, false),
        ("helm", json!({}), false, false),
    ] {
        let mut live = live("1", manager);
        live["metadata"]["annotations"] = annotations;
        let spec = json!({"takeOver": take_over, "resources": [manifest("a", "1")]});
        assert_eq!(is_marked(Case { spec, live: Some(live), ..edited() }), expected, "{manager} {take_over}");
    }
    let mut marked = created_by("us", "0");
    marked["metadata"]["annotations"][crate::api::names::TAKEN_OVER] = "true".into();
    assert!(is_marked(Case { live: Some(marked), ..edited() }) && !is_marked(edited()));
}

#[test]
fn a_charts_crd_is_left_to_the_config_that_has_it_and_its_mark_counts_nowhere() {
    use SyncState::*;
    let plain =
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "a"}});
    let mut marked = plain.clone();
    marked["metadata"]["annotations"] = json!({crate::api::names::CHART_CRD: "true"});
    let listing = |crd: &Value, live| Case { spec: json!({"resources": [crd]}), live, ..edited() };
    let theirs = || Some(created_by("other", "1"));
    assert_decided([
        ("another's", listing(&marked, theirs()), "InSync", InSync),
        ("another's, observed", listing(&marked, theirs()).mode(Mode::Observe), "InSync", InSync),
        ("another's, and not from crds/", listing(&plain, theirs()), "Fail", Conflict),
        ("nobody's", listing(&marked, Some(live("1", "helm"))), "adopted", Pending),
    ]);
    listing(&marked, None).with_decision(|_, decision| {
        let ObjectAction::Write(Write::Create(body), _) = &decision.action else { panic!("it is not created") };
        assert!(!body.to_string().contains(crate::api::names::CHART_CRD), "{body}");
    });
    let [of_plain, of_marked] = [plain, marked].map(|crd| desired(json!({"resources": [crd]})));
    assert_eq!(of_plain.identity, of_marked.identity);
    assert!(of_plain.objects[0].has_same_intent(&of_marked.objects[0]));
    let restored = crate::source::Snapshot::of(&of_marked).restore(&spec(json!({})), "n", "v", 1);
    assert!(restored.objects[0].is_shared);
}
