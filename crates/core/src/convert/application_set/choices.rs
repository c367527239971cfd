//! What the conversion of an Application decides by a value that a template gives only later: the cluster, the kind of a
//! chart's repository, the credential, the repository of a values file and the parts of an image. Here each becomes an
//! expression that makes the same choice.

use serde_json::{Value, json};

use super::{
    cel::{Condition, Expr},
    generators::items,
    parameters::cluster_entry,
    placeholders::Placeholders,
};
use crate::{
    api::names::ARGO_LOCAL_SERVER as LOCAL_SERVER,
    convert::{application::LOCAL_NAMES, context::Context},
};

/// A cluster that depends on the generators.
pub struct Destination {
    is_local: Condition,
    secret: String,
}

impl Destination {
    /// Points such a destination at the local cluster, so that the rest can be converted.
    pub fn take(
        destination: &mut Value,
        held: &mut Placeholders,
        generators: &[Value],
        context: &Context,
    ) -> Option<Self> {
        let (field, value) = ["server", "name"].into_iter().find_map(|field| {
            let value = held.expression(destination[field].as_str()?);
            value.as_literal().is_none().then_some((field, value))
        })?;
        destination.as_object_mut()?.remove("name");
        destination["server"] = LOCAL_SERVER.into();

        let mut clusters =
            generators.iter().filter(|it| it["clusters"].is_object()).filter_map(|it| it["name"].as_str());
        if let Some(item) = clusters.find(|item| value == Expr::Text(cluster_entry(item, field))) {
            let is_local = format!(r#"{} == "{LOCAL_SERVER}""#, cluster_entry(item, "server"));
            return Some(Self { is_local: Condition::When(is_local), secret: format!("{item}.name") });
        }
        let known = held.constant(&json!(context.tree.clusters));
        let by_default = r#"normalize(given.trimPrefix("https://").trimSuffix(":443").trimSuffix(":6443"))"#;
        let secret =
            format!(r#"[{value}.trimSuffix("/")].map(given, given in {known} ? {known}[given] : {by_default})[0]"#);
        Some(Self { is_local: Condition::When(format!("{secret} in {}", json!(LOCAL_NAMES))), secret })
    }

    pub fn put_into(&self, config: &mut Value, held: &mut Placeholders) {
        let cluster = Expr::Any(format!(r#"{{"secretRef": {{"name": {}}}}}"#, self.secret));
        config["cluster"] = held.hold(self.is_local.choose(Expr::Constant(Value::Null), cluster)).into();
        // What goes to another cluster is for that cluster's own controllers.
        for source in config["resourcesFrom"].as_array_mut().into_iter().flatten() {
            source["convert"] = held.hold(Expr::Any(format!("({})", self.is_local))).into();
            source["tree"] = held.either(&self.is_local, &source["tree"], &Value::Null);
        }
    }
}

/// Completes each source of the config. `references` has the repository of each `ref` of the Application.
pub fn complete_sources(
    config: &mut Value,
    references: &[(String, Value)],
    held: &mut Placeholders,
    context: &Context,
) {
    for source in config["resourcesFrom"].as_array_mut().into_iter().flatten() {
        choose_credential(source, held, context);
        for values in source.pointer_mut("/helm/valuesFrom").and_then(Value::as_array_mut).into_iter().flatten() {
            choose_credential(values, held, context);
            choose_repository(values, references, held, context);
        }
        for image in source.pointer_mut("/kustomize/images").and_then(Value::as_array_mut).into_iter().flatten() {
            split_image(image, held);
        }
        // Argo CD writes a registry of charts with no scheme.
        if let Some(Value::String(url)) =
            source.pointer_mut("/chart/repository").filter(|url| url.as_str().is_some_and(|it| !it.contains("://")))
        {
            let given = held.expression(url);
            let has_scheme = Condition::When(format!(r#"{given}.contains("://")"#));
            *url = held.hold(has_scheme.choose(Expr::literal(""), Expr::literal("oci://"))) + url;
        }
    }
}

fn choose_credential(remote: &mut Value, held: &mut Placeholders, context: &Context) {
    let url = ["/git/url", "/chart/repository", "/oci/url"].iter().find_map(|field| remote.pointer(field)?.as_str());
    let url = url.map(|url| held.expression(url)).filter(|url| url.as_literal().is_none());
    let (Some(url), false) = (url, context.tree.credentials.is_empty()) else { return };
    let mut credentials: Vec<_> = context.tree.credentials.iter().collect();
    credentials.sort_by_key(|(prefix, _)| std::cmp::Reverse(prefix.len()));
    let normal = |prefix: &str| prefix.trim_end_matches('/').trim_end_matches(".git").to_lowercase() + "/";
    let logins = credentials.iter().map(|(prefix, secret)| json!({"prefix": normal(prefix), "secret": secret}));
    let logins = held.constant(&logins.collect());
    let covers = format!(r#"({url}.lowerAscii().trimSuffix("/").trimSuffix(".git") + "/").startsWith(login.prefix)"#);
    let chosen = format!("({logins}.filter(login, {covers}).map(login, login.secret) + [null])[0]");
    remote["secretRef"] = held.hold(Expr::Any(chosen)).into();
}

/// A values file that begins with a parameter may turn out to begin with `$ref/`.
fn choose_repository(values: &mut Value, references: &[(String, Value)], held: &mut Placeholders, context: &Context) {
    let file = values["file"].as_str().filter(|file| file.starts_with("${{") && values["git"].is_null());
    let Some(file) = file.map(|file| held.expression(file)) else { return };
    let optional = values["optional"] == true;
    for (name, remote) in references {
        let (mut referenced, prefix) = (remote.clone(), Value::from(format!("${name}/")));
        choose_credential(&mut referenced, held, context);
        referenced["file"] = held.hold(Expr::Text(format!("{file}.trimPrefix({prefix})"))).into();
        if optional {
            referenced["optional"] = true.into();
        }
        *values = held.either(&Condition::When(format!("{file}.startsWith({prefix})")), &referenced, values);
    }
}

/// An image that ends in a parameter may turn out to have a tag or a digest. One that is all a parameter may have `OLD=`.
fn split_image(image: &mut Value, held: &mut Placeholders) {
    let has_version = !image["newTag"].is_null() || !image["digest"].is_null();
    let Some(given) = image["newName"].as_str().filter(|name| name.ends_with("}}") && !has_version) else { return };
    let is_whole = image["name"] == given;
    let given = held.expression(given);
    let last = |of: &str, separator: &str| format!(r#"{of}.split("{separator}")[size({of}.split("{separator}")) - 1]"#);
    let tagged = r#"image.split("@")[0]"#;
    let (has_tag, tag) = (format!(r#"{tagged}.matches(":[^/]*$")"#), last(tagged, ":"));
    let name = format!(r#"({has_tag} ? {tagged}.trimSuffix(":" + {tag}) : {tagged})"#);
    let mut parts = vec![
        ("newTag", format!("{has_tag} ? {tag} : null")),
        ("digest", r#"image.contains("@") ? image.split("@")[1] : null"#.to_owned()),
    ];
    parts.extend(is_whole.then(|| ("name", format!(r#"given.contains("=") ? given.split("=")[0] : {name}"#))));
    parts.push(("newName", name));
    for (field, cel) in parts {
        let cel = format!("[{given}].map(given, [{}].map(image, {cel})[0])[0]", last("given", "="));
        image[field] = held.hold(Expr::Any(cel)).into();
    }
}

/// Repeats each values file and each parameter that a `range` of the patch has given once.
pub fn repeat(config: &mut Value, loops: &[(String, String)], held: &mut Placeholders) {
    for source in config["resourcesFrom"].as_array_mut().into_iter().flatten() {
        for list in ["/helm/valuesFrom", "/helm/parameters"] {
            let Some(list) = source.pointer_mut(list).filter(|_| !loops.is_empty()) else { continue };
            let mut is_repeated = false;
            let mut pieces = Vec::new();
            for item in items(list) {
                let cel = held.expression_of(item).to_string();
                let own = loops.iter().find(|(each, _)| cel.contains(each.as_str()));
                is_repeated |= own.is_some();
                pieces.push(own.map_or_else(|| format!("[{cel}]"), |(each, all)| format!("{all}.map({each}, {cel})")));
            }
            if is_repeated {
                *list = held.hold(Expr::Any(format!("({})", pieces.join(" + ")))).into();
            }
        }
    }
}
