//! What is remembered of a config whose changes may have to wait.

use std::{sync::Arc, time::Instant};

use crate::{
    api::{Approved, Spec},
    model::SpecVersion,
    pass::backoff::SlowRetry,
    plan::{Extras, revision::effects::Effects},
    source::Content,
};

#[derive(Default)]
pub(in crate::pass) struct ApprovalMemory {
    /// What the newest revision was last enforced as. Every config has this, since the edit that turns `approval` on may
    /// change the content too.
    pub last: Option<LastContent>,
    pub review: Option<Box<ReviewMemory>>,
}

pub(in crate::pass) struct LastContent {
    pub revision: u32,
    pub content: Arc<Content>,
    pub spec: Arc<Spec>,
}

#[derive(Default)]
pub(in crate::pass) struct ReviewMemory {
    pub approved: Option<HeldContent>,
    /// The id of the change that waits, and its whole digest.
    pub pending: Option<(String, String)>,
    pub effects: Option<KnownEffects>,
    pub save_retry: SlowRetry,
}

pub(in crate::pass) struct HeldContent {
    pub version: String,
    pub content: Arc<Content>,
    /// It is set once the content has been made ready to be enforced beside this spec.
    pub restored_for: Option<SpecVersion>,
}

pub(in crate::pass) struct KnownEffects {
    pub change_digest: String,
    pub effects: Effects,
    pub valid_until: Instant,
    /// An error that may pass has kept an object from being compared.
    pub is_unsure: bool,
}

impl KnownEffects {
    pub fn recheck_at(&self) -> Option<Instant> {
        self.is_unsure.then_some(self.valid_until)
    }
}

impl ApprovalMemory {
    pub fn review(&mut self) -> &mut ReviewMemory {
        self.review.get_or_insert_default()
    }

    pub fn hold(&mut self, version: &str, content: Arc<Content>) {
        self.review().approved = Some(HeldContent { version: version.to_owned(), content, restored_for: None });
    }

    /// Returns the extras of the content that was last let through, if that is at hand.
    pub fn extras(&self) -> Option<&Extras> {
        Some(&self.review.as_ref()?.approved.as_ref()?.content.desired.extras)
    }

    pub fn held(&self, approved: &Approved) -> Option<&HeldContent> {
        self.review.as_ref()?.approved.as_ref().filter(|held| held.version == approved.version)
    }
}
