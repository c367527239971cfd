//! Ranges of versions as Helm writes them, which are wider than Cargo's: `1.x`, `>=1.2 <2`, `~1.2 || ^2`, `1 - 1.4`.

use std::cmp::Ordering;

use semver::Version;

use crate::error::RenderError;

/// A version is in the range if it meets all the constraints of any one alternative.
pub struct Range {
    alternatives: Vec<Vec<Constraint>>,
}

struct Constraint {
    operator: Operator,
    bound: PartialVersion,
}

#[derive(Clone, Copy, PartialEq)]
enum Operator {
    /// No operator was written. That means the same as `Equal`, but may also start a range with a hyphen.
    Implicit,
    Equal,
    NotEqual,
    Greater,
    AtLeast,
    Less,
    AtMost,
    Tilde,
    Caret,
}

/// A longer spelling comes before any that it starts with.
const OPERATORS: [(&str, Operator); 12] = [
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("!=", Operator::NotEqual),
    ("~>", Operator::Tilde),
    (">", Operator::Greater),
    ("<", Operator::Less),
    ("=", Operator::Equal),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
    ("", Operator::Implicit),
];

/// A version whose last numbers may be missing or wildcards, as in `1.2` and `1.x`.
struct PartialVersion {
    /// The numbers that were not given are zero here.
    version: Version,
    /// How many of the three numbers were given.
    precision: usize,
    has_wildcard: bool,
}

impl Range {
    pub fn parse(text: &str) -> Result<Self, RenderError> {
        match text.split("||").map(parse_constraints).collect() {
            Some(alternatives) => Ok(Self { alternatives }),
            None => Err(RenderError::permanent(format!(
                "{text:?} is not a version or a range of them, such as 1.x or >=1.2 <2"
            ))),
        }
    }

    /// A pre-release counts only for an alternative that names a pre-release.
    pub fn contains(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|constraints| {
            let names_prerelease = constraints.iter().any(|constraint| !constraint.bound.version.pre.is_empty());
            (version.pre.is_empty() || names_prerelease)
                && constraints.iter().all(|constraint| constraint.matches(version))
        })
    }

    /// Returns the item with the highest version in the range, and the last of several equal ones. Items whose
    /// `version_of` is no version are skipped.
    pub fn highest<T>(&self, items: impl IntoIterator<Item = T>, version_of: impl Fn(&T) -> String) -> Option<T> {
        items
            .into_iter()
            .filter_map(|item| Some((parse_version(&version_of(&item))?, item)))
            .filter(|(version, _)| self.contains(version))
            .max_by(|(a, _), (b, _)| a.cmp(b))
            .map(|(_, item)| item)
    }
}

/// Parses a tag such as `v1.2`, which is 1.2.0. A lone number is more often a date or a build, so it is no version.
pub fn parse_version(text: &str) -> Option<Version> {
    let partial = PartialVersion::parse(text)?;
    if partial.precision < 2 || partial.has_wildcard { None } else { Some(partial.version) }
}

/// Whether the text names one version, and so needs no list to choose from.
pub fn is_exact(text: &str) -> bool {
    PartialVersion::parse(text).is_some_and(|partial| partial.precision == 3)
}

impl PartialVersion {
    fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix(['v', 'V']).unwrap_or(text);
        let (dotted, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
        let mut numbers = [0_u64; 3];
        let mut precision = 0;
        let mut has_wildcard = false;
        for (index, part) in dotted.split('.').enumerate() {
            let place = numbers.get_mut(index)?;
            if matches!(part, "x" | "X" | "*") {
                has_wildcard = true;
                continue;
            }
            let number = part.parse().ok()?;
            // A number after a wildcard does not count.
            if !has_wildcard {
                *place = number;
                precision += 1;
            }
        }
        let [major, minor, patch] = numbers;
        let version = Version::parse(&format!("{major}.{minor}.{patch}{suffix}")).ok()?;
        Some(Self { version, precision, has_wildcard })
    }
}

/// Parses one alternative, whose constraints are separated by spaces or commas.
fn parse_constraints(text: &str) -> Option<Vec<Constraint>> {
    let mut constraints: Vec<Constraint> = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (operator, operand) = if let Some(upper) = rest.strip_prefix("- ") {
            // `A - B` means `>=A <=B`.
            let lower = constraints.last_mut().filter(|lower| lower.operator == Operator::Implicit)?;
            lower.operator = Operator::AtLeast;
            (Operator::AtMost, upper)
        } else {
            OPERATORS.iter().find_map(|(spelling, operator)| Some((*operator, rest.strip_prefix(spelling)?)))?
        };
        let operand = operand.trim_start();
        let (bound, after) = operand.split_once([' ', ',']).unwrap_or((operand, ""));
        constraints.push(Constraint { operator, bound: PartialVersion::parse(bound)? });
        rest = after.trim_start_matches([' ', ',']);
    }
    if constraints.is_empty() { None } else { Some(constraints) }
}

impl Constraint {
    fn matches(&self, version: &Version) -> bool {
        let PartialVersion { version: bound, precision, .. } = &self.bound;
        let numbers = [version.major, version.minor, version.patch];
        let bound_numbers = [bound.major, bound.minor, bound.patch];
        let compare_first = |count: usize| numbers[..count].cmp(&bound_numbers[..count]);
        // Only what the bound gives is compared, so 1.2.7 is equal to `1.2`.
        let prerelease_order = if *precision == 3 { version.pre.cmp(&bound.pre) } else { Ordering::Equal };
        let order = compare_first(*precision).then(prerelease_order);
        let is_at_least = version.cmp_precedence(bound).is_ge();
        match self.operator {
            Operator::Implicit | Operator::Equal => is_at_least && order.is_eq(),
            Operator::NotEqual => order.is_ne(),
            Operator::Greater => order.is_gt(),
            Operator::AtLeast => is_at_least,
            Operator::Less => !is_at_least,
            Operator::AtMost => order.is_le(),
            Operator::Tilde => is_at_least && compare_first(2.min(*precision)).is_eq(),
            Operator::Caret => {
                // The numbers up to the first that is not zero may not change.
                let fixed = bound_numbers.iter().position(|number| *number > 0).map_or(3, |index| index + 1);
                is_at_least && compare_first(fixed.min(*precision)).is_eq()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_version_in_the_range_is_chosen() {
        let tags = "0.0.3 0.0.4 0.2.3 0.2.9 0.3.0 v1.2.0 1.2.7 1.3 1.10.0 1.11.0-rc.1 2.0.0-rc.1 2.0.0 2.1.0+b 20240101 latest";
        for (range, expected) in [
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
            let found = Range::parse(range).unwrap().highest(tags.split(' '), |tag| tag.to_string());
            assert_eq!(found.unwrap_or_default(), expected, "{range}");
        }
    }

    #[test]
    fn other_text_is_no_range() {
        for text in ["", "latest", ">=", "1.2.3.4", "1 ||", "- 2", "1..2", "99999999999999999999"] {
            assert!(Range::parse(text).is_err(), "{text}");
        }
    }
}
