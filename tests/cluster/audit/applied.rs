//! What `audit` makes of kubectl's last-applied annotation.

use serde_json::{Value, json};
use testbed::{Config, run};

use super::helm::{report, service, verdicts};
use crate::objects::{config_map, deployment};
use crate::person::grant;
use crate::{BINARY, bare};

const ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn apply(config: &Config, manifests: &[Value]) {
    config.try_kubectl(&["apply", "-f", "-"], &manifests.iter().map(Value::to_string).collect::<String>()).success();
}

fn autoscaler(name: &str) -> Value {
    json!({"apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler", "metadata": {"name": name}, "spec": {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
        "maxReplicas": 3, "targetCPUUtilizationPercentage": 50}})
}

#[test]
fn an_object_is_judged_by_its_own_annotation_and_never_by_a_copy() {
    let config = bare().config("audit-applied");
    apply(&config, &[service(), config_map("parent", "1"), autoscaler("scaler")]);
    config.try_kubectl(&["create", "--save-config", "-f", "-"], &deployment("app:1").to_string()).success();
    let mut child = config_map("child", "2");
    child["metadata"]["annotations"] = config.live("v1", "configmaps/parent")["metadata"]["annotations"].take();
    config.cluster().post(&config.object_path("v1", "configmaps"), &child).success();
    grant(&config, "reader", &["get", "list"], &["*"]);
    let found = report(&config, &["--as=system:serviceaccount:audit-applied:reader"], 0);
    assert_eq!(verdicts(&found), ["app InSync", "front InSync", "parent InSync", "scaler InSync"]);

    config.kubectl(&["set", "image", "deploy/app", "app=app:9"]);
    config.kubectl(&["annotate", "--overwrite", "configmap/child", &format!("{ANNOTATION}={{")]);
    config.set(json!({"resources": [config_map("parent", "2")]})).wait_in_sync();
    let found = report(&config, &[], 2);
    assert_eq!(verdicts(&found), ["app Drifted", "front InSync", "scaler InSync"]);
    assert_eq!(
        found["errors"],
        json!(["ConfigMap audit-applied/child: its last-applied annotation is not valid JSON"])
    );
    assert_eq!(found["skipped"][0]["reason"], "it belongs to the DesiredConfig audit-applied/config");
}

#[test]
fn a_reader_finds_a_lost_zero_where_a_dry_run_does_and_nowhere_else() {
    let config = bare().config("audit-zeros");
    let mut app = deployment("app:1");
    app["spec"]["minReadySeconds"] = json!(0);
    app["spec"]["strategy"] = json!({"rollingUpdate": {"maxUnavailable": 0}});
    let pod = &mut app["spec"]["template"]["spec"];
    pod["hostNetwork"] = json!(false);
    pod["automountServiceAccountToken"] = json!(false);
    pod["securityContext"] = json!({"runAsUser": 0});
    pod["tolerations"] = json!([{"operator": "Exists", "value": "", "effect": "NoExecute", "tolerationSeconds": 0}]);
    pod["containers"][0]["securityContext"] = json!({"allowPrivilegeEscalation": false});
    apply(&config, &[app]);
    grant(&config, "reader", &["get", "list"], &["*"]);
    let reader = ["--as=system:serviceaccount:audit-zeros:reader"];
    report(&config, &reader, 0);

    let removals = [
        "strategy/rollingUpdate/maxUnavailable",
        "template/spec/automountServiceAccountToken",
        "template/spec/securityContext/runAsUser",
        "template/spec/tolerations/0/tolerationSeconds",
        "template/spec/containers/0/securityContext",
    ];
    let patch = json!(removals.map(|path| json!({"op": "remove", "path": format!("/spec/{path}")})));
    config.kubectl(&["patch", "deploy/app", "--type=json", "-p", &patch.to_string()]);
    let [confirmed, estimated] =
        [&[][..], &reader].map(|flags| report(&config, flags, 1)["objects"][0]["drift"].take());
    assert_eq!(testbed::items(&confirmed).len(), removals.len(), "{confirmed}");
    assert_eq!(estimated, confirmed);
}

#[test]
fn a_kind_that_could_not_be_searched_is_an_error_unless_gaps_are_allowed() {
    let config = bare().config("audit-gaps");
    apply(&config, &[config_map("a", "1")]);
    grant(&config, "some", &["list"], &["configmaps"]);
    let user = "--as=system:serviceaccount:audit-gaps:some";
    assert_eq!(verdicts(&report(&config, &[user], 2)), ["a InSync"]);
    report(&config, &[user, "--allow-gaps"], 0);
    crate::person::edit(&config, "a", "2");
    report(&config, &[user, "--allow-gaps"], 1);
}

#[test]
fn more_objects_cost_no_more_requests() {
    let config = bare().config("audit-requests");
    let cluster = config.cluster();
    grant(&config, "counted", &["*"], &["*"]);
    let kubeconfig = cluster.service_account_kubeconfig("audit-requests", "counted");
    let requests = |count: usize| {
        let pair = |number| [config_map(&format!("n{number}"), "1"), autoscaler(&format!("n{number}"))];
        apply(&config, &(0..count).flat_map(pair).collect::<Vec<_>>());
        let mark = cluster.audit_mark();
        let shown = run(cluster.command(BINARY).env("KUBECONFIG", &kubeconfig).arg("audit"), "").success();
        assert!(shown.contains(&format!(" {} objects", 2 * count)), "{shown}");
        let own = cluster.audit(mark).into_iter().filter(|event| event.user.ends_with(":counted"));
        own.filter(|event| ["configmaps", "horizontalpodautoscalers"].contains(&&*event.resource)).count()
    };
    let few = requests(3);
    assert!(few > 0 && requests(20) == few);
}
