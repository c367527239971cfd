//! Text from a file, a cluster or an error, made fit to show.

use std::borrow::Cow;

/// Makes text from a file or a cluster safe to show on one line: whatever would move the cursor, restyle or reorder
/// text is written as an escape.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

pub fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{061C}' | '\u{200B}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Joins the chain of causes. A cause that an earlier message already quotes is left out, as many errors do that.
pub fn describe_causes(error: &anyhow::Error) -> String {
    let mut text = String::new();
    let mut append = |message: &str| {
        if text.contains(message) {
            return;
        }
        if !text.is_empty() {
            text += ": ";
        }
        text += message;
    };
    for cause in error.chain() {
        // kube's own message for an API error, and its cause, add a debug dump of the status.
        if let Some(kube::Error::Api(status)) = cause.downcast_ref() {
            append(&status.message);
            break;
        }
        append(&cause.to_string());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_shown_as_escapes() {
        assert_eq!(escape_controls("é \u{1b}[2J\r\n\u{9b}\u{202e}"), r"é \u{1b}[2J\r\n\u{9b}\u{202e}");
    }

    #[test]
    fn a_cause_is_shown_once() {
        let error = anyhow::anyhow!("refused").context("connect: refused").context("cannot list");
        assert_eq!(describe_causes(&error), "cannot list: connect: refused");
    }
}
