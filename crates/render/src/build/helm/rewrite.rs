//! Rewrites a template so that each [draw](desiredconfig_core::model::chart::Draw) goes through a
//! [wrapper](super::wrappers). Every line keeps its number.
//!
//! A template cannot define a function, and `include` returns only text. So `genCA "ca" 365` becomes
//!
//! ```text
//! list ($desiredconfig0 := dict) "SITE" "ca" 365 | include "desiredconfig.genCA" | get $desiredconfig0
//! ```
//!
//! The wrapper puts its result into that dict and prints the key. A piped argument still arrives last.

use std::collections::HashMap;

use desiredconfig_core::model::{chart::DrawFunction, hash::digest};

use super::tokens::{Token, TokenKind, actions};

/// These functions walk a map in a random order. Their wrappers sort it.
pub const UNORDERED_FUNCTIONS: [&str; 2] = ["keys", "values"];
/// This much of a line, before and after a call, goes into its site.
const SITE_CONTEXT_BYTES: usize = 200;

/// What is written before, in place of and after one token.
#[derive(Clone, Default)]
struct Edit {
    before: String,
    replacement: Option<String>,
    after: String,
}

struct Rewriter<'a> {
    file: &'a str,
    text: &'a [u8],
    /// How many calls so far have had the same digest.
    site_counts: HashMap<String, usize>,
    variable_count: usize,
}

/// `file` is the template's path in its chart.
pub fn rewrite(file: &str, text: &[u8]) -> Vec<u8> {
    let mut rewriter = Rewriter { file, text, site_counts: HashMap::new(), variable_count: 0 };
    let mut output = Vec::with_capacity(text.len());
    let mut copied_to = 0;
    for tokens in actions(text) {
        for (token, edit) in tokens.iter().zip(rewriter.edits(&tokens)) {
            output.extend(&text[copied_to..token.range.start]);
            output.extend(edit.before.as_bytes());
            output.extend(edit.replacement.as_ref().map_or(&text[token.range.clone()], |new| new.as_bytes()));
            output.extend(edit.after.as_bytes());
            copied_to = token.range.end;
        }
    }
    output.extend(&text[copied_to..]);
    output
}

impl<'a> Rewriter<'a> {
    fn edits(&mut self, tokens: &[Token]) -> Vec<Edit> {
        let mut edits = vec![Edit::default(); tokens.len()];
        let operand_ends = self.operand_ends(tokens);
        for (index, token) in tokens.iter().enumerate() {
            let word = self.word(token);
            let (name, fields) = word.split_at(word.find('.').unwrap_or(word.len()));
            let takes_arguments = fields.is_empty() && self.begins_command(&tokens[..index]);
            if name == "tpl" && takes_arguments && begins_operand(tokens.get(index + 1)) {
                // The text that `tpl` renders has to be rewritten too.
                edits[index + 1].before.push_str("(include \"desiredconfig.rewrite\" ");
                edits[operand_ends[index + 1]].after.push(')');
            }
            if DrawFunction::named(name).is_none() && !UNORDERED_FUNCTIONS.contains(&name) {
                continue;
            }
            let variable = format!("$desiredconfig{}", self.variable_count);
            let head = format!("list ({variable} := dict) \"{}\"", self.site(token, name));
            let tail = format!(" | include \"desiredconfig.{name}\" | get {variable}");
            self.variable_count += 1;
            if takes_arguments {
                let mut last = index;
                while begins_operand(tokens.get(last + 1)) {
                    last = operand_ends[last + 1];
                }
                edits[index].replacement = Some(head);
                edits[last].after.push_str(&tail);
            } else {
                edits[index].replacement = Some(format!("({head}{tail}){fields}"));
            }
        }
        edits
    }

    /// Returns the token's text, or nothing if it is not a word.
    fn word(&self, token: &Token) -> &'a str {
        let bytes = if token.kind == TokenKind::Word { &self.text[token.range.clone()] } else { &[] };
        str::from_utf8(bytes).unwrap_or_default()
    }

    /// Whether the word after these tokens is the function of a command, and not one of its arguments.
    fn begins_command(&self, before: &[Token]) -> bool {
        match before {
            [] => true,
            [keyword, _name] if matches!(self.word(keyword), "template" | "block") => true,
            [.., last] => match last.kind {
                TokenKind::OpenParenthesis | TokenKind::Pipe | TokenKind::Assignment => true,
                TokenKind::Word => matches!(self.word(last), "if" | "with" | "range"),
                TokenKind::Quoted | TokenKind::CloseParenthesis => false,
            },
        }
    }

    /// Returns, for each token, the last token of the operand that it begins. `(…).Field` is one operand.
    fn operand_ends(&self, tokens: &[Token]) -> Vec<usize> {
        let mut ends: Vec<_> = (0..tokens.len()).collect();
        let mut open = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            if token.kind == TokenKind::OpenParenthesis {
                open.push(index);
            } else if token.kind == TokenKind::CloseParenthesis
                && let Some(start) = open.pop()
            {
                let is_field = |next: &Token| next.range.start == token.range.end && self.word(next).starts_with('.');
                ends[start] = index + usize::from(tokens.get(index + 1).is_some_and(is_field));
            }
        }
        ends
    }

    /// Names a call by its line's text, so that an edit of another line does not make it a different call.
    fn site(&mut self, token: &Token, function: &str) -> String {
        let start = token.range.start;
        let is_in_line = |byte: &&u8| **byte != b'\n';
        let before = self.text[..start].iter().rev().take(SITE_CONTEXT_BYTES).take_while(is_in_line).count();
        let after = self.text[start..].iter().take(SITE_CONTEXT_BYTES).take_while(is_in_line).count();
        let line = String::from_utf8_lossy(self.text[start - before..start + after].trim_ascii());
        let site = digest(&[self.file, function, &line]);
        let count = self.site_counts.entry(site.clone()).or_default();
        *count += 1;
        format!("{site}.{count}")
    }
}

fn begins_operand(token: Option<&Token>) -> bool {
    token.is_some_and(|token| matches!(token.kind, TokenKind::Word | TokenKind::Quoted | TokenKind::OpenParenthesis))
}

#[cfg(test)]
mod tests {
    use regex_lite::Regex;

    use super::*;

    /// Shortens what the rewrite adds, so that a call reads as `<ARGUMENTS FUNCTION>`.
    fn rewritten(text: &str) -> String {
        let output = String::from_utf8(rewrite("templates/a.yaml", text.as_bytes())).unwrap();
        let head = Regex::new(r#"list \(\$desiredconfig\d+ := dict\) "[\w.]+""#).unwrap();
        let tail = Regex::new(r#" \| include "desiredconfig\.(\w+)" \| get \$desiredconfig\d+"#).unwrap();
        tail.replace_all(&head.replace_all(&output, "<"), " $1>").replace("include \"desiredconfig.rewrite\"", "R")
    }

    #[test]
    fn a_call_is_found_in_every_position() {
        for (text, expected) in [
            ("{{ randAlpha 5 | lower }}", "{{ < 5 randAlpha> | lower }}"),
            ("{{- 5|randAlpha -}}", "{{- 5|< randAlpha> -}}"),
            ("{{$a:=uuidv4}}", "{{$a:=< uuidv4>}}"),
            ("{{ print uuidv4 now.Year }}", "{{ print (< uuidv4>) (< now>).Year }}"),
            ("{{ now.Format \"2006\" }}", "{{ (< now>).Format \"2006\" }}"),
            ("{{ (genCA (f \")\").Name\n 1).Cert }}", "{{ (< (f \")\").Name\n 1 genCA>).Cert }}"),
            ("{{ bcrypt (randAlpha 5) }}", "{{ < (< 5 randAlpha>) bcrypt> }}"),
            ("{{ else if randInt 0 2 }}", "{{ else if < 0 2 randInt> }}"),
            ("{{ range $i, $k := keys . }}", "{{ range $i, $k := < . keys> }}"),
            ("{{ template \"a\" randAlpha 5 }}", "{{ template \"a\" < 5 randAlpha> }}"),
            ("{{ tpl (a b).c . }}{{ . | tpl `x` }}", "{{ tpl (R (a b).c) . }}{{ . | tpl (R `x`) }}"),
        ] {
            assert_eq!(rewritten(text), expected);
        }
    }

    #[test]
    fn text_comments_strings_and_fields_are_left_alone() {
        for text in [
            "now {{ .now $now .Values.keys (a).date nowhere }}",
            "{{/* now }} {{ now */}}{{- /* it's now */ -}}",
            r#"{{ "}} \" {{ now" `{{ now }}\` '"' }}"#,
            "{{ now",
            "{{ \"now }}",
            "{{ ) tpl }}{{-",
        ] {
            assert_eq!(rewritten(text), text);
        }
    }

    #[test]
    fn a_site_stays_when_other_lines_change_and_differs_between_equal_lines() {
        let sites = |text: &str| -> Vec<String> {
            let output = String::from_utf8(rewrite("f", text.as_bytes())).unwrap();
            output.split("dict) ").skip(1).map(|rest| rest.split(' ').next().unwrap().to_owned()).collect()
        };
        let before = sites("a: {{ uuidv4 }}\na: {{ uuidv4 }}");
        assert_ne!(before[0], before[1]);
        assert_eq!(sites("new: {{ uuidv4 }}\n  a: {{ uuidv4 }}\r\na: {{ uuidv4 }}")[1..], before);
    }
}
