//! The compile-time half of the cost limit. One walk over the syntax tree refuses unknown names, and wraps every step
//! in a call that charges the meter.

use std::mem;

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators},
};

use super::{
    meter::{CHARGE_LOOKUP, CHARGE_PER_BYTE, CHARGE_VALUE, METERED_MATCH, Pattern},
    text::{self, IN_ORDER},
};

pub(super) const MAX_DEPTH: u16 = 32;
/// The time and the result of each are linear in its operands. That rules out `replace`, `join` and `format`.
const ALLOWED_FUNCTIONS: &[&str] = &[
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "matches",
    "lowerAscii",
    "upperAscii",
    "trim",
    "split",
    "substring",
    "int",
    "uint",
    "double",
    "string",
    "bool",
    "bytes",
    "type",
    "dyn",
    "hasValue",
    "value",
    "or",
    "orValue",
];
const GLOBALS: &[&str] = &["int", "uint", "double", "string", "bool", "bytes", "list", "map", "null_type"];

/// The names that an expression may use.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    /// It reads `self`.
    Object,
    /// It reads these variables, and may call the functions in [`text`].
    Variables(&'a [String]),
}

pub(super) struct RewriteError {
    pub node_id: u64,
    pub problem: String,
}

/// Rewrites the expression in place. Returns the patterns that the rewritten calls of `matches` refer to by index,
/// and the variables that the expression reads.
pub(super) fn validate_and_meter(
    expression: &mut IdedExpr,
    scope: Scope,
) -> Result<(Vec<Pattern>, Vec<String>), RewriteError> {
    let mut rewriter =
        Rewriter { scope, depth: 0, loop_variables: Vec::new(), patterns: Vec::new(), reads: Vec::new() };
    rewriter.meter(expression, CHARGE_LOOKUP)?;
    Ok((rewriter.patterns, rewriter.reads))
}

struct Rewriter<'a> {
    scope: Scope<'a>,
    depth: u16,
    loop_variables: Vec<String>,
    patterns: Vec<Pattern>,
    reads: Vec<String>,
}

impl Rewriter<'_> {
    /// Rewrites the children of the node, and then wraps it in a call of `charge_function`.
    fn meter(&mut self, node: &mut IdedExpr, charge_function: &str) -> Result<(), RewriteError> {
        self.rewrite_children(node)?;
        wrap_in_call(node, charge_function);
        Ok(())
    }

    fn rewrite_children(&mut self, node: &mut IdedExpr) -> Result<(), RewriteError> {
        let node_id = node.id;
        let refuse = |problem: String| Err(RewriteError { node_id, problem });
        if self.depth >= MAX_DEPTH {
            return refuse(format!("the expression is nested more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        match &mut node.expr {
            Expr::Literal(_) => {}
            Expr::Ident(name) if self.loop_variables.contains(name) => {}
            Expr::Ident(name) => match self.scope {
                Scope::Variables(names) if names.contains(name) => self.reads.push(name.clone()),
                _ if GLOBALS.contains(&name.as_str()) => {}
                Scope::Object if name == "self" => {}
                Scope::Object => return refuse(format!("unknown name `{name}`; the object is `self`")),
                Scope::Variables(names) => {
                    return refuse(format!("unknown name `{name}`; there are {}", names.join(", ")));
                }
            },
            Expr::Select(select) => self.meter(&mut select.operand, CHARGE_LOOKUP)?,
            Expr::Call(call) => self.rewrite_call(node_id, call)?,
            Expr::Comprehension(comprehension) => self.rewrite_comprehension(comprehension)?,
            Expr::List(list) => {
                for element in &mut list.elements {
                    self.meter(element, CHARGE_VALUE)?;
                }
            }
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    let EntryExpr::MapEntry(entry) = &mut entry.expr else { return refuse("not a map entry".into()) };
                    self.meter(&mut entry.key, CHARGE_VALUE)?;
                    self.meter(&mut entry.value, CHARGE_VALUE)?;
                }
            }
            Expr::Struct(_) | Expr::Unspecified => return refuse("only lists and maps can be built".into()),
        }
        self.depth -= 1;
        Ok(())
    }

    fn rewrite_call(&mut self, node_id: u64, call: &mut CallExpr) -> Result<(), RewriteError> {
        let name = call.func_name.as_str();
        let further: &[&str] = if matches!(self.scope, Scope::Object) { &[] } else { &text::FUNCTIONS };
        if further.contains(&name) {
            call.func_name = text::metered_name(name);
            call.args.splice(..0, call.target.take().map(|target| *target));
            return call.args.iter_mut().try_for_each(|argument| self.meter(argument, CHARGE_VALUE));
        }
        if !is_operator(name) && !ALLOWED_FUNCTIONS.contains(&name) {
            let problem =
                format!("unknown function `{name}`; there are {}", [ALLOWED_FUNCTIONS, further].concat().join(", "));
            return Err(RewriteError { node_id, problem });
        }
        if name == "matches" {
            return self.rewrite_matches(node_id, call);
        }
        let first_operand_charge = match name {
            operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT | "size" => CHARGE_LOOKUP,
            "split" => CHARGE_PER_BYTE,
            _ => CHARGE_VALUE,
        };
        let mut operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
        if let Some(first_operand) = operands.next() {
            self.meter(first_operand, first_operand_charge)?;
        }
        for operand in operands {
            self.meter(operand, CHARGE_VALUE)?;
        }
        Ok(())
    }

    /// Compiles the pattern once, here. The `cel` crate would compile it on each call, with no limit on the cost.
    fn rewrite_matches(&mut self, node_id: u64, call: &mut CallExpr) -> Result<(), RewriteError> {
        if let Some(target) = call.target.take() {
            call.args.insert(0, *target);
        }
        let [subject, pattern] = call.args.as_mut_slice() else {
            return Err(RewriteError { node_id, problem: "`matches` takes a string and a pattern".into() });
        };
        let compiled = match &pattern.expr {
            Expr::Literal(LiteralValue::String(source)) => Pattern::compile(source.inner()),
            _ => Err("the pattern must be a string literal".into()),
        };
        let index = i64::try_from(self.patterns.len()).unwrap_or(i64::MAX);
        let compiled = compiled.map_err(|problem| RewriteError { node_id: pattern.id, problem })?;
        self.patterns.push(compiled);
        pattern.expr = Expr::Literal(LiteralValue::Int(index.into()));
        call.func_name = METERED_MATCH.into();
        self.meter(subject, CHARGE_VALUE)
    }

    fn rewrite_comprehension(&mut self, comprehension: &mut ComprehensionExpr) -> Result<(), RewriteError> {
        self.meter(&mut comprehension.iter_range, CHARGE_VALUE)?;
        if matches!(self.scope, Scope::Variables(_)) {
            wrap_in_call(&mut comprehension.iter_range, IN_ORDER);
        }
        // `all` and `exists` carry on past an error in their step, but not past one in their condition.
        if !matches!(comprehension.loop_cond.expr, Expr::Literal(_)) {
            wrap_in_call(&mut comprehension.loop_cond, CHARGE_VALUE);
        }
        self.loop_variables.push(comprehension.iter_var.clone());
        self.rewrite_loop_step(&mut comprehension.loop_step, &comprehension.accu_var)?;
        self.loop_variables.pop();
        Ok(())
    }

    /// Meters the user's part of a macro's step. The rest must keep its shape, because the interpreter recognizes it in
    /// order to absorb errors and to append in place.
    fn rewrite_loop_step(&mut self, node: &mut IdedExpr, accumulator: &str) -> Result<(), RewriteError> {
        let is_accumulator = |node: &IdedExpr| matches!(&node.expr, Expr::Ident(name) if name == accumulator);
        if is_accumulator(node) {
            return Ok(());
        }
        match &mut node.expr {
            Expr::Call(call) if call.args.iter().any(is_accumulator) => {
                call.args.iter_mut().try_for_each(|argument| self.rewrite_loop_step(argument, accumulator))
            }
            Expr::List(_) => self.rewrite_children(node),
            _ => self.meter(node, CHARGE_VALUE),
        }
    }
}

/// The parser turns operators into calls with names such as `_+_`, `!_` and `@in`.
fn is_operator(function_name: &str) -> bool {
    function_name.starts_with(['@', '!', '-']) || function_name.contains(|symbol: char| "?&|+-*/%=<>[".contains(symbol))
}

fn wrap_in_call(node: &mut IdedExpr, function: &str) {
    let inner = IdedExpr { id: node.id, expr: mem::take(&mut node.expr) };
    node.expr = Expr::Call(CallExpr { func_name: function.into(), target: None, args: vec![inner] });
}
