//! Loads a config whose manifests are all in the cluster.

use std::time::Instant;

use super::{
    answers::{find_answers, note_reads},
    inputs::{parsing_cost, read_inputs, run_sized},
    loaded::Loaded,
};
use crate::{
    manifest::Document,
    model::{Error, Fetch, Severity, hash::hash},
    pass::{
        context::Pass,
        memory::{LocalLoad, SourceMemory},
        ports::{Ports, Watch},
    },
    plan::pacing::missing_source_deadline,
    source::{Content, ContentError, LoadedDocuments, applied_digests, load_documents},
};

/// Parses the config anew only when it or one of its sources has changed.
pub(super) async fn load_local<P: Ports>(
    pass: Pass<'_, P>,
    memory: &mut SourceMemory<P::Watch>,
    now: Instant,
) -> Loaded {
    let Pass { ports, options, config, previous } = pass;
    let spec = options.spec;
    let last = memory.local.take().filter(|last| last.spec_version == config.spec_version());
    let may_have_changed = options.forced
        || memory.conversion.is_some()
        || memory.watches.values().any(|watch| watch.take_change() || watch.is_down());
    let current = match last {
        Some(last) if !may_have_changed => last,
        last => {
            let read = async {
                let values = read_inputs(pass, memory).await?;
                Ok::<_, Error>((find_answers(pass, memory, &values, &[]).await?, values))
            };
            let (answers, values) = match read.await {
                Ok(read) => read,
                Err(error) => {
                    let retry_at = Some(memory.backoff.fail(ports.now(), error.severity.longest_delay()));
                    return Loaded { retry_at, ..Loaded::local(Err(error), Vec::new(), now) };
                }
            };
            let observed = values.observed(&spec.resources_from);
            last.filter(|last| last.observed == observed && last.answers == hash(&answers)).unwrap_or_else(|| {
                let result = run_sized(ports, parsing_cost(config, spec, &values), || {
                    let LoadedDocuments { documents, warnings, .. } =
                        load_documents(config.id(), spec, &values, &[], &answers)?;
                    drop(values);
                    let digests = applied_digests(spec, config.generation, &observed);
                    let documents = documents.into_iter().map(Document::from);
                    let mut content = Content::new(spec, &config.id().namespace, documents, digests, observed.clone())?;
                    content.desired.warnings.extend(warnings);
                    note_reads(&mut content.desired, &answers);
                    Ok(content.into())
                });
                Box::new(LocalLoad { spec_version: config.spec_version(), observed, answers: hash(&answers), result })
            })
        }
    };
    let mut loaded = Loaded::local(current.result.clone().map_err(|cause| cause.error), current.observed.clone(), now);
    if let (Err(ContentError { is_input_missing: true, .. }), Fetch::Failed(error)) =
        (&current.result, &mut loaded.fetch)
    {
        loaded.retry_at =
            missing_source_deadline(config, previous, *memory.input_missing_since.get_or_insert(now), now);
        if loaded.retry_at.is_some() {
            error.severity = Severity::Transient;
        }
    } else {
        memory.input_missing_since = None;
    }
    memory.local = Some(current);
    loaded
}
