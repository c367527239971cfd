//! The sources that Flux's objects refer to, as entries of `resourcesFrom`.

use serde_json::{Value, json};

use super::{common::Object, tables};
use crate::convert::{
    failure::{Cause, Failure},
    field::{Field, compact, extend},
    name::ObjectName,
    stored_source::{OWN_REMOTE, refuse_if_secret},
};

const LAYER_TYPES: [&str; 4] = [
    "application/vnd.cncf.flux.content.v1.tar+gzip",
    "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
    "application/vnd.oci.image.layer.v1.tar+gzip",
    "application/vnd.docker.image.rootfs.diff.tar.gzip",
];

/// A source object that has been found.
pub struct Found<'a> {
    pub name: ObjectName,
    pub(super) spec: Field<'a>,
    /// This is set in place of the spec, if the parent's remote stands for the source.
    own_remote: Field<'a>,
}

/// An entry of `resourcesFrom`.
pub struct Remote {
    pub entry: Value,
    pub is_suspended: bool,
}

/// Returns the names by which other objects refer to this source.
pub fn provided_by(source: &Value, name: &ObjectName) -> Vec<ObjectName> {
    if name.kind != "ArtifactGenerator" {
        return vec![name.clone()];
    }
    let artifacts = source["spec"]["artifacts"].as_array().into_iter().flatten();
    let names = artifacts.filter_map(|artifact| artifact["name"].as_str());
    names.map(|it| ObjectName::new("ExternalArtifact", &name.namespace, it)).filter(ObjectName::is_valid).collect()
}

/// Follows a reference to a source of one of these kinds. `namespace` is that of the object that has the reference.
pub(super) fn find<'a>(
    object: &Object<'a>,
    reference: &Field,
    namespace: &str,
    kinds: &[&'static str],
) -> Result<Found<'a>, Failure> {
    let kind = reference.at("kind");
    kind.required()?;
    let namespace = reference.at("namespace").text()?.unwrap_or(namespace);
    let name = ObjectName::new(kind.one_of(kinds)?, namespace, reference.at("name").required()?);
    if !name.is_valid() {
        return Err(reference.refuse("its name or its namespace is not valid"));
    }
    let sources = object.context.sources;
    let generator = || {
        let generators = sources.range(ObjectName::new("ArtifactGenerator", namespace, "")..);
        let mut generators = generators.take_while(|(other, _)| other.kind == "ArtifactGenerator");
        generators.find(|(other, source)| provided_by(source, other).contains(&name)).map(|(_, source)| source)
    };
    match generator().or_else(|| sources.get(&name)) {
        Some(source) => {
            refuse_if_secret(source).map_err(|failure| failure.of_source(&name))?;
            let own_remote = Field { value: &source[OWN_REMOTE], path: OWN_REMOTE.to_owned() };
            Ok(Found { spec: Field::spec_of(source), own_remote, name })
        }
        None => Err(Failure { field: reference.path.clone(), cause: Cause::MissingSource(name) }),
    }
}

impl Found<'_> {
    /// Returns the entry for a path in a GitRepository, an OCIRepository or an ExternalArtifact.
    pub fn files(&self, object: &Object, path: Option<&str>) -> Result<Remote, Failure> {
        let remote = || {
            let settings = if self.own_remote.is_set() { &self.own_remote } else { &self.spec };
            let mut entry = match self.name.kind.as_str() {
                _ if self.own_remote.is_set() => self.parents_remote(object)?,
                "ExternalArtifact" => return self.artifact(object, path.unwrap_or_default()),
                "GitRepository" => self.git(object, path.unwrap_or_default())?,
                _ => self.oci(object)?,
            };
            let read_as = compact(json!({"tool": "Flux", "ignore": settings.at("ignore").text()?}));
            extend(&mut entry, json!({"path": path, "interval": settings.at("interval").text()?, "readAs": read_as}));
            Ok(Remote { entry, is_suspended: self.spec.at("suspend").flag()? })
        };
        remote().map_err(|failure| failure.of_source(&self.name))
    }

    /// Returns the entry for a chart in a HelmRepository.
    pub fn chart(&self, object: &Object, name: &str, version: Option<&str>) -> Result<Remote, Failure> {
        let entry = || {
            tables::HELM_REPOSITORY.check(self.spec.value, "spec")?;
            self.refuse_provider()?;
            let version = version.filter(|version| *version != "*");
            let chart =
                compact(json!({"repository": self.spec.at("url").required()?, "name": name, "version": version}));
            Ok(compact(json!({"chart": chart, "secretRef": self.credential(object)?})))
        };
        let entry = entry().map_err(|failure: Failure| failure.of_source(&self.name))?;
        Ok(Remote { entry, is_suspended: false })
    }

    fn parents_remote(&self, object: &Object) -> Result<Value, Failure> {
        let secret = |field: &str| {
            let secret = self.own_remote.at(field);
            secret.at("namespace").text()?.map(|namespace| object.input(namespace, &secret.at("name"))).transpose()
        };
        Ok(compact(json!({
            "git": self.own_remote.value["git"],
            "oci": self.own_remote.value["oci"],
            "secretRef": secret("secretRef")?,
            "verify": secret("signers")?.map(|secret| json!({"secretRef": secret})),
        })))
    }

    fn git(&self, object: &Object, path: &str) -> Result<Value, Failure> {
        tables::GIT_REPOSITORY.check(self.spec.value, "spec")?;
        self.refuse_provider()?;
        // Flux would read only some of the path's files.
        let sparse = self.spec.at("sparseCheckout");
        let folder = |path: &str| format!("{}/", path.trim_start_matches("./").trim_matches('/'));
        let folders = sparse.each(Field::required)?;
        if !folders.is_empty() && !folders.iter().any(|sparse| folder(path).starts_with(&folder(sparse))) {
            return Err(sparse.refuse("the path must be within one of the folders"));
        }
        let fields =
            [("commit", "commit"), ("name", "revision"), ("semver", "semver"), ("tag", "tag"), ("branch", "branch")];
        let (field, value) = self.first_ref(&fields)?.unwrap_or(("branch", "master"));
        let verify = self.spec.at("verify");
        verify.at("mode").one_of(&["HEAD", "head", "Tag"])?;
        Ok(compact(json!({
            "git": {"url": self.spec.at("url").required()?, field: value},
            "secretRef": self.credential(object)?,
            "verify": verification(object, &self.name.namespace, &verify)?,
        })))
    }

    fn oci(&self, object: &Object) -> Result<Value, Failure> {
        tables::OCI_REPOSITORY.check(self.spec.value, "spec")?;
        self.refuse_provider()?;
        self.spec.at("layerSelector.mediaType").one_of(&LAYER_TYPES)?;
        let fields = [("digest", "digest"), ("semver", "semver"), ("tag", "tag")];
        let (field, value) = self.first_ref(&fields)?.unwrap_or(("tag", "latest"));
        Ok(compact(json!({
            "oci": {"url": self.spec.at("url").required()?, field: value},
            "secretRef": self.credential(object)?,
            "verify": verification(object, &self.name.namespace, &self.spec.at("verify"))?,
        })))
    }

    /// Takes the fields of `ref` in the order of their precedence, each with its name in a config.
    fn first_ref(&self, fields: &[(&str, &'static str)]) -> Result<Option<(&'static str, &str)>, Failure> {
        for (theirs, ours) in fields {
            if let Some(value) = self.spec.at("ref").at(theirs).text()? {
                return Ok(Some((ours, value)));
            }
        }
        Ok(None)
    }

    fn refuse_provider(&self) -> Result<(), Failure> {
        let provider = self.spec.at("provider");
        provider
            .one_of(&["generic"])
            .map(drop)
            .map_err(|_| provider.refuse("a cloud identity is not supported; use secretRef"))
    }

    /// A config has one Secret for both the credential and `ca.crt`.
    fn credential(&self, object: &Object) -> Result<Value, Failure> {
        let (login, certificates) = (self.spec.at("secretRef.name"), self.spec.at("certSecretRef.name"));
        match (login.text()?, certificates.text()?) {
            (Some(one), Some(other)) if one != other => {
                Err(certificates.refuse("a source takes one Secret; put ca.crt into that of secretRef"))
            }
            (Some(_), _) => object.input(&self.name.namespace, &login),
            (None, Some(_)) => object.input(&self.name.namespace, &certificates),
            (None, None) => Ok(Value::Null),
        }
    }

    /// An artifact that only copies folders of one source, and keeps them as they lie to each other, is that source.
    fn artifact(&self, object: &Object, path: &str) -> Result<Remote, Failure> {
        tables::ARTIFACT_GENERATOR.check(self.spec.value, "spec")?;
        let artifacts = self.spec.at("artifacts");
        let artifact = artifacts.items()?.into_iter().find(|it| it.value["name"] == self.name.name);
        let copies = artifact.ok_or_else(|| artifacts.refuse("none has this name"))?.at("copy");
        let path = path.trim_start_matches("./").trim_matches('/');
        let mut origin = None;
        let mut has_path = false;
        for copy in copies.items()? {
            let (from, to) = (copy.at("from").required()?, copy.at("to").required()?);
            let folders = from.strip_suffix("**").zip(to.strip_prefix("@artifact/").filter(|_| to.ends_with('/')));
            let root = folders.and_then(|(from, to)| from.strip_suffix(to)).filter(|root| root.ends_with('/'));
            if root.is_none_or(|root| root.contains(['*', '?', '[', '{']) || *origin.get_or_insert(root) != root) {
                return Err(
                    copy.refuse("only folders of one source can be copied, each to the same place below one root")
                );
            }
            has_path |= folders.is_some_and(|(_, to)| format!("{path}/").starts_with(to));
        }
        let origin = origin.filter(|_| has_path).and_then(|origin| origin.strip_prefix('@')?.split_once('/'));
        let (alias, root) = origin.ok_or_else(|| copies.refuse("the path must be within one of the folders"))?;
        let sources = self.spec.at("sources");
        let source = sources.items()?.into_iter().find(|source| source.value["alias"] == alias);
        let source = source.ok_or_else(|| sources.refuse("none has the alias that the artifact copies from"))?;
        let source = find(object, &source, &self.name.namespace, &["GitRepository", "OCIRepository"])?;
        source.files(object, Some(&format!("{root}{path}")))
    }
}

pub(super) fn verification(object: &Object, namespace: &str, verify: &Field) -> Result<Value, Failure> {
    if !verify.is_set() {
        return Ok(Value::Null);
    }
    verify.at("provider").one_of(&["cosign"])?;
    if !verify.at("secretRef").is_set() {
        return Err(verify.refuse("a keyless signature cannot be verified; name a Secret with public keys"));
    }
    Ok(json!({"secretRef": object.input(namespace, &verify.at("secretRef.name"))?}))
}
