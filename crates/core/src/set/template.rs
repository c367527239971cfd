//! A JSON value with `${{ … }}` in its strings. Only the template itself is searched for expressions, and never what
//! they give.

use serde_json::{Map, Value};

use crate::{
    model::{Error, Stall},
    readiness::{Budget, Formula, Variable},
};

const OPEN: &str = "${{";
const MAX_EXPRESSIONS: usize = 500;
/// The API server stores no object that is much larger.
const MAX_CONFIG_BYTES: usize = 1 << 20;

pub(super) struct Template(Node);

enum Node {
    /// A value with no expression in it, and its size.
    Literal(Value, usize),
    Text(Text),
    List(Vec<Node>),
    Map(Vec<(Text, Node)>),
}

struct Text {
    /// Where it is in the set, for messages.
    place: String,
    parts: Vec<Part>,
}

enum Part {
    Literal(String),
    Expression(Formula),
}

struct Compiler<'a> {
    names: &'a [String],
    expressions: usize,
}

struct Renderer<'a> {
    variables: &'a [&'a Variable],
    budget: &'a mut Budget,
    bytes: usize,
}

fn invalid(place: &str, problem: impl Into<String>) -> Error {
    Error::new(Stall::InvalidSpec, problem).context(place)
}

impl Template {
    pub fn compile(template: &Value, names: &[String]) -> Result<Self, Error> {
        Compiler { names, expressions: 0 }.node(template, "template").map(Self)
    }

    pub fn render(&self, variables: &[&Variable], budget: &mut Budget) -> Result<Value, Error> {
        Ok(Renderer { variables, budget, bytes: 0 }.node(&self.0)?.unwrap_or_default())
    }
}

fn has_expression(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(OPEN),
        Value::Array(items) => items.iter().any(has_expression),
        Value::Object(fields) => fields.iter().any(|(key, value)| key.contains(OPEN) || has_expression(value)),
        _ => false,
    }
}

impl Compiler<'_> {
    fn node(&mut self, value: &Value, place: &str) -> Result<Node, Error> {
        Ok(match value {
            Value::String(text) if has_expression(value) => Node::Text(self.text(text, place)?),
            Value::Array(items) if has_expression(value) => {
                let items = items.iter().enumerate().map(|(index, item)| self.node(item, &format!("{place}[{index}]")));
                Node::List(items.collect::<Result<_, _>>()?)
            }
            Value::Object(fields) if has_expression(value) => {
                let mut nodes = Vec::new();
                for (key, value) in fields {
                    let place = &format!("{place}.{key:.64}");
                    nodes.push((self.text(key, place)?, self.node(value, place)?));
                }
                Node::Map(nodes)
            }
            _ => Node::Literal(value.clone(), value.to_string().len()),
        })
    }

    fn text(&mut self, mut rest: &str, place: &str) -> Result<Text, Error> {
        let mut parts = Vec::new();
        while let Some((before, inside)) = rest.split_once(OPEN) {
            let (source, after) = split_at_end(inside).ok_or_else(|| invalid(place, "`${{` has no `}}` to end it"))?;
            self.expressions += 1;
            if self.expressions > MAX_EXPRESSIONS {
                return Err(invalid("template", format!("it has more than {MAX_EXPRESSIONS} expressions")));
            }
            parts.extend((!before.is_empty()).then(|| Part::Literal(before.to_owned())));
            parts.push(Part::Expression(Formula::compile(source.trim(), self.names).map_err(|it| it.context(place))?));
            rest = after;
        }
        parts.extend((!rest.is_empty()).then(|| Part::Literal(rest.to_owned())));
        Ok(Text { place: place.to_owned(), parts })
    }
}

/// Splits the text around the first `}}` that is neither in a string nor the end of a map.
fn split_at_end(text: &str) -> Option<(&str, &str)> {
    let bytes = text.as_bytes();
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        match bytes.get(at..)? {
            [] => return None,
            [b'}', b'}', ..] if depth == 0 => return Some((text.get(..at)?, text.get(at + 2..)?)),
            [b'}', ..] => depth = depth.saturating_sub(1),
            [b'{', ..] => depth += 1,
            rest @ [quote @ (b'"' | b'\''), ..] => {
                let delimiter = &rest[..if rest.starts_with(&[*quote; 3]) { 3 } else { 1 }];
                let is_raw = matches!(bytes[..at].last(), Some(b'r' | b'R'));
                at += delimiter.len();
                while !bytes.get(at..)?.starts_with(delimiter) {
                    at += if *bytes.get(at)? == b'\\' && !is_raw { 2 } else { 1 };
                }
                at += delimiter.len() - 1;
            }
            _ => {}
        }
        at += 1;
    }
}

impl Renderer<'_> {
    /// Returns `None` for an expression that gives null, whose field or item is left out.
    fn node(&mut self, node: &Node) -> Result<Option<Value>, Error> {
        Ok(Some(match node {
            Node::Literal(value, bytes) => {
                self.count(*bytes)?;
                value.clone()
            }
            Node::Text(text) => match text.parts.as_slice() {
                [Part::Expression(formula)] => {
                    return Ok(Some(self.evaluate(formula, text)?).filter(|it| !it.is_null()));
                }
                _ => self.text(text)?.into(),
            },
            Node::List(items) => {
                items.iter().filter_map(|item| self.node(item).transpose()).collect::<Result<_, _>>()?
            }
            Node::Map(nodes) => {
                let mut fields = Map::new();
                for (key, node) in nodes {
                    if let Some(value) = self.node(node)?
                        && fields.insert(self.text(key)?, value).is_some()
                    {
                        return Err(invalid(&key.place, "another key of this map has the same name"));
                    }
                }
                fields.into()
            }
        }))
    }

    fn text(&mut self, text: &Text) -> Result<String, Error> {
        let mut result = String::new();
        for part in &text.parts {
            match part {
                Part::Literal(literal) => {
                    self.count(literal.len())?;
                    result += literal;
                }
                Part::Expression(formula) => {
                    let not_text =
                        || invalid(&text.place, format!("{formula} is in a text, and gives a list, a map or null"));
                    result += &scalar_text(self.evaluate(formula, text)?).ok_or_else(not_text)?;
                }
            }
        }
        Ok(result)
    }

    fn evaluate(&mut self, formula: &Formula, text: &Text) -> Result<Value, Error> {
        let value = formula.evaluate(self.variables, self.budget).map_err(|error| error.context(&text.place))?;
        self.count(value.to_string().len())?;
        Ok(value)
    }

    fn count(&mut self, bytes: usize) -> Result<(), Error> {
        self.bytes += bytes;
        if self.bytes > MAX_CONFIG_BYTES {
            return Err(Error::new(
                Stall::TooLarge,
                format!("the config is larger than {} MiB", MAX_CONFIG_BYTES >> 20),
            ));
        }
        Ok(())
    }
}

/// Returns a string, a number or a boolean as text.
pub(super) fn scalar_text(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}
