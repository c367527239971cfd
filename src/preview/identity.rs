//! Keeps a preview within what a config's identity may do.
//!
//! A command reads as its caller, whose rights may be wide, and its input may come from a pull request. So before it
//! shows what it has read for a config, it asks the server whether that config's ServiceAccount may read the same.

use std::collections::HashSet;

use desiredconfig_core::{
    api::Spec,
    compare::Secrecy,
    model::{Config, ConfigId, Error, ObjectKey, Stall},
};
use serde_json::Value;

use super::session::Session;
use crate::cluster::{ApiError, ObjectClient, Resource};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Account {
    pub namespace: String,
    pub name: String,
}

/// The accounts that limit what is read for one config. With none, only the caller's rights do.
#[derive(Clone, Default, Hash)]
pub struct Identity {
    /// The account that the config would act as.
    own: Option<Account>,
    /// The account that it acts as now, since a pull request can change that. For a new child that names none, these
    /// are its parent's.
    others: Vec<Account>,
}

#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub verb: &'static str,
    pub resource: &'a Resource,
    pub namespace: &'a str,
    pub name: &'a str,
}

/// Why something was not read or loaded.
#[derive(Clone)]
pub enum Failure {
    /// The operator would fail too, or a request has failed.
    Error(Error),
    /// The caller may not find out.
    Gap(Error),
}

/// A RoleBinding or a ClusterRoleBinding among the manifests. The server does not know of its rights yet.
#[derive(Clone)]
pub struct Grant {
    /// This is empty for a ClusterRoleBinding.
    pub namespace: String,
    pub subjects: Value,
    pub role: ObjectKey,
    /// The role's rules, if that is among the manifests too.
    pub rules: Option<Value>,
    /// The config that lists the binding can grant only what it may do itself.
    pub granter: Identity,
}

impl<'a> Access<'a> {
    pub fn to(verb: &'static str, resource: &'a Resource, key: &'a ObjectKey) -> Self {
        Self { verb, resource, namespace: &key.namespace, name: &key.name }
    }

    fn is_allowed_by(&self, rules: &Value) -> bool {
        let has = |list: &Value, wanted: &str| items(list).any(|item| item == wanted || item == "*");
        items(rules).any(|rule| {
            let names = &rule["resourceNames"];
            has(&rule["verbs"], self.verb)
                && has(&rule["apiGroups"], &self.resource.of.group)
                && has(&rule["resources"], &self.resource.plural)
                && (items(names).next().is_none() || items(names).any(|name| name == self.name))
        })
    }
}

impl Failure {
    pub fn context(self, subject: impl std::fmt::Display) -> Self {
        match self {
            Self::Error(error) => Self::Error(error.context(subject)),
            Self::Gap(error) => Self::Gap(error.context(subject)),
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Error(Error::invalid(message))
    }

    /// Explains the failure of a request that the caller made.
    pub fn of_request(session: &Session, error: &ApiError, secrecy: Secrecy) -> Self {
        let explained = session.explain(error, secrecy);
        if error.code == 403 { Self::Gap(explained) } else { Self::Error(explained) }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let (Failure::Error(error) | Failure::Gap(error)) = failure;
        error
    }
}

impl Identity {
    pub fn of(id: &ConfigId, spec: &Spec, stored: Option<&Config>) -> Self {
        let account = |spec: &Spec| {
            Some(Account { namespace: id.namespace.to_string(), name: spec.service_account_name.clone()? })
        };
        let own = account(spec);
        let former = stored.and_then(|stored| account(stored.spec.as_ref().ok()?));
        Self { others: former.into_iter().filter(|former| Some(former) != own.as_ref()).collect(), own }
    }

    /// What a config without an account may do depends on how the operator runs, so it gets no more than its parent.
    pub fn or_within(mut self, parent: &Self) -> Self {
        if self.own.is_none() {
            self.others.extend(parent.accounts().cloned());
        }
        self
    }

    pub fn accounts(&self) -> impl Iterator<Item = &Account> {
        self.own.iter().chain(&self.others)
    }

    /// Whether the config acts as it did when its status was written.
    pub fn is_unchanged(&self) -> bool {
        self.others.is_empty()
    }

    /// Fails unless each account has this access, or gets it from one of the grants.
    pub async fn require(&self, session: &Session, grants: &[Grant], access: Access<'_>) -> Result<(), Failure> {
        for account in self.accounts() {
            let Some(denial) = account.denial(session, access).await? else { continue };
            if !account.is_granted(session, grants, access).await? {
                let denial = denial.context(format_args!("this is read or written only if {} may do it", account.name));
                return Err(if self.own.as_ref() == Some(account) {
                    Failure::Error(denial)
                } else {
                    Failure::Gap(denial)
                });
            }
        }
        Ok(())
    }
}

impl Account {
    /// Returns the server's words if the account lacks this access now.
    async fn denial(&self, session: &Session, access: Access<'_>) -> Result<Option<Error>, Failure> {
        let Access { verb, resource, namespace, name } = access;
        let client = |cluster| ObjectClient::service_account(cluster, &self.namespace, &self.name);
        let mut answer = client(&session.actor.cluster).require_access(verb, resource, namespace, name).await;
        // A caller who may not impersonate the account may still be allowed to ask about it.
        if answer.as_ref().is_err_and(ApiError::refuses_impersonation) {
            answer = client(session.reviewer()).require_access(verb, resource, namespace, name).await;
        }
        match answer {
            Ok(()) => Ok(None),
            Err(error) if error.missing_right().is_some_and(|right| !right.contains("subjectaccessreviews")) => {
                Ok(Some(Error::new(Stall::Forbidden, session.explain(&error, Secrecy::Public).message)))
            }
            Err(error) => {
                let failure = Failure::of_request(session, &error, Secrecy::Public);
                Err(failure.context(format_args!("cannot ask what {} may do", self.name)))
            }
        }
    }

    /// A granter's own access may come from another grant, so this follows the grants from granter to granter.
    async fn is_granted(&self, session: &Session, grants: &[Grant], access: Access<'_>) -> Result<bool, Failure> {
        let mut allowed = HashSet::new();
        let mut covering = Vec::new();
        let mut seen = HashSet::from([self]);
        let mut pending = vec![self];
        while let Some(account) = pending.pop() {
            if account != self && account.denial(session, access).await?.is_none() {
                allowed.insert(account);
                continue;
            }
            for grant in grants.iter().filter(|grant| grant.binds(account)) {
                if grant.covers(session, access).await? {
                    covering.push((account, grant));
                    pending.extend(grant.granter.accounts().filter(|granter| seen.insert(granter)));
                }
            }
        }
        while let Some((account, _)) = covering.iter().find(|(account, grant)| {
            !allowed.contains(account) && grant.granter.accounts().all(|granter| allowed.contains(granter))
        }) {
            allowed.insert(account);
        }
        Ok(allowed.contains(self))
    }
}

impl Grant {
    pub fn binds(&self, Account { namespace, name }: &Account) -> bool {
        items(&self.subjects).any(|subject| {
            let named = subject["name"].as_str().unwrap_or_default();
            match subject["kind"].as_str() {
                Some("ServiceAccount") => {
                    named == name && subject["namespace"].as_str().unwrap_or(&self.namespace) == namespace
                }
                Some("User") => named == format!("system:serviceaccount:{namespace}:{name}"),
                Some("Group") => {
                    matches!(named, "system:authenticated" | "system:serviceaccounts")
                        || named.strip_prefix("system:serviceaccounts:") == Some(namespace)
                }
                _ => false,
            }
        })
    }

    async fn covers(&self, session: &Session, access: Access<'_>) -> Result<bool, Failure> {
        if !self.namespace.is_empty() && self.namespace != access.namespace {
            return Ok(false);
        }
        if let Some(rules) = &self.rules {
            return Ok(access.is_allowed_by(rules));
        }
        let role = session.role(&self.role).await;
        let role = role.map_err(|error| Failure::of_request(session, &error, Secrecy::Public).context(&self.role))?;
        Ok(role.is_some_and(|role| access.is_allowed_by(&role["rules"])))
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rule_allows_only_what_it_names() {
        let resource = Resource::known("v1", "Secret", "secrets", true);
        let access = Access { verb: "get", resource: &resource, namespace: "shop", name: "db" };
        for (verb, group, plural, names, expected) in [
            ("get", "", "secrets", json!(null), true),
            ("*", "*", "*", json!([]), true),
            ("get", "", "secrets", json!(["db"]), true),
            ("get", "", "secrets", json!(["*"]), false),
            ("list", "", "secrets", json!(null), false),
            ("get", "apps", "secrets", json!(null), false),
            ("get", "", "configmaps", json!(null), false),
        ] {
            let rules = json!([{"verbs": [verb], "apiGroups": [group], "resources": [plural], "resourceNames": names}]);
            assert_eq!(access.is_allowed_by(&rules), expected, "{rules}");
        }
    }
}
