//! Builds CEL expressions, and works out at once what does not depend on a generator.

use std::fmt;

use serde_json::Value;

/// How many bytes the templates of one ApplicationSet may still read and write. Loops and variables multiply the work.
pub struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(32 << 20)
    }
}

impl Budget {
    pub fn spend(&mut self, bytes: usize) -> Result<(), String> {
        let left = self.0.checked_sub(bytes);
        self.0 = left.unwrap_or_default();
        left.map(drop).ok_or_else(|| "the templates take too much work; split the ApplicationSet".to_owned())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Constant(Value),
    /// An expression that gives a string. Like `Any`, it needs no parentheses as an operand.
    Text(String),
    Any(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Always,
    Never,
    When(String),
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // JSON is valid CEL.
            Self::Constant(value) => write!(f, "{value}"),
            Self::Text(cel) | Self::Any(cel) => f.write_str(cel),
        }
    }
}

impl Expr {
    pub fn literal(text: &str) -> Self {
        Self::Constant(text.into())
    }

    pub fn as_literal(&self) -> Option<&str> {
        match self {
            Self::Constant(value) => value.as_str(),
            Self::Text(_) | Self::Any(_) => None,
        }
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Constant(Value::String(_)))
    }

    /// Returns the value as a template prints it.
    pub fn into_text(self) -> Self {
        match self {
            _ if self.is_text() => self,
            Self::Constant(value) => Self::literal(&value.to_string()),
            _ => Self::Text(format!("string({self})")),
        }
    }

    /// Returns whether a Go template takes the value for true.
    pub fn is_truthy(&self) -> Condition {
        const EMPTY: &str = r#"["", false, 0, null, [], {}]"#;
        match self {
            Self::Constant(value) => {
                let empty: Vec<Value> = serde_json::from_str(EMPTY).unwrap_or_default();
                (!empty.contains(value)).into()
            }
            Self::Text(cel) => Condition::When(format!(r#"{cel} != """#)),
            Self::Any(cel) => Condition::When(format!("!({cel} in {EMPTY})")),
        }
    }

    pub fn equals(&self, other: &Self) -> Condition {
        match (self, other) {
            (Self::Constant(one), Self::Constant(other)) => (one == other).into(),
            _ => Condition::When(format!("{self} == {other}")),
        }
    }

    pub fn concat(parts: Vec<Self>) -> Self {
        let mut parts = join_literals(parts);
        match parts.len() {
            0 => Self::literal(""),
            1 => parts.remove(0),
            _ => Self::Text(format!("({})", parts.iter().map(ToString::to_string).collect::<Vec<_>>().join(" + "))),
        }
    }
}

/// Returns the parts as text, with no empty literal and none beside another.
pub fn join_literals(parts: Vec<Expr>) -> Vec<Expr> {
    let mut joined = Vec::new();
    for part in parts.into_iter().map(Expr::into_text) {
        match (joined.last_mut(), part.as_literal()) {
            (_, Some("")) => {}
            (Some(Expr::Constant(Value::String(last))), Some(text)) => last.push_str(text),
            _ => joined.push(part),
        }
    }
    joined
}

/// Returns the CEL for one entry of a map.
pub fn member(map: &str, key: &str) -> String {
    const RESERVED: &str = "true false null in as break const continue else for function if import let loop package \
                            namespace return var void while";
    let is_name = key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !RESERVED.split(' ').any(|word| word == key);
    if is_name { format!("{map}.{key}") } else { format!("{map}[{}]", Value::from(key)) }
}

impl From<bool> for Condition {
    fn from(holds: bool) -> Self {
        if holds { Self::Always } else { Self::Never }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Always => "true",
            Self::Never => "false",
            Self::When(cel) => cel,
        })
    }
}

impl Condition {
    pub fn has_key(map: &str, key: &str) -> Self {
        Self::When(format!("{} in {map}", Value::from(key)))
    }

    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Never, _) | (_, Self::Never) => Self::Never,
            (Self::Always, only) | (only, Self::Always) => only,
            (one, other) => Self::When(format!("{one} && {other}")),
        }
    }

    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Always, _) | (_, Self::Always) => Self::Always,
            (Self::Never, only) | (only, Self::Never) => only,
            (one, other) => Self::When(format!("({one} || {other})")),
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Always => Self::Never,
            Self::Never => Self::Always,
            Self::When(cel) => Self::When(format!("!({cel})")),
        }
    }

    pub fn choose(&self, then: Expr, otherwise: Expr) -> Expr {
        match self {
            Self::Never => otherwise,
            Self::When(cel) if then != otherwise => {
                let choice = format!("({cel} ? {then} : {otherwise})");
                if then.is_text() && otherwise.is_text() { Expr::Text(choice) } else { Expr::Any(choice) }
            }
            Self::Always | Self::When(_) => then,
        }
    }
}

/// A parameter, which some of the combinations may lack.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub is_present: Condition,
    /// This may fail where the parameter is absent.
    pub value: Expr,
}

impl From<Expr> for Parameter {
    fn from(value: Expr) -> Self {
        Self { is_present: Condition::Always, value }
    }
}

impl Parameter {
    pub fn absent() -> Self {
        Self { is_present: Condition::Never, value: Expr::literal("") }
    }

    /// Returns the value if it is the same for all combinations. One that all of them lack is null.
    pub fn as_constant(&self) -> Option<Value> {
        match (&self.is_present, &self.value) {
            (Condition::Never, _) => Some(Value::Null),
            (Condition::Always, Expr::Constant(value)) => Some(value.clone()),
            _ => None,
        }
    }

    pub fn only_if(self, condition: Condition) -> Self {
        Self { is_present: condition.and(self.is_present), ..self }
    }

    pub fn or(self, other: Self) -> Self {
        match (&self.is_present, &other.is_present) {
            (_, Condition::Never) => self,
            _ => Self {
                value: self.is_present.choose(self.value, other.value),
                is_present: self.is_present.or(other.is_present),
            },
        }
    }

    pub fn text_or(self, fallback: &str) -> Expr {
        self.is_present.choose(self.value.into_text(), Expr::literal(fallback))
    }

    pub fn is_truthy(&self) -> Condition {
        self.is_present.clone().and(self.value.is_truthy())
    }
}
