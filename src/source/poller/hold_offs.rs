//! The remotes that have answered with `Retry-After`, and get no request until then.
//!
//! A hold-off outlasts the pollers, so that neither an edit nor a new config ends it.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
};

use desiredconfig_render::{GitRef, Location, OciRef, Remote, RenderError, check_location};
use jiff::Timestamp;
use parking_lot::Mutex;
use url::Url;

/// A remote that asks for a longer pause is tried again after this one.
const MAX_PAUSE: Duration = Duration::from_secs(60 * 60);

#[derive(Default)]
pub struct HoldOffs {
    /// The keys are hashes, so that no credential is kept after its last use.
    by_client: Mutex<HashMap<u64, HoldOff>>,
    hasher: RandomState,
}

#[derive(Clone, Copy)]
pub struct HoldOff {
    pub until: Instant,
    /// The same time by the wall clock, for the message.
    shown_until: Timestamp,
    step: RefusedStep,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RefusedStep {
    Poll,
    Render,
}

/// What a server limits: one repository, at any ref, as one credential reaches it. So a tenant that has used up the quota
/// of its own credential holds up no other.
#[derive(Hash)]
struct Client<'a> {
    repository: String,
    credential: &'a BTreeMap<String, String>,
    /// The user, the password and the query.
    url_credential: Option<[String; 3]>,
}

impl HoldOffs {
    pub fn start(&self, remote: &Remote, pause: Duration, step: RefusedStep) {
        let (now, pause) = (Instant::now(), pause.min(MAX_PAUSE));
        let shown_until = Timestamp::now().checked_add(pause).unwrap_or(Timestamp::MAX);
        let new = HoldOff { until: now + pause, shown_until, step };
        let mut by_client = self.by_client.lock();
        by_client.retain(|_, hold_off| hold_off.until > now);
        let hold_off = by_client.entry(self.key(remote)).or_insert(new);
        let step = if hold_off.step == RefusedStep::Render { RefusedStep::Render } else { step };
        *hold_off = HoldOff { step, ..if new.until > hold_off.until { new } else { *hold_off } };
    }

    /// Returns the hold-off that keeps this remote from being polled now. `has_revision` says that its last poll succeeded.
    pub fn current(&self, remote: &Remote, has_revision: bool) -> Option<HoldOff> {
        let key = self.key(remote);
        let hold_off = *self.by_client.lock().get(&key).filter(|hold_off| hold_off.until > Instant::now())?;
        // Neither of these polls sends a request, and a config that may not use the remote must learn nothing of it.
        let is_settled = has_revision && is_fixed(&remote.location) && hold_off.step == RefusedStep::Poll;
        let is_forbidden = check_location(&remote.access, &remote.location).is_err();
        (!is_settled && !is_forbidden).then_some(hold_off)
    }

    fn key(&self, remote: &Remote) -> u64 {
        let (Location::Git { url, .. }
        | Location::Oci { url, .. }
        | Location::Url { url, .. }
        | Location::Chart { repository: url, .. }) = &remote.location;
        let url_credential = Url::parse(url).ok().map(|url| {
            [url.username(), url.password().unwrap_or_default(), url.query().unwrap_or_default()].map(str::to_owned)
        });
        // A chart's name follows a `#`, and all the charts of a repository share its index.
        let mut repository = remote.location.repository();
        repository.truncate(repository.find('#').unwrap_or(repository.len()));
        self.hasher.hash_one(Client { repository, credential: &remote.credential, url_credential })
    }
}

impl HoldOff {
    pub fn error(self, location: &Location) -> RenderError {
        let url = location.redacted_url();
        RenderError::transient(format!("{url} has asked for no requests until {:.0} (Retry-After)", self.shown_until))
    }
}

/// Whether the location itself names its revision.
fn is_fixed(location: &Location) -> bool {
    matches!(
        location,
        Location::Git { at: GitRef::Commit(_), .. }
            | Location::Oci { at: OciRef::Digest(_), .. }
            | Location::Url { sha256: Some(_), .. }
    )
}

#[cfg(test)]
mod tests {
    use desiredconfig_render::AccessPolicy;

    use super::*;

    const URL: &str = "oci://example.com/shop";
    const MINUTE: Duration = Duration::from_secs(60);

    fn remote(url: &str, at: OciRef) -> Remote {
        let access = AccessPolicy { prefixes: Vec::new(), is_trusted: true };
        Remote { location: Location::Oci { url: url.to_owned(), at }, credential: BTreeMap::new(), access }
    }

    fn tagged(url: &str, tag: &str) -> Remote {
        remote(url, OciRef::Tag(tag.to_owned()))
    }

    #[test]
    fn a_hold_off_covers_every_ref_of_one_repository_for_one_credential() {
        let hold_offs = HoldOffs::default();
        hold_offs.start(&tagged(URL, "1"), MINUTE, RefusedStep::Poll);
        for (what, remote, is_held) in [
            ("another tag", tagged(URL, "2"), true),
            ("another spelling", tagged("oci://Example.com:443/shop/", "1"), true),
            ("another repository", tagged("oci://example.com/blog", "1"), false),
            ("a password in the URL", tagged("oci://me:word@example.com/shop", "1"), false),
            ("a Secret", Remote { credential: [("password".into(), "word".into())].into(), ..tagged(URL, "1") }, false),
            ("no right to it", Remote { access: AccessPolicy::default(), ..tagged(URL, "1") }, false),
        ] {
            assert_eq!(hold_offs.current(&remote, true).is_some(), is_held, "{what}");
        }
    }

    #[test]
    fn a_pinned_remote_that_has_its_revision_waits_only_after_a_refused_render() {
        let (hold_offs, pinned) = (HoldOffs::default(), remote(URL, OciRef::Digest("sha256:0".into())));
        hold_offs.start(&tagged(URL, "1"), MINUTE, RefusedStep::Poll);
        assert!(hold_offs.current(&pinned, true).is_none() && hold_offs.current(&pinned, false).is_some());
        hold_offs.start(&pinned, MINUTE, RefusedStep::Render);
        assert!(hold_offs.current(&pinned, true).is_some());
    }

    #[test]
    fn the_longest_pause_counts_up_to_an_hour() {
        let (hold_offs, remote) = (HoldOffs::default(), tagged(URL, "1"));
        hold_offs.start(&remote, Duration::ZERO, RefusedStep::Poll);
        assert!(hold_offs.current(&remote, false).is_none());
        hold_offs.start(&remote, Duration::MAX, RefusedStep::Poll);
        hold_offs.start(&remote, MINUTE, RefusedStep::Poll);
        let left = hold_offs.current(&remote, false).unwrap().until - Instant::now();
        assert!(left > MAX_PAUSE - MINUTE && left <= MAX_PAUSE, "{left:?}");
    }
}
