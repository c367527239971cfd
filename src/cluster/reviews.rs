//! Asks the API server whether a ServiceAccount may do something.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::{discovery::Resource, model::ObjectKey};
use kube::api::PostParams;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{client::Client, error::ApiError, request::Request};

/// How long an answer is reused. It is long enough that one pass asks each question once, and short enough that a
/// revoked right is gone at once.
const ANSWER_TTL: Duration = Duration::from_secs(1);
/// How long a yes is reused if it discloses only that an object does not exist. The new configs of a namespace then
/// share their reviews on a slow server too.
const ABSENCE_TTL: Duration = Duration::from_secs(10);

/// The question of an access review: whether this user may do this.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct AccessRequest {
    pub user: Arc<str>,
    pub verb: &'static str,
    pub group: Arc<str>,
    pub plural: String,
    pub namespace: String,
    pub name: String,
}

/// What a reader is about to learn through the operator's own rights.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Disclosure {
    Content,
    /// The reader learns at most that an object does not exist.
    Absence,
}

/// One access review, which everyone who has the same question shares.
struct Review {
    id: u64,
    request: AccessRequest,
    started_at: Instant,
    /// This is empty while the review is under way.
    answer: OnceCell<Answer>,
}

#[derive(Debug)]
struct Answer {
    is_allowed: Result<bool, ApiError>,
    received_at: Instant,
}

impl Review {
    fn is_reusable(&self, disclosure: Disclosure, now: Instant) -> bool {
        let Some(answer) = self.answer.get() else { return true };
        // Such an answer lasts until the review is evicted.
        let is_yes_to_absence = disclosure == Disclosure::Absence && matches!(answer.is_allowed, Ok(true));
        is_yes_to_absence || now <= answer.received_at + ANSWER_TTL
    }
}

/// The reviews that began within the last [`ABSENCE_TTL`].
#[derive(Default)]
struct RecentReviews {
    latest: HashMap<AccessRequest, Arc<Review>>,
    oldest_first: VecDeque<Arc<Review>>,
    next_id: u64,
}

impl RecentReviews {
    /// Returns a review that is under way or whose answer may be reused, or else a new one.
    fn get_or_start(&mut self, request: &AccessRequest, disclosure: Disclosure, now: Instant) -> Arc<Review> {
        self.evict(now);
        if let Some(review) = self.latest.get(request)
            && review.is_reusable(disclosure, now)
        {
            return review.clone();
        }
        let review =
            Arc::new(Review { id: self.next_id, request: request.clone(), started_at: now, answer: OnceCell::new() });
        self.next_id += 1;
        self.oldest_first.push_back(review.clone());
        self.latest.insert(request.clone(), review.clone());
        review
    }

    fn evict(&mut self, now: Instant) {
        while let Some(expired) = self.oldest_first.pop_front_if(|review| now > review.started_at + ABSENCE_TTL) {
            if self.latest.get(&expired.request).is_some_and(|latest| latest.id == expired.id) {
                self.latest.remove(&expired.request);
            }
        }
    }
}

/// Sends access reviews, and reuses their answers for a moment.
pub(super) struct AccessReviews {
    client: Client,
    /// If this is set, the operator asks about the user, and not in the user's name.
    never_impersonates: bool,
    recent: Mutex<RecentReviews>,
}

impl AccessReviews {
    pub fn new(client: Client, never_impersonates: bool) -> Self {
        Self { client, never_impersonates, recent: Mutex::default() }
    }

    pub async fn allows(&self, request: &AccessRequest, disclosure: Disclosure) -> Result<bool, ApiError> {
        let review = self.recent.lock().get_or_start(request, disclosure, Instant::now());
        let ask = async || {
            let is_allowed = self.send(request).await;
            Answer { is_allowed, received_at: Instant::now() }
        };
        review.answer.get_or_init(ask).await.is_allowed.clone()
    }

    async fn send(&self, request: &AccessRequest) -> Result<bool, ApiError> {
        let AccessRequest { user, verb, group, plural, namespace, name } = request;
        let attributes =
            json!({"verb": verb, "group": group, "resource": plural, "namespace": namespace, "name": name});
        let request = if self.never_impersonates {
            // The user is `system:serviceaccount:NAMESPACE:NAME`.
            let account_namespace = user.split(':').nth(2).unwrap_or_default();
            let namespace_group = format!("system:serviceaccounts:{account_namespace}");
            let groups = ["system:authenticated", "system:serviceaccounts", &namespace_group];
            let plural = if namespace.is_empty() { "subjectaccessreviews" } else { "localsubjectaccessreviews" };
            create(plural, namespace, json!({"user": user, "groups": groups, "resourceAttributes": attributes}))
        } else {
            create("selfsubjectaccessreviews", "", json!({"resourceAttributes": attributes})).impersonate(Some(user))
        };
        Ok(self.client.fetch::<Reply>(request).await?.status.allowed)
    }
}

#[derive(Deserialize)]
struct Reply {
    status: ReplyStatus,
}

#[derive(Deserialize)]
struct ReplyStatus {
    allowed: bool,
}

fn create<'a>(plural: &str, namespace: &str, spec: Value) -> Request<'a> {
    let reviews = Resource::known("authorization.k8s.io/v1", "", plural, true).within(namespace);
    Request::new("create", reviews.create(&PostParams::default(), json!({"spec": spec}).to_string().into()))
}

/// Asks whether the client's own user may do this to the object or, with none, to all objects of all kinds.
pub async fn may_self(client: &Client, verb: &str, object: Option<(&Resource, &ObjectKey)>) -> Result<bool, ApiError> {
    let attributes = match object {
        Some((resource, ObjectKey { of, namespace, name })) => {
            json!({"verb": verb, "group": of.group, "resource": resource.plural, "namespace": namespace, "name": name})
        }
        None => json!({"verb": verb, "group": "*", "resource": "*"}),
    };
    let request = create("selfsubjectaccessreviews", "", json!({"resourceAttributes": attributes}));
    Ok(client.fetch::<Reply>(request).await?.status.allowed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Cluster;

    fn request() -> AccessRequest {
        AccessRequest {
            user: "a".into(),
            verb: "get",
            group: "".into(),
            plural: "secrets".into(),
            namespace: "n".into(),
            name: String::new(),
        }
    }

    #[test]
    fn only_a_yes_lasts_longer_than_a_second_and_only_for_absence() {
        let start = Instant::now();
        let failure = ApiError::new(500, "");
        for (answer, disclosure, seconds, is_reused) in [
            (None, Disclosure::Content, 5, true),
            (Some(Ok(true)), Disclosure::Content, 1, true),
            (Some(Ok(true)), Disclosure::Content, 2, false),
            (Some(Ok(true)), Disclosure::Absence, 10, true),
            (Some(Ok(true)), Disclosure::Absence, 11, false),
            (Some(Ok(false)), Disclosure::Absence, 2, false),
            (Some(Err(failure)), Disclosure::Absence, 2, false),
        ] {
            let mut recent = RecentReviews::default();
            let first = recent.get_or_start(&request(), disclosure, start);
            if let Some(is_allowed) = answer.clone() {
                first.answer.set(Answer { is_allowed, received_at: start }).unwrap();
            }
            let second = recent.get_or_start(&request(), disclosure, start + Duration::from_secs(seconds));
            assert_eq!(first.id == second.id, is_reused, "{answer:?} after {seconds} s");
        }
    }

    #[tokio::test]
    async fn a_reply_without_a_verdict_is_no_denial() {
        for (reply, expected) in [(json!({"status": {"allowed": false}}), Some(false)), (json!({}), None)] {
            let cluster = Cluster::mock(move |_| (201, reply.clone())).await;
            assert_eq!(cluster.reviews.allows(&request(), Disclosure::Content).await.ok(), expected);
        }
    }
}
