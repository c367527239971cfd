//! Splits a name or a phrase into its words, so that `NotReady`, `NOT_READY` and `not ready` read alike.

/// What follows is an explanation, and no longer the state itself.
const MAX_CHARS: usize = 200;
const NEGATIONS: &str = "no not non never without partially 0";

/// Lower-case words with spaces between.
pub(super) type List = &'static str;

pub(super) fn is_in(word: &str, list: List) -> bool {
    list.split(' ').any(|known| known == word)
}

pub(super) struct Words(Vec<String>);

impl Words {
    pub fn of(text: &str) -> Self {
        let chars: Vec<_> = text.chars().take(MAX_CHARS).collect();
        let mut spaced = String::new();
        for (at, &this) in chars.iter().enumerate() {
            let before = at.checked_sub(1).and_then(|at| chars.get(at));
            // The second test ends an acronym, as in `DNSReady`.
            let starts =
                before.is_some_and(|c| !c.is_uppercase()) || chars.get(at + 1).is_some_and(|c| c.is_lowercase());
            if this.is_uppercase() && starts {
                spaced.push(' ');
            }
            spaced.push(if this.is_alphanumeric() { this.to_ascii_lowercase() } else { ' ' });
        }
        Self(spaced.split_whitespace().map(str::to_owned).collect())
    }

    pub fn all(&self) -> &[String] {
        &self.0
    }

    pub fn has(&self, list: List) -> bool {
        self.0.iter().any(|word| is_in(word, list))
    }

    pub fn starts_with(&self, list: List) -> bool {
        self.0.first().is_some_and(|word| is_in(word, list))
    }

    pub fn ends_with(&self, list: List) -> bool {
        self.0.last().is_some_and(|word| is_in(word, list))
    }

    /// Whether it is one of these words and nothing more.
    pub fn is(&self, list: List) -> bool {
        self.0.len() == 1 && self.has(list)
    }

    /// Whether it has one of these words with no negation before it: `NoErrors` does not say `errors`.
    pub fn says(&self, list: List) -> bool {
        self.starts_with(list) || self.pairs().any(|(before, word)| is_in(word, list) && !is_in(before, NEGATIONS))
    }

    /// Whether it has one of these words after a negation.
    pub fn denies(&self, list: List) -> bool {
        self.follows(NEGATIONS, list)
    }

    /// Whether a word of `second` comes right after one of `first`.
    pub fn follows(&self, first: List, second: List) -> bool {
        self.pairs().any(|(before, word)| is_in(before, first) && is_in(word, second))
    }

    fn pairs(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter().zip(self.0.iter().skip(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_words() {
        for text in ["DNSNotReady", "dnsNotReady", "DNS_NOT_READY", "dns-not-ready", " DNS not ready. "] {
            assert_eq!(Words::of(text).all(), ["dns", "not", "ready"], "{text}");
        }
    }
}
