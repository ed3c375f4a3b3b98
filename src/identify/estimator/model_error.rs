//! How wrong the model may be at each frequency, whatever its structure: Ljung's model-error model.
//!
//! The plant is taken to be G·(1 + Σ θ·B), with a band pass B at every frequency. A linear regression of the
//! prediction errors gives θ. In closed loop, past errors are regressors too, so that what feedback alone did proves nothing.

use nalgebra::{DMatrix, DVector};
use num_complex::Complex64;

use super::Estimate;
use super::criterion::BLOCKS;
use super::parameters::Candidate;
use super::parameters::Parameter::{self, LoadDrift, NoiseMemory, Stiction};
use super::predictor::DIFFERENCE;
use super::uncertainty::PRIOR_SCALES;
use crate::analysis::median;
use crate::identify::grid::Grid;
use crate::model::Transfer;

/// The band passes' centres run from this many radians over the data to this many in a step, each so many times the last.
const LOWEST_RAD: f64 = 3.0;
const HIGHEST_RAD: f64 = 2.5;
const BAND_RATIO: f64 = 1.8;
const BAND_DAMPING: f64 = 0.5;
/// Before any data, each θ has this standard deviation. Together they leave the response all but unknown.
const PRIOR_SHARE: f64 = 0.3;
/// A block that was found is taken to be right to this share of its size.
const BLOCK_PRIOR_SHARE: f64 = 0.25;
/// The bound is the error that the data shows, and this many standard deviations.
const BOUND_SIGMAS: f64 = 2.0;
/// The least bound where a loop sticks and slips, and the model follows that only with a drifting load. The moment of
/// each slip is so sensitive to the model that a regression takes it for far more knowledge than it is.
const STICK_SLIP_ERROR: f64 = 0.3;
/// An error's variance is taken from this many points on each side.
const NEIGHBOURS: usize = 12;

/// A bound on |true response/model's − 1|, by rising frequency.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelError(pub Vec<(f64, f64)>);

impl ModelError {
    /// The bound at `rad_s`: 0 if none is known.
    pub fn at(&self, rad_s: f64) -> f64 {
        let above = self.0.partition_point(|&(known_rad_s, _)| known_rad_s < rad_s);
        match (self.0.get(above.saturating_sub(1)), self.0.get(above)) {
            (Some(&(low_rad_s, low)), Some(&(high_rad_s, high))) if above > 0 => {
                low + (high - low) * (rad_s - low_rad_s) / (high_rad_s - low_rad_s)
            }
            (Some(&(_, bound)), _) => bound,
            (None, _) => 0.0,
        }
    }

    /// The bound at `rad_s` as a standard deviation.
    pub fn sigma_at(&self, rad_s: f64) -> f64 {
        self.at(rad_s) / BOUND_SIGMAS
    }

    /// The least standard deviation of a figure that changes `by_error` at each frequency: 0 if no bound is known.
    pub fn least_sigma(&self, by_error: fn(f64) -> f64) -> f64 {
        let sigmas = self.0.iter().map(|&(rad_s, bound)| bound / BOUND_SIGMAS * by_error(rad_s));
        sigmas.reduce(f64::min).unwrap_or(0.0)
    }

    /// The bound for an `other` model of the same plant as `own`.
    pub fn of_other(&self, own: &Transfer, other: &Transfer) -> Self {
        let widened = |&(rad_s, bound): &(f64, f64)| {
            let ratio = own.response(Complex64::I * rad_s) / other.response(Complex64::I * rad_s);
            (rad_s, (ratio - 1.0).norm() + bound * ratio.norm())
        };
        Self(self.0.iter().map(widened).collect())
    }

    /// The frequency at which the model is known best, and the bound there.
    pub fn least(&self) -> Option<(f64, f64)> {
        self.0.iter().copied().min_by(|a, b| a.1.total_cmp(&b.1))
    }
}

fn band_pass(centre_rad_s: f64, rad_s: f64) -> Complex64 {
    let s = Complex64::I * rad_s / centre_rad_s;
    2.0 * BAND_DAMPING * s / (s * s + 2.0 * BAND_DAMPING * s + 1.0)
}

/// `values` through that band pass by Tustin's rule, from rest at `before`. Its centre is in radians a step.
fn band_passed(values: &[f64], before: f64, centre_rad: f64) -> Vec<f64> {
    let half = centre_rad / 2.0;
    let width = 2.0 * BAND_DAMPING * half;
    let (mut inputs, mut outputs) = ([before; 2], [0.0; 2]);
    let filter = |&input: &f64| {
        let fed_back = 2.0 * (half * half - 1.0) * outputs[0] + (1.0 - width + half * half) * outputs[1];
        let output = (width * (input - inputs[1]) - fed_back) / (1.0 + width + half * half);
        (inputs, outputs) = ([input, inputs[0]], [output, outputs[0]]);
        output
    };
    values.iter().map(filter).collect()
}

impl Estimate<'_> {
    /// Of the linear model at `level`. A drifting load leaves the slow response unknown, unless the model follows the
    /// data without it too.
    pub fn model_error(&self, level: f64) -> Option<ModelError> {
        let mut error = self.own_error(level)?;
        let model = self.best.model;
        let steady = self.predictor.steady(model).with(NoiseMemory, 1.0).bounded(&self.predictor.scales);
        let steady = (model.has(LoadDrift) && !model.may_be_unstable).then(|| self.predictor.score(steady)).flatten();
        let steady = steady.and_then(|best| Self { predictor: self.predictor.clone(), best }.own_error(level));
        for ((_, bound), (_, other)) in error.0.iter_mut().zip(steady.unwrap_or_default().0) {
            *bound = bound.min(other);
        }
        if model.has(Stiction) && model.has(LoadDrift) && !self.predictor.grid.data.is_open_loop {
            error.0.iter_mut().for_each(|(_, bound)| *bound = bound.max(STICK_SLIP_ERROR));
        }
        Some(error)
    }

    fn own_error(&self, level: f64) -> Option<ModelError> {
        let Self { predictor, best } = self;
        let scales = &predictor.scales;
        let centres = std::iter::successors(Some(HIGHEST_RAD / scales.step_s), |rad_s| Some(rad_s / BAND_RATIO));
        let centres_rad_s: Vec<f64> = centres.take_while(|rad_s| rad_s * scales.duration_s > LOWEST_RAD).collect();
        let free = best.model.free();

        // On one step, a block and a change of the linear response can each stand in for the other without limit.
        let prior = |&parameter: &Parameter| {
            let size = (best.model[parameter] / best.model.scale(parameter, scales)).abs();
            if BLOCKS.contains(&parameter) { PRIOR_SCALES.min(BLOCK_PRIOR_SHARE * size) } else { PRIOR_SCALES }
        };
        let priors: Vec<f64> = free.iter().map(prior).collect();
        let slopes = predictor.slopes(best)?;
        let mut columns: Vec<DVector<f64>> =
            slopes.column_iter().zip(&priors).map(|(slope, prior)| slope * *prior).collect();
        for &centre_rad_s in &centres_rad_s {
            columns.push(self.band_slope(centre_rad_s)? * PRIOR_SHARE);
        }
        let of_plant = columns.len();
        if !predictor.grid.data.is_open_loop {
            let earlier: Vec<f64> = [0.0].iter().chain(&best.errors).copied().take(best.errors.len()).collect();
            let by_point = |rad_s: &f64| DVector::from_vec(band_passed(&earlier, 0.0, rad_s * predictor.interval_s()));
            columns.extend(centres_rad_s.iter().map(by_point));
            columns.push(DVector::from_vec(earlier));
        }
        let (mean, covariance) = self.regress(DMatrix::from_columns(&columns))?;

        let linear = |model: &Candidate| model.plant(scales).transfer_at(level);
        let centre = linear(&best.model);
        let moved: Vec<_> = free
            .iter()
            .map(|&parameter| {
                best.model.with(parameter, best.model[parameter] + DIFFERENCE * best.model.scale(parameter, scales))
            })
            .map(|model| linear(&model))
            .collect();
        let bound = |rad_s: f64| {
            let s = Complex64::I * rad_s;
            let by_parameter = moved
                .iter()
                .zip(&priors)
                .map(|(moved, prior)| (moved.response(s) / centre.response(s) - 1.0) * prior / DIFFERENCE);
            let by_band = centres_rad_s.iter().map(|&centre_rad_s| band_pass(centre_rad_s, rad_s) * PRIOR_SHARE);
            let effects: Vec<Complex64> = by_parameter.chain(by_band).collect();
            let shown: Complex64 = effects.iter().zip(&mean).map(|(effect, share)| effect * share).sum();
            let variance_of = |part: fn(&Complex64) -> f64| {
                let slope = DVector::from_iterator(of_plant, effects.iter().map(part));
                slope.dot(&(covariance.view((0, 0), (of_plant, of_plant)) * &slope))
            };
            let sigma = (variance_of(|effect| effect.re) + variance_of(|effect| effect.im)).sqrt();
            (rad_s, shown.norm() + BOUND_SIGMAS * sigma)
        };
        let frequencies = centres_rad_s.iter().rev().flat_map(|&rad_s| [rad_s / BAND_RATIO.sqrt(), rad_s]);
        Some(ModelError(frequencies.map(bound).collect()))
    }

    /// How the errors fall as the output gains a share of itself through a band pass.
    fn band_slope(&self, centre_rad_s: f64) -> Option<DVector<f64>> {
        let model = self.best.model;
        let mut grid = Grid::clone(&self.predictor.grid);
        for (index, segment) in grid.segments.iter_mut().enumerate() {
            let before = if index == 0 && !model.starts_moving { model.output_before } else { segment.outputs[0] };
            let passed = band_passed(&segment.outputs, before, centre_rad_s * grid.step_s);
            segment.outputs.iter_mut().zip(passed).for_each(|(output, passed)| *output += DIFFERENCE * passed);
        }
        let there = self.predictor.on(grid).score_near(model, &self.best)?.errors;
        let slopes = self.best.errors.iter().zip(there).map(|(here, there)| (here - there) / DIFFERENCE);
        Some(DVector::from_iterator(self.best.errors.len(), slopes))
    }

    /// The mean and the covariance of the weights of `columns`, each of which has a standard deviation of 1 before any
    /// data. A point counts less where the errors around it are large.
    fn regress(&self, mut columns: DMatrix<f64>) -> Option<(DVector<f64>, DMatrix<f64>)> {
        let (grid, errors) = (&self.predictor.grid, &self.best.errors);
        let focus = |point: usize| self.predictor.weights.get(point).unwrap_or(&1.0);
        let squares: Vec<f64> =
            errors.iter().enumerate().map(|(point, error)| (error / focus(point)).powi(2)).collect();
        let around = |point: usize| {
            let near = &squares[point.saturating_sub(NEIGHBOURS)..errors.len().min(point + NEIGHBOURS + 1)];
            near.iter().sum::<f64>() / near.len() as f64
        };
        let variances: Vec<f64> = (0..errors.len()).map(around).collect();
        let usual = median(variances.clone())?.max(self.best.cost / grid.count as f64 / 10.0);
        let weights =
            grid.points().zip(&variances).map(|(point, variance)| f64::from(!point.wild) / variance.max(usual).sqrt());
        let weights = DVector::from_iterator(errors.len(), weights);
        let errors = weights.component_mul(&DVector::from_column_slice(errors));
        let share = grid.independent_points(errors.as_slice()) / grid.count as f64;
        columns.column_iter_mut().for_each(|mut column| column.component_mul_assign(&weights));
        let precision = columns.tr_mul(&columns) * share + DMatrix::identity(columns.ncols(), columns.ncols());
        let covariance = precision.cholesky()?.inverse();
        Some((&covariance * columns.tr_mul(&errors) * share, covariance))
    }
}
