//! Checks on parameters, with errors that name the value and the rule.

/// A parameter that no controller or plant can have. Its text names the value and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParameterError(pub(crate) String);

/// Fails with "`name` is `value`, but it must be `rule`" unless `holds`.
pub fn require(holds: bool, name: &str, value: f64, rule: &str) -> Result<(), ParameterError> {
    if holds { Ok(()) } else { Err(ParameterError(format!("{name} is {value}, but it must be {rule}"))) }
}

pub fn require_finite(name: &str, value: f64) -> Result<(), ParameterError> {
    require(value.is_finite(), name, value, "a finite number")
}

pub fn require_positive(name: &str, value: f64) -> Result<(), ParameterError> {
    require(value.is_finite() && value > 0.0, name, value, "a number above 0")
}

pub fn require_not_negative(name: &str, value: f64) -> Result<(), ParameterError> {
    require(value.is_finite() && value >= 0.0, name, value, "0 or more")
}
