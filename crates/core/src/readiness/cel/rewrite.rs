//! The compile-time half of the cost limit. One walk refuses unknown names and puts the meter around every step.

use std::mem;

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators},
};

use super::meter::{CHARGE, MATCH, PEEK, Pattern, SHRED};

pub(super) const MAX_DEPTH: u16 = 32;
/// Only functions whose time and result are linear in their operands; `replace`, `join` and `format` are not.
const FUNCTIONS: &str = "size, contains, startsWith, endsWith, matches, lowerAscii, upperAscii, trim, split, \
                         substring, int, uint, double, string, bool, bytes, type, dyn, hasValue, value, or, orValue";
const GLOBALS: &[&str] = &["self", "int", "uint", "double", "string", "bool", "bytes", "list", "map", "null_type"];

pub(super) struct Refusal {
    pub node: u64,
    pub problem: String,
}

/// Returns the patterns that the rewritten calls of `matches` refer to.
pub(super) fn check_and_meter(expression: &mut IdedExpr) -> Result<Vec<Pattern>, Refusal> {
    let mut walk = Walk::default();
    walk.meter(expression, PEEK)?;
    Ok(walk.patterns)
}

#[derive(Default)]
struct Walk {
    depth: u16,
    variables: Vec<String>,
    patterns: Vec<Pattern>,
}

impl Walk {
    fn meter(&mut self, node: &mut IdedExpr, function: &str) -> Result<(), Refusal> {
        self.descend(node)?;
        wrap(node, function);
        Ok(())
    }

    fn descend(&mut self, node: &mut IdedExpr) -> Result<(), Refusal> {
        let id = node.id;
        let refuse = |problem: String| Err(Refusal { node: id, problem });
        if self.depth >= MAX_DEPTH {
            return refuse(format!("the expression is nested more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        match &mut node.expr {
            Expr::Literal(_) => {}
            Expr::Ident(name) if GLOBALS.contains(&name.as_str()) || self.variables.contains(name) => {}
            Expr::Ident(name) => return refuse(format!("unknown name `{name}`; the object is `self`")),
            Expr::Select(select) => self.meter(&mut select.operand, PEEK)?,
            Expr::Call(call) => self.call(id, call)?,
            Expr::Comprehension(comprehension) => self.comprehension(comprehension)?,
            Expr::List(list) => list.elements.iter_mut().try_for_each(|element| self.meter(element, CHARGE))?,
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    let EntryExpr::MapEntry(entry) = &mut entry.expr else { return refuse("not a map entry".into()) };
                    self.meter(&mut entry.key, CHARGE)?;
                    self.meter(&mut entry.value, CHARGE)?;
                }
            }
            Expr::Struct(_) | Expr::Unspecified => return refuse("only lists and maps can be built".into()),
        }
        self.depth -= 1;
        Ok(())
    }

    fn call(&mut self, id: u64, call: &mut CallExpr) -> Result<(), Refusal> {
        let name = call.func_name.as_str();
        let is_operator = name.starts_with(['@', '!', '-']) || name.contains(|c: char| "?&|+-*/%=<>[".contains(c));
        if !is_operator && !FUNCTIONS.split(", ").any(|known| known == name) {
            return Err(Refusal { node: id, problem: format!("unknown function `{name}`; there are {FUNCTIONS}") });
        }
        if name == "matches" {
            return self.matches(id, call);
        }
        let first = match name {
            operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT | "size" => PEEK,
            "split" => SHRED,
            _ => CHARGE,
        };
        let mut operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
        operands.next().map_or(Ok(()), |operand| self.meter(operand, first))?;
        operands.try_for_each(|operand| self.meter(operand, CHARGE))
    }

    /// The crate would compile the pattern anew, and at any cost, on each call.
    fn matches(&mut self, id: u64, call: &mut CallExpr) -> Result<(), Refusal> {
        if let Some(target) = call.target.take() {
            call.args.insert(0, *target);
        }
        let [subject, pattern] = call.args.as_mut_slice() else {
            return Err(Refusal { node: id, problem: "`matches` takes a string and a pattern".into() });
        };
        let compiled = match &pattern.expr {
            Expr::Literal(LiteralValue::String(source)) => Pattern::compile(source.inner()),
            _ => Err("the pattern must be a string literal".into()),
        };
        let index = i64::try_from(self.patterns.len()).unwrap_or(i64::MAX);
        self.patterns.push(compiled.map_err(|problem| Refusal { node: pattern.id, problem })?);
        pattern.expr = Expr::Literal(LiteralValue::Int(index.into()));
        call.func_name = MATCH.into();
        self.meter(subject, CHARGE)
    }

    fn comprehension(&mut self, comprehension: &mut ComprehensionExpr) -> Result<(), Refusal> {
        self.meter(&mut comprehension.iter_range, CHARGE)?;
        // `all` and `exists` carry on past an error in their step, but not past one in their condition.
        if !matches!(comprehension.loop_cond.expr, Expr::Literal(_)) {
            wrap(&mut comprehension.loop_cond, CHARGE);
        }
        self.variables.push(comprehension.iter_var.clone());
        self.step(&mut comprehension.loop_step, &comprehension.accu_var)?;
        self.variables.pop();
        Ok(())
    }

    /// Meters the user's part of a macro's step. The interpreter knows the rest by its shape, and needs that to
    /// absorb errors and to append in place.
    fn step(&mut self, node: &mut IdedExpr, accumulator: &str) -> Result<(), Refusal> {
        let is_accumulator = |node: &IdedExpr| matches!(&node.expr, Expr::Ident(name) if name == accumulator);
        if is_accumulator(node) {
            return Ok(());
        }
        match &mut node.expr {
            Expr::Call(call) if call.args.iter().any(is_accumulator) => {
                call.args.iter_mut().try_for_each(|argument| self.step(argument, accumulator))
            }
            Expr::List(_) => self.descend(node),
            _ => self.meter(node, CHARGE),
        }
    }
}

fn wrap(node: &mut IdedExpr, function: &str) {
    let inner = IdedExpr { id: node.id, expr: mem::take(&mut node.expr) };
    node.expr = Expr::Call(CallExpr { func_name: function.into(), target: None, args: vec![inner] });
}
