//! Converts the template of an ApplicationSet to that of a set.

use serde_json::{Value, json};

use super::{
    branch::Branch,
    cel::Condition,
    choices::{Destination, complete_sources, repeat},
    generators::is_blank,
    parameters::Parameters,
    patch,
    placeholders::Placeholders,
    template::Engine,
};
use crate::{
    api::names::{CONVERTED_FROM, PRUNE},
    convert::{application, context::Context, failure::Failure, name::ObjectName},
};

const PATCH: &str = "spec.templatePatch";
const MAX_BRANCHES: usize = 128;

pub struct Converter<'a> {
    /// The spec of the ApplicationSet.
    pub set: &'a Value,
    pub name: &'a ObjectName,
    pub context: &'a Context<'a>,
    pub warnings: &'a mut Vec<String>,
    pub held: Placeholders,
}

/// What one template is converted with.
pub struct Input<'a> {
    /// A generator's own template, which overrides the set's.
    pub overrides: &'a Value,
    pub parameters: &'a Parameters,
    /// The generators of the set, whose variables the parameters read.
    pub generators: &'a [Value],
}

impl Converter<'_> {
    /// Returns the `metadata` and the `spec` of the config, with placeholders.
    pub fn config(&mut self, input: &Input) -> Result<Value, Failure> {
        self.branches(input, Vec::new(), &mut 0)
    }

    /// Converts every branch that agrees with what is assumed, and joins the results.
    fn branches(&mut self, input: &Input, assumed: Vec<(String, bool)>, count: &mut usize) -> Result<Value, Failure> {
        *count += 1;
        if *count > MAX_BRANCHES {
            return Err(Failure::new(PATCH, format!("its conditions can turn out in more than {MAX_BRANCHES} ways")));
        }
        let known = assumed.len();
        let mut branch = Branch { assumed, loops: Vec::new() };
        let mut config = self.on_branch(input, &mut branch)?;
        for (index, (cel, _)) in branch.assumed.iter().enumerate().skip(known).rev() {
            let mut other = branch.assumed[..index].to_vec();
            other.push((cel.clone(), false));
            let otherwise = self.branches(input, other, count)?;
            config = self.held.either(&Condition::When(cel.clone()), &config, &otherwise);
        }
        Ok(config)
    }

    fn on_branch(&mut self, input: &Input, branch: &mut Branch) -> Result<Value, Failure> {
        let (set, context, engine) = (self.set, self.context, Engine::of(self.set));
        let mut application = self.application(input.overrides)?;
        let held = &mut self.held;
        held.budget.spend(application.to_string().len()).map_err(|why| Failure::new("spec.template", why))?;
        held.put_in(&mut application, "spec.template", engine, input.parameters)?;
        if let Some(text) = set["templatePatch"].as_str() {
            let patched = patch::apply(&mut application, text, engine, input.parameters, held, branch);
            patched.map_err(|why| Failure::new(PATCH, why))?;
        }
        // A rolling sync is started by the ApplicationSet, whatever the template says.
        if set["strategy"]["type"] == "RollingSync" {
            overlay(&mut application, &json!({"spec": {"syncPolicy": {"automated": {"enabled": true}}}}));
        }
        application["kind"] = "Application".into();
        application["metadata"]["namespace"] = self.name.namespace.as_str().into();

        let destination = Destination::take(&mut application["spec"]["destination"], held, input.generators, context);
        let in_template = |failure: Failure| Failure { field: format!("spec.template.{}", failure.field), ..failure };
        let mut config = application::spec(&application, context, self.warnings).map_err(in_template)?;
        if let Some(destination) = destination {
            destination.put_into(&mut config, held);
        }
        let references = application::references(&application, context).map_err(in_template)?;
        complete_sources(&mut config, &references, held, context);
        repeat(&mut config, &branch.loops, held);

        let name = application["metadata"]["name"].as_str();
        let name = name.ok_or_else(|| Failure::new("spec.template.metadata.name", "it is missing"))?;
        let origin = format!("Application/{}/{name}", self.name.namespace);
        let mut metadata = json!({"name": name, "annotations": {CONVERTED_FROM: origin}});
        if !is_blank(&application["metadata"]["labels"]) {
            metadata["labels"] = application["metadata"]["labels"].take();
        }
        if set["syncPolicy"]["applicationsSync"] == "create-update" {
            metadata["annotations"][PRUNE] = "keep".into();
        }
        Ok(json!({"metadata": metadata, "spec": config}))
    }

    /// Returns the template as Argo CD completes it.
    fn application(&self, overrides: &Value) -> Result<Value, Failure> {
        let mut application = self.set["template"].clone();
        overlay(&mut application, overrides);
        if !application["metadata"].is_object() || !application["spec"]["destination"].is_object() {
            return Err(Failure::new("spec.template", "it needs `metadata` and `spec.destination`"));
        }
        let preserves = self.set["syncPolicy"]["preserveResourcesOnDeletion"] == true;
        if is_blank(&application["metadata"]["finalizers"]) && !preserves {
            application["metadata"]["finalizers"] = json!(["resources-finalizer.argocd.argoproj.io"]);
        }
        Ok(application)
    }
}

/// Sets each field that is not blank in `over`.
fn overlay(base: &mut Value, over: &Value) {
    match (base, over) {
        _ if is_blank(over) => {}
        (Value::Object(base), Value::Object(over)) => {
            for (name, value) in over.iter().filter(|(_, value)| !is_blank(value)) {
                overlay(base.entry(name).or_insert(Value::Null), value);
            }
        }
        (base, _) => *base = over.clone(),
    }
}
