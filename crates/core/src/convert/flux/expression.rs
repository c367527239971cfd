//! In Flux's health checks each field of the object is a variable. In a readiness rule the object is `self`.

const FIELDS: [&str; 6] = ["apiVersion", "kind", "metadata", "spec", "status", "data"];

pub fn over_self(expression: &str) -> String {
    let mut result = String::new();
    let mut rest = expression.trim();
    while let Some(first) = rest.chars().next() {
        let is_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
        let length = match first {
            '"' | '\'' => string_length(rest, first),
            _ if is_word(first) => rest.find(|character| !is_word(character)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        if FIELDS.contains(&token) {
            let before = result.trim_end();
            if !before.ends_with('.') && !before.ends_with(".?") {
                result += "self.";
            }
        }
        result += token;
        rest = after;
    }
    result
}

/// Returns the length of the string at the start of the text, with its quotes.
fn string_length(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().skip(1);
    while let Some((position, character)) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if character == quote {
            return position + 1;
        }
    }
    text.len()
}
