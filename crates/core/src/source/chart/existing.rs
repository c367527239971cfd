//! The objects that a release had before it had a [state](crate::model::chart::ChartState) here.

use serde_json::Value;

use super::{
    earlier::{AppliedObjects, Earlier},
    fields::name_of,
    ports::ChartPorts,
    recovery::Existing,
    runner::{Run, Runner},
};
use crate::{
    compare::quirks,
    manifest::CompactDocument,
    model::{
        Error,
        chart::{Lookup, ObjectName},
    },
    plan::Intent,
};

pub(super) struct ExistingObjects {
    /// What was declared for them: by Helm's release, or by the config's last good content.
    manifests: Vec<(ObjectName, Value)>,
    applied: AppliedObjects,
}

impl ExistingObjects {
    pub fn new(manifests: impl IntoIterator<Item = Value>, namespace: &str, earlier: &Earlier) -> Self {
        let named = |mut manifest: Value| {
            // One that can't be normalized is compared as it is.
            let _ = quirks::normalize(&mut manifest);
            (name_of(&manifest, namespace), manifest)
        };
        Self { manifests: manifests.into_iter().map(named).collect(), applied: earlier.applied() }
    }

    pub fn of_last_content(earlier: &Earlier, namespace: &str) -> Result<Self, Error> {
        let mut manifests = Vec::new();
        for object in earlier.content.iter().flat_map(|content| &content.desired.objects) {
            if let Intent::Apply(json) = &object.intent {
                let mut manifest =
                    json.parse().map_err(|_| Error::invalid(format!("{} is nested too deeply", object.key)))?;
                manifest["metadata"]["namespace"] = (*object.key.namespace).into();
                manifests.push(manifest);
            }
        }
        Ok(Self::new(manifests, namespace, earlier))
    }

    pub fn names(&self) -> impl Iterator<Item = &ObjectName> {
        self.manifests.iter().map(|(name, _)| name)
    }

    /// Returns what was declared for the object that is `manifest` in this render. A random name matches one that has the
    /// same stem and length.
    pub fn declared(&self, object: &ObjectName, manifest: &Value) -> Option<&Value> {
        let length = manifest["metadata"]["name"].as_str().map_or(0, str::len);
        let is_it = |name: &ObjectName| match object.stem() {
            None => name == object,
            Some(stem) => {
                (&name.group, &name.kind, &name.namespace) == (&object.group, &object.kind, &object.namespace)
                    && name.name.starts_with(stem)
                    && name.name.len() == length
            }
        };
        let hook = |manifest: &Value| manifest["metadata"]["annotations"]["helm.sh/hook"].clone();
        let mut found = self.manifests.iter().filter(|(name, _)| is_it(name)).map(|(_, manifest)| manifest);
        found.clone().find(|other| hook(other) == hook(manifest)).or_else(|| found.next())
    }

    /// Returns these objects as they are, each given with its position in the run. What the config has written counts as
    /// it was declared, so that a hand edit does not. Any other counts as it is in the cluster.
    pub async fn read<'a, P: ChartPorts>(
        &self,
        runner: &mut Runner<'_, P>,
        run: &Run,
        objects: impl Iterator<Item = (usize, &'a ObjectName)>,
    ) -> Result<Existing, Error> {
        let mut existing = Existing::new();
        for (position, object) in objects.collect::<Vec<_>>() {
            let Some(manifest) = run.manifests.get(position).map(CompactDocument::normalized) else { continue };
            if existing.contains_key(object) {
                continue;
            }
            let declared = self.declared(object, &manifest);
            let name = if object.stem().is_some() {
                declared.and_then(|it| it["metadata"]["name"].as_str())
            } else {
                Some(&*object.name)
            };
            let mut found = declared.filter(|_| self.applied.contains(object)).cloned();
            if found.is_none()
                && let Some(name) = name.filter(|name| !name.is_empty())
            {
                found = live(runner, &manifest, object, name).await?;
            }
            existing.extend(found.or(declared.cloned()).map(|found| (object.clone(), found)));
        }
        Ok(existing)
    }
}

/// Reads the object that has this manifest's kind, and this name.
pub(super) async fn live<P: ChartPorts>(
    runner: &mut Runner<'_, P>,
    manifest: &Value,
    object: &ObjectName,
    name: &str,
) -> Result<Option<Value>, Error> {
    let lookup = Lookup {
        api_version: manifest["apiVersion"].as_str().unwrap_or_default().to_owned(),
        kind: object.kind.clone(),
        namespace: object.namespace.clone(),
        name: name.to_owned(),
    };
    let found = runner.read(&lookup).await.map_err(|error| error.context(format!("the chart's {}", object.kind)))?;
    let parse =
        |json: &crate::api::Json| json.parse().map_err(|_| Error::invalid(format!("{object} is nested too deeply")));
    found.first().map(parse).transpose()
}
