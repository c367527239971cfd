//! Renders a chart as the release that it is: the same revision again if nothing has changed, and otherwise the next.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    earlier::{Assumptions, Earlier},
    existing::ExistingObjects,
    ports::{Chart, ChartPorts},
    runner::{HelmMarks, Run, Runner, View, is_same},
    secrecy::mark_secret_fields,
    settle::{SettleInput, Settled, settle},
    takeover::Predecessor,
};
use crate::{
    api::{Json, ObservedSource},
    manifest::CompactDocument,
    model::{
        Error, Stall,
        chart::{ChartState, Lookup, ObjectName, ReleaseVersion},
    },
};

pub struct RenderedChart {
    pub manifests: Vec<CompactDocument>,
    pub state: Arc<ChartState>,
}

pub struct ChartOutcome {
    pub result: Result<RenderedChart, Error>,
    pub assumptions: Assumptions,
    /// What the templates looked up. The result holds for as long as these stay the same.
    pub lookups: Vec<(Lookup, Result<Vec<Json>, Error>)>,
}

/// `sources` are the remotes that have the chart and its values, each with its revision.
pub async fn render_chart<P: ChartPorts>(
    ports: &P,
    chart: &Chart,
    sources: &[ObservedSource],
    earlier: &Earlier,
) -> ChartOutcome {
    let previous = earlier.state(&chart.release);
    let expected = previous.iter().flat_map(|state| &state.lookups).map(|own| own.lookup.clone()).collect();
    let applied = earlier.applied();
    // Without a state, there is no telling which of the config's sources an object came from.
    let is_own = |found: &ObjectName| {
        applied.contains(found) && previous.is_none_or(|state| state.objects.iter().any(|own| is_same(own, found)))
    };
    let marks = HelmMarks { release_name: &chart.name, release_namespace: &chart.namespace, is_own: &is_own };
    let mut runner = Runner::new(ports, expected, marks);
    let result = match choose_revision(&mut runner, chart, sources, earlier).await {
        Ok((run, state)) => finish(ports, &run, state).await,
        Err(error) => Err(error),
    };
    let mut lookups: Vec<_> = runner.read.into_iter().collect();
    if let Ok(rendered) = &result {
        lookups.retain(|(lookup, _)| rendered.state.lookups.iter().any(|own| own.lookup == *lookup));
    }
    let assumptions = earlier.assumptions(&chart.release, result.as_ref().ok().map(|rendered| rendered.state.clone()));
    ChartOutcome { result, assumptions, lookups }
}

async fn choose_revision<P: ChartPorts>(
    runner: &mut Runner<'_, P>,
    chart: &Chart,
    sources: &[ObservedSource],
    earlier: &Earlier,
) -> Result<(Run, Arc<ChartState>), Error> {
    let stored = earlier.state(&chart.release);
    let is_requested = earlier.regenerate_request.is_some();
    if let Some(previous) = stored
        && (earlier.has_applied_anything() || earlier.is_under_review())
        && previous.input_digest == chart.input_digest
        && !is_requested
        && let Some(run) = repeat(runner, previous).await?
    {
        if previous.origin == chart.origin {
            return Ok((run, previous.clone()));
        }
        return Ok((run, ChartState { origin: chart.origin.clone(), ..ChartState::clone(previous) }.into()));
    }
    let Some(previous) = stored.filter(|_| earlier.has_applied_anything()) else {
        // Until the config has written anything, the cluster decides what the release is.
        let previous = stored.cloned().unwrap_or_default();
        let predecessor = Predecessor::find(runner, chart, sources, earlier).await?;
        if let Some(settled) = predecessor.continue_unchanged(runner, chart, earlier, &previous).await? {
            return Ok(conclude(chart, earlier, &previous, settled, predecessor.next_revision));
        }
        let version = ReleaseVersion { revision: predecessor.next_revision, is_upgrade: true };
        return next_revision(runner, chart, earlier, &previous, &predecessor.objects, version).await;
    };

    let version = ReleaseVersion {
        revision: previous.next_revision.max(earlier.newest_revision().saturating_add(1)),
        is_upgrade: previous.version.is_upgrade || earlier.is_installed(),
    };
    let objects = ExistingObjects::new([], &chart.namespace, earlier);
    let (run, state) =
        next_revision(runner, chart, earlier, &earlier.with_running_values(previous), &objects, version).await?;
    if state.output_digest == previous.output_digest && state.overrides == previous.overrides {
        // The config gets no revision for this, so the release must not use up a number.
        let state = ChartState { next_revision: previous.next_revision, ..ChartState::clone(&state) };
        return Ok((run, state.into()));
    }
    Ok((run, state))
}

/// Runs the templates just as they ran for the state. Returns `None` if they now give something else.
async fn repeat<P: ChartPorts>(runner: &mut Runner<'_, P>, state: &ChartState) -> Result<Option<Run>, Error> {
    let view = View { own: &state.lookups, ..View::live(state.version) };
    match runner.run(&view, state.draws.iter().map(|kept| kept.draw.clone()).collect()).await {
        Ok(run) => {
            let is_known = |lookup: &Lookup| state.lookups.iter().any(|own| own.lookup == *lookup);
            let has_same_lookups = run.request.answers.iter().all(|answer| is_known(&answer.lookup));
            Ok((has_same_lookups && run.output_digest() == state.output_digest).then_some(run))
        }
        Err(error) if error.is(Stall::InvalidSource) => Ok(None),
        Err(error) => Err(error),
    }
}

async fn next_revision<P: ChartPorts>(
    runner: &mut Runner<'_, P>,
    chart: &Chart,
    earlier: &Earlier,
    previous: &ChartState,
    objects: &ExistingObjects,
    version: ReleaseVersion,
) -> Result<(Run, Arc<ChartState>), Error> {
    // A chart that looks its own password up would otherwise never draw a new one.
    let applied = earlier.applied();
    let is_renewed = |found: &ObjectName| {
        matches!(&*found.kind, "Secret" | "ConfigMap")
            && applied.contains(found)
            && earlier.regenerates(found)
            && previous.objects.contains(found)
    };
    let mut view = View { is_hidden: &is_renewed, ..View::live(version) };
    loop {
        let input = SettleInput {
            view: &view,
            namespace: &chart.namespace,
            earlier,
            previous,
            is_same_revision: false,
            has_same_calls: chart.differs_only_in_post_render(previous),
        };
        match settle(runner, objects, &input).await {
            Ok(settled) => return Ok(conclude(chart, earlier, previous, settled, 0)),
            // Many charts refuse to draw a password in an upgrade.
            Err(error)
                if error.is(Stall::InvalidSource)
                    && earlier.regenerate_request.is_some()
                    && view.version.is_upgrade =>
            {
                view.version.is_upgrade = false;
            }
            Err(error) => return Err(error),
        }
    }
}

/// Returns the run, and the state that repeats it.
fn conclude(
    chart: &Chart,
    earlier: &Earlier,
    previous: &ChartState,
    settled: Settled,
    next_revision: u32,
) -> (Run, Arc<ChartState>) {
    let Settled { run, layout, draws, pins, overrides } = settled;
    let mut generated_fields = BTreeMap::<_, Vec<_>>::new();
    for random in layout.fields.iter().filter(|random| random.text.is_some() || random.is_traced()) {
        generated_fields.entry(random.field.manifest).or_default().push(random.field.path.to_string());
    }
    let in_secrets: Vec<_> =
        draws.iter().filter(|kept| kept.is_secret_value()).flat_map(|kept| kept.places.clone()).collect();
    let holds_a_secret_value =
        |name: &ObjectName| !name.is_secret() && in_secrets.iter().any(|place| place.object == *name);
    // An object that this revision drops is still the chart's own until it has been pruned.
    let applied = earlier.applied();
    let earlier_names = previous.objects.iter().filter(|name| applied.contains(name));
    let mut own_names = layout.names.clone();
    for name in earlier_names {
        if !own_names.contains(name) {
            own_names.push(name.clone());
        }
    }
    let version = run.request.version;
    let state = ChartState {
        release: chart.release.clone(),
        origin: chart.origin.clone(),
        version,
        next_revision: next_revision.max(version.revision.saturating_add(1)),
        input_digest: chart.input_digest.clone(),
        post_render_digest: chart.post_render_digest.clone(),
        output_digest: run.output_digest(),
        lookups: run.own_lookups(&own_names),
        objects: own_names,
        draws,
        pins,
        overrides,
        generated_fields: generated_fields
            .into_iter()
            .map(|(position, fields)| (position, fields.join(", ")))
            .collect(),
        secret_manifests: (0..layout.names.len())
            .filter(|&position| holds_a_secret_value(&layout.names[position]))
            .collect(),
    };
    (run, state.into())
}

async fn finish<P: ChartPorts>(ports: &P, run: &Run, state: Arc<ChartState>) -> Result<RenderedChart, Error> {
    let mut manifests = run.manifests.to_vec();
    mark_secret_fields(ports, run, &state, &mut manifests).await?;
    for change in &state.overrides {
        let Some(manifest) = manifests.get_mut(change.manifest) else { continue };
        let mut value = manifest.normalized();
        if let Some(field) = change.field.get_mut(&mut value) {
            field.clone_from(&change.value);
            manifest.json = Json::from(&value);
        }
    }
    Ok(RenderedChart { manifests, state })
}
