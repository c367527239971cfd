//! A HelmRelease as a config's spec.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    common::{Object, health_rules, ignore_rules, images, patches, rules_without_wait},
    source::{Remote, find, verification},
    tables, values,
};
use crate::convert::{
    failure::Failure,
    field::{Field, compact, extend},
    name::ObjectName,
};

const MAX_RELEASE_NAME: usize = 53;
const SHORTENED_RELEASE_NAME: usize = 40;
const MAX_HISTORY: i64 = 100;

/// Returns the name under which Flux installs the release.
pub fn release_name(helm_release: &Value, name: &ObjectName) -> String {
    let text = |field: &str| helm_release["spec"][field].as_str().filter(|text| !text.is_empty());
    let whole = match (text("releaseName"), text("targetNamespace")) {
        (Some(given), _) => given.to_owned(),
        (None, Some(namespace)) => format!("{namespace}-{}", name.name),
        (None, None) => name.name.clone(),
    };
    if whole.len() <= MAX_RELEASE_NAME {
        return whole;
    }
    let digits = hex::encode(&Sha256::digest(&whole)[..6]);
    format!("{}-{digits}", &whole[..whole.floor_char_boundary(SHORTENED_RELEASE_NAME)])
}

pub fn helm_release(manifest: &Value, object: &Object, warnings: &mut Vec<String>) -> Result<Value, Failure> {
    let spec = &Field::spec_of(manifest);
    tables::HELM_RELEASE.check(spec.value, "spec")?;
    let (Remote { mut entry, is_suspended }, mut edits) = chart(spec, object)?;
    let either =
        |field: &str| Ok::<_, Failure>(spec.at("install").at(field).flag()? | spec.at("upgrade").at(field).flag()?);
    let skips_hooks = either("disableHooks")?;
    if spec.at("install.disableHooks").flag()? != spec.at("upgrade.disableHooks").flag()? {
        return Err(spec.at("upgrade.disableHooks").refuse("it must be the same as install.disableHooks"));
    }
    extend(&mut edits, json!({"skipHooks": skips_hooks, "skipSchemaValidation": either("disableSchemaValidation")?}));
    if spec.at("test.enable").flag()? {
        warnings.push("spec.test: the chart's tests are not run".to_owned());
    }

    let namespace = spec.at("targetNamespace").text()?.unwrap_or(&object.name.namespace);
    let storage = spec.at("storageNamespace").text()?.unwrap_or(&object.name.namespace);
    let installs_crds = spec.at("install.crds").one_of(&["Create", "CreateReplace", "Skip"])? != "Skip"
        && !spec.at("install.skipCRDs").flag()?;
    let on_upgrade = spec.at("upgrade.crds").one_of(&["Skip", "Create", "CreateReplace"])?;
    let skips_crds = !installs_crds && on_upgrade == "Skip";
    let mut helm = compact(json!({
        "releaseName": release_name(manifest, object.name),
        "storageNamespace": (storage != namespace).then_some(storage),
        "skipCrds": skips_crds,
        "skipCrdUpgrades": !skips_crds && on_upgrade != "CreateReplace",
        "chart": edits,
    }));
    values::set_all(&mut helm, spec, object, warnings)?;
    extend(&mut entry, json!({"helm": helm, "kustomize": post_render(spec)?}));

    let drift = spec.at("driftDetection.mode").one_of(&["enabled", "warn", "disabled"])?;
    let propagation = match spec.at("uninstall.deletionPropagation").one_of(&["background", "foreground", "orphan"])? {
        "foreground" => json!({"propagationPolicy": "Foreground"}),
        "orphan" => json!({"propagationPolicy": "Orphan"}),
        _ => Value::Null,
    };
    let history =
        spec.at("maxHistory").number()?.map(|count| if count > 0 { count.min(MAX_HISTORY) } else { MAX_HISTORY });
    let mut config = object.spec(spec, entry)?;
    extend(
        &mut config,
        json!({
            "targetNamespace": namespace,
            "createNamespace": spec.at("install.createNamespace").flag()?,
            "suspend": is_suspended,
            "mode": (drift != "enabled").then_some("Apply"),
            "ignore": ignore_rules(&spec.at("driftDetection.ignore"))?,
            "readiness": if either("disableWait")? { rules_without_wait() } else { health_rules(spec)? },
            "progressDeadline": spec.at("upgrade.timeout").text()?.or(spec.at("install.timeout").text()?).or(spec.at("timeout").text()?),
            "onFailure": rolls_back(spec)?.then_some("RollBack"),
            "revisionHistoryLimit": history,
            "deleteOptions": propagation,
        }),
    );
    Ok(config)
}

/// Returns the chart's source, and what Flux changes in the chart.
fn chart(spec: &Field, object: &Object) -> Result<(Remote, Value), Failure> {
    let (template, reference) = (spec.at("chart"), spec.at("chartRef"));
    if template.is_set() == reference.is_set() {
        return Err(template.refuse("exactly one of chart and chartRef must be set"));
    }
    if template.is_set() {
        let chart = template.at("spec");
        let namespace = chart.at("sourceRef.namespace").text()?.unwrap_or(&object.name.namespace);
        return helm_chart(&chart, namespace, object);
    }
    let source = find(object, &reference, &object.name.namespace, &["OCIRepository", "HelmChart"])?;
    if source.name.kind == "HelmChart" {
        return helm_chart(&source.spec, &source.name.namespace, object)
            .map_err(|failure| failure.of_source(&source.name));
    }
    Ok((source.files(object, None)?, json!({"versionMetadata": "{revision}"})))
}

/// `namespace` is that of the HelmChart, which Flux makes beside its source.
fn helm_chart(chart: &Field, namespace: &str, object: &Object) -> Result<(Remote, Value), Failure> {
    tables::HELM_CHART.check(chart.value, &chart.path)?;
    let source = find(object, &chart.at("sourceRef"), namespace, &["HelmRepository", "GitRepository"])?;
    let name = chart.at("chart").required()?;
    let is_in_git = source.name.kind == "GitRepository";
    let mut remote = if is_in_git {
        source.files(object, Some(name))?
    } else {
        source.chart(object, name, chart.at("version").text()?)?
    };
    remote.is_suspended |= chart.at("suspend").flag()?;
    let interval = if is_in_git { None } else { chart.at("interval").text()?.or(source.spec.at("interval").text()?) };
    extend(
        &mut remote.entry,
        json!({"interval": interval, "verify": verification(object, namespace, &chart.at("verify"))?}),
    );

    let mut files: Vec<_> = chart.at("valuesFile").text()?.into_iter().collect();
    files.extend(chart.at("valuesFiles").each(Field::required)?);
    let root = if is_in_git { "/" } else { "" };
    let files: Vec<_> = files.iter().map(|file| format!("{root}{}", file.trim_start_matches('/'))).collect();
    let follows_commits =
        chart.at("reconcileStrategy").one_of(&["ChartVersion", "Revision"])? == "Revision" && is_in_git;
    let metadata = [follows_commits.then_some("{revision}"), (!files.is_empty()).then_some("{generation}")];
    let edits = json!({
        "versionMetadata": metadata.into_iter().flatten().collect::<Vec<_>>().join("."),
        "holdUntilNewVersion": is_in_git && !follows_commits,
        "valuesFiles": files,
        "ignoreMissingValuesFiles": chart.at("ignoreMissingValuesFiles").flag()?,
    });
    Ok((remote, compact(edits)))
}

/// One run of kustomize does what several do, unless a later one would see the images that an earlier one has set.
fn post_render(spec: &Field) -> Result<Value, Failure> {
    let (mut all_patches, mut all_images) = (Vec::new(), Vec::new());
    for renderer in spec.at("postRenderers").items()? {
        if !all_images.is_empty() {
            return Err(renderer.refuse("only the last post-renderer may have images"));
        }
        all_patches.extend(patches(&renderer.at("kustomize"))?);
        all_images = images(&renderer.at("kustomize"))?;
    }
    if !all_patches.is_empty() || !all_images.is_empty() {
        spec.at("postRenderStrategy").one_of(&["combined", "separate"])?;
    }
    Ok(compact(json!({
        "patches": all_patches,
        "images": all_images,
        "labels": spec.at("commonMetadata.labels").texts()?,
        "annotations": spec.at("commonMetadata.annotations").texts()?,
    })))
}

/// Whether Flux would leave the release as it was before an upgrade that fails for good.
fn rolls_back(spec: &Field) -> Result<bool, Failure> {
    if spec.at("upgrade.strategy.name").one_of(&["RemediateOnFailure", "RetryOnFailure"])? == "RetryOnFailure" {
        return Ok(false);
    }
    let retries = spec.at("upgrade.remediation.retries").number()?.unwrap_or(0);
    let last = spec.at("upgrade.remediation.remediateLastFailure");
    if last.is_set() { last.flag() } else { Ok(retries != 0) }
}
