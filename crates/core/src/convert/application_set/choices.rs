//! What the conversion of an Application decides by a value that a template gives only later: the cluster, the kind of a
//! chart's repository, and the credential. Here each becomes an expression that makes the same choice.

use serde_json::Value;

use super::{
    cel::{Condition, Expr},
    parameters::cluster_entry,
    placeholders::Placeholders,
};
use crate::{
    api::names::{ARGO_LOCAL_NAME as LOCAL_NAME, ARGO_LOCAL_SERVER as LOCAL_SERVER},
    convert::context::Context,
};

/// A cluster that depends on the generators.
pub struct Destination {
    is_local: Condition,
    secret: String,
}

impl Destination {
    /// Points such a destination at the local cluster, so that the rest can be converted.
    pub fn take(destination: &mut Value, held: &Placeholders, generators: &[Value]) -> Option<Self> {
        let (field, value) = ["server", "name"].into_iter().find_map(|field| {
            let value = held.expression(destination[field].as_str()?);
            value.as_literal().is_none().then_some((field, value))
        })?;
        destination.as_object_mut()?.remove("name");
        destination["server"] = LOCAL_SERVER.into();

        let mut clusters =
            generators.iter().filter(|it| it["clusters"].is_object()).filter_map(|it| it["name"].as_str());
        let generated = clusters.find(|item| value == Expr::Text(cluster_entry(item, field)));
        let (is_local, secret) = match (generated, field) {
            (Some(item), _) => {
                (format!(r#"{} == "{LOCAL_SERVER}""#, cluster_entry(item, "server")), format!("{item}.name"))
            }
            (None, "name") => (format!(r#"{value} == "{LOCAL_NAME}""#), value.to_string()),
            (None, _) => (
                format!(r#"{value}.trimSuffix("/") == "{LOCAL_SERVER}""#),
                format!(r#"{value}.split("/")[2].split(":")[0]"#),
            ),
        };
        Some(Self { is_local: Condition::When(is_local), secret })
    }

    pub fn put_into(&self, config: &mut Value, held: &mut Placeholders) {
        let none = || Expr::Constant(Value::Null);
        let cluster = Expr::Any(format!(r#"{{"secretRef": {{"name": {}}}}}"#, self.secret));
        config["cluster"] = held.hold(self.is_local.choose(none(), cluster)).into();
        // What goes to another cluster is for that cluster's own controllers.
        for source in config["resourcesFrom"].as_array_mut().into_iter().flatten() {
            for field in ["convert", "tree"] {
                let value = held.expression_of(&source[field]);
                source[field] = held.hold(self.is_local.choose(value, none())).into();
            }
        }
    }
}

/// Completes each remote in the config whose URL is templated.
pub fn complete_remotes(config: &mut Value, held: &mut Placeholders, context: &Context) {
    for source in config["resourcesFrom"].as_array_mut().into_iter().flatten() {
        choose_credential(source, held, context);
        for values in source.pointer_mut("/helm/valuesFrom").and_then(Value::as_array_mut).into_iter().flatten() {
            choose_credential(values, held, context);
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
    let Some(url) = url.map(|url| held.expression(url)).filter(|url| url.as_literal().is_none()) else { return };
    let mut credentials: Vec<_> = context.tree.credentials.iter().collect();
    credentials.sort_by_key(|(prefix, _)| prefix.len());
    let mut chosen = Expr::Constant(Value::Null);
    for (prefix, secret) in &credentials {
        let prefix = Value::from(prefix.trim_end_matches('/').trim_end_matches(".git").to_lowercase() + "/");
        let covers = format!(r#"({url}.lowerAscii().trimSuffix("/").trimSuffix(".git") + "/").startsWith({prefix})"#);
        chosen = Condition::When(covers).choose(Expr::Constant(serde_json::json!(secret)), chosen);
    }
    if !credentials.is_empty() {
        remote["secretRef"] = held.hold(chosen).into();
    }
}
