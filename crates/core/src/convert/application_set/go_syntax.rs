//! Splits a Go template into its text and the tokens of its actions.

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// A keyword, a function, a number or a variable.
    Word(String),
    Field(Vec<String>),
    Quoted(String),
    Open,
    Close,
    Pipe,
}

pub enum Piece {
    Text(String),
    Action(Vec<Token>),
}

pub fn split(mut rest: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    while let Some((text, after)) = rest.split_once("{{") {
        let trimmed = after.strip_prefix('-').filter(|after| after.starts_with(char::is_whitespace));
        pieces.push(Piece::Text(if trimmed.is_some() { text.trim_end() } else { text }.to_owned()));
        rest = trimmed.unwrap_or(after);
        let tokens = read_action(&mut rest)?;
        pieces.extend((!tokens.is_empty()).then_some(Piece::Action(tokens)));
    }
    pieces.push(Piece::Text(rest.to_owned()));
    Ok(pieces)
}

/// Reads up to the end of the action. A comment has no tokens.
fn read_action(rest: &mut &str) -> Result<Vec<Token>, String> {
    const UNCLOSED: &str = "an action of the Go template is not closed";
    let mut tokens = Vec::new();
    loop {
        let text = rest.trim_start();
        if let Some(after) = text.strip_prefix("}}").or_else(|| text.strip_prefix("-}}").map(str::trim_start)) {
            *rest = after;
            return Ok(tokens);
        }
        if let Some(comment) = text.strip_prefix("/*") {
            *rest = comment.split_once("*/").ok_or(UNCLOSED)?.1;
            continue;
        }
        let (token, length) = match text.chars().next().ok_or(UNCLOSED)? {
            '(' => (Token::Open, 1),
            ')' => (Token::Close, 1),
            '|' => (Token::Pipe, 1),
            '`' => {
                let (raw, _) = text[1..].split_once('`').ok_or(UNCLOSED)?;
                (Token::Quoted(raw.to_owned()), raw.len() + 2)
            }
            '"' => {
                let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
                let quoted = strings.next().and_then(Result::ok).ok_or("a string of the Go template cannot be read")?;
                (Token::Quoted(quoted), strings.byte_offset())
            }
            first => {
                let end = text.find(|c: char| c.is_whitespace() || "()|}".contains(c)).unwrap_or(text.len());
                let word = &text[..end.max(first.len_utf8())];
                let token = match word.strip_prefix("$.").or(word.strip_prefix('.')) {
                    Some(path) => {
                        Token::Field(path.split('.').filter(|it| !it.is_empty()).map(str::to_owned).collect())
                    }
                    None => Token::Word(word.to_owned()),
                };
                (token, word.len())
            }
        };
        tokens.push(token);
        *rest = &text[length..];
    }
}
