//! Lists a kind in all the places that the audit is about, as far as the user may.

use desiredconfig_core::compare::Secrecy;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::gaps::{Denials, Gaps};
use crate::{cluster::Resource, preview::Session};

/// How many requests are under way at a time.
pub(super) const WIDTH: usize = 8;

pub(super) struct Reader<'a> {
    pub session: &'a Session,
    /// `None` for the whole cluster.
    pub namespace: Option<&'a str>,
    pub gaps: Mutex<Gaps>,
    namespaces: OnceCell<Option<Vec<String>>>,
}

impl<'a> Reader<'a> {
    pub fn new(session: &'a Session, namespace: Option<&'a str>) -> Self {
        Self { session, namespace, gaps: Mutex::default(), namespaces: OnceCell::new() }
    }

    /// Hands each object's JSON to `visit`. Who may not list the whole cluster gets the namespaces one by one.
    pub async fn each(&self, resource: &Resource, selector: &str, denials: &Mutex<Denials>, visit: impl Fn(&str)) {
        let kind = [&*resource.plural, &resource.of.group].join(".").trim_end_matches('.').to_owned();
        let is_denied = async |namespace: &str| {
            let listed = self.session.actor.list(resource, namespace, selector, |_, json| {
                visit(json);
                None::<()>
            });
            match listed.await {
                Err(error) if error.code == 403 => return true,
                // The kind was removed a moment ago.
                Err(error) if error.is_not_found() => {}
                Err(error) => {
                    let cause = self.session.explain(&error, Secrecy::Public).message;
                    self.gaps.lock().errors.push(format!("cannot list {kind}: {cause}"));
                }
                Ok(_) => {}
            }
            false
        };
        let deny = |namespace: &str| denials.lock().0.entry(kind.clone()).or_default().insert(namespace.to_owned());
        let scope = self.namespace.unwrap_or_default();
        if !is_denied(scope).await {
            return;
        }
        if self.namespace.is_some() || !resource.namespaced {
            deny(scope);
            return;
        }
        let Some(namespaces) = self.namespaces().await else {
            deny(scope);
            // The context's namespace is the only one whose name is known.
            is_denied(self.session.actor.cluster.client.kube().default_namespace()).await;
            return;
        };
        for namespace in namespaces {
            if is_denied(namespace).await {
                deny(namespace);
            }
        }
    }

    async fn namespaces(&self) -> Option<&Vec<String>> {
        let list = || async {
            let namespaces = Resource::known("v1", "Namespace", "namespaces", false);
            self.session.actor.list(&namespaces, "", "", |name, _| Some(name.to_owned())).await.ok()
        };
        self.namespaces.get_or_init(list).await.as_ref()
    }
}
