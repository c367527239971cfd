//! Lists a kind in all the namespaces that the audit is about, as far as the user may.

use desiredconfig_core::compare::Secrecy;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::gaps::{ForbiddenLists, Gaps};
use crate::{
    cluster::{ApiError, Resource},
    preview::Session,
};

/// How many requests are under way at a time.
pub(super) const LIST_CONCURRENCY: usize = 8;

/// Makes the lists of one audit, and notes each failure as a gap.
pub(super) struct Lister<'a> {
    pub session: &'a Session,
    /// `None` stands for the whole cluster.
    pub namespace: Option<&'a str>,
    pub gaps: Mutex<Gaps>,
    /// The names of all namespaces, read when first needed. It holds `None` if they could not be listed.
    all_namespaces: OnceCell<Option<Vec<String>>>,
}

#[derive(PartialEq)]
enum ListOutcome {
    /// The list was read, or its failure has been noted as an error.
    Done,
    Forbidden,
}

impl<'a> Lister<'a> {
    pub fn new(session: &'a Session, namespace: Option<&'a str>) -> Self {
        Self { session, namespace, gaps: Mutex::default(), all_namespaces: OnceCell::new() }
    }

    /// Calls `visit` with each object's JSON, and notes an error for each object that `visit` can't read. For a user who
    /// may not list the whole cluster, it lists the namespaces one by one.
    pub async fn for_each(
        &self,
        resource: &Resource,
        label_selector: &str,
        forbidden: &Mutex<ForbiddenLists>,
        visit: impl Fn(&str) -> Result<(), ApiError>,
    ) {
        let list = async |namespace: &str| self.list_in(resource, namespace, label_selector, &visit).await;
        let note_forbidden = |namespace: &str| forbidden.lock().add(&qualified_plural(resource), namespace);
        let scope = self.namespace.unwrap_or_default();
        if list(scope).await == ListOutcome::Done {
            return;
        }
        if self.namespace.is_some() || !resource.namespaced {
            note_forbidden(scope);
            return;
        }
        let Some(namespaces) = self.all_namespaces().await else {
            note_forbidden(scope);
            // The context's namespace is the only one whose name is known.
            list(self.session.actor.cluster.client.kube().default_namespace()).await;
            return;
        };
        for namespace in namespaces {
            if list(namespace).await == ListOutcome::Forbidden {
                note_forbidden(namespace);
            }
        }
    }

    async fn list_in(
        &self,
        resource: &Resource,
        namespace: &str,
        label_selector: &str,
        visit: impl Fn(&str) -> Result<(), ApiError>,
    ) -> ListOutcome {
        let visit_and_keep_nothing = |name: &str, json: &str| {
            if let Err(error) = visit(json) {
                self.gaps.lock().errors.push(format!("cannot read {} {name}: {error}", resource.of.kind));
            }
            Ok(None::<()>)
        };
        match self.session.actor.list(resource, namespace, label_selector, visit_and_keep_nothing).await {
            Ok(_) => {}
            Err(error) if error.code == 403 => return ListOutcome::Forbidden,
            // The kind was removed a moment ago.
            Err(error) if error.is_not_found() => {}
            Err(error) => self.note_failed_list(resource, &error),
        }
        ListOutcome::Done
    }

    async fn all_namespaces(&self) -> Option<&[String]> {
        let list = async || {
            let namespaces = Resource::known("v1", "Namespace", "namespaces", false);
            match self.session.actor.list_names(&namespaces, "").await {
                Ok(names) => Some(names),
                Err(error) if error.code == 403 => None,
                Err(error) => {
                    self.note_failed_list(&namespaces, &error);
                    None
                }
            }
        };
        self.all_namespaces.get_or_init(list).await.as_deref()
    }

    fn note_failed_list(&self, resource: &Resource, error: &ApiError) {
        let cause = self.session.explain(error, Secrecy::Public).message;
        self.gaps.lock().errors.push(format!("cannot list {}: {cause}", qualified_plural(resource)));
    }
}

/// Returns the resource as kubectl names it: `secrets`, or `deployments.apps`.
fn qualified_plural(resource: &Resource) -> String {
    if resource.of.group.is_empty() {
        resource.plural.clone()
    } else {
        format!("{}.{}", resource.plural, resource.of.group)
    }
}
