//! An Application's sources, as entries of `resourcesFrom`.

use serde_json::{Value, json};

use super::{tables, variables::Variables};
use crate::{
    api::KustomizeImage,
    convert::{
        context::Context,
        failure::Failure,
        field::{Field, compact, extend, set_values},
        name::ObjectName,
    },
};

pub struct Sources<'a> {
    spec: &'a Field<'a>,
    all: Vec<Field<'a>>,
    name: &'a ObjectName,
    context: &'a Context<'a>,
}

/// Returns each `ref` of a Git repository, with the fields by which a values file names that repository.
pub fn references(application: &Value, context: &Context) -> Result<Vec<(String, Value)>, Failure> {
    let (spec, name) = (&Field::spec_of(application), &ObjectName::of(application, context.default_namespace));
    let sources = Sources::new(spec, name, context)?;
    let mut references = Vec::new();
    for source in &sources.all {
        let (name, remote) = (source.at("ref").text()?, sources.remote(source)?);
        references.extend(name.filter(|_| remote["git"].is_object()).map(|name| (name.to_owned(), remote)));
    }
    Ok(references)
}

impl<'a> Sources<'a> {
    pub(super) fn new(spec: &'a Field<'a>, name: &'a ObjectName, context: &'a Context<'a>) -> Result<Self, Failure> {
        let mut all = spec.at("sources").items()?;
        if all.is_empty() {
            all.push(spec.at("source"));
        }
        for source in &all {
            tables::SOURCE.check(source.value, &source.path)?;
        }
        Ok(Self { spec, all, name, context })
    }

    pub fn entries(&self) -> Result<Vec<Value>, Failure> {
        let mut entries = Vec::new();
        for source in &self.all {
            let has_content = source.at("path").text()?.or(source.at("chart").text()?).is_some();
            if has_content || source.at("ref").text()?.is_none() {
                entries.push(self.entry(source)?);
            }
        }
        if entries.is_empty() { Err(self.spec.at("sources").refuse("none has a path or a chart")) } else { Ok(entries) }
    }

    fn entry(&self, source: &Field) -> Result<Value, Failure> {
        let variables = &Variables::new(self.spec, source, self.name)?;
        let mut entry = self.remote(source)?;
        if entry["chart"].is_null() {
            extend(&mut entry, json!({"path": source.at("path").text()?}));
        }
        entry["readAs"] = json!({"tool": "ArgoCD", "application": self.name.name});
        let directory = source.at("directory");
        let directory = compact(json!({
            "recurse": directory.at("recurse").flag()?,
            "include": Vec::from_iter(directory.at("include").text()?),
            "exclude": Vec::from_iter(directory.at("exclude").text()?),
        }));
        extend(
            &mut entry,
            json!({"directory": directory, "kustomize": kustomize(&source.at("kustomize"), variables)?}),
        );
        if source.at("helm").is_set() {
            let helm = self.helm(&source.at("helm"), variables)?;
            // Argo CD drops the settings of a tool if they are empty.
            if helm != json!({}) || (entry["kustomize"].is_null() && entry["directory"].is_null()) {
                entry["helm"] = helm;
            }
        }
        if ["helm", "kustomize", "directory"].iter().filter(|tool| !entry[**tool].is_null()).count() > 1 {
            return Err(source.refuse("it may have only one of helm, kustomize and directory"));
        }
        Ok(entry)
    }

    fn remote(&self, source: &Field) -> Result<Value, Failure> {
        let url = source.at("repoURL").required()?;
        let revision = source.at("targetRevision").text()?.filter(|revision| *revision != "HEAD");
        let is_artifact = url.starts_with("oci://");
        let mut entry = match source.at("chart").text()? {
            Some(chart) if !(is_artifact && url.rsplit('/').next() == Some(chart)) => {
                // Argo CD writes a registry of charts with no scheme.
                let scheme = if url.contains("://") || url.starts_with("${{") { "" } else { "oci://" };
                let version = revision.filter(|version| *version != "*");
                json!({"chart": compact(json!({"repository": format!("{scheme}{url}"), "name": chart, "version": version}))})
            }
            _ if is_artifact => {
                let field = match revision.unwrap_or_default() {
                    digest if digest.starts_with("sha256:") => "digest",
                    range if range.contains(['*', '^', '~', '<', '>']) || range.ends_with(".x") => "semver",
                    _ => "tag",
                };
                json!({"oci": compact(json!({"url": url, field: revision}))})
            }
            _ => {
                let is_hash =
                    |text: &str| matches!(text.len(), 40 | 64) && text.bytes().all(|it| it.is_ascii_hexdigit());
                let field = if revision.is_some_and(is_hash) { "commit" } else { "revision" };
                json!({"git": compact(json!({"url": url, field: revision}))})
            }
        };
        extend(&mut entry, json!({"secretRef": self.context.credential(url)}));
        Ok(entry)
    }

    fn helm(&self, helm: &Field, variables: &Variables) -> Result<Value, Failure> {
        let is_optional = helm.at("ignoreMissingValueFiles").flag()?;
        let mut from = helm.at("valueFiles").each(|file| self.values_file(file, is_optional, variables))?;
        let object = helm.at("valuesObject");
        if !object.is_set() {
            from.extend(helm.at("values").text()?.map(|text| json!({"text": text})));
        }
        let parameters = helm.at("parameters").each(|parameter| {
            let (name, value) = (parameter.at("name").required()?, variables.expand(&parameter.at("value"))?);
            let mut converted = compact(json!({"name": name, "forceString": parameter.at("forceString").flag()?}));
            converted["value"] = value.into();
            Ok(converted)
        })?;
        let mut converted = compact(json!({
            "releaseName": helm.at("releaseName").text()?,
            "namespace": helm.at("namespace").text()?,
            "valuesFrom": from,
            "parameters": parameters,
            "skipCrds": helm.at("skipCrds").flag()?,
            "chart": compact(json!({"skipSchemaValidation": helm.at("skipSchemaValidation").flag()?})),
        }));
        if object.value.as_str().is_some_and(|text| text.starts_with("${{")) {
            converted["values"] = object.value.clone();
        } else {
            set_values(&mut converted, &object)?;
        }
        Ok(converted)
    }

    fn values_file(&self, file: &Field, is_optional: bool, variables: &Variables) -> Result<Value, Failure> {
        let text = file.required()?;
        let reference = text.strip_prefix('$').and_then(|rest| rest.split_once('/'));
        let referenced =
            reference.and_then(|(name, path)| Some((self.all.iter().find(|it| it.value["ref"] == name)?, path)));
        let (mut entry, path) = match referenced {
            Some((source, path)) => (self.remote(source)?, path),
            None if reference.is_some_and(|(name, _)| !name.starts_with('{') && !name.starts_with("ARGOCD_")) => {
                return Err(file.refuse("no source has this ref"));
            }
            None => (json!({}), text),
        };
        if referenced.is_some() && entry["git"].is_null() {
            return Err(file.refuse("the source of this ref must be a Git repository"));
        }
        let path = variables.expand(&Field { value: &path.into(), path: file.path.clone() })?;
        if path.contains("://") {
            return Err(file.refuse("a URL is not supported; add its repository as a source with a `ref`"));
        }
        extend(&mut entry, json!({"file": path, "optional": is_optional}));
        Ok(entry)
    }
}

fn kustomize(kustomize: &Field, variables: &Variables) -> Result<Value, Failure> {
    let expand = |field: &Field| variables.expand(field);
    let pairs = kustomize.at("commonLabels").text_map(expand)?;
    let labels = json!({
        "includeSelectors": !kustomize.at("labelWithoutSelector").flag()?,
        "includeTemplates": kustomize.at("labelIncludeTemplates").flag()?,
        "pairs": pairs,
    });
    let labels = Some(compact(labels)).filter(|labels| !labels["pairs"].is_null());
    let annotations = kustomize.at("commonAnnotations");
    let expands_annotations = kustomize.at("commonAnnotationsEnvsubst").flag()?;
    let replicas = kustomize.at("replicas").each(|entry| {
        let count = entry.at("count");
        let number = count.value.as_u64().or_else(|| count.value.as_str()?.parse().ok());
        Ok(json!({"name": entry.at("name").required()?, "count": number.ok_or_else(|| count.refuse("expected a number"))?}))
    })?;
    let patches = kustomize.at("patches").each(|entry| {
        let target = compact(entry.at("target").value.clone());
        Ok(compact(
            json!({"patch": entry.at("patch").required()?, "target": target, "options": entry.at("options").value}),
        ))
    })?;
    Ok(compact(json!({
        "namespace": kustomize.at("namespace").text()?,
        "namePrefix": kustomize.at("namePrefix").text()?,
        "nameSuffix": kustomize.at("nameSuffix").text()?,
        "images": kustomize.at("images").each(|image| Ok(KustomizeImage::of_argument(&expand(image)?)))?,
        "commonLabels": labels,
        "commonAnnotations": if expands_annotations { annotations.text_map(expand)? } else { annotations.texts()? },
        "replicas": replicas,
        "patches": patches,
        "components": kustomize.at("components").each(Field::required)?,
        "ignoreMissingComponents": kustomize.at("ignoreMissingComponents").flag()?,
    })))
}
