//! An ADRC's settings.

use serde::{Deserialize, Serialize};

use super::{Fal, ParameterError, require, require_not_negative, require_positive};
use crate::text::number;

/// How many integrators the ADRC takes the plant to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u8", into = "u8")]
#[non_exhaustive]
pub enum AdrcOrder {
    /// y' = f + b0·u: a heater, a motor's speed.
    First,
    /// y'' = f + b0·u: a position, or a plant with two lags.
    Second,
}

impl TryFrom<u8> for AdrcOrder {
    type Error = ParameterError;

    fn try_from(order: u8) -> Result<Self, ParameterError> {
        require(order == 1 || order == 2, "the ADRC order", order.into(), "1 or 2")?;
        Ok(if order == 1 { Self::First } else { Self::Second })
    }
}

impl From<AdrcOrder> for u8 {
    fn from(order: AdrcOrder) -> u8 {
        order as u8 + 1
    }
}

/// An ADRC's parameters, by bandwidth.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "program", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AdrcGains {
    /// 1 or 2.
    #[cfg_attr(feature = "program", schemars(with = "u8"))]
    pub order: AdrcOrder,
    /// The output's effect on y's first or second derivative: gain/lag, or gain/(lag·lag).
    pub b0: f64,
    /// The closed loop's bandwidth in rad/s.
    pub wc: f64,
    /// The observer's bandwidth in rad/s, usually 3 to 10 times `wc`.
    pub wo: f64,
    /// The plant's dead time, by which the observer delays the output that it is fed.
    #[serde(default)]
    pub observer_delay_s: f64,
    /// Turns on the tracking differentiator, with this bound on the setpoint's acceleration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tracking_per_s2: Option<f64>,
    /// Turns on nonlinear feedback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fal: Option<Fal>,
}

impl AdrcGains {
    /// A linear ADRC with no observer delay.
    pub fn new(order: AdrcOrder, b0: f64, wc: f64, wo: f64) -> Self {
        Self { order, b0, wc, wo, observer_delay_s: 0.0, tracking_per_s2: None, fal: None }
    }

    pub(crate) fn validate(&self) -> Result<(), ParameterError> {
        require(self.b0.is_normal(), "b0", self.b0, "a number other than 0, about the plant's gain over its lag")?;
        require_positive("wc", self.wc)?;
        require_positive("wo", self.wo)?;
        require_not_negative("the observer delay", self.observer_delay_s)?;
        self.tracking_per_s2.map_or(Ok(()), |bound| require_positive("the tracking acceleration", bound))?;
        self.fal.map_or(Ok(()), |fal| fal.validate())
    }
}

impl std::fmt::Display for AdrcGains {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [b0, wc, wo] = [self.b0, self.wc, self.wo].map(number);
        write!(f, "ADRC {}  b0 {b0}  wc {wc}  wo {wo}", u8::from(self.order))
    }
}
