//! Asks the API server whether a ServiceAccount may do something.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{ApiError, Cluster, Request, resource::escape};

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

#[derive(Default)]
pub(super) struct Reviews(Mutex<Option<(Instant, HashMap<Question, Answer>)>>);

impl Cluster {
    pub(super) async fn allows(&self, question: &Question) -> Result<bool, ApiError> {
        let answer = {
            let mut recent = self.reviews.0.lock();
            recent.take_if(|(since, _)| since.elapsed() > BELIEVED_FOR);
            let (_, answers) = recent.get_or_insert_with(|| (Instant::now(), HashMap::new()));
            answers.entry(question.clone()).or_default().clone()
        };
        answer.get_or_init(|| self.review(question)).await.clone()
    }

    async fn review(&self, question: &Question) -> Result<bool, ApiError> {
        const ROOT: &str = "/apis/authorization.k8s.io/v1";
        let Question { user, verb, group, plural, namespace, name } = question;
        let attributes =
            json!({"verb": verb, "group": group, "resource": plural, "namespace": namespace, "name": name});
        let request = if self.read_only {
            let home = user.split(':').nth(2).unwrap_or_default();
            let groups = ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{home}")];
            let url = match namespace.as_str() {
                "" => format!("{ROOT}/subjectaccessreviews"),
                _ => format!("{ROOT}/namespaces/{}/localsubjectaccessreviews", escape(namespace)),
            };
            Request::new("create", url)
                .json(&json!({"spec": {"user": user, "groups": groups, "resourceAttributes": attributes}}))
        } else {
            let body = json!({"spec": {"resourceAttributes": attributes}});
            Request::new("create", format!("{ROOT}/selfsubjectaccessreviews")).json(&body).impersonate(Some(user))
        };
        Ok(self.client.fetch::<Value>(request).await?["status"]["allowed"] == true)
    }
}
