//! Ranges of versions as Helm writes them, which are wider than Cargo's: `1.x`, `>=1.2 <2`, `~1.2 || ^2`, `1 - 1.4`.

use std::cmp::Ordering;

use semver::{Prerelease, Version};

use super::order::Failure;

/// Any of the groups, and all of a group's bounds.
pub struct Range(Vec<Vec<Bound>>);

struct Bound {
    operator: &'static str,
    version: Version,
    /// How many of the three numbers were given.
    given: usize,
}

/// A longer one comes before its own beginning.
const OPERATORS: [&str; 12] = [">=", "=>", "<=", "=<", "!=", "~>", ">", "<", "=", "~", "^", ""];

impl Range {
    pub fn parse(text: &str) -> Result<Self, Failure> {
        text.split("||").map(group).collect::<Option<_>>().map(Self).ok_or_else(|| {
            Failure::lasting(format!("{text:?} is not a version or a range of them, such as 1.x or >=1.2 <2"))
        })
    }

    /// A pre-release counts only for a group that names one.
    pub fn contains(&self, version: &Version) -> bool {
        self.0.iter().any(|bounds| {
            (version.pre.is_empty() || bounds.iter().any(|bound| !bound.version.pre.is_empty()))
                && bounds.iter().all(|bound| bound.holds(version))
        })
    }

    /// The item with the highest version in the range.
    pub fn best<T>(&self, items: impl IntoIterator<Item = T>, name: impl Fn(&T) -> String) -> Option<T> {
        let versions = items.into_iter().filter_map(|item| Some((version(&name(&item))?, item)));
        versions.filter(|(version, _)| self.contains(version)).max_by(|a, b| a.0.cmp(&b.0)).map(|(_, item)| item)
    }
}

/// `v1.2` is 1.2.0. A lone number is more often a date or a build, so it is no version.
pub fn version(text: &str) -> Option<Version> {
    partial(text)
        .filter(|(_, given)| *given > 1 && !numbers(text).contains(['x', 'X', '*']))
        .map(|(version, _)| version)
}

/// Whether the text names one version, and so needs no list to choose from.
pub fn is_exact(text: &str) -> bool {
    partial(text).is_some_and(|(_, given)| given == 3)
}

fn numbers(text: &str) -> &str {
    text.split(['-', '+']).next().unwrap_or_default()
}

fn partial(text: &str) -> Option<(Version, usize)> {
    let text = text.strip_prefix(['v', 'V']).unwrap_or(text);
    let parts: Vec<_> = numbers(text).split('.').collect();
    let is_open = |part: &&str| ["x", "X", "*"].contains(part);
    let given = parts.iter().take_while(|part| !is_open(part)).count();
    if parts.len() > 3 || !parts.iter().all(|part| is_open(part) || part.parse::<u64>().is_ok()) {
        return None;
    }
    let number = |at: usize| parts[..given].get(at).and_then(|part| part.parse::<u64>().ok()).unwrap_or(0);
    let whole = format!("{}.{}.{}{}", number(0), number(1), number(2), &text[numbers(text).len()..]);
    Some((Version::parse(&whole).ok()?, given))
}

fn group(text: &str) -> Option<Vec<Bound>> {
    let (mut bounds, mut rest) = (Vec::<Bound>::new(), text.trim());
    while !rest.is_empty() {
        let (operator, after) = match rest.strip_prefix("- ") {
            Some(after) => {
                bounds.last_mut().filter(|lower| lower.operator.is_empty())?.operator = ">=";
                ("<=", after)
            }
            None => OPERATORS.iter().find_map(|operator| Some((*operator, rest.strip_prefix(operator)?)))?,
        };
        let after = after.trim_start();
        let (word, after) = after.split_once([' ', ',']).unwrap_or((after, ""));
        let (version, given) = partial(word)?;
        bounds.push(Bound { operator, version, given });
        rest = after.trim_start_matches([' ', ',']);
    }
    (!bounds.is_empty()).then_some(bounds)
}

impl Bound {
    fn holds(&self, version: &Version) -> bool {
        let numbers = |version: &Version| [version.major, version.minor, version.patch];
        let (ours, theirs) = (numbers(&self.version), numbers(version));
        let first = |count: usize| theirs[..count].cmp(&ours[..count]);
        let pre = |a: &Prerelease| if self.given == 3 { a.cmp(&self.version.pre) } else { Ordering::Equal };
        let order = first(self.given).then_with(|| pre(&version.pre));
        let is_at_least = version.cmp_precedence(&self.version).is_ge();
        match self.operator {
            ">" => order.is_gt(),
            "<" => !is_at_least,
            ">=" | "=>" => is_at_least,
            "<=" | "=<" => order.is_le(),
            "!=" => order.is_ne(),
            "~" | "~>" => is_at_least && first(self.given.min(2)).is_eq(),
            "^" => {
                let fixed = ours.iter().position(|number| *number > 0).map_or(3, |at| at + 1);
                is_at_least && first(fixed.min(self.given)).is_eq()
            }
            _ => is_at_least && order.is_eq(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_version_in_the_range_is_chosen() {
        let tags = "0.0.3 0.0.4 0.2.3 0.2.9 0.3.0 v1.2.0 1.2.7 1.3 1.10.0 1.11.0-rc.1 2.0.0-rc.1 2.0.0 2.1.0+b 20240101 latest";
        for (range, best) in [
            ("*", "2.1.0+b"),
            ("1.x", "1.10.0"),
            ("v1", "1.10.0"),
            ("1.2", "1.2.7"),
            ("1.2.0", "v1.2.0"),
            ("=2.1.0", "2.1.0+b"),
            (">=1.2 <2", "1.10.0"),
            (">= 1.2, < 1.10", "1.3"),
            (">1.2 <1.3", ""),
            ("<=1.2", "1.2.7"),
            ("~1.2.3", "1.2.7"),
            ("~1", "1.10.0"),
            ("^1.2.3", "1.10.0"),
            ("^0.2.3", "0.2.9"),
            ("^0.0.3", "0.0.3"),
            ("^0", "0.3.0"),
            ("0.x || ~1.2", "1.2.7"),
            ("1.2 - 1.4", "1.3"),
            ("1.x !=1.10.0", "1.3"),
            ("^1.0.0-0", "1.11.0-rc.1"),
            ("1.x-0", "1.11.0-rc.1"),
            ("2.0.0-rc.1", "2.0.0-rc.1"),
            (">3", ""),
        ] {
            let found = Range::parse(range).unwrap().best(tags.split(' '), |tag| tag.to_string());
            assert_eq!(found.unwrap_or_default(), best, "{range}");
        }
    }

    #[test]
    fn other_text_is_no_range() {
        for text in ["", "latest", ">=", "1.2.3.4", "1 ||", "- 2", "1..2", "99999999999999999999"] {
            assert!(Range::parse(text).is_err(), "{text}");
        }
    }
}
