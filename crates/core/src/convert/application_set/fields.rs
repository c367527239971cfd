//! What becomes of each field below the `spec` of an ApplicationSet.

use crate::convert::fields::{
    Table,
    Treatment::{Honoured, NoEffect, Refused},
};

pub const SET: Table = Table {
    title: "ApplicationSet",
    rows: &[
        ("generators", Honoured("`generators` and `where`")),
        ("template.spec", Honoured("`template.spec`, converted as an Application")),
        (
            "template.metadata.{name,labels,annotations,finalizers}",
            Honoured("Each config has its Application's name and labels."),
        ),
        (
            "goTemplate goTemplateOptions templatePatch",
            Honoured("Templates are run for lists, and else translated to CEL."),
        ),
        ("syncPolicy.preserveResourcesOnDeletion", Honoured("Each config has `deletionPolicy: Orphan`.")),
        (
            "syncPolicy.applicationsSync",
            Honoured(
                "`sync` and `create-update` are taken. With the latter, each config has `desiredconfig.dev/prune: keep`.",
            ),
        ),
        (
            "strategy.type strategy.rollingSync.steps[].{matchExpressions,maxUpdate}",
            Honoured("`stages`. Configs that match no step come last."),
        ),
        ("strategy.deletionOrder", NoEffect("A set deletes its configs all at once.")),
        ("template.metadata.namespace", NoEffect("Argo CD ignores it too.")),
        ("preservedFields", NoEffect("A set leaves the labels and annotations that other tools add.")),
        ("ignoreApplicationDifferences", NoEffect("An edit of a config is drift. `pause` the set to keep one.")),
        ("applyNestedSelectors", NoEffect("Nested selectors always count.")),
    ],
};

pub const GENERATOR: Table = Table {
    title: "ApplicationSet's generator",
    rows: &[
        ("list.elements", Honoured("`list`")),
        ("clusters.{selector,values}", Honoured("`clusters`, which reads Argo CD's cluster Secrets")),
        (
            "git.{repoURL,revision,requeueAfterSeconds,pathParamPrefix,values} git.directories[].{path,exclude} git.files[].{path,exclude}",
            Honoured("`git`, with `folders` or `files`"),
        ),
        (
            "matrix.generators",
            Honoured(
                "The set has both generators. The second can use the first one's parameters in its `values`, its paths and its `matchLabels`.",
            ),
        ),
        (
            "merge.{generators,mergeKeys}",
            Honoured("A list can be laid over any generator, and clusters over clusters."),
        ),
        ("selector", Honoured("`where`")),
        (
            "list.template clusters.template git.template matrix.template merge.template",
            Honoured("It overrides the set's template, if that has no other generator, or only lists."),
        ),
        ("list.elementsYaml", Refused("write the elements as `elements`")),
        ("clusters.flatList", Refused("a set gives one value for each cluster")),
        (
            "scmProvider pullRequest clusterDecisionResource plugin oci",
            Refused("a set has no such generator; put its values into a list, or into files in Git"),
        ),
    ],
};
