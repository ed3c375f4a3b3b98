//! What gains run on.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::control::{ControlLaw, OutputLimits};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rig {
    pub law: ControlLaw,
    #[serde(serialize_with = "write_range", deserialize_with = "read_range")]
    pub limits: OutputLimits,
    /// 0 where it is not known.
    pub period_s: f64,
    /// Real equipment, on which gains rise in smaller steps.
    pub is_device: bool,
}

/// The rules use only the range, which is written as its two ends, null where open.
fn write_range<S: Serializer>(limits: &OutputLimits, to: S) -> Result<S::Ok, S::Error> {
    [limits.min, limits.max].serialize(to)
}

fn read_range<'de, D: Deserializer<'de>>(from: D) -> Result<OutputLimits, D::Error> {
    let ([min, max], open) = (<[Option<f64>; 2]>::deserialize(from)?, OutputLimits::NONE);
    OutputLimits::new(min.unwrap_or(open.min), max.unwrap_or(open.max)).map_err(serde::de::Error::custom)
}

impl Rig {
    /// One of which only the law is known, so that a plant's own limits and period stand.
    pub fn under(law: ControlLaw) -> Self {
        Self { law, limits: OutputLimits::NONE, period_s: 0.0, is_device: false }
    }

    /// The output limit that `output` stands at, if any.
    pub fn limit_at(&self, output: f64) -> Option<f64> {
        let OutputLimits { min, max, .. } = self.limits;
        let near = |limit: f64| 0.002 * if self.limits.span().is_finite() { self.limits.span() } else { limit.abs() };
        [(max, 1.0), (min, -1.0)]
            .into_iter()
            .find(|&(limit, side)| limit.is_finite() && (limit - output) * side <= near(limit))
            .map(|(limit, _)| limit)
    }
}
