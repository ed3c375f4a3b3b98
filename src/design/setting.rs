//! Fitting a problem to the firmware that will run the gains, and to what the loop was seen to do.

use super::Problem;
use super::problem::CLAMP_MARGIN;
use crate::control::{ControlLaw, Filters, IntegralClamp, OutputLimits, ParameterError, PidGains};
use crate::design::export::{ExportContext, Extras, Target};
use crate::signal::{Sample, range};

/// A loop holds its setpoint if its mean error is under this share of all that the measurement has covered.
const HELD_SHARE: f64 = 0.01;
/// Fewer samples than this say little of a mean.
const MIN_HELD_SAMPLES: usize = 20;

impl Problem {
    /// The loop that the target's text makes of this one.
    pub fn on_target(&self, target: Target) -> Result<Self, ParameterError> {
        target.check_direction(self.direction())?;
        let mut law = target.law(self.period_s)?;
        let mut limits = self.limits;
        if self.law.has_form_of(&law) {
            // It is this very firmware, so its settings stand.
            let rate_per_s = self.law.slew_per_s;
            (limits.fall_per_s, limits.rise_per_s) =
                (limits.fall_per_s.min(rate_per_s), limits.rise_per_s.min(rate_per_s));
            law = ControlLaw {
                linear_range: self.law.linear_range,
                measurement_filter_s: self.law.measurement_filter_s,
                ..law
            };
        }
        let filters = if target == Target::C { self.filters } else { Filters::default() };
        Ok(Self { limits: target.limits(limits)?, filters, ..self.under(law) })
    }

    /// What an export needs to make this loop.
    pub fn context(&self) -> ExportContext {
        ExportContext {
            period_s: self.period_s,
            limits: self.limits,
            units: self.plant.units.clone(),
            name: None,
            extras: Extras { filters: self.filters, motor: self.plant.motor_constants(), ..Extras::default() },
        }
    }

    /// Without a step, one from rest to what half the output holds.
    pub fn with_some_step(mut self) -> Self {
        if self.step.is_none() && self.limits.span().is_finite() && !self.plant.is_position() {
            let rest = self.limits.clamp(0.0);
            self.step = Some((self.plant.level_under(rest), self.plant.level_under(rest.midpoint(self.limits.max))));
        }
        self
    }

    /// If `samples` end with a loop holding the step's end under `gains`, the output that this took outranks the
    /// model's, which drift, friction or a short fit may have put anywhere.
    pub fn holding_as_seen(mut self, samples: &[Sample], gains: Option<PidGains>) -> Self {
        let Some((from, to)) = self.step else { return self };
        let Some(output) = held_output(samples, to, self.scale_s(), self.plant.reading_sigma()) else { return self };
        let OutputLimits { min, max, .. } = self.limits;
        self.limits = OutputLimits { min: min.min(output), max: max.max(output), ..self.limits };
        if self.plant.is_position() {
            self.plant.holding_output += self.plant.net_input(output, to);
        } else {
            self.plant.offset += to - self.plant.level_under(output);
            let holding = self.plant.output_for(from);
            let reachable = self.limits.clamp(holding);
            self.step = Some((if reachable == holding { from } else { self.plant.level_under(reachable) }, to));
        }
        if let (IntegralClamp::ErrorSeconds(bound), Some(pid)) = (&mut self.law.integral_clamp, gains)
            && pid.i != 0.0
            && (output / pid.i).abs() > *bound
        {
            *bound = CLAMP_MARGIN * (output / pid.i).abs();
        }
        self
    }
}

/// The mean output over the last `span_s` for which the setpoint was `level`, if the loop held it then.
fn held_output(samples: &[Sample], level: f64, span_s: f64, noise: f64) -> Option<f64> {
    let is_aimed = |sample: &&Sample| sample.setpoint == level && (sample.measurement + sample.output).is_finite();
    let mut held: Vec<&Sample> = Vec::new();
    for sample in samples.iter().rev().skip_while(|sample| !is_aimed(sample)).take_while(is_aimed) {
        held.push(sample);
        if held.len() >= MIN_HELD_SAMPLES && held[0].time_s - sample.time_s >= span_s / 2.0 {
            break;
        }
    }
    let (low, high) = range(samples.iter().map(|sample| sample.measurement));
    let mean = |value: fn(&Sample) -> f64| held.iter().map(|sample| value(sample)).sum::<f64>() / held.len() as f64;
    let is_held = mean(|sample| sample.error().abs()) <= (HELD_SHARE * (high - low)).max(2.0 * noise);
    (held.len() >= MIN_HELD_SAMPLES && is_held).then(|| mean(|sample| sample.output))
}
