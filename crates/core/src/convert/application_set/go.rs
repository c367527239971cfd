//! Translates simple Go templates: fields, pipelines, `if`, and the commonest functions for text.

use std::{iter::Peekable, vec::IntoIter};

use serde_json::Value;

use super::{
    cel::{Condition, Expr, Parameter},
    go_syntax::{Piece, Token, split},
    parameters::{Key, Parameters},
};

/// Each level can double the length of the expression, so a deeper template is refused.
const MAX_DEPTH: usize = 8;
const NO_VALUE: &str = "<no value>";

enum Operand {
    /// A field is looked up only when it is used, since `index` may go further into it.
    Field {
        path: Vec<String>,
        is_required: bool,
    },
    Value(Parameter),
    Truth(Condition),
}

struct Translator<'a> {
    parameters: &'a Parameters,
    fails_on_missing_key: bool,
}

pub fn translate(template: &str, parameters: &Parameters, fails_on_missing_key: bool) -> Result<Vec<Expr>, String> {
    match (Translator { parameters, fails_on_missing_key }).block(&mut split(template)?.into_iter(), 0)? {
        (parts, None) => Ok(parts),
        _ => Err("the Go template has an `else` or an `end` without an `if`".to_owned()),
    }
}

fn is_word(token: Option<&Token>, word: &str) -> bool {
    matches!(token, Some(Token::Word(it)) if it == word)
}

fn deeper(depth: usize) -> Result<usize, String> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(format!("the Go template is nested more than {MAX_DEPTH} deep")) }
}

impl Translator<'_> {
    /// Returns the parts up to an `else` or an `end`, and the tokens of that action.
    fn block(&self, pieces: &mut IntoIter<Piece>, depth: usize) -> Result<(Vec<Expr>, Option<Vec<Token>>), String> {
        let mut parts = Vec::new();
        while let Some(piece) = pieces.next() {
            parts.push(match piece {
                Piece::Text(text) => Expr::literal(&text),
                Piece::Action(tokens) if is_word(tokens.first(), "else") || is_word(tokens.first(), "end") => {
                    return Ok((parts, Some(tokens)));
                }
                Piece::Action(tokens) if is_word(tokens.first(), "if") => {
                    self.choice(&tokens[1..], pieces, deeper(depth)?)?
                }
                Piece::Action(tokens) => self.value(self.action(&tokens)?)?.text_or(NO_VALUE),
            });
        }
        Ok((parts, None))
    }

    fn choice(&self, test: &[Token], pieces: &mut IntoIter<Piece>, depth: usize) -> Result<Expr, String> {
        const UNENDED: &str = "an `if` of the Go template has no `end`";
        let condition = self.truth(self.action(test)?)?;
        let (then, ending) = self.block(pieces, depth)?;
        let otherwise = match &ending.ok_or(UNENDED)?[..] {
            [only] if is_word(Some(only), "end") => Expr::literal(""),
            [_] => match self.block(pieces, depth)? {
                (parts, Some(ending)) if is_word(ending.first(), "end") => Expr::concat(parts),
                _ => return Err(UNENDED.to_owned()),
            },
            [_, second, test @ ..] if is_word(Some(second), "if") => self.choice(test, pieces, deeper(depth)?)?,
            _ => return Err("only `if` can follow an `else` here".to_owned()),
        };
        Ok(condition.choose(Expr::concat(then), otherwise))
    }

    fn action(&self, tokens: &[Token]) -> Result<Operand, String> {
        let tokens = &mut tokens.iter().peekable();
        let result = self.pipeline(tokens, 0)?;
        tokens.next().map_or(Ok(result), |_| Err("the Go template has a `)` too many".to_owned()))
    }

    fn pipeline(&self, tokens: &mut Peekable<std::slice::Iter<Token>>, mut depth: usize) -> Result<Operand, String> {
        let mut piped = None;
        loop {
            depth = deeper(depth)?;
            let function = tokens.next_if(|token| matches!(token, Token::Word(word) if constant(word).is_none()));
            let mut operands = Vec::new();
            while let Some(token) = tokens.next_if(|token| !matches!(token, Token::Pipe | Token::Close)) {
                operands.push(match token {
                    Token::Field(path) => Operand::Field { path: path.clone(), is_required: self.fails_on_missing_key },
                    Token::Quoted(text) => Operand::Value(Expr::literal(text).into()),
                    Token::Word(word) => Operand::Value(
                        constant(word)
                            .ok_or_else(|| untranslatable(function_name(function).unwrap_or(word), word))?
                            .into(),
                    ),
                    Token::Open | Token::Pipe | Token::Close => {
                        let inner = self.pipeline(tokens, depth)?;
                        tokens.next().ok_or("the Go template lacks a `)`")?;
                        inner
                    }
                });
            }
            operands.extend(piped);
            let result = match (function_name(function), operands.len()) {
                (Some(name), _) => self.call(name, operands)?,
                (None, 1) => operands.remove(0),
                (None, _) => return Err("an action of the Go template is neither one value nor a call".to_owned()),
            };
            if tokens.next_if_eq(&&Token::Pipe).is_none() {
                return Ok(result);
            }
            piped = Some(result);
        }
    }

    fn value(&self, operand: Operand) -> Result<Parameter, String> {
        match operand {
            Operand::Value(value) => Ok(value),
            Operand::Truth(truth) => Ok(truth.choose(Expr::Constant(true.into()), Expr::Constant(false.into())).into()),
            Operand::Field { path, .. } if path.is_empty() => Err("`.` as a whole cannot be translated".to_owned()),
            Operand::Field { path, is_required } => {
                let found = self.parameters.get(Key::Nested(&path))?;
                match found.is_present {
                    Condition::Never if is_required => Err(format!("no generator gives `.{}`", path.join("."))),
                    // The expression then fails where the key is missing, as the template does.
                    _ if is_required => Ok(found.value.into()),
                    _ => Ok(found),
                }
            }
        }
    }

    fn truth(&self, operand: Operand) -> Result<Condition, String> {
        match operand {
            Operand::Truth(truth) => Ok(truth),
            other => Ok(self.value(other)?.is_truthy()),
        }
    }

    fn index(&self, operands: Vec<Operand>) -> Result<Operand, String> {
        const UNSUPPORTED: &str = "`index` can be translated only for a field and constant keys";
        let mut operands = operands.into_iter();
        let Some(Operand::Field { mut path, .. }) = operands.next() else { return Err(UNSUPPORTED.to_owned()) };
        for key in operands {
            path.push(self.value(key)?.text_or("").as_literal().ok_or(UNSUPPORTED)?.to_owned());
        }
        // These maps hold strings, so a missing entry is the empty one.
        let has_strings = path.first().is_some_and(|first| first == "metadata") && path.len() == 3;
        let field = Operand::Field { path, is_required: false };
        Ok(if has_strings { Operand::Value(self.value(field)?.text_or("").into()) } else { field })
    }

    fn call(&self, name: &str, operands: Vec<Operand>) -> Result<Operand, String> {
        if name == "index" {
            return self.index(operands);
        }
        let values = operands.into_iter().map(|operand| self.value(operand)).collect::<Result<Vec<_>, _>>()?;
        let text = |value: &Parameter| value.clone().text_or("");
        let equals = |one: &Parameter, other: &Parameter| {
            one.is_present.clone().and(other.is_present.clone()).and(one.value.equals(&other.value))
        };
        let test = |method: &str, of, part| {
            Ok(Operand::Truth(Condition::When(format!("{}.{method}({})", text(of), text(part)))))
        };
        let cel = match (name, &values[..]) {
            ("default", [fallback, value]) | ("or", [value, fallback]) => {
                let value = Parameter { is_present: value.is_truthy(), ..value.clone() };
                return Ok(Operand::Value(value.or(fallback.clone())));
            }
            ("and", [first, second]) => {
                let is_first = first.is_truthy().negated();
                let first = Parameter {
                    is_present: is_first,
                    value: first.is_present.choose(first.value.clone(), Expr::literal("")),
                };
                return Ok(Operand::Value(first.or(second.clone())));
            }
            ("not" | "empty", [value]) => return Ok(Operand::Truth(value.is_truthy().negated())),
            ("eq", [one, other]) => return Ok(Operand::Truth(equals(one, other))),
            ("ne", [one, other]) => return Ok(Operand::Truth(equals(one, other).negated())),
            ("contains", [part, of]) => return test("contains", of, part),
            ("hasPrefix", [part, of]) => return test("startsWith", of, part),
            ("hasSuffix", [part, of]) => return test("endsWith", of, part),
            ("ternary", [then, otherwise, test]) => {
                return Ok(Operand::Value(test.is_truthy().choose(text(then), text(otherwise)).into()));
            }
            ("printf", [format, arguments @ ..]) => return Ok(Operand::Value(printf(format, arguments)?.into())),
            ("toString", [value]) => return Ok(Operand::Value(text(value).into())),
            ("lower", [of]) => format!("{}.lowerAscii()", text(of)),
            ("upper", [of]) => format!("{}.upperAscii()", text(of)),
            ("trim", [of]) => format!("{}.trim()", text(of)),
            ("normalize", [of]) => format!("normalize({})", text(of)),
            ("trimPrefix" | "trimSuffix", [part, of]) => format!("{}.{name}({})", text(of), text(part)),
            ("replace", [old, new, of]) => format!("{}.replace({}, {})", text(of), text(old), text(new)),
            ("trunc", [Parameter { value: Expr::Constant(length), .. }, of]) if length.is_u64() => {
                format!("{}.truncate({length})", text(of))
            }
            _ => return Err(untranslatable(name, name)),
        };
        Ok(Operand::Value(Expr::Text(cel).into()))
    }
}

fn function_name(token: Option<&Token>) -> Option<&str> {
    match token {
        Some(Token::Word(name)) => Some(name),
        _ => None,
    }
}

fn constant(word: &str) -> Option<Expr> {
    serde_json::from_str(word).ok().filter(|value: &Value| value.is_number() || value.is_boolean()).map(Expr::Constant)
}

fn untranslatable(function: &str, word: &str) -> String {
    let place = if function == word { String::new() } else { format!(" after `{function}`") };
    format!("this use of `{word}`{place} in the Go template cannot be translated to CEL")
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
