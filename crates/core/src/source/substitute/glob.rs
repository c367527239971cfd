//! The patterns of `${NAME#pattern}` and its relatives: `*`, `?`, `[a-z]`, `[^a-z]`, and `\` before a literal character.

use std::{iter::Peekable, ops::RangeInclusive, str::Chars};

enum Token {
    Star,
    /// One character. `?` is the negated class that has none.
    Class {
        ranges: Vec<RangeInclusive<char>>,
        is_negated: bool,
    },
}

/// Returns the length of the shortest or the longest prefix that matches and is not empty. A malformed pattern matches
/// nothing. The cost is the product of the two lengths.
pub fn matching_prefix(pattern: &str, text: &str, is_longest: bool) -> Option<usize> {
    let tokens = parse(pattern)?;
    // `reached[n]` says whether the first `n` tokens match the text so far.
    let mut reached = vec![true; tokens.len() + 1];
    for (index, token) in tokens.iter().enumerate() {
        reached[index + 1] = reached[index] && matches!(token, Token::Star);
    }
    let mut longest = None;
    for (offset, character) in text.char_indices() {
        let mut before = std::mem::replace(&mut reached[0], false);
        for (index, token) in tokens.iter().enumerate() {
            let is_reached = match token {
                Token::Star => reached[index] || reached[index + 1],
                Token::Class { ranges, is_negated } => {
                    before && ranges.iter().any(|range| range.contains(&character)) != *is_negated
                }
            };
            before = std::mem::replace(&mut reached[index + 1], is_reached);
        }
        if reached[tokens.len()] {
            longest = Some(offset + character.len_utf8());
            if !is_longest {
                break;
            }
        }
    }
    longest
}

fn parse(pattern: &str) -> Option<Vec<Token>> {
    let literal = |character| Token::Class { ranges: vec![character..=character], is_negated: false };
    let mut rest = pattern.chars().peekable();
    let mut tokens = Vec::new();
    while let Some(character) = rest.next() {
        tokens.push(match character {
            '*' => Token::Star,
            '?' => Token::Class { ranges: Vec::new(), is_negated: true },
            '[' => parse_class(&mut rest)?,
            '\\' => literal(rest.next()?),
            _ => literal(character),
        });
    }
    Some(tokens)
}

fn parse_class(rest: &mut Peekable<Chars>) -> Option<Token> {
    let member = |rest: &mut Peekable<Chars>| match rest.next()? {
        '-' | ']' => None,
        '\\' => rest.next(),
        character => Some(character),
    };
    let is_negated = rest.next_if_eq(&'^').is_some();
    let mut ranges = Vec::new();
    while ranges.is_empty() || rest.next_if_eq(&']').is_none() {
        let first = member(rest)?;
        ranges.push(first..=if rest.next_if_eq(&'-').is_some() { member(rest)? } else { first });
    }
    Some(Token::Class { ranges, is_negated })
}
