//! Parses a Go template into its text, its blocks and the tokens of its actions.

use std::vec::IntoIter;

const MAX_DEPTH: usize = 24;

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// A keyword, a function, a number or a boolean.
    Word(String),
    /// A path below a variable such as `$x`, or below `$` or `.`.
    Field(String, Vec<String>),
    Quoted(String),
    Open,
    Close,
    Pipe,
    Comma,
    Declare,
    Assign,
}

pub enum Node {
    Text(String),
    Action(Vec<Token>),
    Block(Block),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Keyword {
    If,
    With,
    Range,
}

pub struct Block {
    pub keyword: Keyword,
    pub head: Vec<Token>,
    pub body: Vec<Node>,
    pub otherwise: Vec<Node>,
}

pub fn parse(template: &str) -> Result<Vec<Node>, String> {
    match nodes(&mut split(template)?.into_iter(), 0)? {
        (nodes, None) => Ok(nodes),
        _ => Err("the Go template has an `else` or an `end` without an `if`".to_owned()),
    }
}

fn first_word(tokens: &[Token]) -> &str {
    if let Some(Token::Word(word)) = tokens.first() { word } else { "" }
}

/// Returns the nodes up to an `else` or an `end`, and the tokens of that action.
fn nodes(pieces: &mut IntoIter<Node>, depth: usize) -> Result<(Vec<Node>, Option<Vec<Token>>), String> {
    let mut nodes = Vec::new();
    while let Some(piece) = pieces.next() {
        nodes.push(match piece {
            Node::Action(tokens) => match first_word(&tokens) {
                "else" | "end" => return Ok((nodes, Some(tokens))),
                "if" | "with" | "range" => block(&tokens, pieces, depth)?,
                _ => Node::Action(tokens),
            },
            text => text,
        });
    }
    Ok((nodes, None))
}

fn block(tokens: &[Token], pieces: &mut IntoIter<Node>, depth: usize) -> Result<Node, String> {
    const UNENDED: &str = "a block of the Go template has no `end`";
    let keyword = match first_word(tokens) {
        _ if depth >= MAX_DEPTH => return Err(format!("the Go template is nested more than {MAX_DEPTH} deep")),
        "if" => Keyword::If,
        "with" => Keyword::With,
        "range" => Keyword::Range,
        _ => return Err("only `if` or `with` can follow an `else`".to_owned()),
    };
    let (body, ending) = nodes(pieces, depth + 1)?;
    let ending = ending.ok_or(UNENDED)?;
    let otherwise = match &ending[1..] {
        _ if first_word(&ending) == "end" => Vec::new(),
        [] => match nodes(pieces, depth + 1)? {
            (nodes, Some(ending)) if first_word(&ending) == "end" => nodes,
            _ => return Err(UNENDED.to_owned()),
        },
        chained => vec![block(chained, pieces, depth + 1)?],
    };
    Ok(Node::Block(Block { keyword, head: tokens[1..].to_vec(), body, otherwise }))
}

fn split(mut rest: &str) -> Result<Vec<Node>, String> {
    let mut pieces = Vec::new();
    while let Some((text, after)) = rest.split_once("{{") {
        let trimmed = after.strip_prefix('-').filter(|after| after.starts_with(char::is_whitespace));
        pieces.push(Node::Text(if trimmed.is_some() { text.trim_end() } else { text }.to_owned()));
        rest = trimmed.unwrap_or(after);
        let tokens = read_action(&mut rest)?;
        pieces.extend((!tokens.is_empty()).then_some(Node::Action(tokens)));
    }
    pieces.push(Node::Text(rest.to_owned()));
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
            ',' => (Token::Comma, 1),
            '=' => (Token::Assign, 1),
            ':' if text.starts_with(":=") => (Token::Declare, 2),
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
                let end = text.find(|c: char| c.is_whitespace() || "()|},:=".contains(c)).unwrap_or(text.len());
                let word = &text[..end.max(first.len_utf8())];
                let (variable, path) = word.split_once('.').unwrap_or((word, ""));
                let path = path.split('.').filter(|it| !it.is_empty()).map(str::to_owned).collect();
                let token = match first {
                    '.' => Token::Field(".".to_owned(), path),
                    '$' => Token::Field(variable.to_owned(), path),
                    _ => Token::Word(word.to_owned()),
                };
                (token, word.len())
            }
        };
        tokens.push(token);
        *rest = &text[length..];
    }
}
