//! What becomes of each field below the `spec` of Flux's kinds.

use crate::convert::fields::{
    Table,
    Treatment::{Honoured, NoEffect, Refused},
};

const CLOUD_IDENTITY: &str = "a cloud identity is not supported";
const PROXY: &str = "a source has no proxy of its own; set one for the operator";
const READY_EXPRESSION: &str = "a dependency counts only once it is Ready";
const SELECTOR: &str = "a rule selects objects only by their group, kind, namespace and name";
const ONE_SECRET: &str = "`secretRef`. If both are set, they must name one Secret.";
const PLAIN_HTTP: &str = "An `--allow-source http://HOST/` lets a registry use plain HTTP.";
const FETCH: &str = "The operator has its own limits, and the config's identity decides what it may read.";

pub const KUSTOMIZATION: Table = Table {
    title: "Kustomization",
    rows: &[
        (
            "sourceRef.{apiVersion,kind,name,namespace} path",
            Honoured(
                "The source is a GitRepository, an OCIRepository or an ArtifactGenerator's ExternalArtifact. A Bucket is refused.",
            ),
        ),
        ("targetNamespace", Honoured("`kustomize.namespace`, so it overrides the namespaces in the manifests")),
        (
            "namePrefix nameSuffix components ignoreMissingComponents images[].{name,newName,newTag,digest} commonMetadata.{labels,annotations}",
            Honoured("`kustomize`"),
        ),
        (
            "patches[].{patch,target} patchesStrategicMerge patchesJson6902[].{patch,target}",
            Honoured("`kustomize.patches`"),
        ),
        (
            "postBuild.{substitute,substituteStrategy} postBuild.substituteFrom[].{kind,name,optional}",
            Honoured(
                "`substitute`. As in Flux 2.9, an undefined variable is an error, unless the root has `tree.undefined: Empty`.",
            ),
        ),
        (
            "decryption.provider decryption.secretRef.name",
            Honoured("`decryption`, with age keys. With no `secretRef`, those of the root are used."),
        ),
        ("prune deletionPolicy", Honoured("`prunePolicy` and `deletionPolicy`")),
        ("dependsOn[].{name,namespace}", Honoured("`dependsOn`. One on an object above this one is left out.")),
        (
            "wait healthChecks[].{apiVersion,kind,name,namespace} healthCheckExprs[].{apiVersion,kind,current,inProgress,failed} timeout",
            Honoured(
                "`readiness`, `waitFor` and `progressDeadline`. CRDs are always waited for. So are child configs, but with no health check those hold up no `dependsOn`.",
            ),
        ),
        ("force", Honoured("Each object gets the annotation `desiredconfig.dev/recreate`.")),
        (
            "ignore[].paths ignore[].target.{group,version,kind,name,namespace}",
            Honoured("`ignore`. A regular expression is refused."),
        ),
        ("suspend", Honoured("`suspend`, with `deletionPolicy: Orphan`")),
        ("serviceAccountName", Honoured("The config goes into the object's namespace, and acts as that account.")),
        ("kubeConfig.secretRef.{name,key}", Honoured("`cluster`, if the Secret is in the config's namespace")),
        (
            "interval retryInterval validation",
            NoEffect("Drift is corrected at once, and a failure is retried with a growing delay."),
        ),
        ("buildMetadata", Refused("kustomize's own annotations are not supported")),
        ("dependsOn[].readyExpr", Refused(READY_EXPRESSION)),
        ("ignore[].target.{labelSelector,annotationSelector}", Refused(SELECTOR)),
        ("decryption.serviceAccountName kubeConfig.configMapRef", Refused(CLOUD_IDENTITY)),
    ],
};

pub const HELM_RELEASE: Table = Table {
    title: "HelmRelease",
    rows: &[
        ("chart.spec", Honoured("See HelmChart.")),
        (
            "chartRef.{apiVersion,kind,name,namespace}",
            Honoured("The source is an OCIRepository, whose digest goes into the chart's version, or a HelmChart."),
        ),
        (
            "releaseName targetNamespace storageNamespace install.createNamespace",
            Honoured("The release has the name and the namespace that Flux gives it."),
        ),
        (
            "values valuesFrom[].{kind,name,valuesKey,targetPath,literal,optional}",
            Honoured(
                "`helm.values` and `helm.valuesFrom`. Where `values` and a `targetPath` set one value, the same wins as in Flux, or the object is refused.",
            ),
        ),
        (
            "postRenderers[].kustomize.{patches,patchesStrategicMerge,patchesJson6902,images} postRenderStrategy commonMetadata.{labels,annotations}",
            Honoured(
                "`kustomize`, which also sees the hooks. `nohooks` is refused, and so are images before the last post-renderer.",
            ),
        ),
        (
            "install.{crds,skipCRDs} upgrade.crds",
            Honoured(
                "`helm.skipCrds` and `helm.skipCrdUpgrades`. A CRD is changed only with `upgrade.crds: CreateReplace`, and a missing one is created unless both are `Skip`.",
            ),
        ),
        (
            "install.{disableHooks,disableSchemaValidation} upgrade.{disableHooks,disableSchemaValidation}",
            Honoured("`helm.chart`. The two `disableHooks` must agree."),
        ),
        (
            "install.disableWait upgrade.disableWait healthCheckExprs[].{apiVersion,kind,current,inProgress,failed}",
            Honoured("`readiness`. Either `disableWait` counts for every revision."),
        ),
        ("timeout install.timeout upgrade.timeout", Honoured("`progressDeadline`")),
        (
            "upgrade.remediation.{retries,remediateLastFailure,strategy} upgrade.strategy.name",
            Honoured("`onFailure: RollBack`, after the first failure. Nothing is uninstalled."),
        ),
        ("maxHistory", Honoured("`revisionHistoryLimit`")),
        (
            "driftDetection.mode",
            Honoured("Drift is corrected unless this is `warn` or `disabled`, which give `mode: Apply`."),
        ),
        (
            "driftDetection.ignore[].paths driftDetection.ignore[].target.{group,version,kind,name,namespace}",
            Honoured("`ignore`. A regular expression is refused."),
        ),
        ("uninstall.deletionPropagation", Honoured("`deleteOptions`")),
        (
            "dependsOn[].{name,namespace} suspend serviceAccountName kubeConfig.secretRef.{name,key}",
            Honoured("These are the same as in a Kustomization."),
        ),
        (
            "interval install.strategy install.remediation upgrade.strategy.retryInterval",
            NoEffect("What fails is retried with a growing delay, and is never uninstalled."),
        ),
        ("test upgrade.remediation.ignoreTestFailures", NoEffect("A chart's tests are not run.")),
        (
            "install.{disableTakeOwnership,disableWaitForJobs,disableOpenAPIValidation,replace,serverSideApply} upgrade.{disableTakeOwnership,disableWaitForJobs,disableOpenAPIValidation,force,cleanupOnFail,serverSideApply,chartNameChangeStrategy} rollback uninstall.{timeout,keepHistory,disableWait} waitStrategy persistentClient chart.metadata",
            NoEffect("The operator applies the objects itself, and Helm only renders them."),
        ),
        ("uninstall.disableHooks", Refused("the delete hooks of a chart run unless all its hooks are disabled")),
        ("upgrade.preserveValues", Refused("the values come only from the spec; list them all")),
        ("dependsOn[].readyExpr", Refused(READY_EXPRESSION)),
        ("driftDetection.ignore[].target.{labelSelector,annotationSelector}", Refused(SELECTOR)),
        ("kubeConfig.configMapRef", Refused(CLOUD_IDENTITY)),
    ],
};

pub const HELM_CHART: Table = Table {
    title: "HelmChart",
    rows: &[
        (
            "chart version sourceRef.{apiVersion,kind,name,namespace} interval suspend",
            Honoured("The source is a HelmRepository or a GitRepository."),
        ),
        (
            "valuesFiles valuesFile ignoreMissingValuesFiles",
            Honoured(
                "The files replace the chart's `values.yaml`, and its version ends in the number that Flux last gave it, or else in 1.",
            ),
        ),
        (
            "reconcileStrategy",
            Honoured(
                "A chart in Git stays at one commit until its version changes. With `Revision` it follows every commit, which goes into its version.",
            ),
        ),
        ("verify.provider verify.secretRef.name", Honoured("`verify`, with cosign keys")),
        ("verify.matchOIDCIdentity", Refused("a keyless signature cannot be verified")),
        ("accessFrom", NoEffect(FETCH)),
    ],
};

pub const GIT_REPOSITORY: Table = Table {
    title: "GitRepository",
    rows: &[
        (
            "url ref.{branch,tag,semver,name,commit} interval secretRef.name",
            Honoured("`git`. The default is the branch `master`."),
        ),
        ("ignore", Honoured("`readAs.ignore`, for a folder with no kustomization")),
        (
            "verify.mode verify.secretRef.name",
            Honoured(
                "`verify`. Under a tag, the signature of the tag or of its commit is enough, so `TagAndHEAD` is refused.",
            ),
        ),
        ("suspend", Honoured("The configs that use the source are suspended.")),
        ("provider", Honoured("Only `generic` is supported.")),
        ("sparseCheckout", Honoured("The path must be within one of the folders.")),
        ("recurseSubmodules gitImplementation", NoEffect("Submodules can always be read.")),
        ("timeout accessFrom", NoEffect(FETCH)),
        ("include", Refused("a source is one repository; use a submodule or a remote base")),
        ("proxySecretRef", Refused(PROXY)),
        ("serviceAccountName", Refused(CLOUD_IDENTITY)),
    ],
};

pub const OCI_REPOSITORY: Table = Table {
    title: "OCIRepository",
    rows: &[
        ("url ref.{digest,semver,tag} interval", Honoured("`oci`")),
        ("secretRef.name certSecretRef.name", Honoured(ONE_SECRET)),
        ("ignore suspend provider", Honoured("These are the same as in a GitRepository.")),
        ("verify.provider verify.secretRef.name", Honoured("`verify`, with cosign keys")),
        (
            "layerSelector.{mediaType,operation}",
            Honoured("The layer must be a chart, or a gzipped tar of Flux's, OCI's or Docker's type."),
        ),
        ("insecure", NoEffect(PLAIN_HTTP)),
        ("timeout", NoEffect(FETCH)),
        ("ref.semverFilter", Refused("tags cannot be filtered; narrow the range")),
        ("verify.matchOIDCIdentity", Refused("a keyless signature cannot be verified")),
        ("proxySecretRef", Refused(PROXY)),
        ("serviceAccountName", Refused("an account's pull secrets are not read; use secretRef")),
    ],
};

pub const HELM_REPOSITORY: Table = Table {
    title: "HelmRepository",
    rows: &[
        ("url type interval", Honoured("`chart`")),
        ("secretRef.name certSecretRef.name", Honoured(ONE_SECRET)),
        ("provider", Honoured("Only `generic` is supported.")),
        ("insecure", NoEffect(PLAIN_HTTP)),
        ("passCredentials", NoEffect("A credential goes only to the repository's own server.")),
        ("suspend", NoEffect("The index is polled for each chart.")),
        ("timeout accessFrom", NoEffect(FETCH)),
    ],
};

pub const ARTIFACT_GENERATOR: Table = Table {
    title: "ArtifactGenerator",
    rows: &[
        (
            "sources[].{alias,kind,name,namespace} artifacts[].name artifacts[].copy[].{from,to}",
            Honoured(
                "An artifact may copy folders of one source, if they stay as they lie to each other. That source is read in its place.",
            ),
        ),
        ("artifacts[].{revision,originRevision}", NoEffect("The status has the revision of the source.")),
        ("artifacts[].copy[].{exclude,strategy}", Refused("files cannot be merged, extracted or left out")),
    ],
};
