//! Finds the lightly damped mode that a model leaves unexplained in a sweep, by a matched filter:
//! each candidate pole is driven by the output, and the one that explains most of the error wins.

use nalgebra::{DMatrix, DVector, Matrix2, Vector2};
use num_complex::Complex64;

use crate::model::Transfer;
use crate::model::polynomial::{product, sum};
use crate::signal::Sample;

/// The last stands for any smooth error in the model, which is no resonance.
const DAMPINGS: [f64; 6] = [0.01, 0.02, 0.04, 0.08, 0.16, 0.32];
/// The squared error that a mode must explain, in variances of what is left. Over some 900 candidates, noise
/// alone reaches this once in 3,000 sweeps.
const SIGNIFICANT: f64 = 30.0;
const MIN_ROWS: usize = 50;

/// c/(s − pole), with its conjugate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resonance {
    pole: Complex64,
    residue: Complex64,
}

impl Resonance {
    pub fn rad_s(&self) -> f64 {
        self.pole.norm()
    }

    pub fn damping(&self) -> f64 {
        -self.pole.re / self.pole.norm()
    }

    /// Its gain at its own frequency.
    pub fn peak(&self) -> f64 {
        self.residue.norm() / -self.pole.re
    }

    /// The same with its size and phase changed by `factor`.
    pub fn times(self, factor: Complex64) -> Self {
        Self { residue: self.residue * factor, ..self }
    }

    /// `plant` with this mode in parallel, behind the same dead time.
    pub fn added_to(&self, plant: &Transfer) -> Transfer {
        let num = [2.0 * self.residue.re, -2.0 * (self.residue * self.pole.conj()).re];
        let den = [1.0, -2.0 * self.pole.re, self.pole.norm_sqr()];
        // Dividing by ω² keeps the constant terms as they were.
        let [num, den] = [&num[..], &den[..]].map(|poly| poly.iter().map(|c| c / den[2]).collect::<Vec<_>>());
        let both = sum(&product(&plant.num, &den), &product(&num, &plant.den));
        Transfer::new(&both, &product(&plant.den, &den), plant.delay_s)
    }
}

/// The changes in `values`, each fading by `keep` a sample: a first-order high-pass that starts from rest.
fn high_pass(values: impl Iterator<Item = f64>, keep: f64) -> Vec<f64> {
    let passed = values.scan((f64::NAN, 0.0), |(last, passed), value| {
        *passed = keep * *passed + crate::signal::finite(value - *last).unwrap_or(0.0);
        *last = if value.is_finite() { value } else { *last };
        Some(*passed)
    });
    passed.collect()
}

/// An orthonormal basis for what is no resonance: slow movement, and the model's own response a little
/// larger, earlier or later.
fn smooth_errors(modelled: &[f64], keep: f64) -> DMatrix<f64> {
    let rows = modelled.len();
    let columns = DMatrix::from_fn(rows, 9, |row, column| match column {
        0..=2 => (row as f64 / rows as f64).powi(column as i32),
        3 => keep.powi(row as i32),
        _ => modelled[(row + column).saturating_sub(6).min(rows - 1)],
    });
    columns.qr().q()
}

/// The strongest resonance within `band_rad_s` that `samples` show and `plant` lacks. `noise` is the sensor's.
pub fn find(
    samples: &[Sample],
    plant: &Transfer,
    period_s: f64,
    noise: f64,
    band_rad_s: (f64, f64),
) -> Option<Resonance> {
    let (rows, keep) = (samples.len(), (-0.5 * band_rad_s.0 * period_s).exp());
    if rows < MIN_ROWS {
        return None;
    }
    let drive = high_pass(samples.iter().map(|sample| sample.output), keep);
    let mut modelled = vec![0.0];
    let mut sampled = plant.sampled(period_s);
    modelled.extend(drive[..rows - 1].iter().map(|&input| sampled.step(input)));
    let basis = smooth_errors(&modelled, keep);
    let measured = DVector::from_vec(high_pass(samples.iter().map(|sample| sample.measurement), keep));
    let error = &measured - &basis * basis.tr_mul(&measured);

    let late_rows = (plant.delay_s / period_s).round();
    let explain = |pole: Complex64| {
        let (step, mut state, mut states) = ((pole * period_s).exp(), Complex64::ZERO, DMatrix::zeros(rows, 2));
        for (row, output) in (late_rows as usize + 1..rows).zip(&drive) {
            state = step * state + output;
            (states[(row, 0)], states[(row, 1)]) = (state.re, state.im);
        }
        let along = basis.tr_mul(&states);
        let gram = Matrix2::from_iterator((states.tr_mul(&states) - along.tr_mul(&along)).iter().copied());
        let overlap = Vector2::from_iterator(states.tr_mul(&error).iter().copied());
        let weights = gram.try_inverse()? * overlap;
        // A held input gives the mode (step − 1)/pole of itself each period, and the delay was rounded to whole ones.
        let unrounded = (pole * (plant.delay_s - late_rows * period_s)).exp();
        let residue = Complex64::new(weights.x, -weights.y) / 2.0 * pole / (step - 1.0) * unrounded;
        Some((weights.dot(&overlap), Resonance { pole, residue }))
    };
    let poles = DAMPINGS.into_iter().flat_map(|damping| {
        let frequencies = std::iter::successors(Some(band_rad_s.0), move |rad_s| Some(rad_s * (1.0 + 0.7 * damping)));
        frequencies
            .take_while(|&rad_s| rad_s < band_rad_s.1)
            .map(move |rad_s| rad_s * Complex64::new(-damping, (1.0 - damping * damping).sqrt()))
    });
    let (explained, best) = poles.filter_map(explain).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let variance = (error.norm_squared() - explained) / rows as f64;
    // Friction leaves an error at many frequencies, of which one mode explains little.
    let is_the_cause = explained > rows as f64 * (variance - 1.5 * noise * noise);
    (explained > SIGNIFICANT * variance && is_the_cause && best.damping() < 0.9 * DAMPINGS[DAMPINGS.len() - 1])
        .then_some(best)
}
