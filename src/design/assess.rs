//! What to expect of any gains.

use serde::Serialize;

use super::bounds::{Bounds, MAX_CHATTER, VARIANT_SLACK};
use super::frequency::{is_robust, real_margins};
use super::prediction::{ClosedLoop, linear, load_iae, predict};
use super::response::{Feedback, NoiseBand};
use super::search::least_load_iae;
use super::{DesignSpec, Goal, Margins, Problem, Scenario, margins};
use crate::analysis::metrics::{Metrics, StepStatus, measure};
use crate::control::{Gains, PidGains};
use crate::model::Transfer;
use crate::signal::finite;
use crate::text::{number, significant};

/// Beyond this Ms or Mt a loop rings, and a small change in the plant can make it unstable. It lies just
/// over 2, so that a design for an Ms of 2 is not warned of.
const FRAGILE_PEAK: f64 = 2.05;
/// Gains this near a bound are held back by it.
const HELD_BACK_SHARE: f64 = 0.02;
/// A balanced design says so if it has more overshoot in percent than this on its own step or on a small one, or more
/// than this many times the least error after a load.
const NOTED_OVERSHOOT: f64 = 1.0;
const NOTED_SMALL_OVERSHOOT: f64 = 5.0;
const NOTED_LOAD_RATIO: f64 = 2.0;

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Design {
    #[serde(flatten)]
    pub gains: Gains,
    pub margins: Margins,
    /// Of the setpoint step, with the real limits and no noise. Where the law is not known in full, the slowest.
    pub predicted: Metrics,
    /// The integral of the absolute error after a unit load. Null if that error never dies out.
    pub load_iae: Option<f64>,
    /// Output noise per unit of measurement noise.
    pub noise_gain: f64,
    pub warnings: Vec<String>,
}

/// The margins and the predicted behaviour of `gains`, as the problem's law would run them.
pub fn assess(problem: &Problem, gains: Gains) -> Design {
    let gains = gains.pid().map_or(gains, |pid| Gains::Pid(problem.law.effective(pid)));
    let margins = margins(problem, gains);
    let settling_s = |metrics: &Metrics| metrics.settling_time_s.unwrap_or(f64::INFINITY);
    let steps = problem.under_each_law().map(|problem| step_metrics(&problem, gains));
    let predicted = steps.reduce(|a, b| if settling_s(&b) > settling_s(&a) { b } else { a }).unwrap_or_default();
    let load_iae = finite(margins.crossover_rad_s).and_then(|crossover_rad_s| {
        let closed_loop = ClosedLoop::new(&linear(problem), Scenario::Load(1.0), 0.01 / crossover_rad_s);
        let integral_gain = Feedback::new(gains, &problem.law, problem.period_s.unwrap_or(0.0)).integral_gain();
        load_iae(&closed_loop, gains, integral_gain, (150.0 / crossover_rad_s / closed_loop.dt_s) as usize)
    });
    let noise_gain = NoiseBand::of(problem).gain(gains, &problem.law);
    let mut design = Design { gains, margins, predicted, load_iae, noise_gain, warnings: Vec::new() };
    design.warnings = warnings(problem, &design);
    design
}

fn step_metrics(problem: &Problem, gains: Gains) -> Metrics {
    let samples = predict(problem, gains, Scenario::Setpoint, None);
    measure(&samples, samples.first().map_or(problem.plant.offset, |first| first.measurement))
}

fn warnings(problem: &Problem, design: &Design) -> Vec<String> {
    let (mut warnings, peak, short) = (Vec::new(), design.margins.peak(), |value| significant(value, 3));
    if let Err(error) = problem.check_plant() {
        return vec![format!("There are no margins: {error}.")];
    }
    let worst_on = |plant: &Transfer| real_margins(problem, plant, design.gains).peak();
    if !design.margins.stable {
        warnings.push("These gains make the loop unstable. Do not apply them.".into());
    } else {
        if peak > FRAGILE_PEAK {
            warnings.push(format!("A sensitivity peak of {} is fragile: the loop will ring.", short(peak)));
        }
        let sampled = worst_on(&problem.transfer());
        if sampled > VARIANT_SLACK * peak {
            warnings
                .push(format!("The period is long for these gains: sampling raises the peak to {}.", short(sampled)));
        }
        if problem.variants.iter().any(|plant| worst_on(plant).is_infinite()) || !is_robust(problem, design.gains) {
            warnings.push("The loop is unstable on some plants that the data allows.".into());
        }
    }
    warnings.extend(stall(problem, design).map(|why| format!("These gains never arrive: {why}.")));
    let chatter = problem.chatter(design.noise_gain);
    if chatter > 1.05 * MAX_CHATTER {
        warnings.push(format!("Sensor noise will move the output by {:.0} % of its range.", 100.0 * chatter));
    }
    if let Gains::Pid(PidGains { p, i, d, .. }) = design.gains {
        for ((name, gain), most) in ["P", "I", "D"].into_iter().zip([p, i, d]).zip(problem.law.max_gains) {
            if gain.abs() > most {
                warnings.push(format!("The firmware accepts {name} only up to {}.", number(most)));
            }
        }
        if i.abs() < 0.999 * problem.holding_i() {
            let needs = number(problem.holding_i());
            warnings.push(format!("The firmware's clamped integrator leaves an offset unless I is {needs} or more."));
        }
    }
    warnings
}

/// Why a stable PID never gets inside the band in which its firmware runs it, or never stays there.
pub fn stall(problem: &Problem, design: &Design) -> Option<String> {
    let range = problem.law.linear_range;
    if !(design.margins.stable && design.gains.pid().is_some() && range.is_finite()) {
        return None;
    } else if design.predicted.status == StepStatus::Oscillating {
        return Some(format!(
            "the firmware is fully on or off beyond {}, and the loop swings past that",
            number(range)
        ));
    }
    let is_stalled = problem.is_stalled(design.predicted.steady_state_error?);
    is_stalled.then(|| format!("the firmware empties its integrator {} away, and the loop stalls there", number(range)))
}

/// What a balanced design gave up of its steps for its loads, or of its loads for its steps.
fn trade_offs(problem: &Problem, spec: &DesignSpec, design: &Design) -> Vec<String> {
    let overshoot = |problem: &Problem| step_metrics(problem, design.gains).overshoot;
    let own = problem.under_each_law().filter_map(|problem| overshoot(&problem)).fold(0.0, f64::max);
    let small = overshoot(&linear(problem)).unwrap_or(0.0);
    let mut notes = Vec::new();
    let price = "That is the price of an I that rejects a load; --goal setpoint overshoots less.";
    if problem.real_step().is_some() && small > NOTED_SMALL_OVERSHOOT.max(own + NOTED_OVERSHOOT) {
        notes.push(format!(
            "This step overshoots by {own:.1} %, and one too small to meet a limit by {small:.0} %. {price}"
        ));
    } else if own > NOTED_OVERSHOOT {
        notes.push(format!("It overshoots by {own:.1} %. {price}"));
    }
    let least =
        (design.gains.pid().is_some() && !problem.law.weighted).then(|| least_load_iae(problem, spec)).flatten();
    let ratio = design.load_iae.zip(least).map(|(own, least)| own / least);
    if let Some(ratio) = ratio.filter(|&ratio| ratio > NOTED_LOAD_RATIO) {
        notes.push(format!(
            "To keep the overshoot low with no setpoint weight, a load leaves {} times the error that --goal load would.",
            significant(ratio, 2)
        ));
    }
    notes
}

/// Where an optimal design is less than was wished, or rests on an assumption.
pub fn shortfalls(problem: &Problem, spec: &DesignSpec, design: &Design) -> Vec<String> {
    let mut notes = if spec.goal == Goal::Balanced { trade_offs(problem, spec, design) } else { Vec::new() };
    if Bounds::new(problem, spec).uncertainty_excess(design.gains) > -HELD_BACK_SHARE {
        notes.push(
            "The log leaves the plant's quick response uncertain, so these gains are gentler than its model alone would \
             allow. A log with a larger or sharper step would allow more, and so would `loopbench tune`."
                .into(),
        );
    }
    if problem.delay_s() == 0.0 && design.margins.crossover_rad_s > 0.9 * problem.fastest_rad_s() {
        notes.push(
            "With no dead time and no period, the model sets no limit on speed; give delay_s or sample_s.".into(),
        );
    }
    if let Gains::Pid(PidGains { p, i, d, .. }) = design.gains {
        let named = ["P", "I", "D"].into_iter().zip([p, i, d]).zip(problem.law.max_gains);
        let capped = named.filter(|&((_, gain), most)| most > 0.0 && gain.abs() >= 0.99 * most);
        notes.extend(
            capped.map(|((name, _), most)| format!("{name} is held at the firmware's limit of {}.", number(most))),
        );
    }
    notes
}
