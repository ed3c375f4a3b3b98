//! The best gains within the bounds: a scan for starts, then Nelder-Mead with an exact penalty.

use std::cell::Cell;

use argmin::core::{CostFunction, Error, Executor};
use argmin::solver::neldermead::NelderMead;

use super::bounds::Bounds;
use super::cost::Trials;
use super::space::{DIGITS, Space, rounded};
use super::{ControllerKind, DesignError, DesignSpec, Goal, Problem, margins};
use crate::control::Gains;
use crate::text::number;

/// Steeper than anything to be gained by leaving the bounds.
const PENALTY: f64 = 6.0;
const UNSTABLE: f64 = 1e4;
/// A D that does less than this share of what P does at the crossover is left out.
const IDLE_D_SHARE: f64 = 2e-4;
/// How many starts get a short descent.
const STARTS: usize = 4;
const QUICK_STARTS: usize = 2;
/// A balanced design has at most this many times the least error after a load, if its overshoot allows.
const MAX_LOAD_RATIO: f64 = 1.35;

/// One descent, which remembers the best gains that it has met inside the bounds.
struct Descent<'a> {
    space: &'a Space<'a>,
    bounds: &'a Bounds<'a>,
    trials: Trials<'a>,
    start: Gains,
    best: Cell<Option<(f64, Gains)>>,
}

impl CostFunction for &Descent<'_> {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, point: &Vec<f64>) -> Result<f64, Error> {
        let gains = self.space.moved(self.start, point);
        let judged = self.bounds.excess(gains, f64::MAX).and_then(|excess| Some((excess, self.trials.cost(gains)?)));
        let Some((excess, cost)) = judged else { return Ok(UNSTABLE + point.iter().map(|x| x * x).sum::<f64>()) };
        if excess == 0.0 && self.best.get().is_none_or(|(least, _)| cost < least) {
            self.best.set(Some((cost, gains)));
        }
        Ok(cost + PENALTY * excess.ln_1p())
    }
}

/// The best gains near `start`, with their cost. `reach` sizes and turns the first simplex.
fn descend(
    space: &Space,
    bounds: &Bounds,
    spec: &DesignSpec,
    start: Gains,
    reach: f64,
    effort: u64,
) -> Option<(f64, Gains)> {
    let descent =
        Descent { space, bounds, trials: Trials::new(bounds, spec.goal, start), start, best: Cell::new(None) };
    let count = space.dimensions(start);
    let corner = |k| (0..count).map(|axis| if axis + 1 == k { reach } else { 0.0 }).collect::<Vec<_>>();
    let solver = NelderMead::new((0..=count).map(corner).collect()).with_sd_tolerance(2e-4).ok()?;
    Executor::new(&descent, solver).configure(|state| state.max_iters(effort * count as u64)).run().ok()?;
    descent.best.get()
}

/// From each family its fastest member inside the bounds.
fn fastest<'a>(families: &'a [Vec<Gains>], bounds: &'a Bounds) -> impl Iterator<Item = &'a Gains> {
    families.iter().filter_map(|family| family.iter().find(|&&gains| bounds.excess(gains, 0.0).is_some()))
}

/// About the least error after a load that the bounds allow.
pub fn least_load_iae(problem: &Problem, spec: &DesignSpec) -> Option<f64> {
    let spec = DesignSpec { goal: Goal::Load, ..*spec };
    let (space, bounds) = (Space::new(problem, &spec), Bounds::new(problem, &spec));
    let (_, best) = descend(&space, &bounds, &spec, *starts(&space, &bounds, &spec).first()?, 0.3, 20)?;
    Trials::new(&bounds, Goal::Load, best).load_iae(best)
}

/// The fastest of each family, or failing all those, the gains nearest to the bounds. Best first.
fn starts(space: &Space, bounds: &Bounds, spec: &DesignSpec) -> Vec<Gains> {
    let families = space.families(spec.controller);
    let inside = fastest(&families, bounds);
    let costed = |&gains: &Gains| Some((Trials::new(bounds, spec.goal, gains).cost(gains)?, gains));
    let mut ranked: Vec<_> = inside.filter_map(costed).collect();
    if ranked.is_empty() {
        ranked =
            families.iter().flatten().filter_map(|&gains| Some((bounds.excess(gains, f64::MAX)?, gains))).collect();
    }
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    // A descent cannot change an ADRC's order or delay, or a weight that comes in steps, so each kind has its starts.
    let kind = |gains: &Gains| match gains {
        Gains::Pid(pid) => (None, pid.b),
        Gains::Adrc(adrc) => (Some(adrc.order), adrc.observer_delay_s),
    };
    let mut starts = Vec::new();
    for (_, gains) in ranked {
        let most = if spec.controller == ControllerKind::Adrc { 1 } else { space.starts_for_each_weight(STARTS) };
        if starts.iter().filter(|start| kind(start) == kind(&gains)).count() < most {
            starts.push(gains);
        }
    }
    starts
}

/// Gains near the best, at a fraction of the work.
pub fn rough(problem: &Problem, spec: &DesignSpec) -> Option<Gains> {
    starts(&Space::new(problem, spec), &Bounds::new(problem, spec), spec).first().copied()
}

/// The best of those that are `is_allowed`, to three digits and with no claim on the last percent.
pub fn quick(problem: &Problem, spec: &DesignSpec, is_allowed: impl Fn(Gains) -> bool) -> Option<Gains> {
    let (space, bounds) = (Space::new(problem, spec), Bounds::new(problem, spec));
    let starts = starts(&space, &bounds, spec).into_iter().filter(|&start| is_allowed(start)).take(QUICK_STARTS);
    let tried = starts.filter_map(|start| descend(&space, &bounds, spec, start, 0.3, 20));
    let (_, near) = tried.min_by(|a, b| a.0.total_cmp(&b.0))?;
    let best = descend(&space, &bounds, spec, near, -0.2, 20).map_or(near, |(_, gains)| gains);
    Some(rounded(without_idle_d(best, bounds.crossover_rad_s(best)), 3))
}

pub fn optimal(problem: &Problem, spec: &DesignSpec) -> Result<Gains, DesignError> {
    let (space, mut bounds) = (Space::new(problem, spec), Bounds::new(problem, spec));
    if spec.goal == Goal::Balanced && spec.controller != ControllerKind::Adrc {
        bounds.most_load_iae = least_load_iae(problem, spec).map_or(f64::INFINITY, |least| MAX_LOAD_RATIO * least);
    }
    // Room for rounding, and for peaks between the coarse curve's points.
    bounds.peak -= 0.004 * (spec.ms - 1.0);
    let tried =
        starts(&space, &bounds, spec).into_iter().filter_map(|start| descend(&space, &bounds, spec, start, 0.3, 15));
    let (mut cost, mut best) = tried.min_by(|a, b| a.0.total_cmp(&b.0)).ok_or_else(|| failure(problem, spec))?;
    // A simplex collapses along the bounds' edge, and a fresh one moves on.
    let mut idle = 0;

    for reach in [-0.25, 0.15, -0.1, 0.25, -0.15, 0.08] {
        let Some((lower, gains)) = descend(&space, &bounds, spec, best, reach, 30) else { break };
        idle = if lower > cost - 2e-3 { idle + 1 } else { 0 };
        (cost, best) = (lower, gains);

        if idle == 2 {
            break;
        }
    }
    for _ in 0..6 {
        best = without_idle_d(best, bounds.crossover_rad_s(best));
        let over = margins(problem, rounded(best, DIGITS)).peak() - spec.ms;
        if over <= 0.0 {
            return Ok(rounded(best, DIGITS));
        }
        bounds.peak -= (1.5 * over + 1e-3).min(0.2 * (bounds.peak - 1.0));
        best = descend(&space, &bounds, spec, best, -0.05, 20).map_or(best, |(_, gains)| gains);
    }
    Err(failure(problem, spec))
}

/// A search on logarithms never quite reaches a D of 0.
fn without_idle_d(gains: Gains, crossover_rad_s: f64) -> Gains {
    let idle = gains.pid().filter(|pid| (pid.d / pid.p * crossover_rad_s).abs() < IDLE_D_SHARE);
    idle.map_or(gains, |pid| Gains::Pid(pid.with_pid(pid.p, pid.i, 0.0)))
}

fn failure(problem: &Problem, spec: &DesignSpec) -> DesignError {
    let (bound, free) = (number(spec.ms), Problem { step: None, ..problem.clone() });
    if spec.controller != ControllerKind::Adrc && problem.least_i() > 0.0 && optimal(&free, spec).is_ok() {
        return DesignError::IntegratorClamp(format!(
            "no allowed gain can reach the setpoint: the firmware's clamped integrator needs I of {}, too much for \
             Ms {bound}; widen the clamp in the firmware, or raise --ms",
            number(problem.least_i())
        ));
    }
    let better_model =
        if problem.variants.is_empty() && problem.error.0.is_empty() { "" } else { ", or measure a better model" };
    DesignError::Impossible(format!(
        "found no gains that keep Ms and Mt within {bound} and the output quiet; raise --ms or try another \
         --controller{better_model}"
    ))
}
