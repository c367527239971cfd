//! Reads the ConfigMaps and Secrets that a spec names.

use std::collections::hash_map::Entry;

use crate::{
    api::{Source, Spec},
    model::{Config, Error, inputs::inputs},
    pass::{
        context::Pass,
        memory::SourceMemory,
        ports::{Ports, Sources, Watch},
    },
    source::InputValues,
};

/// Work on more text than this would hold up the other configs on the thread.
const LARGE_BYTES: usize = 64 << 10;

/// Runs work on this much text.
pub(in crate::pass) fn run_sized<P: Ports, T>(ports: &P, bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes < LARGE_BYTES { work() } else { ports.run_blocking(work) }
}

/// Returns what parsing the spec costs, as a size. A source may be compressed, and CEL is slow to compile.
pub(super) fn parsing_cost(config: &Config, spec: &Spec, values: &InputValues) -> usize {
    let has_stored_manifests = !values.observed(&spec.resources_from).is_empty();
    let is_reprinted = spec.resources_from.iter().any(|source| source.substitute.is_some() || source.convert);
    if has_stored_manifests || is_reprinted || !spec.readiness.is_empty() || !spec.wait_for.is_empty() {
        LARGE_BYTES
    } else {
        config.bytes
    }
}

pub(super) async fn read_inputs<P: Ports>(
    pass: Pass<'_, P>,
    memory: &mut SourceMemory<P::Watch>,
) -> Result<InputValues, Error> {
    let mut values = InputValues::default();
    let read = read_inputs_of(pass, &pass.options.spec.resources_from, memory, &mut values).await;
    read.map_err(|error| error.context("resourcesFrom"))?;
    forget_other_inputs(memory, &values);
    Ok(values)
}

/// Adds those inputs of the entries to `values` that it lacks.
pub(super) async fn read_inputs_of<P: Ports>(
    pass: Pass<'_, P>,
    entries: &[Source],
    memory: &mut SourceMemory<P::Watch>,
    values: &mut InputValues,
) -> Result<(), Error> {
    let sources = pass.ports.sources();
    for input in inputs(entries).into_iter().map(|input| input.object) {
        if let Entry::Vacant(unread) = values.0.entry(input.clone()) {
            let watch = memory.watches.entry(input.clone()).or_insert_with(|| sources.new_watch());
            watch.take_change();
            let value = sources.read_input(watch, &input, pass.read_from()).await;
            let value = unread.insert(value?);
            for version in &mut value.versions {
                version.namespace.clone_from(&input.namespace);
            }
        }
    }
    Ok(())
}

/// Call this only once all inputs are read, so that a watch on a kind keeps running while one takes the place of another.
pub(super) fn forget_other_inputs<W>(memory: &mut SourceMemory<W>, values: &InputValues) {
    memory.watches.retain(|input, _| values.0.contains_key(input));
    memory.backoff.reset();
}
