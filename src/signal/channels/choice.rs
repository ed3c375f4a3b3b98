//! The roles that a column can play, and what the user said about them.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Time,
    Setpoint,
    Measurement,
    Output,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Time, Self::Setpoint, Self::Measurement, Self::Output];

    /// The flag that names this role's column.
    pub fn flag(self) -> &'static str {
        ["--time-col", "--setpoint-col", "--measurement-col", "--output-col"][self as usize]
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["time", "setpoint", "measurement", "output"][*self as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum TimeUnit {
    S,
    Ms,
    Us,
    Min,
}

impl TimeUnit {
    pub const ALL: [Self; 4] = [Self::S, Self::Ms, Self::Us, Self::Min];

    /// The length of one unit.
    pub fn seconds(self) -> f64 {
        [1.0, 1e-3, 1e-6, 60.0][self as usize]
    }
}

impl fmt::Display for TimeUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["s", "ms", "us", "min"][*self as usize])
    }
}

/// Columns named by the user: each a label, a 1-based number, or `none`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Choice {
    #[serde(deserialize_with = "label_or_number", skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    #[serde(deserialize_with = "label_or_number", skip_serializing_if = "Option::is_none")]
    pub setpoint: Option<String>,
    #[serde(deserialize_with = "label_or_number", skip_serializing_if = "Option::is_none")]
    pub measurement: Option<String>,
    #[serde(deserialize_with = "label_or_number", skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_unit: Option<TimeUnit>,
}

impl Choice {
    /// This choice, with `fallback` wherever it is silent.
    pub fn or(self, fallback: &Choice) -> Choice {
        Choice {
            time: self.time.or_else(|| fallback.time.clone()),
            setpoint: self.setpoint.or_else(|| fallback.setpoint.clone()),
            measurement: self.measurement.or_else(|| fallback.measurement.clone()),
            output: self.output.or_else(|| fallback.output.clone()),
            time_unit: self.time_unit.or(fallback.time_unit),
        }
    }

    pub fn get(&self, role: Role) -> Option<&str> {
        [&self.time, &self.setpoint, &self.measurement, &self.output][role as usize].as_deref()
    }

    pub fn set(&mut self, role: Role, column: String) {
        *self.slot(role) = Some(column);
    }

    pub fn slot(&mut self, role: Role) -> &mut Option<String> {
        [&mut self.time, &mut self.setpoint, &mut self.measurement, &mut self.output][role as usize]
    }
}

fn label_or_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a column's label in quotes, or its number counted from 1")]
    enum LabelOrNumber {
        Label(String),
        Number(u32),
    }
    Ok(Option::<LabelOrNumber>::deserialize(deserializer)?.map(|written| match written {
        LabelOrNumber::Label(label) => label,
        LabelOrNumber::Number(number) => number.to_string(),
    }))
}
