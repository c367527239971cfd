//! The parameters that Argo CD's generators give, as expressions over the variables of a set's generators.

use std::{collections::BTreeMap, rc::Rc};

use serde_json::Value;

use super::cel::{Condition, Expr, Parameter, member};

/// The name of a parameter. Without `goTemplate` the parameters are flat, so a name has one segment, with dots in it.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    Flat(&'a str),
    Nested(&'a [String]),
}

#[derive(Clone)]
pub enum Parameters {
    None,
    /// The item is one of these elements. Flat ones have no maps in them.
    Elements {
        item: String,
        elements: Rc<[Value]>,
    },
    Cluster {
        item: String,
    },
    Git {
        item: String,
        is_file: bool,
        prefix: Option<String>,
    },
    Values(BTreeMap<String, Expr>),
    /// The fields of this value.
    Data(Rc<Expr>),
    /// The first that has a parameter, and whose condition holds, gives its value.
    FirstOf(Rc<[(Condition, Parameters)]>),
    /// Exactly one of the conditions holds, and only those parameters count.
    OneOf(Rc<[(Condition, Parameters)]>),
}

impl<'a> Key<'a> {
    fn segments(self) -> Vec<&'a str> {
        match self {
            Self::Flat(name) => name.split('.').collect(),
            Self::Nested(segments) => segments.iter().map(String::as_str).collect(),
        }
    }

    /// Returns the name of the entry that this key means in the map at the path. That name may have dots.
    fn entry_of(self, path: &[&str]) -> Option<String> {
        let segments = self.segments();
        let rest = segments.strip_prefix(path)?;
        (rest.len() == 1 || (rest.len() > 1 && matches!(self, Self::Flat(_)))).then(|| rest.join("."))
    }
}

impl Parameters {
    pub fn before(self, other: Self) -> Self {
        Self::FirstOf([(Condition::Always, self), (Condition::Always, other)].into())
    }

    /// Fails for a parameter that exists and cannot be expressed.
    pub fn get(&self, key: Key) -> Result<Parameter, String> {
        Ok(match self {
            Self::None => Parameter::absent(),
            Self::Elements { item, elements } => of_elements(item, elements, key),
            Self::Cluster { item } => of_cluster(item, key)?,
            Self::Git { item, is_file, prefix } => of_git(item, *is_file, prefix.as_deref(), key)?,
            Self::Values(_) if key.segments() == ["values"] => return Err(whole_map("values")),
            Self::Values(values) => {
                let value = key.entry_of(&["values"]).and_then(|name| values.get(&name));
                value.map_or_else(Parameter::absent, |value| value.clone().into())
            }
            Self::Data(data) => match &**data {
                Expr::Constant(data) => {
                    find(data, key).map_or_else(Parameter::absent, |it| Expr::Constant(it.clone()).into())
                }
                data => descend(&data.to_string(), &key.segments()),
            },
            Self::FirstOf(all) => {
                let mut found = Parameter::absent();
                for (condition, parameters) in all.iter().rev() {
                    found = parameters.get(key)?.only_if(condition.clone()).or(found);
                }
                found
            }
            Self::OneOf(all) => {
                let mut found: Option<Parameter> = None;
                for (condition, parameters) in all.iter().rev() {
                    let own = parameters.get(key)?;
                    found = Some(match found {
                        None => own,
                        Some(rest) if rest.is_present == own.is_present => {
                            Parameter { value: condition.choose(own.value, rest.value), ..rest }
                        }
                        Some(rest) => own.only_if(condition.clone()).or(rest.only_if(condition.clone().negated())),
                    });
                }
                found.unwrap_or_else(Parameter::absent)
            }
        })
    }
}

fn whole_map(name: &str) -> String {
    format!("only single entries of `{name}` can be translated")
}

/// Returns the parameter at a path in data of which nothing is known.
fn descend(data: &str, path: &[&str]) -> Parameter {
    let (mut cel, mut is_present) = (data.to_owned(), Condition::Always);
    for segment in path {
        if let Ok(index) = segment.parse::<u32>() {
            is_present = is_present.and(Condition::When(format!("size({cel}) > {index}")));
            cel = format!("{cel}[{index}]");
        } else {
            is_present = is_present.and(Condition::has_key(&cel, segment));
            cel = member(&cel, segment);
        }
    }
    Parameter { is_present, value: Expr::Any(cel) }
}

/// Returns the value that a key names in one element.
fn find<'v>(element: &'v Value, key: Key) -> Option<&'v Value> {
    match key {
        Key::Flat(name) => element.get(name),
        Key::Nested(path) => path.iter().try_fold(element, |parent, segment| match parent {
            Value::Array(items) => items.get(segment.parse::<usize>().ok()?),
            _ => parent.get(segment),
        }),
    }
}

fn of_elements(item: &str, elements: &[Value], key: Key) -> Parameter {
    let found: Vec<_> = elements.iter().filter_map(|element| find(element, key)).collect();
    if found.is_empty() && !elements.is_empty() {
        return Parameter::absent();
    }
    let Parameter { is_present, value } = match key {
        Key::Flat(name) => {
            Parameter { is_present: Condition::has_key(item, name), value: Expr::Any(member(item, name)) }
        }
        Key::Nested(_) => descend(item, &key.segments()),
    };
    Parameter {
        is_present: if found.len() == elements.len() { Condition::Always } else { is_present },
        value: if found.iter().all(|value| value.is_string()) { Expr::Text(value.to_string()) } else { value },
    }
}

/// Returns the expression for an entry of a cluster's Secret.
pub fn cluster_entry(item: &str, entry: &str) -> String {
    member(&format!("{item}.annotations"), &format!("{}{entry}", crate::api::names::ARGO_CLUSTER_PREFIX))
}

fn of_cluster(item: &str, key: Key) -> Result<Parameter, String> {
    for map in ["labels", "annotations"] {
        if let Some(name) = key.entry_of(&["metadata", map]) {
            let map = format!("{item}.{map}");
            return Ok(Parameter {
                is_present: Condition::has_key(&map, &name),
                value: Expr::Text(member(&map, &name)),
            });
        }
    }
    Ok(match key.segments()[..] {
        [field @ ("name" | "server" | "project")] => Expr::Text(cluster_entry(item, field)).into(),
        ["nameNormalized"] => Expr::Text(format!("normalize({})", cluster_entry(item, "name"))).into(),
        ["metadata"] | ["metadata", "labels" | "annotations"] => return Err(whole_map("metadata")),
        _ => Parameter::absent(),
    })
}

fn of_git(item: &str, is_file: bool, prefix: Option<&str>, key: Key) -> Result<Parameter, String> {
    let segments = key.segments();
    let of_content = || if is_file { descend(&format!("{item}.content"), &segments) } else { Parameter::absent() };
    let own = match prefix {
        Some(prefix) => segments.strip_prefix(&[prefix]),
        None => Some(&segments[..]),
    };
    let Some(own) = own else { return Ok(of_content()) };

    let count = format!("size({item}.segments)");
    let filename = format!("{item}.segments[{count} - 1]");
    let (path, basename) = if is_file {
        let unless_at_root = |cel: String| format!(r#"({count} == 1 ? "." : {cel})"#);
        let path = format!(r#"{item}.path.trimSuffix("/" + {filename})"#);
        (unless_at_root(path), unless_at_root(format!("{item}.segments[{count} - 2]")))
    } else {
        (format!("{item}.path"), format!("{item}.name"))
    };
    let segment = |index: &str| {
        let index: u32 = index.parse().ok()?;
        let is_present = Condition::When(format!("{count} > {}", u64::from(index) + u64::from(is_file)));
        Some(Parameter { is_present, value: Expr::Text(format!("{item}.segments[{index}]")) })
    };
    let text = match (key, own) {
        (Key::Flat(_), ["path"]) | (Key::Nested(_), ["path", "path"]) => path,
        (_, ["path", "basename"]) => basename,
        (_, ["path", "basenameNormalized"]) => format!("normalize({basename})"),
        (_, ["path", "filename"]) if is_file => filename.clone(),
        (_, ["path", "filenameNormalized"]) if is_file => format!("normalize({filename})"),
        (Key::Nested(_), ["path"] | ["path", "segments"]) => return Err(whole_map(&segments.join("."))),
        (Key::Nested(_), ["path", "segments", index]) => return Ok(segment(index).unwrap_or_else(Parameter::absent)),
        (Key::Flat(_), [name]) => {
            let index = name.strip_prefix("path[").and_then(|rest| rest.strip_suffix(']'));
            return Ok(index.and_then(segment).unwrap_or_else(of_content));
        }
        _ => return Ok(of_content()),
    };
    Ok(Expr::Text(text).into())
}
