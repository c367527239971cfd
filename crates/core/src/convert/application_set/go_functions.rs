//! The values of a Go template, and the functions that Argo CD gives it.

use std::rc::Rc;

use serde_json::Value;

use super::{
    cel::{Budget, Condition, Expr, Parameter},
    go_constants,
    parameters::{Key, Parameters},
};

const NO_VALUE: &str = "<no value>";

#[derive(Clone)]
pub enum Operand {
    /// A field is looked up only when it is used, since `index` may go further into it.
    Field {
        of: Parameters,
        path: Vec<String>,
        is_required: bool,
    },
    Value(Parameter),
    Truth(Condition),
    /// Parts of a patch, which can only be printed or indented. An [`Expr::Any`] among them stands for a whole YAML value.
    Yaml(Vec<Expr>),
    /// This fails only where it is used, since `and` and `or` skip what follows the operand that decides.
    Failed(String),
}

impl Operand {
    pub fn data(data: Expr) -> Self {
        Self::Field { of: Parameters::Data(Rc::new(data)), path: Vec::new(), is_required: false }
    }
}

pub struct Functions<'a> {
    pub budget: &'a mut Budget,
    pub writes_yaml: bool,
}

fn untranslatable(word: &str) -> String {
    format!("this use of `{word}` in the Go template cannot be translated to CEL")
}

fn text(value: &Parameter) -> Expr {
    value.clone().text_or("")
}

impl Functions<'_> {
    pub fn value(&mut self, operand: Operand) -> Result<Parameter, String> {
        let value = match operand {
            Operand::Value(value) => value,
            Operand::Truth(truth) => truth.choose(Expr::Constant(true.into()), Expr::Constant(false.into())).into(),
            Operand::Field { of: Parameters::Data(data), path, .. } if path.is_empty() => Expr::clone(&data).into(),
            Operand::Field { path, .. } if path.is_empty() => return Err(untranslatable(".")),
            Operand::Field { of, path, is_required } => match of.get(Key::Nested(&path))? {
                found if !is_required => found,
                Parameter { is_present: Condition::Never, .. } => {
                    return Err(format!("no generator gives `.{}`", path.join(".")));
                }
                // The expression then fails where the key is missing, as the template does.
                found => found.value.into(),
            },
            Operand::Yaml(_) => return Err("what `toYaml`, `quote` or `indent` gives can only be printed".to_owned()),
            Operand::Failed(why) => return Err(why),
        };
        self.budget.spend(value.value.to_string().len() + value.is_present.to_string().len())?;
        Ok(value)
    }

    pub fn truth(&mut self, operand: Operand) -> Result<Condition, String> {
        match operand {
            Operand::Truth(truth) => self.budget.spend(truth.to_string().len()).map(|()| truth),
            other => Ok(self.value(other)?.is_truthy()),
        }
    }

    pub fn print(&mut self, operand: Operand) -> Result<Vec<Expr>, String> {
        if let Operand::Yaml(parts) = operand {
            self.budget.spend(parts.iter().map(|part| part.to_string().len()).sum())?;
            return Ok(parts);
        }
        let value = self.value(operand)?;
        match &value.value {
            Expr::Constant(Value::Null) => Ok(vec![Expr::literal(NO_VALUE)]),
            Expr::Constant(Value::Array(_) | Value::Object(_)) => Err("a list or a map needs `toYaml`".to_owned()),
            _ => Ok(vec![value.text_or(NO_VALUE)]),
        }
    }

    /// Returns the field at a path below the operand.
    pub fn below(&mut self, start: Operand, more: &[String], is_required: bool) -> Operand {
        match start {
            _ if more.is_empty() => start,
            Operand::Field { of, path, .. } => Operand::Field { of, path: [&path[..], more].concat(), is_required },
            other => self.value(other).map_or_else(Operand::Failed, |Parameter { is_present, value }| {
                let of = Parameters::FirstOf([(is_present, Parameters::Data(Rc::new(value)))].into());
                Operand::Field { of, path: more.to_vec(), is_required }
            }),
        }
    }

    /// Returns the entry under these keys, which may be missing.
    fn entry(&mut self, of: &Operand, keys: &[Operand]) -> Result<Operand, String> {
        let mut path = Vec::new();
        for key in keys {
            let key = text(&self.value(key.clone())?);
            path.push(key.as_literal().ok_or("a key in the Go template must be a constant")?.to_owned());
        }
        Ok(self.below(of.clone(), &path, false))
    }

    /// Gives the first operand whose truth is `decisive`, or else the last.
    fn first_that_is(&mut self, decisive: bool, operands: &[Operand]) -> Result<Operand, String> {
        let [first, rest @ ..] = operands else { return Err("`and` and `or` need a value".to_owned()) };
        if rest.is_empty() {
            return Ok(first.clone());
        }
        let truth = self.truth(first.clone())?;
        let decides = if decisive { truth.clone() } else { truth.clone().negated() };
        if decides == Condition::Always {
            return Ok(first.clone());
        }
        Ok(match (first, self.first_that_is(decisive, rest)?) {
            (_, rest) if decides == Condition::Never => rest,
            (Operand::Truth(_), Operand::Truth(rest)) => {
                Operand::Truth(if decisive { truth.or(rest) } else { truth.and(rest) })
            }
            (_, rest) => {
                let Parameter { is_present, value } = self.value(first.clone())?;
                let value = if decisive { value } else { is_present.choose(value, Expr::literal("")) };
                Operand::Value(Parameter { is_present: decides, value }.or(self.value(rest)?))
            }
        })
    }

    pub fn call(&mut self, name: &str, operands: Vec<Operand>) -> Result<Operand, String> {
        const MAX_OPERANDS: usize = 32;
        match (name, &operands[..]) {
            _ if operands.len() > MAX_OPERANDS => Err(untranslatable(name)),
            ("and", _) => self.first_that_is(false, &operands),
            ("or" | "coalesce", _) => self.first_that_is(true, &operands),
            ("default", [fallback, value]) => self.first_that_is(true, &[value.clone(), fallback.clone()]),
            ("index" | "get", [of, keys @ ..]) => {
                let entry = self.entry(of, keys)?;
                // These maps hold strings, so a missing entry is the empty one.
                let has_strings =
                    matches!(&entry, Operand::Field { path, .. } if path.len() == 3 && path[0] == "metadata");
                if !has_strings && name == "index" {
                    return Ok(entry);
                }
                Ok(Operand::Value(self.value(entry)?.or(Expr::literal("").into())))
            }
            ("hasKey", [of, key]) => {
                let entry = self.entry(of, std::slice::from_ref(key))?;
                Ok(Operand::Truth(self.value(entry)?.is_present))
            }
            ("dig", [keys @ .., fallback, of]) => {
                let entry = self.entry(of, keys)?;
                Ok(Operand::Value(self.value(entry)?.or(self.value(fallback.clone())?)))
            }
            ("indent" | "nindent", [width, Operand::Yaml(parts)]) => {
                let width = self.value(width.clone())?.as_constant();
                let margin = width.and_then(|width| go_constants::call(name, &[width, "".into()]));
                let margin = Expr::Constant(margin.ok_or_else(|| untranslatable(name))?);
                Ok(Operand::Yaml(std::iter::once(margin).chain(parts.iter().cloned()).collect()))
            }
            _ => {
                let values = operands.into_iter().map(|operand| self.value(operand)).collect::<Result<Vec<_>, _>>()?;
                let constants: Option<Vec<_>> = values.iter().map(Parameter::as_constant).collect();
                match constants.and_then(|constants| go_constants::call(name, &constants)) {
                    Some(result) => Ok(Operand::Value(Expr::Constant(result).into())),
                    None => self.translate(name, &values),
                }
            }
        }
    }

    fn translate(&mut self, name: &str, values: &[Parameter]) -> Result<Operand, String> {
        let equals = |one: &Parameter, other: &Parameter| {
            one.is_present.clone().and(other.is_present.clone()).and(one.value.equals(&other.value))
        };
        let test = |method: &str, of, part| {
            Ok(Operand::Truth(Condition::When(format!("{}.{method}({})", text(of), text(part)))))
        };
        let any = |cel: String| Ok(Operand::Value(Expr::Any(cel).into()));
        let cel = match (name, values) {
            ("not" | "empty", [value]) => return Ok(Operand::Truth(value.is_truthy().negated())),
            ("eq", [one, others @ ..]) if !others.is_empty() => {
                return Ok(Operand::Truth(others.iter().fold(Condition::Never, |any, it| any.or(equals(one, it)))));
            }
            ("ne", [one, other]) => return Ok(Operand::Truth(equals(one, other).negated())),
            ("contains", [part, of]) => return test("contains", of, part),
            ("hasPrefix", [part, of]) => return test("startsWith", of, part),
            ("hasSuffix", [part, of]) => return test("endsWith", of, part),
            ("ternary", [then, otherwise, test]) => {
                let or_empty = |it: &Parameter| it.is_present.choose(it.value.clone(), Expr::literal(""));
                return Ok(Operand::Value(test.is_truthy().choose(or_empty(then), or_empty(otherwise)).into()));
            }
            ("printf", [format, arguments @ ..]) => return Ok(Operand::Value(printf(format, arguments)?.into())),
            ("toString", [value]) => return Ok(Operand::Value(value.clone().text_or("<nil>").into())),
            ("splitList", [separator, of]) => return any(format!("{}.split({})", text(of), text(separator))),
            ("first", [list]) => return any(format!("{}[0]", list.value)),
            ("last", [list]) => return any(format!("{0}[size({0}) - 1]", list.value)),
            ("quote", [of]) if self.writes_yaml => {
                return Ok(Operand::Yaml(vec![Expr::literal("\""), text(of), Expr::literal("\"")]));
            }
            ("toYaml" | "toJson", [of]) if self.writes_yaml => {
                let value = of.is_present.choose(of.value.clone(), Expr::Constant(Value::Null));
                return Ok(Operand::Yaml(vec![Expr::Any(value.to_string())]));
            }
            ("indent" | "nindent", [width, of]) if self.writes_yaml => {
                let value = Operand::Yaml(vec![Expr::Any(format!("fromYaml({})", text(of)))]);
                return self.call(name, vec![Operand::Value(width.clone()), value]);
            }
            ("quote", [of]) => format!(r#"("\"" + {}.replace("\\", "\\\\").replace("\"", "\\\"") + "\"")"#, text(of)),
            ("join", [separator, list]) => format!("{}.map(part, string(part)).join({})", list.value, text(separator)),
            ("lower", [of]) => format!("{}.lowerAscii()", text(of)),
            ("upper", [of]) => format!("{}.upperAscii()", text(of)),
            ("trim", [of]) => format!("{}.trim()", text(of)),
            ("normalize", [of]) => format!("normalize({})", text(of)),
            ("trimPrefix" | "trimSuffix", [part, of]) => format!("{}.{name}({})", text(of), text(part)),
            ("replace", [old, new, of]) => format!("{}.replace({}, {})", text(of), text(old), text(new)),
            ("trunc", [Parameter { value: Expr::Constant(length), .. }, of]) if length.is_u64() => {
                format!("{}.truncate({length})", text(of))
            }
            _ => return Err(untranslatable(name)),
        };
        Ok(Operand::Value(Expr::Text(cel).into()))
    }
}

fn printf(format: &Parameter, arguments: &[Parameter]) -> Result<Expr, String> {
    const UNSUPPORTED: &str =
        "`printf` can be translated only with a constant format, and one value for each %s, %v or %d";
    let mut pieces = format.value.as_literal().ok_or(UNSUPPORTED)?.split('%');
    let mut parts = vec![Expr::literal(pieces.next().unwrap_or_default())];
    for argument in arguments {
        let after = pieces.next().and_then(|piece| piece.strip_prefix(['s', 'v', 'd'])).ok_or(UNSUPPORTED)?;
        parts.extend([argument.clone().text_or(NO_VALUE), Expr::literal(after)]);
    }
    pieces.next().map_or(Ok(Expr::concat(parts)), |_| Err(UNSUPPORTED.to_owned()))
}
