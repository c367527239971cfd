//! Runs a Go template as far as its data is known, and translates the rest.

use std::{iter::Peekable, slice::Iter};

use serde_json::Value;

use super::{
    branch::Branch,
    cel::{Budget, Condition, Expr, Parameter},
    go_functions::{Functions, Operand},
    go_syntax::{Block, Keyword, Node, Token, parse},
    parameters::Parameters,
};

/// Each level can double the length of the expression, so a deeper pipeline is refused.
const MAX_DEPTH: usize = 12;
const NODE_COST: usize = 32;

struct Translator<'a> {
    functions: Functions<'a>,
    fails_on_missing_key: bool,
    /// This is set for a patch, where a condition cannot become part of an expression.
    branch: Option<&'a mut Branch>,
    /// The innermost come last. The dot is one of them.
    variables: Vec<(String, Operand)>,
    /// How many of the enclosing blocks are not known to run exactly once.
    uncertain_blocks: usize,
}

/// Returns literals and expressions. Only in a patch may one of those give something other than text.
pub fn translate(
    template: &str,
    parameters: &Parameters,
    fails_on_missing_key: bool,
    budget: &mut Budget,
    branch: Option<&mut Branch>,
) -> Result<Vec<Expr>, String> {
    let root = Operand::Field { of: parameters.clone(), path: Vec::new(), is_required: false };
    let mut translator = Translator {
        functions: Functions { budget, writes_yaml: branch.is_some() },
        fails_on_missing_key,
        branch,
        variables: vec![("$".to_owned(), root.clone()), (".".to_owned(), root)],
        uncertain_blocks: 0,
    };
    translator.nodes(&parse(template)?, Vec::new())
}

/// Splits the variables that an action declares from its pipeline.
fn declared(tokens: &[Token]) -> (Vec<&str>, &[Token]) {
    match tokens {
        [Token::Field(name, _), Token::Declare, rest @ ..] => (vec![name.as_str()], rest),
        [Token::Field(key, _), Token::Comma, Token::Field(name, _), Token::Declare, rest @ ..] => {
            (vec![key.as_str(), name.as_str()], rest)
        }
        _ => (Vec::new(), tokens),
    }
}

/// Returns the variables of one round of a `range`.
fn round(names: &[&str], key: Operand, item: Operand) -> Vec<(String, Operand)> {
    let named = names.iter().rev().zip([item.clone(), key]).map(|(name, value)| ((*name).to_owned(), value));
    named.chain([(".".to_owned(), item)]).collect()
}

impl Translator<'_> {
    fn nodes(&mut self, nodes: &[Node], variables: Vec<(String, Operand)>) -> Result<Vec<Expr>, String> {
        self.functions.budget.spend(NODE_COST)?;
        let outer = self.variables.len();
        self.variables.extend(variables);
        let mut parts = Vec::new();
        for node in nodes {
            self.functions.budget.spend(NODE_COST + self.variables.len())?;
            match node {
                Node::Text(text) => {
                    self.functions.budget.spend(text.len())?;
                    parts.push(Expr::literal(text));
                }
                Node::Action(tokens) => parts.extend(self.action(tokens)?),
                Node::Block(block) if block.keyword == Keyword::Range => parts.extend(self.range(block)?),
                Node::Block(block) => parts.extend(self.choice(block)?),
            }
        }
        self.variables.truncate(outer);
        Ok(parts)
    }

    /// Translates nodes that may run any number of times.
    fn uncertain(&mut self, nodes: &[Node], variables: Vec<(String, Operand)>) -> Result<Vec<Expr>, String> {
        self.uncertain_blocks += 1;
        let parts = self.nodes(nodes, variables);
        self.uncertain_blocks -= 1;
        parts
    }

    fn action(&mut self, tokens: &[Token]) -> Result<Vec<Expr>, String> {
        match tokens {
            [Token::Field(name, _), Token::Declare, rest @ ..] => {
                let value = self.evaluate(rest)?;
                self.variables.push((name.clone(), value));
            }
            [Token::Field(name, _), Token::Assign, rest @ ..] if self.uncertain_blocks == 0 => {
                let value = self.evaluate(rest)?;
                *self.variable(name)? = value;
            }
            _ => {
                let value = self.evaluate(tokens)?;
                return self.functions.print(value);
            }
        }
        Ok(Vec::new())
    }

    fn variable(&mut self, name: &str) -> Result<&mut Operand, String> {
        let found = self.variables.iter_mut().rev().find(|(known, _)| known == name);
        found.map(|(_, value)| value).ok_or_else(|| format!("the Go template does not declare `{name}`"))
    }

    /// Returns whether the condition holds, unless an expression has to decide that.
    fn decide(&mut self, condition: &Condition) -> Result<Option<bool>, String> {
        match (condition, &mut self.branch) {
            (Condition::When(_), None) => Ok(None),
            (Condition::When(_), Some(_)) if self.uncertain_blocks > 0 => {
                Err("a `range` over what only a generator knows can have no condition or `range` in it".to_owned())
            }
            (_, Some(branch)) => Ok(Some(branch.holds(condition))),
            (_, None) => Ok(Some(*condition == Condition::Always)),
        }
    }

    fn choice(&mut self, block: &Block) -> Result<Vec<Expr>, String> {
        let (names, head) = declared(&block.head);
        let value = self.evaluate(head)?;
        let condition = self.functions.truth(value.clone())?;
        let named: Vec<_> = names.iter().map(|name| ((*name).to_owned(), value.clone())).collect();
        let dot = (block.keyword == Keyword::With).then(|| (".".to_owned(), value));
        let inner = named.iter().cloned().chain(dot).collect();
        match self.decide(&condition)? {
            Some(true) => self.nodes(&block.body, inner),
            Some(false) => self.nodes(&block.otherwise, named),
            None => {
                let then = Expr::concat(self.uncertain(&block.body, inner)?);
                Ok(vec![condition.choose(then, Expr::concat(self.uncertain(&block.otherwise, named)?))])
            }
        }
    }

    fn range(&mut self, block: &Block) -> Result<Vec<Expr>, String> {
        let (names, head) = declared(&block.head);
        let all = self.evaluate(head)?;
        let all = self.functions.value(all)?;
        let has_items = all.is_truthy();
        let is_entered = self.decide(&has_items)?;
        let rounds: Vec<(Value, Value)> = match (all.value, is_entered) {
            (_, Some(false)) => return self.nodes(&block.otherwise, Vec::new()),
            (Expr::Constant(Value::Array(items)), Some(true)) => (0_usize..).map(Value::from).zip(items).collect(),
            (Expr::Constant(Value::Object(map)), Some(true)) => map.into_iter().map(|it| (it.0.into(), it.1)).collect(),
            (Expr::Any(cel), _) => return self.unknown_range(block, &names, &cel, &has_items),
            _ => return Err("`range` can be translated only for a list or a map".to_owned()),
        };
        let mut parts = Vec::new();
        for (key, item) in rounds {
            let variables = round(&names, Operand::data(Expr::Constant(key)), Operand::data(Expr::Constant(item)));
            parts.extend(self.nodes(&block.body, variables)?);
        }
        Ok(parts)
    }

    fn unknown_range(
        &mut self,
        block: &Block,
        names: &[&str],
        all: &str,
        has_items: &Condition,
    ) -> Result<Vec<Expr>, String> {
        let number = self.branch.as_ref().map_or(self.uncertain_blocks, |branch| branch.loops.len());
        let each = format!("each_{number}_");
        // Whether it is a list or a map is not known yet, and CEL gives no index. Only the name tells an index from a key.
        let (items, key, item) = match names {
            [key, _] if !["$_", "$i", "$idx", "$index"].contains(key) => {
                (all.to_owned(), Operand::data(Expr::Text(each.clone())), format!("{all}[{each}]"))
            }
            _ => {
                let index = Operand::Failed("the index of a `range` cannot be translated".to_owned());
                (format!("(type({all}) == map ? {all}.map(key, {all}[key]) : {all})"), index, each.clone())
            }
        };
        let body = self.uncertain(&block.body, round(names, key, Operand::data(Expr::Any(item))))?;
        let Some(branch) = &mut self.branch else {
            let joined = Expr::Text(format!("{items}.map({each}, {}).join()", Expr::concat(body)));
            return Ok(vec![has_items.choose(joined, Expr::concat(self.uncertain(&block.otherwise, Vec::new())?))]);
        };
        // The body stands in the patch once, and the one item that it gives is repeated later.
        let literals: String = body.iter().map(|part| part.as_literal().unwrap_or("x")).collect();
        let item_count = literals.lines().filter(|line| line.trim_start().starts_with("- ")).count();
        if item_count > 1 || !body.iter().any(|part| part.to_string().contains(&each)) {
            return Err("a `range` over what only a generator knows must give one item, made from its value".to_owned());
        }
        branch.loops.push((each, items));
        Ok(body)
    }

    fn evaluate(&mut self, tokens: &[Token]) -> Result<Operand, String> {
        self.functions.budget.spend(tokens.len() * NODE_COST)?;
        let tokens = &mut tokens.iter().peekable();
        let result = self.pipeline(tokens, 0)?;
        tokens.next().map_or(Ok(result), |_| Err("the Go template has a `)` too many".to_owned()))
    }

    fn pipeline(&mut self, tokens: &mut Peekable<Iter<Token>>, mut depth: usize) -> Result<Operand, String> {
        let mut piped = None;
        loop {
            depth += 1;
            if depth > MAX_DEPTH {
                return Err(format!("the Go template is nested more than {MAX_DEPTH} deep"));
            }
            let function = tokens.next_if(|token| matches!(token, Token::Word(word) if constant(word).is_none()));
            let mut operands = Vec::new();
            while let Some(token) = tokens.next_if(|token| !matches!(token, Token::Pipe | Token::Close)) {
                operands.push(match token {
                    Token::Field(name, path) => {
                        let is_required = self.fails_on_missing_key;
                        let start = self.variable(name)?.clone();
                        self.functions.below(start, path, is_required)
                    }
                    Token::Quoted(text) => Operand::Value(Expr::literal(text).into()),
                    Token::Word(word) => match constant(word) {
                        Some(value) => Operand::Value(value),
                        None => self.functions.call(word, Vec::new()).unwrap_or_else(Operand::Failed),
                    },
                    Token::Open => {
                        let inner = self.pipeline(tokens, depth)?;
                        tokens.next().ok_or("the Go template lacks a `)`")?;
                        inner
                    }
                    _ => return Err("a variable cannot be set at this place of the Go template".to_owned()),
                });
            }
            operands.extend(piped);
            let result = match (function, operands.len()) {
                (Some(Token::Word(name)), _) => self.functions.call(name, operands).unwrap_or_else(Operand::Failed),
                (_, 1) => operands.remove(0),
                _ => return Err("an action of the Go template is neither one value nor a call".to_owned()),
            };
            if tokens.next_if_eq(&&Token::Pipe).is_none() {
                return Ok(result);
            }
            piped = Some(result);
        }
    }
}

fn constant(word: &str) -> Option<Parameter> {
    let value = match word {
        "nil" => Value::Null,
        "dict" => Value::Object(serde_json::Map::new()),
        _ => serde_json::from_str(word).ok().filter(|value: &Value| value.is_number() || value.is_boolean())?,
    };
    Some(Expr::Constant(value).into())
}
