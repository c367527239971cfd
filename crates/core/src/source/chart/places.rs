//! Finds out which fields each draw reaches.
//!
//! Most values stand in their fields as they are, or in base64. A field that is *computed* from a value, as by `lower` or
//! `sha256sum`, is traced by running the templates again with only some of the values changed.

use serde_json::Value;

use super::{
    fields::{VaryingField, compare},
    ports::ChartPorts,
    runner::{Run, Runner, View},
    text::{FieldText, decode},
};
use crate::{
    manifest::CompactDocument,
    model::{
        Error, Stall,
        chart::{Draw, DrawKind, FieldPath, ObjectName, Place},
    },
};

/// How many runs it may take to trace the computed fields.
const MAX_TRACING_RUNS: usize = 64;

pub(super) struct RandomField {
    /// Its `first` value is that of [`Layout::sample`].
    pub field: VaryingField,
    pub text: Option<FieldText>,
    /// The values that stand in the text do not explain all of it.
    pub is_computed: bool,
    /// The draws that a computed field depends on. A label or an annotation is not traced.
    pub computed_from: Vec<usize>,
}

pub(super) struct Layout {
    /// A run whose values are all new, and so are long, unique and easy to find.
    pub sample: Run,
    pub names: Vec<ObjectName>,
    pub fields: Vec<RandomField>,
}

impl RandomField {
    pub fn is_traced(&self) -> bool {
        self.is_computed && !self.field.path.is_mark()
    }

    pub fn place(&self, label: Option<&str>) -> Place {
        Place { object: self.field.object.clone(), field: self.field.path.clone(), label: label.map(str::to_owned) }
    }
}

impl Layout {
    /// Runs the templates once more than `run`, or more often if they have computed fields.
    pub async fn of<P: ChartPorts>(
        runner: &mut Runner<'_, P>,
        view: &View<'_>,
        run: &Run,
        namespace: &str,
    ) -> Result<Self, Error> {
        let clocks: Vec<_> = run.draws.iter().filter(|draw| draw.kind() == DrawKind::Clock).cloned().collect();
        let sample = if clocks.len() == run.draws.len() { run.clone() } else { runner.run(view, clocks).await? };
        let comparison = compare(&sample.manifests, &run.manifests, namespace).ok_or_else(|| {
            Error::new(Stall::GeneratedValue, "which objects the chart has depends on a random value")
        })?;
        let describe = |field: VaryingField| {
            let text = FieldText::find(&field.first, &sample.draws);
            let is_explained = text.as_ref().is_some_and(|text| {
                let in_run = text.with_values(|occurrence| {
                    let call = &sample.draws[occurrence.draw];
                    occurrence.part.of(run.draws.iter().find(|draw| draw.is_same_call(call))?)
                });
                in_run.is_some() && in_run == decode(&field.second, text.is_base64)
            });
            RandomField { field, text, is_computed: !is_explained, computed_from: Vec::new() }
        };
        let fields = comparison.fields.into_iter().map(describe).collect();
        let mut layout = Self { sample, names: comparison.names, fields };
        layout.trace(runner, view).await?;
        Ok(layout)
    }

    /// Halves each group of values that changes a computed field, until it has single values.
    async fn trace<P: ChartPorts>(&mut self, runner: &mut Runner<'_, P>, view: &View<'_>) -> Result<(), Error> {
        let Some(traced) = self.fields.iter().find(|field| field.is_traced()) else { return Ok(()) };
        let too_many = Error::new(
            Stall::GeneratedValue,
            format!(
                "{} {} is computed from random values, and the chart has too many of those to tell which",
                traced.field.object, traced.field.path
            ),
        );
        let draws = self.sample.draws.clone();
        let mut groups: Vec<Vec<usize>> =
            vec![(0..draws.len()).filter(|&index| draws[index].kind() == DrawKind::Value).collect()];
        let mut runs = 0;
        while let Some(group) = groups.pop().filter(|group| !group.is_empty()) {
            runs += 1;
            if runs > MAX_TRACING_RUNS {
                return Err(too_many);
            }
            let given =
                |(index, draw): (usize, &Draw)| if group.contains(&index) { varied(draw) } else { Some(draw.clone()) };
            let run = runner.run(view, draws.iter().enumerate().filter_map(given).collect()).await?;
            let mut has_changed_any = false;
            for random in self.fields.iter_mut().filter(|field| field.is_traced()) {
                let manifest =
                    run.manifests.get(random.field.manifest).map(CompactDocument::normalized).unwrap_or_default();
                if random.field.path.get(&manifest) != Some(&random.field.first) {
                    has_changed_any = true;
                    if let [draw] = group[..] {
                        random.computed_from.push(draw);
                    }
                }
            }
            if has_changed_any && group.len() > 1 {
                let (left, right) = group.split_at(group.len() / 2);
                groups.extend([right.to_vec(), left.to_vec()]);
            }
        }
        Ok(())
    }

    /// Returns the places of each draw of the sample.
    pub fn places(&self) -> Vec<Vec<Place>> {
        let mut places = vec![Vec::new(); self.sample.draws.len()];
        for random in &self.fields {
            let mut add = |draw: usize, place: Place| {
                if !places[draw].contains(&place) {
                    places[draw].push(place);
                }
            };
            if let Some(text) = &random.text {
                for (position, occurrence) in text.occurrences.iter().enumerate() {
                    add(occurrence.draw, random.place(Some(text.label(position))));
                }
            }
            for &draw in &random.computed_from {
                add(draw, random.place(None));
            }
        }
        places
    }
}

/// Returns the draw with a value that surely differs, or `None` where a new draw is all but sure to.
fn varied(draw: &Draw) -> Option<Draw> {
    let value = match &draw.value {
        Value::Number(number) => {
            let is_lowest = draw.arguments.first().and_then(Value::as_i64) == number.as_i64();
            Value::from(number.as_i64()?.saturating_add(if is_lowest { 1 } else { -1 }))
        }
        Value::String(text) if text.len() < 8 && draw.function != "randBytes" => {
            let other = |c: char| match c {
                '1' => '2',
                '0'..='9' => '1',
                'a' | 'A' => 'b',
                _ => 'a',
            };
            text.chars().map(other).collect::<String>().into()
        }
        _ => return None,
    };
    Some(Draw { value, ..draw.clone() })
}

/// Whether the value is there to give a Job or a Pod a new name in each revision.
pub(super) fn names_a_run(places: &[Place]) -> bool {
    places.iter().any(|place| place.object.group_kind().runs_to_completion() && place.field.is_name())
        && !places
            .iter()
            .any(|place| place.object.is_secret() && !place.field.is_name() && place.object.stem().is_none())
}

pub(super) fn stall(object: &ObjectName, field: &FieldPath, why: &str) -> Error {
    let message = format!(
        "{object} {field} has a generated value that cannot be kept, because {why}; undo the change, set the value \
         yourself, or renew it with `desiredconfig reconcile --regenerate {object}`"
    );
    Error::new(Stall::GeneratedValue, message)
}
