//! The first render of a release that has no state here. Its objects may exist all the same: Helm or another tool has
//! made them, or the config has, and lost the state.
//!
//! If the chart and its values are those that the objects were made from, nothing may change. Otherwise this is an upgrade.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{
    crds::is_from_crds_folder,
    earlier::Earlier,
    existing::{ExistingObjects, live},
    fields::{Comparison, VaryingField, compare, name_of},
    ports::{Chart, ChartPorts, HelmRelease},
    recovery::old_value,
    runner::{Run, Runner, View, is_same},
    settle::{SettleInput, Settled, settle},
};
use crate::{
    api::ObservedSource,
    manifest::{CompactDocument, hook::Hook, prepare::strip_server_fields},
    model::{
        Error, Stall,
        chart::{ChartState, Draw, DrawKind, ObjectName, Override, ReleaseVersion, TemplateRun},
        live::annotation,
    },
};

/// This changes every part of a date and of a time.
const CLOCK_SHIFT: SignedDuration = SignedDuration::from_secs(((400 * 24 + 1) * 60 + 1) * 60 + 1);
/// How many objects are searched for Helm's mark, if its records may not be read.
const OBJECTS_CHECKED_FOR_HELM: usize = 3;

/// What the release was before.
pub(super) struct Predecessor {
    pub objects: ExistingObjects,
    version: ReleaseVersion,
    pub next_revision: u32,
    evidence: Evidence,
}

/// How to tell whether the chart or its values have changed.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    Changed,
    /// They are the same, or there is no earlier render to compare with.
    Unchanged,
    /// The earlier manifests are at hand. The number is how many there are, if all are this chart's.
    Manifests(Option<usize>),
}

impl Predecessor {
    pub async fn find<P: ChartPorts>(
        runner: &mut Runner<'_, P>,
        chart: &Chart,
        sources: &[ObservedSource],
        earlier: &Earlier,
    ) -> Result<Self, Error> {
        let namespace = &chart.namespace;
        let newest = earlier.newest_revision();
        let applied = earlier.applied();
        let has_applied_it = earlier.has_applied_anything()
            && install_names(runner, namespace).await?.iter().any(|name| applied.contains(name));
        if has_applied_it && earlier.content.is_some() {
            // Content with no state was always rendered as an install.
            let objects = ExistingObjects::of_last_content(earlier, namespace)?;
            let (version, evidence) = (ReleaseVersion::INSTALL, Evidence::Manifests(None));
            return Ok(Self { objects, version, next_revision: newest.saturating_add(1), evidence });
        }
        let release = helm_release(runner, chart).await?;
        if has_applied_it {
            let revision =
                newest.max(1).saturating_add(release.map_or(0, |release| release.revision.saturating_sub(1)));
            return Ok(Self {
                objects: ExistingObjects::new([], namespace, earlier),
                version: ReleaseVersion::numbered(revision),
                next_revision: revision.saturating_add(1),
                evidence: if earlier.was_made_from(sources) { Evidence::Unchanged } else { Evidence::Changed },
            });
        }
        let Some(HelmRelease { revision, newest_revision, values, manifests, .. }) = release else {
            let objects = ExistingObjects::new([], namespace, earlier);
            return Ok(Self {
                objects,
                version: ReleaseVersion::INSTALL,
                next_revision: 2,
                evidence: Evidence::Unchanged,
            });
        };
        let has_same_values = chart.values.as_ref().is_none_or(|own| *own == values);
        Ok(Self {
            evidence: if has_same_values { Evidence::Manifests(Some(manifests.len())) } else { Evidence::Changed },
            objects: ExistingObjects::new(manifests, namespace, earlier),
            version: ReleaseVersion::numbered(revision),
            next_revision: newest_revision.saturating_add(1),
        })
    }

    /// Returns the render that leaves every object as it is, or `None` if the chart or its values have changed.
    pub async fn continue_unchanged<P: ChartPorts>(
        &self,
        runner: &mut Runner<'_, P>,
        chart: &Chart,
        earlier: &Earlier,
        previous: &ChartState,
    ) -> Result<Option<Settled>, Error> {
        if self.evidence == Evidence::Changed {
            return Ok(None);
        }
        let namespace = &chart.namespace;
        let is_own = |found: &ObjectName| self.objects.names().any(|own| is_same(own, found));
        // An install found none of its own objects, and an upgrade found all.
        let as_install = View { is_hidden: &is_own, ..View::live(ReleaseVersion::INSTALL) };
        let as_it_is = View::live(self.version);
        let view = if self.version.is_upgrade { &as_it_is } else { &as_install };
        let is_same_revision = previous.release.is_empty() || previous.input_digest == chart.input_digest;
        let has_same_calls = chart.differs_only_in_post_render(previous);
        let input = SettleInput { view, namespace, earlier, previous, is_same_revision, has_same_calls };
        let is_charts_fault = |error: &Error| error.is(Stall::InvalidSource) || error.is(Stall::GeneratedValue);
        let mut settled = match settle(runner, &self.objects, &input).await {
            // The chart did render for the revision that is running, so it has changed.
            Err(error) if self.evidence != Evidence::Unchanged && is_charts_fault(&error) => return Ok(None),
            settled => settled?,
        };
        if self.evidence == Evidence::Unchanged
            && (settled.run.draws.is_empty() || !may_have_live_objects(runner, &settled.run, namespace).await)
        {
            return Ok(Some(settled));
        }

        let Some(Comparison { names, mut fields }) = varying_fields(runner, view, &settled.run, namespace).await?
        else {
            return Ok((self.evidence == Evidence::Unchanged).then_some(settled));
        };
        if self.version.is_upgrade && self.evidence != Evidence::Unchanged && !settled.run.request.answers.is_empty() {
            // A field that now comes from a lookup may have been random in the revision that is running.
            if let Ok(install) = runner.run(&as_install, Vec::new()).await
                && let Some(at_install) = varying_fields(runner, &as_install, &install, namespace).await?
            {
                let in_this_run = |field: VaryingField| {
                    Some(VaryingField { manifest: names.iter().position(|name| *name == field.object)?, ..field })
                };
                fields.extend(at_install.fields.into_iter().filter_map(in_this_run));
            }
        }
        if let Evidence::Manifests(count) = self.evidence
            && !self.is_as_declared(&settled.run, &names, &fields, count)
        {
            return Ok(None);
        }
        let objects = fields.iter().map(|field| (field.manifest, &field.object));
        let existing =
            self.objects.read(runner, &settled.run, objects.filter(|(_, object)| !earlier.regenerates(object))).await?;
        // With nothing to compare with, a hash or a certificate that was not recovered is one for other arguments.
        let may_keep = |field: &&VaryingField| {
            let is_drawn = settled
                .layout
                .fields
                .iter()
                .any(|it| it.field.manifest == field.manifest && it.field.path == field.path);
            self.evidence != Evidence::Unchanged || field.path.is_mark() || field.path.is_name() || !is_drawn
        };
        let mut overrides = Vec::new();
        for field in fields.iter().filter(may_keep) {
            let manifest =
                settled.run.manifests.get(field.manifest).map(CompactDocument::normalized).unwrap_or_default();
            if let Some(old) = old_value(&existing, field).filter(|old| field.path.get(&manifest) != Some(old)) {
                overrides.push(Override { manifest: field.manifest, field: field.path.clone(), value: old.clone() });
            }
        }
        settled.overrides.extend(overrides);
        Ok(Some(settled))
    }

    /// Whether the run has the earlier manifests, apart from the fields that vary anyway. Helm's records have no hooks
    /// and no `crds/`.
    fn is_as_declared(&self, run: &Run, names: &[ObjectName], varying: &[VaryingField], count: Option<usize>) -> bool {
        let mut ordinary_count = 0;
        for (position, (manifest, name)) in run.manifests.iter().zip(names).enumerate() {
            let mut manifest = manifest.normalized();
            let is_hook = annotation(&manifest, "helm.sh/hook").is_some();
            if is_from_crds_folder(&manifest) || is_hook && count.is_some() {
                continue;
            }
            let Some(declared) = self.objects.declared(name, &manifest) else {
                if is_hook || Hook::from_manifest(&manifest).is_some() {
                    continue;
                }
                return false;
            };
            ordinary_count += 1;
            for field in varying.iter().filter(|field| field.manifest == position) {
                if let (Some(own), Some(old)) = (field.path.get_mut(&mut manifest), field.path.get(declared)) {
                    own.clone_from(old);
                }
            }
            if comparable(manifest) != comparable(declared.clone()) {
                return false;
            }
        }
        count.is_none_or(|count| count == ordinary_count)
    }
}

/// Leaves out what Helm or the loader changes on the way.
fn comparable(mut manifest: Value) -> Value {
    strip_server_fields(&mut manifest);
    let mut remove = |pointer: &str, key: &str| {
        manifest.pointer_mut(pointer).and_then(Value::as_object_mut).map(|parent| parent.remove(key));
    };
    remove("/metadata", "namespace");
    remove("/metadata/labels", "app.kubernetes.io/managed-by");
    manifest
}

/// Where no object exists there is no value to keep, and finding that out costs less than a run of Helm.
async fn may_have_live_objects<P: ChartPorts>(runner: &mut Runner<'_, P>, run: &Run, namespace: &str) -> bool {
    for manifest in run.manifests.iter() {
        let manifest = manifest.normalized();
        let object = name_of(&manifest, namespace);
        if !object.name.is_empty() && !matches!(live(runner, &manifest, &object, &object.name).await, Ok(None)) {
            return true;
        }
    }
    false
}

/// Returns the fields of a run that depend on a draw, on the clock or on the order of a map.
async fn varying_fields<P: ChartPorts>(
    runner: &mut Runner<'_, P>,
    view: &View<'_>,
    run: &Run,
    namespace: &str,
) -> Result<Option<Comparison>, Error> {
    let shifted = |draw: &Draw| {
        let time: Timestamp = draw.value.as_str()?.parse().ok()?;
        Some(Draw { value: time.checked_add(CLOCK_SHIFT).ok()?.to_string().into(), ..draw.clone() })
    };
    let readings = run.draws.iter().filter(|draw| draw.kind() == DrawKind::Clock && draw.function == "now");
    let draws: Vec<_> = readings.filter_map(shifted).collect();
    // In another order, a chart that ranges over `keys` may have its objects in other positions.
    for reverses_maps in [true, false] {
        let request = TemplateRun { draws: draws.clone(), reverses_maps, ..TemplateRun::default() };
        let other = runner.run_request(view, request).await?;
        let comparison = compare(&run.manifests, &other.manifests, namespace);
        let has_same_names = |comparison: &Comparison| comparison.names.iter().all(|name| name.stem().is_none());
        if !reverses_maps || comparison.as_ref().is_some_and(has_same_names) {
            return Ok(comparison);
        }
    }
    Ok(None)
}

/// Returns the manifests that an install would have, or none if the chart can't be installed as things are.
async fn install_manifests<P: ChartPorts>(runner: &mut Runner<'_, P>) -> Result<Vec<Value>, Error> {
    match runner.run(&View::live(ReleaseVersion::INSTALL), Vec::new()).await {
        // A CRD that several releases bring says nothing about this one.
        Ok(run) => {
            let manifests = run.manifests.iter().map(CompactDocument::normalized);
            Ok(manifests.filter(|manifest| !is_from_crds_folder(manifest)).collect())
        }
        Err(error) if error.is(Stall::InvalidSource) => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

async fn install_names<P: ChartPorts>(runner: &mut Runner<'_, P>, namespace: &str) -> Result<Vec<ObjectName>, Error> {
    Ok(install_manifests(runner).await?.iter().map(|manifest| name_of(manifest, namespace)).collect())
}

/// An identity needs the right to read Helm's records only to take over or observe what Helm has made.
async fn helm_release<P: ChartPorts>(runner: &mut Runner<'_, P>, chart: &Chart) -> Result<Option<HelmRelease>, Error> {
    let refusal = match runner.ports.helm_release().await {
        Err(error) if error.is(Stall::Forbidden) && chart.follows_helm => error,
        Err(error) if error.is(Stall::Forbidden) => return Ok(None),
        result => return result,
    };
    let manifests = install_manifests(runner).await?;
    let ordinary = manifests.iter().filter(|manifest| Hook::from_manifest(manifest).is_none());
    for manifest in ordinary.take(OBJECTS_CHECKED_FOR_HELM).collect::<Vec<_>>() {
        let object = name_of(manifest, &chart.namespace);
        let found = live(runner, manifest, &object, &object.name).await?;
        if found.is_some_and(|found| annotation(&found, "meta.helm.sh/release-name").is_some()) {
            return Err(refusal);
        }
    }
    Ok(None)
}
