//! Makes readings of rows whose columns the device chose.

use super::{Capabilities, Reading, Received, Stamp, Wire};
use crate::signal::channels::{self, Assignment, Choice, Label, Sensed, TimeUnit, Turns, sensed};
use crate::text::number;

/// How long a clock of unknown unit is timed against ours.
const TIMING_S: f64 = 0.5;

#[derive(Clone, Debug)]
pub struct Mapping {
    choice: Choice,
    labels: Vec<String>,
    assignment: Option<Assignment>,
    /// A count on the device's clock, and our time then.
    timing_from: Option<(f64, f64)>,
    /// Set where the measurement is a position that may wrap.
    turns: Option<Turns>,
}

impl Mapping {
    pub fn new(choice: &Choice) -> Self {
        Self { choice: choice.clone(), labels: Vec::new(), assignment: None, timing_from: None, turns: None }
    }

    pub fn assignment(&self) -> Option<&Assignment> {
        self.assignment.as_ref()
    }

    pub fn read(
        &mut self,
        labels: &[String],
        values: &[f64],
        capabilities: &mut Capabilities,
        wire: &mut Wire,
    ) -> Option<Reading> {
        if labels != self.labels {
            self.labels = labels.to_vec();
            capabilities.columns = labels.iter().cloned().zip(values.iter().copied()).collect();
            let assigned = channels::assign(labels, &self.choice);
            self.assignment =
                assigned.map_err(|why| wire.received.push(Received::Unassigned(labels.to_vec(), why))).ok();
            let roles = self.assignment.as_ref()?;
            capabilities.units = roles.units.clone();
            // A device with a setpoint of its own compares it with the reading as printed.
            let has_setpoint = roles.setpoint.is_some() || capabilities.takes_setpoint || capabilities.law.is_some();
            let is_position = sensed(&Label::parse(&labels[roles.measurement])) == Some(Sensed::Position);
            self.turns = (is_position && !has_setpoint).then(Turns::default);
        }
        let roles = self.assignment.as_mut()?;
        let at = |column: Option<usize>| column.and_then(|column| values.get(column)).copied().unwrap_or(f64::NAN);
        let count = at(roles.time);
        if roles.time_unit.is_none() && count.is_finite() {
            let (first, since_s) = *self.timing_from.get_or_insert((count, wire.now_s));
            if wire.now_s - since_s >= TIMING_S {
                let per_s = (count - first) / (wire.now_s - since_s);
                let fits = |unit: &TimeUnit| (0.7..1.4).contains(&(per_s * unit.seconds()));
                (roles.time_unit, self.timing_from) =
                    ([TimeUnit::S, TimeUnit::Ms, TimeUnit::Us].into_iter().find(fits), None);
            }
        }
        let stamp = roles.time_unit.filter(|_| count.is_finite()).map(|unit| Stamp { count, unit_s: unit.seconds() });
        let (setpoint, reading, output) = (at(roles.setpoint), at(Some(roles.measurement)), at(roles.output));
        Some(Reading { stamp, setpoint, measurement: self.unwrapped(reading, wire), output })
    }

    fn unwrapped(&mut self, reading: f64, wire: &mut Wire) -> f64 {
        let Some(turns) = &mut self.turns else { return reading };
        let (known, measurement) = (turns.modulus, turns.carry(reading));
        if let (None, Some(modulus)) = (known, turns.modulus) {
            let news = format!("The measurement wraps round every {}, and is carried on.", number(modulus));
            wire.received.push(Received::Message(news));
        }
        measurement
    }
}
