//! Splits a name or a phrase into its words, so that `NotReady`, `NOT_READY` and `not ready` read alike.

/// Only this much of a text is read. Anything later is an explanation, and no longer the state itself.
const MAX_CHARS: usize = 200;
const NEGATIONS: WordList = "no not non never without partially 0";

/// A set of lower-case words, separated by single spaces.
pub(super) type WordList = &'static str;

pub(super) fn is_listed(word: &str, list: WordList) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The lower-case words of a text, in order.
pub(super) struct Words(Vec<String>);

impl Words {
    pub fn split(text: &str) -> Self {
        let characters: Vec<_> = text.chars().take(MAX_CHARS).collect();
        let mut spaced = String::new();
        for (index, &character) in characters.iter().enumerate() {
            let previous = index.checked_sub(1).and_then(|index| characters.get(index));
            let follows_non_capital = previous.is_some_and(|previous| !previous.is_uppercase());
            // This finds the word that follows an acronym, as in `DNSReady`.
            let precedes_lower_case = characters.get(index + 1).is_some_and(|next| next.is_lowercase());
            if character.is_uppercase() && (follows_non_capital || precedes_lower_case) {
                spaced.push(' ');
            }
            spaced.push(if character.is_alphanumeric() { character.to_ascii_lowercase() } else { ' ' });
        }
        Self(spaced.split_whitespace().map(str::to_owned).collect())
    }

    pub fn as_slice(&self) -> &[String] {
        &self.0
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn has_any(&self, list: WordList) -> bool {
        self.0.iter().any(|word| is_listed(word, list))
    }

    pub fn starts_with_any(&self, list: WordList) -> bool {
        self.0.first().is_some_and(|word| is_listed(word, list))
    }

    pub fn ends_with_any(&self, list: WordList) -> bool {
        self.0.last().is_some_and(|word| is_listed(word, list))
    }

    /// Returns whether the text is a single word from the list.
    pub fn is_one_of(&self, list: WordList) -> bool {
        self.count() == 1 && self.has_any(list)
    }

    /// Returns whether a word from the list occurs with no negation before it. `NoErrors` does not affirm `errors`.
    pub fn affirms_any(&self, list: WordList) -> bool {
        self.starts_with_any(list)
            || self.adjacent_pairs().any(|(previous, word)| is_listed(word, list) && !is_listed(previous, NEGATIONS))
    }

    /// Returns whether a word from the list occurs right after a negation.
    pub fn negates_any(&self, list: WordList) -> bool {
        self.has_pair(NEGATIONS, list)
    }

    /// Returns whether a word from `second` occurs right after a word from `first`.
    pub fn has_pair(&self, first: WordList, second: WordList) -> bool {
        self.adjacent_pairs().any(|(previous, word)| is_listed(previous, first) && is_listed(word, second))
    }

    fn adjacent_pairs(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter().zip(self.0.iter().skip(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_words() {
        for text in ["DNSNotReady", "dnsNotReady", "DNS_NOT_READY", "dns-not-ready", " DNS not ready. "] {
            assert_eq!(Words::split(text).as_slice(), ["dns", "not", "ready"], "{text}");
        }
    }
}
