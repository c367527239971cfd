//! Keeps the last content of a packed config guarded while its parts are refused.

use std::sync::Arc;

use super::{context::Pass, load::Loaded, memory::SourceMemory, ports::Ports, restore::restore_revision};
use crate::{
    model::{Fetch, Stall},
    source::Content,
};

/// Remembers the content that was loaded. If none was, it puts the last content in its place.
pub(super) async fn guard<P: Ports>(pass: Pass<'_, P>, loaded: &mut Loaded, memory: &mut SourceMemory<P::Watch>) {
    let spec_version = pass.config.spec_version();
    let last = memory.last_packed.take().filter(|(version, _)| *version == spec_version);
    // A config with remote sources has its last good content.
    if pass.options.spec.sources_revision.is_none() || loaded.remote.is_some() {
        return;
    }
    if matches!(&loaded.fetch, Fetch::Failed(error) if !error.is(Stall::Forbidden)) {
        loaded.content = match last {
            Some((_, content)) => Some(content),
            None => Box::pin(newest_revision(pass)).await,
        };
    }
    memory.last_packed = loaded.content.clone().map(|content| (spec_version, content));
}

/// Returns the newest revision from its snapshot, if that can be read and the identity may have it.
async fn newest_revision<P: Ports>(pass: Pass<'_, P>) -> Option<Arc<Content>> {
    let newest = pass.previous.history.first()?;
    let restored = restore_revision(pass, newest.revision, newest.kept.as_ref()?, &[]).await.ok()?;
    restored.access.ok().map(|()| restored.content)
}
