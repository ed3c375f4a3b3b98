//! Finds a shape's dead time and lags by Levenberg-Marquardt, from several starts.

use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use nalgebra::{DMatrix, DVector, Dyn, Owned};

use super::grid::Grid;
use super::solve::{Solution, solve};
use super::structure::{Guess, Lags, Structure};

const DIFFERENCE: f64 = 1e-5;
const MAX_TRIALS: usize = 12;

/// A guess, and how it fits.
#[derive(Clone, Debug)]
pub struct Minimum {
    pub guess: Guess,
    pub solution: Solution,
}

impl Minimum {
    pub fn of(grid: &Grid, guess: Guess) -> Option<Self> {
        solve(grid, &guess).map(|solution| Self { guess, solution })
    }
}

/// The solver's coordinates: the dead time in units of `unit_s`, reflected at 0, and the lags' logarithms.
#[derive(Clone, Copy, Debug)]
pub struct Coordinates {
    structure: Structure,
    unit_s: f64,
    shortest_s: f64,
    duration_s: f64,
}

impl Coordinates {
    pub fn around(grid: &Grid, guess: &Guess) -> (Self, DVector<f64>) {
        let unit_s = guess.delay_s + 2.0 * grid.step_s;
        let this =
            Self { structure: guess.structure, unit_s, shortest_s: grid.step_s / 30.0, duration_s: grid.duration_s() };
        let logs = guess.lags_s.iter().map(|lag_s| lag_s.clamp(2.0 * this.shortest_s, 500.0 * this.duration_s).ln());
        (this, DVector::from_iterator(guess.lags_s.len() + 1, [guess.delay_s / unit_s].into_iter().chain(logs)))
    }

    pub fn guess(&self, x: &[f64]) -> Guess {
        let lags_s = x[1..].iter().map(|log| log.exp().clamp(self.shortest_s, 1e3 * self.duration_s)).collect();
        Guess { structure: self.structure, delay_s: (x[0].abs() * self.unit_s).min(0.9 * self.duration_s), lags_s }
    }

    /// The solutions a small step along each coordinate from `x`, and the errors' Jacobian that they give.
    pub fn slopes(&self, grid: &Grid, x: &DVector<f64>, here: &Solution) -> Option<(DMatrix<f64>, DMatrix<f64>)> {
        let mut errors = DMatrix::zeros(here.errors.len(), x.len());
        let mut shared = DMatrix::zeros(here.shared.len(), x.len());
        for k in 0..x.len() {
            let mut moved = x.clone();
            moved[k] += DIFFERENCE;
            let there = solve(grid, &self.guess(moved.as_slice()))?;
            let changes = there.errors.iter().zip(&here.errors).zip(grid.points());
            for (slot, ((there, here), point)) in errors.column_mut(k).iter_mut().zip(changes) {
                *slot = if point.wild { 0.0 } else { (there - here) / DIFFERENCE };
            }
            shared.set_column(k, &((there.shared - &here.shared) / DIFFERENCE));
        }
        Some((errors, shared))
    }
}

struct LeastSquares<'a> {
    grid: &'a Grid<'a>,
    coordinates: Coordinates,
    x: DVector<f64>,
    solution: Option<Solution>,
}

impl LeastSquaresProblem<f64, Dyn, Dyn> for LeastSquares<'_> {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, x: &DVector<f64>) {
        self.x.clone_from(x);
        self.solution =
            x.iter().all(|x| x.is_finite()).then(|| solve(self.grid, &self.coordinates.guess(x.as_slice()))).flatten();
    }

    fn params(&self) -> DVector<f64> {
        self.x.clone()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        let errors = &self.solution.as_ref()?.errors;
        let kept = errors.iter().zip(self.grid.points()).map(|(&error, point)| if point.wild { 0.0 } else { error });
        Some(DVector::from_iterator(errors.len(), kept))
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        self.coordinates.slopes(self.grid, &self.x, self.solution.as_ref()?).map(|(errors, _)| errors)
    }
}

/// The nearest minimum to `guess`.
pub fn descend(grid: &Grid, guess: &Guess) -> Option<Minimum> {
    let free = minimise(grid, Coordinates::around(grid, guess))?;
    if free.guess.delay_s > 0.2 * grid.step_s {
        return Some(free);
    }
    // The solver stalls in the corner at no dead time, so it goes on with none.
    let (coordinates, x) = Coordinates::around(grid, &free.guess);
    let pinned = minimise(grid, (Coordinates { unit_s: 0.0, ..coordinates }, x));
    best(pinned.into_iter().chain([free]))
}

fn minimise(grid: &Grid, (coordinates, x): (Coordinates, DVector<f64>)) -> Option<Minimum> {
    let start = Minimum::of(grid, coordinates.guess(x.as_slice()))?;
    let problem = LeastSquares { grid, coordinates, x, solution: Some(start.solution.clone()) };
    // A change of a tenth of one point's share of the cost is far inside the uncertainty.
    let tolerance = (0.1 / grid.count as f64).max(1e-6);
    let solver = LevenbergMarquardt::new().with_ftol(tolerance).with_xtol(1e-6).with_patience(MAX_TRIALS);
    let (LeastSquares { x, solution, .. }, _) = solver.with_scale_diag(false).with_stepbound(0.5).minimize(problem);
    best(
        solution
            .map(|solution| Minimum { guess: coordinates.guess(x.as_slice()), solution })
            .into_iter()
            .chain([start]),
    )
}

pub fn best(found: impl IntoIterator<Item = Minimum>) -> Option<Minimum> {
    found.into_iter().min_by(|a, b| a.solution.cost.total_cmp(&b.solution.cost))
}

fn geometric(from: f64, to: f64, count: i32) -> impl Iterator<Item = f64> + Clone {
    (0..count).map(move |k| from * (to / from).max(1.0).powf(f64::from(k) / f64::from(count - 1)))
}

/// One lag and a dead time, with or without an integrator, wherever they lie.
pub fn first_order(grid: &Grid, structure: Structure) -> Option<Minimum> {
    let (step_s, duration_s) = (grid.step_s, grid.duration_s());
    let lags_s = geometric(
        step_s,
        if structure.integrator { duration_s / 8.0 } else { duration_s },
        if structure.integrator { 3 } else { 5 },
    );
    let at_delay = |delay_s| {
        best(lags_s.clone().filter_map(|lag_s| Minimum::of(grid, Guess { structure, delay_s, lags_s: vec![lag_s] })))
    };
    let scan: Vec<Minimum> = geometric(step_s / 2.0, duration_s / 2.0, 16).filter_map(at_delay).collect();
    // Each valley along the dead time is a start, since periodic data has several.
    let cost = |k: usize| scan.get(k).map_or(f64::INFINITY, |found| found.solution.cost);
    let mut valleys: Vec<usize> =
        (0..scan.len()).filter(|&k| cost(k) <= cost(k + 1) && cost(k) <= cost(k.wrapping_sub(1))).collect();
    valleys.sort_by(|&a, &b| cost(a).total_cmp(&cost(b)));
    best(valleys.into_iter().take(3).filter_map(|k| descend(grid, &scan[k].guess)))
}

/// One more lag than `lower` has, taken from its dead time, from its main lag, or found as a resonance.
pub fn next_order(grid: &Grid, lower: &Guess, zero: bool) -> Option<Minimum> {
    let (delay_s, lag_s) = (lower.delay_s, lower.lags_s[0]);
    let structure =
        Structure { lags: if lower.lags_s.len() == 1 { Lags::Pair } else { Lags::Three }, zero, ..lower.structure };
    let moved_s = 0.7 * delay_s + grid.step_s / 2.0;
    let mut starts =
        vec![Guess { structure, delay_s: 0.3 * delay_s, lags_s: [&lower.lags_s[..], &[moved_s]].concat() }];
    if structure.lags == Lags::Pair {
        let sum_s = lag_s + delay_s / 2.0;
        starts.push(Guess { structure, delay_s: delay_s / 2.0, lags_s: vec![sum_s, sum_s / 4.0] });
        // a = 2ζ/ω and q = 1/(2ζω)
        let rings = geometric(grid.step_s, grid.duration_s() / 6.0, 20).flat_map(|period_s| {
            [0.0, delay_s / 2.0].map(|delay_s| Guess {
                structure,
                delay_s,
                lags_s: vec![0.4 * period_s, period_s / 0.4],
            })
        });
        starts.extend(best(rings.filter_map(|guess| Minimum::of(grid, guess))).map(|found| found.guess));
    } else {
        starts.push(Guess { structure, delay_s, lags_s: vec![0.3 * lag_s, lower.lags_s[1], 0.7 * lag_s] });
    }
    best(starts.iter().filter_map(|start| descend(grid, start)))
}
