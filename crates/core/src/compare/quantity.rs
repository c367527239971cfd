//! Kubernetes quantities, compared exactly: `1Gi`, `1024Mi` and `1073741824` are one amount.

use serde_json::Value;

/// The amount `digits` × 10^`exponent`. `digits` has no trailing zero, so equal amounts are equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantity {
    digits: i128,
    exponent: i64,
}

impl Quantity {
    /// Returns `None` if the text is not a quantity, or has more than 38 significant digits.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (sign, unsigned) = match text.strip_prefix('-') {
            Some(rest) => (-1, rest),
            None => (1, text.strip_prefix('+').unwrap_or(text)),
        };
        let suffix_start = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(suffix_start);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        let scale = Scale::of_suffix(suffix)?;
        let mut amount = Self {
            digits: digits.checked_mul(1 << scale.power_of_two)? * sign,
            exponent: i64::from(scale.power_of_ten) - i64::try_from(fraction.len()).ok()?,
        };
        if amount.digits == 0 {
            amount.exponent = 0;
        }
        while amount.digits != 0 && amount.digits % 10 == 0 {
            amount = Self { digits: amount.digits / 10, exponent: amount.exponent + 1 };
        }
        Some(amount)
    }

    /// Returns the amount if it is a whole number that is not negative.
    pub fn to_count(self) -> Option<u64> {
        u64::try_from(self.digits).ok()?.checked_mul(10u64.checked_pow(self.exponent.try_into().ok()?)?)
    }

    /// Whether this amount is the larger. Neither may be negative.
    pub fn exceeds(self, other: Self) -> bool {
        // With no trailing zeros, the digits of two amounts of one magnitude compare as text.
        let rank = |Self { digits, exponent }: Self| {
            digits.checked_ilog10().map(|power| (i64::from(power) + exponent, digits.to_string()))
        };
        rank(self) > rank(other)
    }

    /// Parses a JSON string or number.
    pub fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => None,
        }
    }
}

/// The factor that a suffix stands for.
struct Scale {
    power_of_two: u32,
    power_of_ten: i32,
}

impl Scale {
    fn of_suffix(suffix: &str) -> Option<Self> {
        let binary = |power_of_two| Self { power_of_two, power_of_ten: 0 };
        let decimal = |power_of_ten| Self { power_of_two: 0, power_of_ten };
        Some(match suffix {
            "Ki" => binary(10),
            "Mi" => binary(20),
            "Gi" => binary(30),
            "Ti" => binary(40),
            "Pi" => binary(50),
            "Ei" => binary(60),
            "n" => decimal(-9),
            "u" => decimal(-6),
            "m" => decimal(-3),
            "" => decimal(0),
            "k" => decimal(3),
            "M" => decimal(6),
            "G" => decimal(9),
            "T" => decimal(12),
            "P" => decimal(15),
            "E" => decimal(18),
            _ => decimal(suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Quantity;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for spellings in [
            &["1", "1000m", "1.0", "+1", "1e0", "0.001k", "1."][..],
            &["1Gi", "1024Mi", "1073741824"],
            &["0.6Gi", "644245094400m"],
            &["1E", "1e18", "1E+18", "1000P"],
            &["0", "-0", "0Ki", "0e9"],
            &[".5", "500m", "5e-1", "500000000n"],
        ] {
            let first = Quantity::parse(spellings[0]).unwrap();
            assert!(spellings.iter().all(|other| Quantity::parse(other) == Some(first)), "{spellings:?}");
        }
    }

    #[test]
    fn amounts_that_floats_would_confuse_differ() {
        for (one, other) in [("9007199254740993", "9007199254740992"), ("1G", "1Gi"), ("1m", "1M"), ("1", "-1")] {
            assert_ne!(Quantity::parse(one).unwrap(), Quantity::parse(other).unwrap());
        }
    }

    #[test]
    fn amounts_are_ordered_whatever_their_units() {
        let rising =
            ["0", "900m", "1", "1G", "1Gi", "1025Mi", "2G", "10Gi", "1e30"].map(|text| Quantity::parse(text).unwrap());
        for (index, amount) in rising.iter().enumerate() {
            assert_eq!(rising.iter().position(|other| !amount.exceeds(*other)), Some(index));
        }
    }

    #[test]
    fn other_text_is_no_quantity() {
        for text in ["", ".", "Gi", "1K", "1.2.3", "1e", "--1", "1 Gi", "1e99999999999", &"9".repeat(40)] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }
}
