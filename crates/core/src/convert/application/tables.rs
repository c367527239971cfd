//! What becomes of each field below the `spec` of an Application.

use crate::convert::fields::{
    Table,
    Treatment::{Honoured, NoEffect, Refused},
};

pub const APPLICATION: Table = Table {
    title: "Application",
    rows: &[
        ("source sources", Honoured("`resourcesFrom`. Of two manifests for one object, the last counts.")),
        ("destination.namespace", Honoured("`targetNamespace`")),
        (
            "destination.{server,name}",
            Honoured(
                "`cluster`, with the Secret that `tree.clusters` has for it, or else with one that is named as the cluster or its server",
            ),
        ),
        ("syncPolicy.automated.enabled", Honoured("Without automated sync, the config has `approval: Manual`.")),
        ("syncPolicy.automated.selfHeal", Honoured("Without it, the config has `mode: Apply`.")),
        ("syncPolicy.automated.{prune,allowEmpty}", Honoured("`prunePolicy` and `allowEmpty`")),
        ("syncPolicy.syncOptions", Honoured("See the sync options.")),
        (
            "syncPolicy.managedNamespaceMetadata.{labels,annotations}",
            Honoured("The config lists the Namespace, and never deletes it."),
        ),
        (
            "ignoreDifferences[].{group,kind,name,namespace,jsonPointers,jqPathExpressions,managedFieldsManagers}",
            Honoured("`ignore`. Of jq, it takes fields, `[]`, `[N]` and `select(.field == \"value\")`."),
        ),
        ("revisionHistoryLimit", Honoured("`revisionHistoryLimit`")),
        (
            "project",
            NoEffect(
                "The identity's RBAC limits a config. An AppProject's limits and sync windows are not enforced, so a move asks before it lifts them.",
            ),
        ),
        ("syncPolicy.retry", NoEffect("A failure is retried with a growing delay.")),
        ("info", NoEffect("It is only for Argo CD's web page.")),
        ("sourceHydrator", Refused("the operator writes to no repository")),
    ],
};

pub const SOURCE: Table = Table {
    title: "Application's source",
    rows: &[
        ("repoURL path chart targetRevision ref", Honoured("`git`, `chart` or `oci`. A commit needs its whole hash.")),
        ("directory.{recurse,include,exclude}", Honoured("`directory`")),
        ("helm.{releaseName,namespace,values,valuesObject,skipCrds,skipSchemaValidation}", Honoured("`helm`")),
        (
            "helm.{valueFiles,ignoreMissingValueFiles}",
            Honoured("`helm.valuesFrom`, also with `$ref/` and globs. A URL is refused."),
        ),
        (
            "helm.parameters[].{name,value,forceString}",
            Honoured(
                "`helm.parameters`. The `$ARGOCD_APP_` variables are expanded, but those of the revision are refused.",
            ),
        ),
        (
            "kustomize.{namespace,namePrefix,nameSuffix,images,components,ignoreMissingComponents} kustomize.replicas[].{name,count} kustomize.patches[].{patch,target,options}",
            Honoured("`kustomize`"),
        ),
        (
            "kustomize.{commonLabels,labelWithoutSelector,labelIncludeTemplates,commonAnnotations,commonAnnotationsEnvsubst}",
            Honoured("`kustomize.commonLabels` and `kustomize.commonAnnotations`"),
        ),
        (
            "kustomize.{forceCommonLabels,forceCommonAnnotations}",
            NoEffect("These always override those of the kustomization."),
        ),
        ("helm.version kustomize.version", NoEffect("The operator has one Helm and one kustomize.")),
        ("helm.skipTests", NoEffect("A chart's tests are never applied.")),
        ("helm.passCredentials", NoEffect("A credential goes only to the repository's own server.")),
        ("name", NoEffect("It is only for Argo CD's web page.")),
        (
            "plugin",
            Refused(
                "no plugin is run. Remove the field if the folder is a chart or a kustomization, since `helmCharts` works without one. Otherwise commit what the plugin renders, and point `path` at that",
            ),
        ),
        (
            "directory.jsonnet.{extVars,tlas,libs}",
            Refused("Jsonnet is not run. Commit what it renders, and point `path` at that"),
        ),
        ("directory.disableExtensionFilter", Refused("only .yaml, .yml and .json files are read")),
        ("helm.fileParameters", Refused("a file cannot be one value; use a values file")),
        (
            "helm.{kubeVersion,apiVersions} kustomize.{kubeVersion,apiVersions}",
            Refused("a chart is rendered for the cluster's own version and APIs"),
        ),
        ("kustomize.patches[].path", Refused("a patch must be inline, or else in the kustomization")),
        ("tagPrefix", Refused("a range matches only tags that are versions")),
    ],
};

pub const SYNC_OPTIONS: Table = Table {
    title: "Application's sync options",
    rows: &[
        ("CreateNamespace", Honoured("`createNamespace`")),
        ("Prune", Honoured("`false` gives `prunePolicy: Orphan`, and `confirm` gives `approval: Deletions`.")),
        ("Delete", Honoured("`false` and `confirm` give `deletionPolicy: Orphan`.")),
        ("PrunePropagationPolicy", Honoured("`deleteOptions`")),
        (
            "ServerSideApply ApplyOutOfSyncOnly PruneLast FailOnSharedResource SkipDryRunOnMissingResource RespectIgnoreDifferences ClientSideApplyMigration DisableClientSideApplyMigration Validate Replace",
            NoEffect(
                "The operator always applies on the server, only what differs, and prunes last. It never sets an ignored field again.",
            ),
        ),
        ("Force", NoEffect("It gives a warning. An object is replaced only if it has `desiredconfig.dev/recreate`.")),
    ],
};
