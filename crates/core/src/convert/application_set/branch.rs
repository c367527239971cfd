//! A `templatePatch` writes YAML, whose shape may depend on what only a generator knows. It is therefore converted once for
//! each way in which its conditions can turn out.

use super::cel::Condition;

/// One of those ways.
#[derive(Default)]
pub struct Branch {
    /// Each condition so far, as CEL, and whether it is taken to hold.
    pub assumed: Vec<(String, bool)>,
    /// The variable of each `range` whose items are not known, and the expression that gives those.
    pub loops: Vec<(String, String)>,
}

impl Branch {
    /// A condition that is new is taken to hold.
    pub fn holds(&mut self, condition: &Condition) -> bool {
        let Condition::When(cel) = condition else { return *condition == Condition::Always };
        let known = self.assumed.iter().find(|(known, _)| known == cel).map(|(_, holds)| *holds);
        if known.is_none() {
            self.assumed.push((cel.clone(), true));
        }
        known.unwrap_or(true)
    }
}
