//! A failure must show in the audit's errors, and never pass for an absence or a refusal.

use desiredconfig_core::model::ConfigId;
use http::Uri;
use serde_json::{Value, json};

use super::{compare::config_exists, lister::Lister, releases};
use crate::{
    cluster::{Cluster, ObjectClient},
    preview::Session,
};

async fn session(answer: impl Fn(&Uri) -> (u16, Value) + Send + Sync + 'static) -> Session {
    Session::new(ObjectClient::without_impersonation(&Cluster::mock(answer).await), |_| {})
}

#[tokio::test]
async fn a_release_record_that_does_not_parse_is_an_error() {
    let too_deep = (0..200).fold(Value::Null, |inner, _| json!([inner]));
    let list = json!({"metadata": {}, "items": [{"metadata": {"name": "record"}, "data": too_deep}]});
    let session = session(move |_| (200, list.clone())).await;
    let lister = Lister::new(&session, Some("team"));
    assert!(releases::find(&lister).await.is_empty());
    let errors = lister.gaps.into_inner().errors;
    assert!(errors.iter().any(|error| error.starts_with("cannot read Secret record")), "{errors:?}");
}

#[tokio::test]
async fn a_list_of_namespaces_that_fails_is_an_error_unless_it_is_forbidden() {
    for (code, is_error) in [(403, false), (500, true)] {
        let session =
            session(move |uri| (if uri.path() == "/api/v1/namespaces" { code } else { 403 }, Value::Null)).await;
        let lister = Lister::new(&session, None);
        releases::find(&lister).await;
        let errors = lister.gaps.into_inner().errors;
        assert_eq!(errors.iter().any(|error| error.starts_with("cannot list namespaces")), is_error, "{errors:?}");
    }
}

#[tokio::test]
async fn a_failure_to_read_an_objects_owner_does_not_skip_the_object() {
    for (code, expected) in [(404, Some(false)), (403, Some(true)), (500, None)] {
        let session = session(move |_| (code, Value::Null)).await;
        assert_eq!(config_exists(&session, &ConfigId::new("team", "web")).await.ok(), expected, "{code}");
    }
}
