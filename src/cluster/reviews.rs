//! Asks the API server whether a ServiceAccount may do something.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::discovery::Resource;
use kube::api::PostParams;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{client::Client, error::ApiError, request::Request};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Question {
    pub user: Arc<str>,
    pub verb: &'static str,
    pub group: Arc<str>,
    pub plural: String,
    pub namespace: String,
    pub name: String,
}

/// What a reader is about to learn through the operator's own rights.
#[derive(Clone, Copy)]
pub(super) enum Stake {
    Content,
    /// At most that an object does not exist.
    Absence,
}

/// Long enough that one pass asks each question once, and short enough that a revoked right is gone at once.
const BELIEVED_FOR: Duration = Duration::from_secs(1);
/// For a yes, if only absence is at stake. The new configs of a namespace then share their reviews on a slow server too.
const BELIEVED_OF_ABSENCE: Duration = Duration::from_secs(10);

/// With the time at which it came.
type Answer = Arc<OnceCell<(Result<bool, ApiError>, Instant)>>;

pub(super) struct Reviews {
    client: Client,
    /// Ask about the user, and not in its name.
    never_impersonates: bool,
    recent: Mutex<Recent>,
}

#[derive(Default)]
struct Recent {
    answers: HashMap<Question, Answer>,
    /// Oldest first.
    asked: VecDeque<(Instant, Question, Answer)>,
}

impl Recent {
    /// One that is still believed or on its way, or else a new one.
    fn answer(&mut self, question: &Question, stake: Stake, now: Instant) -> Answer {
        while let Some((_, old, answer)) = self.asked.pop_front_if(|(at, ..)| now > *at + BELIEVED_OF_ABSENCE) {
            if self.answers.get(&old).is_some_and(|latest| Arc::ptr_eq(latest, &answer)) {
                self.answers.remove(&old);
            }
        }
        let is_believed = |answer: &&Answer| match (answer.get(), stake) {
            (None, _) | (Some((Ok(true), _)), Stake::Absence) => true,
            (Some((_, at)), _) => now <= *at + BELIEVED_FOR,
        };
        self.answers.get(question).filter(is_believed).cloned().unwrap_or_else(|| {
            let answer = Answer::default();
            self.asked.push_back((now, question.clone(), answer.clone()));
            self.answers.insert(question.clone(), answer.clone());
            answer
        })
    }
}

impl Reviews {
    pub fn new(client: Client, never_impersonates: bool) -> Self {
        Self { client, never_impersonates, recent: Mutex::default() }
    }

    pub async fn allows(&self, question: &Question, stake: Stake) -> Result<bool, ApiError> {
        let answer = self.recent.lock().answer(question, stake, Instant::now());
        answer.get_or_init(|| async { (self.review(question).await, Instant::now()) }).await.0.clone()
    }

    async fn review(&self, question: &Question) -> Result<bool, ApiError> {
        let Question { user, verb, group, plural, namespace, name } = question;
        let attributes =
            json!({"verb": verb, "group": group, "resource": plural, "namespace": namespace, "name": name});
        let create = |plural, namespace: &str, spec: Value| {
            let reviews = Resource::known("authorization.k8s.io/v1", "", plural, true).within(namespace);
            Request::new("create", reviews.create(&PostParams::default(), json!({"spec": spec}).to_string().into()))
        };
        let request = if self.never_impersonates {
            let home = user.split(':').nth(2).unwrap_or_default();
            let groups = ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{home}")];
            let plural = if namespace.is_empty() { "subjectaccessreviews" } else { "localsubjectaccessreviews" };
            create(plural, namespace, json!({"user": user, "groups": groups, "resourceAttributes": attributes}))
        } else {
            create("selfsubjectaccessreviews", "", json!({"resourceAttributes": attributes})).impersonate(Some(user))
        };
        Ok(self.client.fetch::<Value>(request).await?["status"]["allowed"] == true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_yes_lasts_longer_than_a_second_and_only_for_absence() {
        let (user, group, plural) = ("a".into(), "".into(), "secrets".into());
        let question = Question { user, verb: "get", group, plural, namespace: "n".into(), name: String::new() };
        let start = Instant::now();
        for (said, stake, seconds, is_shared) in [
            (None, Stake::Content, 5, true),
            (Some(true), Stake::Content, 1, true),
            (Some(true), Stake::Content, 2, false),
            (Some(true), Stake::Absence, 10, true),
            (Some(true), Stake::Absence, 11, false),
            (Some(false), Stake::Absence, 2, false),
        ] {
            let mut recent = Recent::default();
            let first = recent.answer(&question, stake, start);
            said.inspect(|said| first.set((Ok(*said), start)).unwrap());
            let second = recent.answer(&question, stake, start + Duration::from_secs(seconds));
            assert_eq!(Arc::ptr_eq(&first, &second), is_shared, "{said:?} after {seconds} s");
        }
    }
}
