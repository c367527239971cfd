//! Splits the actions of a Go template into tokens, as far as it takes to find the calls of functions.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    /// An identifier, a field, a variable or a number.
    Word,
    Quoted,
    OpenParenthesis,
    CloseParenthesis,
    Pipe,
    /// `=`, `:=` or the comma between two variables.
    Assignment,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub range: Range<usize>,
}

/// Returns the tokens of each action. It stops at one that does not end, which Helm will report.
pub fn actions(text: &[u8]) -> Vec<Vec<Token>> {
    let mut actions = Vec::new();
    let mut position = 0;
    while let Some(start) = find(text, position, b"{{") {
        let Some((tokens, end)) = action(text, start + 2) else { break };
        actions.push(tokens);
        position = end;
    }
    actions
}

fn find(text: &[u8], from: usize, needle: &[u8]) -> Option<usize> {
    Some(from + text.get(from..)?.windows(needle.len()).position(|window| window == needle)?)
}

/// Reads the action whose content begins at `position`. Returns its tokens, and where it ends.
fn action(text: &[u8], mut position: usize) -> Option<(Vec<Token>, usize)> {
    if text.get(position) == Some(&b'-') && text.get(position + 1)?.is_ascii_whitespace() {
        position += 2;
    }
    if text[position..].starts_with(b"/*") {
        position = find(text, position + 2, b"*/")? + 2;
    }
    let mut tokens = Vec::new();
    loop {
        let rest = text.get(position..)?;
        let (kind, length) = match rest {
            [b'}', b'}', ..] => return Some((tokens, position + 2)),
            [b'-', b'}', b'}', ..] => return Some((tokens, position + 3)),
            [space, ..] if space.is_ascii_whitespace() => {
                position += 1;
                continue;
            }
            [b'(', ..] => (TokenKind::OpenParenthesis, 1),
            [b')', ..] => (TokenKind::CloseParenthesis, 1),
            [b'|', ..] => (TokenKind::Pipe, 1),
            [b':', b'=', ..] => (TokenKind::Assignment, 2),
            [b'=' | b',', ..] => (TokenKind::Assignment, 1),
            [b'"' | b'\'' | b'`', ..] => (TokenKind::Quoted, quoted_length(rest)?),
            [_, after_first @ ..] => {
                let ends_word = |byte: &u8| byte.is_ascii_whitespace() || b"()|:=,\"'`}".contains(byte);
                (TokenKind::Word, 1 + after_first.iter().position(ends_word)?)
            }
            [] => return None,
        };
        tokens.push(Token { kind, range: position..position + length });
        position += length;
    }
}

/// Returns the length of the string or character at the start of `text`, with its quotes.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let quote = *text.first()?;
    let mut position = 1;
    loop {
        match *text.get(position)? {
            byte if byte == quote => return Some(position + 1),
            b'\\' if quote != b'`' => position += 2,
            _ => position += 1,
        }
    }
}
