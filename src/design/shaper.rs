//! Whether a step leaves a resonance swinging, and the setpoint shaper that would spare it.

use std::f64::consts::TAU;

use serde::Serialize;

use super::{Problem, Scenario, predict};
use crate::analysis::metrics::{Metrics, measure};
use crate::control::{Filters, Gains};
use crate::model::polynomial::damping;
use crate::signal::Sample;
use crate::text::{number, round_to, significant};

/// A swing under this share of the step is not worth the delay of a shaper, which must at least halve it.
const LEAST_SWING_SHARE: f64 = 0.005;
const WORTHWHILE_RATIO: f64 = 0.5;
/// The loop moves the resonance a little, so shapers at these multiples of its frequency are tried.
const DETUNINGS: [f64; 5] = [0.84, 0.92, 1.0, 1.08, 1.16];
/// The swing is measured over this many of its periods, from the end of the shaper's.
const PERIODS: f64 = 4.0;

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct ShaperDesign {
    /// The problem's own, with the shaper.
    pub filters: Filters,
    /// The swing that the step leaves, in percent of it: without the shaper, and with it.
    pub swing_percent: f64,
    pub shaped_swing_percent: f64,
    /// Of the shaped step.
    pub predicted: Metrics,
}

/// The amplitude of the swing that has this period, after its first. Over half a period it changes sign, so a sixteenth
/// of the fourth difference is the swing alone, and slower movement drops out.
fn swing(samples: &[Sample], period_s: f64) -> f64 {
    let at =
        |time_s: f64| samples.get(samples.partition_point(|sample| sample.time_s < time_s)).map(|it| it.measurement);
    let difference = |sample: &Sample| {
        let mut sum = 0.0;
        for (weight, halves) in [1.0, -4.0, 6.0, -4.0, 1.0].into_iter().zip(0u8..) {
            sum += weight * at(sample.time_s + f64::from(halves) * period_s / 2.0)?;
        }
        Some(sum.abs() / 16.0)
    };
    samples.iter().filter(|sample| sample.time_s > 1.25 * period_s).filter_map(difference).fold(0.0, f64::max)
}

/// `None` if the problem has a shaper already, or needs none.
pub fn shaper(problem: &Problem, gains: Gains) -> Option<ShaperDesign> {
    let pole = *problem.transfer().resonances().first().filter(|_| problem.filters.shaper_hz.is_none())?;
    let period_s = TAU / pole.im;
    let swing_percent = |filters: Filters| {
        let samples = predict(&problem.filtered(filters), gains, Scenario::Setpoint, Some((1.25 + PERIODS) * period_s));
        let size = samples.first().map_or(f64::NAN, |first| first.error().abs());
        100.0 * swing(&samples, period_s) / size
    };
    let plain_percent = Some(swing_percent(problem.filters)).filter(|&percent| percent > 100.0 * LEAST_SWING_SHARE)?;
    let shaped = DETUNINGS.into_iter().map(|multiple| Filters {
        shaper_hz: Some(round_to(multiple * pole.norm() / TAU, 3)),
        shaper_damping: Some(round_to(damping(pole), 2)),
        ..problem.filters
    });
    let runnable = shaped.filter(|filters| problem.period_s.is_none_or(|period_s| filters.validate(period_s).is_ok()));
    let (filters, percent) =
        runnable.map(|filters| (filters, swing_percent(filters))).min_by(|a, b| a.1.total_cmp(&b.1))?;
    let samples = predict(&problem.filtered(filters), gains, Scenario::Setpoint, None);
    let predicted = measure(&samples, samples.first()?.measurement);
    (percent < WORTHWHILE_RATIO * plain_percent).then_some(ShaperDesign {
        filters,
        swing_percent: round_to(plain_percent, 3),
        shaped_swing_percent: round_to(percent, 3),
        predicted,
    })
}

impl std::fmt::Display for ShaperDesign {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "On the model, a step leaves a swing of {} % of itself. With --shaper {} --shaper-damping {} it leaves {} %.",
            significant(self.swing_percent, 2),
            number(self.filters.shaper_hz.unwrap_or(0.0)),
            number(self.filters.shaper_damping.unwrap_or(0.0)),
            significant(self.shaped_swing_percent, 2),
        )
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::design::tests::own;
    use crate::design::{DesignSpec, design};
    use crate::model::Plant;

    /// A trolley with viscous drag, whose payload sways at 0.56 Hz.
    pub const CRANE: &str = "num = [160.0]\nden = [0.0267, 0.0829, 0.3419, 1.0, 0.0]\nsample_s = 0.02\n\
        output_min = -20.0\noutput_max = 20.0\nsetpoint = 500.0";

    #[test]
    fn a_crane_gets_a_shaper_at_its_sway_and_a_heater_gets_none() {
        let crane = own(&Plant::parse(CRANE).unwrap());
        let found = shaper(&crane, Gains::Pid(crate::control::PidGains::new(0.0003, 0.0, 0.0006))).unwrap();
        assert!((found.filters.shaper_hz.unwrap() / 0.56 - 1.0).abs() < 0.1, "{found:?}");
        assert!(found.shaped_swing_percent < 0.2 * found.swing_percent, "{found:?}");

        let heater = own(&Plant::built_in("heater").unwrap());
        assert_eq!(shaper(&heater, design(&heater, &DesignSpec::default()).unwrap().gains), None);
    }
}
