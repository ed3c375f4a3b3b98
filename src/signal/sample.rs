//! The row that every source produces and every analysis reads.

/// One instant of a loop. A value that the source did not give is NaN, never a stand-in.
use crate::control::PidTerms;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub time_s: f64,
    pub setpoint: f64,
    pub measurement: f64,
    /// In force from this sample's time to the next one's.
    pub output: f64,
}

impl Sample {
    /// Marks a break in the data, such as a lost link.
    pub fn gap(time_s: f64) -> Self {
        Self { time_s, setpoint: f64::NAN, measurement: f64::NAN, output: f64::NAN }
    }

    pub fn error(&self) -> f64 {
        self.setpoint - self.measurement
    }
}

/// A sample with what the controller and the observer made of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    pub sample: Sample,
    /// The observer's total disturbance.
    pub fhat: f64,
    /// fhat over its observer's b0. It is in output units, and so the same under any observer at rest.
    pub disturbance: f32,
    /// The load in output units, which needs a model.
    pub load: f64,
    /// The P, I and D terms in output units.
    pub terms: [f32; 3],
    /// What a model added to them, or to an ADRC's output.
    pub feedforward: f32,
    /// The channel that the user says disturbs the plant, in its own units.
    pub measured_disturbance: f32,
    /// In a cascade, the other loop's newest measurement and output. The outer loop acts first, so it has the inner
    /// one's of the sample before.
    pub other_loop: [f32; 2],
}

impl Frame {
    pub fn set_terms(&mut self, terms: PidTerms) {
        self.terms = [terms.p as f32, terms.i as f32, terms.d as f32];
    }
}

impl From<Sample> for Frame {
    fn from(sample: Sample) -> Self {
        Self {
            sample,
            fhat: f64::NAN,
            disturbance: f32::NAN,
            load: f64::NAN,
            terms: [f32::NAN; 3],
            feedforward: f32::NAN,
            measured_disturbance: f32::NAN,
            other_loop: [f32::NAN; 2],
        }
    }
}

/// The most channels that are kept besides the loop's own.
pub const MAX_OTHER_CHANNELS: usize = 64;

/// Some of a frame's other channels, such as a current. They travel in batches of a frame's size, which need no
/// allocation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChannelBatch {
    first: u32,
    values: [f64; 7],
}

impl ChannelBatch {
    pub fn of(values: &[f64]) -> impl Iterator<Item = Self> {
        values.chunks(7).zip((0..).step_by(7)).map(|(chunk, first)| Self {
            first,
            values: std::array::from_fn(|k| chunk.get(k).copied().unwrap_or(f64::NAN)),
        })
    }

    /// Puts its values in their places among `all`.
    pub fn unpack(&self, all: &mut [f64]) {
        all.iter_mut().skip(self.first as usize).zip(self.values).for_each(|(place, value)| *place = value);
    }
}

/// The value, unless it is NaN or infinite.
pub fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

/// The least and the greatest finite value.
pub fn range(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)))
}

/// The signals of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Channel {
    Setpoint,
    Measurement,
    Output,
    Fhat,
    Load,
    P,
    I,
    D,
    Feedforward,
    Disturbance,
    Error,
}

/// Where a device's 16-bit and 32-bit counters, such as `millis()`, go back to 0.
pub const U16_WRAP: f64 = 65_536.0;
pub const U32_WRAP: f64 = 4_294_967_296.0;
