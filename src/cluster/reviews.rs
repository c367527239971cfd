//! Asks the API server whether a ServiceAccount may do something.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use kube::api::PostParams;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{client::Client, error::ApiError, request::Request, resource::Resource};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Question {
    pub user: Arc<str>,
    pub verb: &'static str,
    pub group: Arc<str>,
    pub plural: String,
    pub namespace: String,
    pub name: String,
}

/// Long enough that one pass asks each question once, and short enough that a revoked right is gone at once.
const BELIEVED_FOR: Duration = Duration::from_secs(1);

type Answer = Arc<OnceCell<Result<bool, ApiError>>>;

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
    asked: VecDeque<(Instant, Question)>,
}

impl Reviews {
    pub fn new(client: Client, never_impersonates: bool) -> Self {
        Self { client, never_impersonates, recent: Mutex::default() }
    }

    pub async fn allows(&self, question: &Question) -> Result<bool, ApiError> {
        let answer = {
            let Recent { answers, asked } = &mut *self.recent.lock();
            while let Some((_, outdated)) = asked.pop_front_if(|(at, _)| at.elapsed() > BELIEVED_FOR) {
                answers.remove(&outdated);
            }
            answers.get(question).cloned().unwrap_or_else(|| {
                asked.push_back((Instant::now(), question.clone()));
                answers.entry(question.clone()).or_default().clone()
            })
        };
        answer.get_or_init(|| self.review(question)).await.clone()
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
