//! Finds the fields that depend on a secret, by running the templates once more with other values in its place.

use super::{ports::ChartPorts, runner::Run};
use crate::{
    api::Json,
    manifest::{
        CompactDocument,
        secret_fields::{mask_secret, narrow},
    },
    model::{
        Error, Stall,
        chart::{ChartState, Draw, TemplateRun},
    },
};

/// The secrets are what the renderer has decrypted, values from a Secret, the Secrets that the chart has looked up, and the
/// passwords that it has drawn for one. A manifest stays hidden as a whole if the masked run fails.
pub(super) async fn mark_secret_fields<P: ChartPorts>(
    ports: &P,
    run: &Run,
    state: &ChartState,
    manifests: &mut [CompactDocument],
) -> Result<(), Error> {
    for (position, manifest) in manifests.iter_mut().enumerate() {
        manifest.from_secret |= state.secret_manifests.contains(&position);
    }
    if !manifests.iter().any(|manifest| manifest.from_secret) {
        return Ok(());
    }
    let draws = state.draws.iter().filter(|kept| !kept.is_secret_value()).map(|kept| kept.draw.clone()).collect();
    let Some(request) = masked_run(&run.request, draws) else { return Ok(()) };
    match ports.run_templates(&request).await {
        Ok(masked) => narrow(manifests, &masked.manifests.unwrap_or_default()),
        Err(error) if error.is(Stall::InvalidSource) => {}
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Returns the run with its secret inputs masked, and with only these draws given. Returns `None` if one can't be masked.
pub fn masked_run(run: &TemplateRun, draws: Vec<Draw>) -> Option<TemplateRun> {
    let mut masked = TemplateRun { draws, is_masked: true, ..run.clone() };
    for answer in masked.answers.iter_mut().filter(|answer| answer.lookup.is_of_secrets()) {
        for object in &mut answer.objects {
            let mut secret = object.parse().ok()?;
            mask_secret(&mut secret);
            *object = Json::from(&secret);
        }
    }
    Some(masked)
}
