//! Converts one object with the answers of the cluster, and notes what else has to be asked.

use serde_json::Value;

use super::Converter;
use crate::{
    api::ConvertedTree,
    convert::{
        failure::{Cause, Failure},
        flux, marks,
        name::ObjectName,
        need::{Answer, Need},
        object::{Converted, convert},
        stored_source::own_remote,
    },
};

impl<'a> Converter<'a> {
    fn ask(&mut self, need: Need) -> Option<&'a Result<Answer, String>> {
        let answer = self.answers.get(&need);
        self.result.needs.insert(need);
        answer
    }

    pub(super) fn convert_child(&mut self, object: &Value, tree: &ConvertedTree) -> Result<Converted, Failure> {
        if marks::is_never_applied(object) {
            let why =
                "with `reconcile: disabled` or `ssa: Ignore` Flux would not apply it; use spec.suspend, or remove it";
            return Err(Failure::new("metadata", why));
        }
        let mut tree = tree.clone();
        let name = ObjectName::of(object, self.default_namespace());
        for other in flux::awaited_objects(object, &name) {
            let context = self.context(&tree);
            let namespaces = context.possible_namespaces(&other, &name, &context.place_of(object, &name));
            if let Some(namespace) = self.find_config(&other.config_name(), &namespaces) {
                tree.configs.insert(other.path(), format!("{namespace}/{}", other.config_name()));
            }
        }
        let mut converted = self.convert(object, &tree)?;
        if marks::has_flux_mark(object, "ssa", "IfNotPresent") {
            converted.warnings.push("its config follows every edit, in spite of `ssa: IfNotPresent`".to_owned());
        }
        Ok(converted)
    }

    /// Returns the namespace that has the config, if that is not the first, which is the usual one.
    fn find_config<'b>(&mut self, name: &str, namespaces: &'b [String]) -> Option<&'b String> {
        let (usual, others) = namespaces.split_first().filter(|(_, others)| !others.is_empty())?;
        let mut exists = |namespace: &String| {
            let answer = self.ask(Need::Config { namespace: namespace.clone(), name: name.to_owned() });
            answer.map(|answer| answer.as_ref().is_ok_and(|answer| !answer.value.is_null()))
        };
        if exists(usual)? {
            return None;
        }
        // All are asked in one round.
        let found: Vec<_> = others.iter().filter(|namespace| exists(namespace) == Some(true)).collect();
        found.first().copied()
    }

    /// Converts the object with whatever sources it turns out to need.
    pub(super) fn convert(&mut self, object: &Value, tree: &ConvertedTree) -> Result<Converted, Failure> {
        let converted = loop {
            let failure = match convert(object, &self.context(tree)) {
                Ok(converted) => break converted,
                Err(failure) => failure,
            };
            let Cause::MissingSource(name) = &failure.cause else { return Err(failure) };
            match self.ask(Need::Source(name.clone())) {
                Some(Err(why)) => return Err(Failure::new(failure.field, format!("cannot read {name}: {why}"))),
                Some(Ok(Answer { value: found, .. })) if !found.is_null() && !self.sources.contains_key(name) => {
                    self.sources.insert(name.clone(), found.clone());
                }
                Some(Ok(_)) if !self.sources.contains_key(name) => {
                    let mut own = self.spec.resources_from.iter().filter(|source| source.convert);
                    let Some(own) = own.find_map(|source| own_remote(source, &self.id.namespace, name)) else {
                        return Err(failure);
                    };
                    self.sources.insert(name.clone(), own);
                }
                _ => return Err(failure),
            }
        };
        let namespace = converted.manifest["metadata"]["namespace"].as_str().unwrap_or_default();
        let account = converted.manifest["spec"]["serviceAccountName"].as_str();
        if namespace == &*self.id.namespace && account == self.spec.service_account_name.as_deref() {
            return Ok(converted);
        }
        let need = Need::Account { namespace: namespace.to_owned(), name: account.unwrap_or_default().to_owned() };
        let why = match self.ask(need) {
            Some(Ok(_)) => return Ok(converted),
            Some(Err(why)) => why,
            None => "that has not been checked",
        };
        Err(Failure::new("spec.serviceAccountName", format!("its parent must be allowed to impersonate it: {why}")))
    }
}
