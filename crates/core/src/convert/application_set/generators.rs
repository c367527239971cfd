//! Turns one of Argo CD's generators into generators of a set, a filter, and the parameters that they give.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{
    cel::{Budget, Condition, Expr},
    fields::GENERATOR,
    matching::selects,
    parameters::{Key, Parameters},
    paths::{Pattern, matches_path},
    template::Engine,
};
use crate::{api::names::ARGO_SECRET_TYPE, convert::failure::Failure};

/// Argo CD lets a matrix or a merge have others in it, but no deeper.
const MAX_NESTING: usize = 2;

pub struct Translator {
    pub engine: Engine,
    /// The variable that has the items of lists, if this is one of several generators. Each then selects by its filter
    /// alone, since they share the set's generators.
    pub variant: Option<&'static str>,
    pub generators: Vec<Value>,
    pub filter: Condition,
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Returns whether nothing is set. Argo CD writes empty maps and strings for the fields that a user leaves out.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Array(items) => items.is_empty(),
        other => other.is_null() || other == "",
    }
}

/// Returns the generator's kind and its settings.
pub fn settings<'a>(generator: &'a Value, field: &str) -> Result<(&'a str, &'a Value), Failure> {
    GENERATOR.check(generator, field)?;
    let mut kinds =
        generator.as_object().into_iter().flatten().filter(|(kind, it)| *kind != "selector" && !it.is_null());
    match (kinds.next(), kinds.next()) {
        (Some((kind, settings)), None) => Ok((kind, settings)),
        _ => Err(Failure::new(field, "it must have exactly one kind of generator")),
    }
}

/// Returns a list's elements. Without `goTemplate`, the entries of `values` become `values.NAME`.
pub fn elements(list: &Value, engine: Engine) -> Result<Vec<Value>, String> {
    let element = |element: &Value| {
        let mut fields = element.as_object().ok_or("each of its elements must be a map")?.clone();
        if engine == Engine::Fast {
            if let Some(Value::Object(values)) = fields.remove("values") {
                fields.extend(values.into_iter().map(|(name, value)| (format!("values.{name}"), value)));
            }
            if !fields.values().all(Value::is_string) {
                return Err("without `goTemplate`, each value of an element must be a string".to_owned());
            }
        }
        Ok(fields.into())
    };
    items(&list["elements"]).iter().map(element).collect()
}

impl Translator {
    /// `outer` has the parameters of the first generator of a matrix, if this is the second.
    pub fn translate(
        &mut self,
        generator: &Value,
        field: &str,
        outer: &Parameters,
        depth: usize,
    ) -> Result<Parameters, Failure> {
        let (kind, settings) = settings(generator, field)?;
        let place = &format!("{field}.{kind}");
        if depth > 0 && !is_blank(&settings["template"]) {
            return Err(Failure::new(format!("{place}.template"), "only an outermost generator can have a template"));
        }
        let inner = items(&settings["generators"]);
        let inner_field = |index: usize| format!("{place}.generators[{index}]");
        let parameters = match kind {
            "matrix" | "merge" if depth >= MAX_NESTING => return Err(Failure::new(place, "it is nested too deeply")),
            "matrix" => {
                let [first, second] = inner else {
                    return Err(Failure::new(place, "a matrix has exactly two generators"));
                };
                let first = self.translate(first, &inner_field(0), outer, depth + 1)?;
                let second =
                    self.translate(second, &inner_field(1), &outer.clone().before(first.clone()), depth + 1)?;
                first.before(second)
            }
            "merge" => {
                let [base, overrides @ ..] = inner else { return Err(Failure::new(place, "it has no generators")) };
                let count = self.generators.len();
                let base = self.translate(base, &inner_field(0), outer, depth + 1)?;
                let keys: Vec<_> = items(&settings["mergeKeys"]).iter().filter_map(Value::as_str).collect();
                let mut layers = vec![(Condition::Always, base.clone())];
                for (index, generator) in overrides.iter().enumerate() {
                    layers.insert(0, self.merged(generator, &inner_field(index + 1), &base, count, &keys)?);
                }
                Parameters::FirstOf(layers.into())
            }
            _ => {
                // A label that depends on the other generator becomes a part of the filter.
                let mut own_settings = settings.clone();
                let labels = own_settings.pointer_mut("/selector/matchLabels").and_then(Value::as_object_mut);
                let mut templated_labels = Map::new();
                if let Some(labels) = labels {
                    (templated_labels, *labels) =
                        std::mem::take(labels).into_iter().partition(|(_, it)| it.to_string().contains("{{"));
                }
                let mut fields = own_settings.as_object().into_iter().flatten();
                let is_templated = |(name, value): &(&String, &Value)| {
                    !["values", "template", "directories", "files"].contains(&name.as_str())
                        && value.to_string().contains("{{")
                };
                if let (Some((name, _)), false) = (fields.find(is_templated), matches!(outer, Parameters::None)) {
                    return Err(Failure::new(
                        format!("{place}.{name}"),
                        "a generator cannot use the parameters of another here",
                    ));
                }
                let own = self.simple(kind, &own_settings, outer).map_err(|why| Failure::new(place, why))?;
                self.require_labels(&templated_labels, &own, outer).map_err(|why| Failure::new(place, why))?;
                self.with_values(own, settings, place, outer)?
            }
        };
        let selected = selects(&generator["selector"], |name| self.engine.get(&parameters, name));
        self.require(selected.map_err(|why| Failure::new(format!("{field}.selector"), why))?);
        Ok(parameters)
    }

    fn require(&mut self, condition: Condition) {
        self.filter = self.filter.clone().and(condition);
    }

    fn require_labels(
        &mut self,
        labels: &Map<String, Value>,
        cluster: &Parameters,
        outer: &Parameters,
    ) -> Result<(), String> {
        let budget = &mut Budget::default();
        for (name, template) in labels {
            let wanted = Expr::concat(self.engine.translate(template.as_str().unwrap_or_default(), outer, budget)?);
            let label = self.engine.get(cluster, &format!("metadata.labels.{name}"))?;
            self.require(label.is_present.and(label.value.equals(&wanted)));
        }
        Ok(())
    }

    /// Adds a generator to the set, and returns the expression for its item.
    fn add(&mut self, name: &str, mut generator: Value) -> String {
        let taken =
            self.generators.iter().filter(|it| it["name"].as_str().is_some_and(|it| it.starts_with(name))).count();
        let name = if taken == 0 { name.to_owned() } else { format!("{name}{}", taken + 1) };
        let variant = self.variant.filter(|_| generator["list"].is_array());
        generator["name"] = name.as_str().into();
        self.generators.push(generator);
        variant.map_or_else(|| name.clone(), |variant| format!("{variant}.{name}"))
    }

    fn simple(&mut self, kind: &str, settings: &Value, outer: &Parameters) -> Result<Parameters, String> {
        match kind {
            "list" => {
                let elements = elements(settings, self.engine)?;
                Ok(Parameters::Elements {
                    item: self.add("item", json!({"list": elements})),
                    elements: elements.into(),
                })
            }
            "clusters" => {
                let selector = &settings["selector"];
                let is_own = self.variant.is_none() && selector.is_object();
                let mut generator = json!({"clusters": if is_own { selector.clone() } else { json!({}) }});
                let labels = generator["clusters"]["matchLabels"].as_object().cloned().unwrap_or_default();
                generator["clusters"]["matchLabels"] = labels.into();
                generator["clusters"]["matchLabels"][ARGO_SECRET_TYPE] = "cluster".into();
                if self.variant.is_some() || has_no_terms(selector) {
                    generator["includeLocal"] = true.into();
                }
                let item = self.add("cluster", generator);
                let selected = self.selects_cluster(&item, selector)?;
                if self.variant.is_some() {
                    self.require(selected);
                }
                Ok(Parameters::Cluster { item })
            }
            _ => self.git(settings, outer),
        }
    }

    fn selects_cluster(&self, item: &str, selector: &Value) -> Result<Condition, String> {
        let cluster = Parameters::Cluster { item: item.to_owned() };
        let selected = selects(selector, |name| self.engine.get(&cluster, &format!("metadata.labels.{name}")))?;
        // The local cluster has no Secret, so that even `NotIn` misses it.
        let needs_a_label = selector["matchLabels"].as_object().is_some_and(|labels| !labels.is_empty());
        Ok(if has_no_terms(selector) || needs_a_label {
            selected
        } else {
            Condition::When(format!(r#"{item}.name != """#)).and(selected)
        })
    }

    fn git(&mut self, settings: &Value, outer: &Parameters) -> Result<Parameters, String> {
        let is_file = items(&settings["directories"]).is_empty();
        let entries = items(&settings[if is_file { "files" } else { "directories" }]);
        let budget = &mut Budget::default();
        let mut patterns = |is_excluded: bool| {
            let entries = entries.iter().filter(|entry| (entry["exclude"] == true) == is_excluded);
            let paths = entries.filter_map(|entry| entry["path"].as_str()).map(|path| path.trim_start_matches("./"));
            let pattern = |path: &str| Pattern::new(self.engine.translate(path, outer, budget)?, is_file);
            paths.map(pattern).collect::<Result<Vec<_>, String>>()
        };
        let (included, excluded) = (patterns(false)?, patterns(true)?);
        if included.is_empty() {
            return Err("it includes neither directories nor files".to_owned());
        }
        let mut generator = json!({"git": {"url": settings["repoURL"].as_str().ok_or("it has no repoURL")?}});
        if let Some(revision) = settings["revision"].as_str().filter(|it| !["", "HEAD"].contains(it)) {
            generator["git"]["revision"] = revision.into();
        }
        if let Some(seconds) = settings["requeueAfterSeconds"].as_u64().filter(|seconds| *seconds > 0) {
            generator["interval"] = format!("{seconds}s").into();
        }
        // A set's `exclude` takes a folder's contents along, and Argo CD's does not.
        let has_own_depth =
            |one: &Pattern| one.depth().is_some() && included.iter().all(|it| it.depth() <= one.depth());
        let is_exact = self.variant.is_none()
            && included.iter().all(|pattern| pattern.depth().is_some())
            && excluded.iter().all(has_own_depth);
        generator[if is_file { "files" } else { "folders" }] = included.iter().map(Pattern::covering).collect();
        if is_exact && !excluded.is_empty() {
            generator["exclude"] = excluded.iter().map(Pattern::covering).collect();
        }
        let item = self.add(if is_file { "file" } else { "folder" }, generator);
        if !is_exact {
            let path = format!("{item}.path");
            self.require(matches_path(&path, &included).and(matches_path(&path, &excluded).negated()));
        }
        let prefix = settings["pathParamPrefix"].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        Ok(Parameters::Git { item, is_file, prefix })
    }

    /// Adds a generator's `values`, which are templates over its other parameters.
    fn with_values(
        &self,
        own: Parameters,
        settings: &Value,
        place: &str,
        outer: &Parameters,
    ) -> Result<Parameters, Failure> {
        let visible = &outer.clone().before(own.clone());
        let (mut values, budget) = (BTreeMap::new(), &mut Budget::default());
        for (name, template) in settings["values"].as_object().into_iter().flatten() {
            let template = template.as_str().ok_or_else(|| "it must be a string".to_owned());
            let parts = template.and_then(|template| self.engine.translate(template, visible, budget));
            values.insert(
                name.clone(),
                Expr::concat(parts.map_err(|why| Failure::new(format!("{place}.values.{name}"), why))?),
            );
        }
        Ok(if values.is_empty() { own } else { Parameters::Values(values).before(own) })
    }

    /// Returns when a later generator of a merge has a match for the base's item, and the parameters of that match. The
    /// base's own generators are those from `first` on.
    fn merged(
        &mut self,
        generator: &Value,
        field: &str,
        base: &Parameters,
        first: usize,
        keys: &[&str],
    ) -> Result<(Condition, Parameters), Failure> {
        let (kind, settings) = settings(generator, field)?;
        let place = &format!("{field}.{kind}");
        let refusal = |why: String| Failure::new(place, why);
        if !has_no_terms(&generator["selector"]) || !is_blank(&settings["template"]) {
            return Err(refusal(
                "a later generator of a merge can have neither a `template` nor a `selector` beside it".to_owned(),
            ));
        }
        let cluster =
            self.generators[first..].iter().find(|it| it["clusters"].is_object()).and_then(|it| it["name"].as_str());
        let is_by_cluster =
            !keys.is_empty() && keys.iter().all(|key| ["name", "nameNormalized", "server"].contains(key));
        match (kind, cluster.map(str::to_owned)) {
            ("list", _) => self.joined_list(settings, base, keys).map_err(refusal),
            ("clusters", Some(item)) if is_by_cluster => {
                let selected = self.selects_cluster(&item, &settings["selector"]).map_err(refusal)?;
                let cluster = Parameters::Cluster { item };
                // If the base is that same cluster, to repeat its parameters would only lengthen each expression.
                let is_base = self.generators.len() == first + 1;
                let parameters = if is_base {
                    self.with_values(Parameters::None, settings, place, &cluster)?
                } else {
                    self.with_values(cluster, settings, place, &Parameters::None)?
                };
                Ok((selected, parameters))
            }
            _ => Err(refusal(
                "a merge can lay only a list over its first generator, or clusters over clusters".to_owned(),
            )),
        }
    }

    /// The list becomes a generator with one item, which has each element under the values of its merge keys.
    fn joined_list(
        &mut self,
        list: &Value,
        base: &Parameters,
        keys: &[&str],
    ) -> Result<(Condition, Parameters), String> {
        let elements = elements(list, self.engine)?;
        if elements.is_empty() {
            return Ok((Condition::Never, Parameters::None));
        }
        let (mut has_keys, mut parts) = (Condition::Always, Vec::new());
        for key in keys {
            let path = [(*key).to_owned()];
            let found = base.get(if self.engine == Engine::Fast { Key::Flat(key) } else { Key::Nested(&path) })?;
            has_keys = has_keys.and(found.is_present);
            parts.extend([Expr::literal(if parts.is_empty() { "" } else { "\n" }), found.value]);
        }
        let mut table = Map::new();
        for element in &elements {
            let value =
                |key: &&str| Some(Expr::Constant(element.get(*key)?.clone()).into_text().as_literal()?.to_owned());
            let values: Vec<_> = keys.iter().map(value).collect::<Option<_>>().ok_or("an element lacks a merge key")?;
            if keys.is_empty() || table.insert(values.join("\n"), element.clone()).is_some() {
                return Err("the merge keys do not tell its elements apart".to_owned());
            }
        }
        let (table, key) = (self.add("overrides", json!({"list": [table]})), Expr::concat(parts));
        let is_listed = has_keys.and(Condition::When(format!("{key} in {table}")));
        Ok((is_listed, Parameters::Elements { item: format!("{table}[{key}]"), elements: elements.into() }))
    }
}

fn has_no_terms(selector: &Value) -> bool {
    selector["matchLabels"].as_object().is_none_or(Map::is_empty) && items(&selector["matchExpressions"]).is_empty()
}
