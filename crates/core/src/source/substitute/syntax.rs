//! Parses `${…}` expressions as Flux does. That is a part of the shell's syntax, with no quoting.

/// How deeply expressions may be nested in each other's arguments.
const MAX_NESTING: usize = 32;

/// Why a text cannot be parsed. No message quotes it, since it may be secret.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum SyntaxError {
    #[error("a ${{ is not followed by the name of a variable")]
    MissingName,
    #[error("a ${{ has no closing brace, or an operator that is not supported")]
    MissingBrace,
    #[error("an operator in ${{…}} lacks its argument")]
    MissingArgument,
    #[error("${{…}} is nested deeper than the limit of {MAX_NESTING} levels")]
    TooDeep,
}

#[derive(Debug)]
pub enum Piece<'a> {
    Text(String),
    Expression(Box<Expression<'a>>),
}

#[derive(Debug)]
pub struct Expression<'a> {
    pub name: &'a str,
    pub operator: Operator,
    pub arguments: Vec<Piece<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    None,
    /// `=`, `:=`, `:-`, `:+` and `:?` all mean this. Its arguments are joined.
    Default,
    Length,
    Substring,
    UpperFirst,
    Upper,
    LowerFirst,
    Lower,
    Trim {
        end: End,
        is_longest: bool,
    },
    ReplaceFirst,
    ReplaceAll,
    ReplaceAt(End),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Prefix,
    Suffix,
}

/// An operator comes before those that it begins with.
const OPERATORS: [(&str, Operator); 20] = [
    (":=", Operator::Default),
    (":-", Operator::Default),
    (":+", Operator::Default),
    (":?", Operator::Default),
    ("=", Operator::Default),
    (":", Operator::Substring),
    ("^^", Operator::Upper),
    (",,", Operator::Lower),
    ("^,", Operator::None),
    (",^", Operator::None),
    ("^", Operator::UpperFirst),
    (",", Operator::LowerFirst),
    ("##", Operator::Trim { end: End::Prefix, is_longest: true }),
    ("#", Operator::Trim { end: End::Prefix, is_longest: false }),
    ("%%", Operator::Trim { end: End::Suffix, is_longest: true }),
    ("%", Operator::Trim { end: End::Suffix, is_longest: false }),
    ("//", Operator::ReplaceAll),
    ("/#", Operator::ReplaceAt(End::Prefix)),
    ("/%", Operator::ReplaceAt(End::Suffix)),
    ("/", Operator::ReplaceFirst),
];

/// The pairs of characters that stand for their second one.
type Escapes = &'static [&'static str];
const IN_TEXT: Escapes = &["$$"];
const IN_REPLACEMENT: Escapes = &["$$", "\\/", "\\\\"];

pub struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text }
    }

    /// Returns the next piece of the text, or `None` at its end.
    pub fn next_piece(&mut self) -> Result<Option<Piece<'a>>, SyntaxError> {
        if self.rest.is_empty() { Ok(None) } else { self.piece(&[], IN_TEXT, 0).map(Some) }
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// Takes a run of this character, and returns whether there was one.
    fn take_run(&mut self, character: char) -> bool {
        let length = self.rest.len();
        self.rest = self.rest.trim_start_matches(character);
        self.rest.len() < length
    }

    /// Takes one expression, or else the text up to the next expression or one of `stops`.
    fn piece(&mut self, stops: &[char], escapes: Escapes, depth: usize) -> Result<Piece<'a>, SyntaxError> {
        if self.take("${") {
            return Ok(Piece::Expression(self.expression(depth + 1)?.into()));
        }
        let mut text = String::new();
        while !self.rest.starts_with("${") && !self.rest.starts_with(stops) {
            let mut characters = self.rest.chars();
            let Some(first) = characters.next() else { break };
            let is_escape = matches!(first, '$' | '\\') && escapes.iter().any(|pair| self.rest.starts_with(pair));
            text.extend(if is_escape { characters.next() } else { Some(first) });
            self.rest = characters.as_str();
        }
        match (text.is_empty(), self.rest.is_empty()) {
            (false, _) => Ok(Piece::Text(text)),
            (true, false) => Err(SyntaxError::MissingArgument),
            (true, true) => Err(SyntaxError::MissingBrace),
        }
    }

    fn expression(&mut self, depth: usize) -> Result<Expression<'a>, SyntaxError> {
        if depth > MAX_NESTING {
            return Err(SyntaxError::TooDeep);
        }
        let is_length = self.take("#");
        let end = self.rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(self.rest.len());
        let (name, rest) = self.rest.split_at(end);
        if name.is_empty() {
            return Err(SyntaxError::MissingName);
        }
        self.rest = rest;
        let operator = match is_length {
            true => Operator::Length,
            false => OPERATORS.iter().find(|(sign, _)| self.take(sign)).map_or(Operator::None, |(_, found)| *found),
        };
        let arguments = self.arguments(operator, depth)?;
        if self.take("}") { Ok(Expression { name, operator, arguments }) } else { Err(SyntaxError::MissingBrace) }
    }

    /// Only a default may mix text and expressions. Any other argument is one or the other.
    fn arguments(&mut self, operator: Operator, depth: usize) -> Result<Vec<Piece<'a>>, SyntaxError> {
        let mut arguments = Vec::new();
        match operator {
            Operator::Default => {
                while !self.rest.starts_with('}') {
                    arguments.push(self.piece(&['}'], &[], depth)?);
                }
            }
            Operator::Substring => {
                arguments.push(self.piece(&[':', '}'], &[], depth)?);
                if self.take_run(':') {
                    arguments.push(self.piece(&['}'], &[], depth)?);
                }
            }
            Operator::Trim { .. } => arguments.push(self.piece(&['}'], &[], depth)?),
            Operator::ReplaceFirst | Operator::ReplaceAll | Operator::ReplaceAt(_) => {
                arguments.push(self.piece(&['/'], IN_REPLACEMENT, depth)?);
                if !self.take_run('/') {
                    return Err(SyntaxError::MissingArgument);
                }
                if !self.rest.starts_with('}') {
                    arguments.push(self.piece(&['}'], IN_REPLACEMENT, depth)?);
                }
            }
            _ => {}
        }
        Ok(arguments)
    }
}
