//! A loop's stability and margins, from its Nyquist curve with the exact delay.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use num_complex::Complex64;
use serde::{Deserialize, Serialize};

use super::Problem;
use super::response::{Feedback, Frequency};
use crate::control::{ControlLaw, Gains, null_as_infinite};
use crate::identify::ModelError;
use crate::model::Transfer;
use crate::model::polynomial::{at_origin, damping, roots};
use crate::signal::range;

/// The spacing of a curve's points, as a share of the distance to the nearest pole or zero.
pub const COARSE: f64 = 0.06;
const FINE: f64 = 0.012;
/// Beyond this phase of the delay, the curve is taken to pass through every angle at each size.
const SPIRAL_RAD: f64 = 25.0;
/// The sign of the gain is known, so a slow error is at most this.
const MAX_SLOW_ERROR: f64 = 0.3;
/// With this error the phase is unknown. A larger one only says that the data saw nothing there.
const MAX_FAST_ERROR: f64 = 1.0;
/// The model's error is that of a broad band. A lightly damped peak holds as much energy if it is this many times higher.
const HIDDEN_PEAK: f64 = 6.0;
const UNSTIRRED_PEAK: f64 = 100.0;
const BEYOND_PROVEN: f64 = 1.5;

/// How far a loop is from instability. A figure is infinite, and null in JSON, if the loop is unstable or lacks it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Margins {
    pub stable: bool,
    /// The peak of |1/(1 + L)|.
    #[schemars(with = "Option<f64>")]
    #[serde(deserialize_with = "null_as_infinite")]
    pub ms: f64,
    /// The peak of |L/(1 + L)|.
    #[schemars(with = "Option<f64>")]
    #[serde(deserialize_with = "null_as_infinite")]
    pub mt: f64,
    /// The factor by which the plant's gain may rise.
    #[schemars(with = "Option<f64>")]
    #[serde(deserialize_with = "null_as_infinite")]
    pub gain_margin: f64,
    #[schemars(with = "Option<f64>")]
    #[serde(deserialize_with = "null_as_infinite")]
    pub phase_margin_deg: f64,
    /// The lowest frequency at which |L| passes 1.
    #[schemars(with = "Option<f64>")]
    #[serde(deserialize_with = "null_as_infinite")]
    pub crossover_rad_s: f64,
    /// The dead time that may be added.
    #[schemars(with = "Option<f64>")]
    #[serde(deserialize_with = "null_as_infinite")]
    pub delay_margin_s: f64,
}

impl Margins {
    const UNSTABLE: Self = Self {
        stable: false,
        ms: f64::INFINITY,
        mt: f64::INFINITY,
        gain_margin: f64::INFINITY,
        phase_margin_deg: f64::INFINITY,
        crossover_rad_s: f64::INFINITY,
        delay_margin_s: f64::INFINITY,
    };

    pub fn peak(&self) -> f64 {
        self.ms.max(self.mt)
    }
}

/// A plant's response at the frequencies that matter, against which many gains can be tried.
pub struct Curve {
    points: Vec<(Frequency, Complex64)>,
    /// The points from here on lie in the delay's spiral.
    spiral: usize,
    /// 0 in continuous time.
    period_s: f64,
    law: ControlLaw,
    gain: f64,
    integrators: usize,
    unstable_poles: usize,
}

/// The frequencies that a curve covers, and how closely.
#[derive(Clone, Copy)]
pub struct Band {
    pub low_rad_s: f64,
    pub high_rad_s: f64,
    pub spacing: f64,
    /// The longest delay inside the controller.
    pub delay_s: f64,
}

impl Band {
    pub fn of(problem: &Problem, spacing: f64) -> Self {
        let plant = problem.transfer();
        let corners = [&plant.num, &plant.den].into_iter().flat_map(|poly| roots(poly));
        let (slowest, fastest) = range(corners.map(|root| root.norm()).chain([1.0 / problem.scale_s()]));
        let below = if plant.is_integrating() { 1e-5 } else { 1e-3 };
        Self {
            low_rad_s: below * slowest,
            high_rad_s: 30.0 * fastest.max(problem.fastest_rad_s()),
            spacing,
            delay_s: 0.0,
        }
    }

    /// Fine, and wide enough for these gains, however odd.
    fn around(problem: &Problem, gains: Gains) -> Self {
        let (mut band, feedback) = (Self::of(problem, FINE), Feedback::new(gains, &problem.law, 0.0));
        let size = |rad_s| {
            (feedback.at(&Frequency::new(rad_s, 0.0)) * problem.transfer().response(Complex64::I * rad_s)).norm()
        };
        for _ in 0..6 {
            let (low, high) = (size(band.low_rad_s), size(band.high_rad_s));
            band.low_rad_s /= if low < 30.0 { 10.0 } else { 1.0 };
            band.high_rad_s *= if high > 0.01 { 10.0 } else { 1.0 };
        }
        if let Gains::Adrc(adrc) = gains {
            band.low_rad_s = band.low_rad_s.min(0.01 * adrc.wc.min(adrc.wo));
            band.high_rad_s = band.high_rad_s.max(30.0 * adrc.wc.max(adrc.wo));
            band.delay_s = adrc.observer_delay_s;
        }
        band
    }
}

impl Curve {
    /// In continuous time, with half a sample of delay.
    pub fn continuous(problem: &Problem, plant: &Transfer, band: Band) -> Self {
        let plant = Transfer {
            delay_s: plant.delay_s + problem.period_s.unwrap_or(0.0) / 2.0,
            ..plant.filtered(problem.filters)
        };
        Self::new(problem, &plant, band, 0.0, |rad_s| plant.response(Complex64::I * rad_s))
    }

    /// As the loop really runs: sampled, if it has a period.
    pub fn real(problem: &Problem, plant: &Transfer, band: Band) -> Self {
        let Some(period_s) = problem.period_s else { return Self::continuous(problem, plant, band) };
        let plant = &plant.filtered(problem.filters);
        let (sampled, band) = (plant.sampled(period_s), Band { high_rad_s: PI / period_s, ..band });
        Self::new(problem, plant, band, period_s, |rad_s| sampled.response(rad_s * period_s))
    }

    fn new(problem: &Problem, plant: &Transfer, band: Band, period_s: f64, at: impl Fn(f64) -> Complex64) -> Self {
        let mut sharp = [roots(&plant.num), roots(&plant.den)].concat();
        sharp.retain(|&root| damping(root).abs() < 0.7);
        let (delay_s, mut points, mut spiral) = (plant.delay_s + period_s + band.delay_s, Vec::new(), 0);
        let mut rad_s = band.low_rad_s.max(1e-30 * band.high_rad_s);
        while rad_s.is_normal() {
            points.push((Frequency::new(rad_s, period_s), at(rad_s)));
            let mut room = sharp.iter().map(|root| (Complex64::I * rad_s - root).norm()).fold(rad_s, f64::min);
            if rad_s * (plant.delay_s + period_s) < SPIRAL_RAD {
                (spiral, room) = (points.len(), room.min((2.0 / delay_s).max(0.01 * rad_s)));
            }
            if rad_s >= band.high_rad_s {
                break;
            }
            rad_s = (rad_s + band.spacing * room.max(1e-7 * rad_s)).min(band.high_rad_s);
        }
        let (integrators, unstable_poles) = (at_origin(&plant.den), plant.unstable_poles());
        Self { points, spiral, period_s, law: problem.law, gain: plant.gain(), integrators, unstable_poles }
    }

    /// Ms and Mt, unless the loop is unstable.
    ///
    /// With C = num/den, the loop is stable if den + num·P makes half a turn around the origin for each unstable pole
    /// of P, and no more.
    pub fn peaks(&self, gains: Gains) -> Option<(f64, f64)> {
        let (sense, poles_at_origin) = match gains {
            Gains::Adrc(adrc) => (adrc.b0 * self.gain, self.integrators),
            Gains::Pid(pid) if pid.i != 0.0 => (pid.i * self.gain, self.integrators + 1),
            Gains::Pid(pid) => (pid.p * self.gain + f64::from(self.integrators == 0), self.integrators),
        };
        let feedback = Feedback::new(gains, &self.law, self.period_s);
        let (frequency, plant) = self.points.first()?;
        let (num, den) = feedback.parts(frequency);
        let mut last = den + num * plant;
        let first_rad = -FRAC_PI_2 * (poles_at_origin + 2 * self.unstable_poles) as f64;
        let mut turns = ((first_rad - last.arg()) / TAU).round();
        let (mut s_squared, mut t_squared) = (0.0f64, 0.0f64);
        for (frequency, plant) in &self.points[..self.spiral] {
            let (num, den) = feedback.parts(frequency);
            let (open, closed) = (num * plant, den + num * plant);
            let over = 1.0 / closed.norm_sqr();
            (s_squared, t_squared) = (s_squared.max(den.norm_sqr() * over), t_squared.max(open.norm_sqr() * over));
            if (last.im > 0.0) != (closed.im > 0.0) {
                let crossing = last.re + (closed.re - last.re) * last.im / (last.im - closed.im);
                turns += if crossing >= 0.0 {
                    0.0
                } else if last.im > 0.0 {
                    1.0
                } else {
                    -1.0
                };
            }
            last = closed;
        }
        let outer = self.outermost(&feedback);
        let stable = (sense > 0.0) == self.unstable_poles.is_multiple_of(2)
            && sense != 0.0
            && turns == 0.0
            && last.re > 0.0
            && outer < 1.0;
        stable.then(|| (s_squared.sqrt().max(1.0 / (1.0 - outer)), t_squared.sqrt().max(outer / (1.0 - outer))))
    }

    /// The bound of `error` at each point.
    pub fn errors(&self, error: &ModelError) -> Vec<f64> {
        let Some((best_rad_s, _)) = error.least() else { return Vec::new() };
        let at = |rad_s: f64| error.at(rad_s).min(if rad_s < best_rad_s { MAX_SLOW_ERROR } else { MAX_FAST_ERROR });
        self.points.iter().map(|(frequency, _)| at(frequency.rad_s)).collect()
    }

    /// The peak of (error·|L| + 1/ms)/|1 + L|. It is under 1 if every plant within `errors` keeps to that Ms.
    pub fn robust_peak(&self, gains: Gains, errors: &[f64], ms: f64) -> f64 {
        let feedback = Feedback::new(gains, &self.law, self.period_s);
        let at = |((frequency, plant), error): (&(Frequency, Complex64), &f64)| {
            let (num, den) = feedback.parts(frequency);
            let open = num * plant;
            (error * open.norm_sqr().sqrt() + den.norm_sqr().sqrt() / ms) / (den + open).norm_sqr().sqrt()
        };
        self.points.iter().zip(errors).map(at).fold(0.0, f64::max)
    }

    /// The largest share that |C| has of the `most` for its point.
    pub fn gain_share(&self, gains: Gains, most: &[f64]) -> f64 {
        let feedback = Feedback::new(gains, &self.law, self.period_s);
        let shares =
            self.points.iter().zip(most).map(|((frequency, _), most)| feedback.at(frequency).norm_sqr() / most.powi(2));
        shares.fold(0.0, f64::max).sqrt()
    }

    /// |C| at each point.
    pub fn controller_gains(&self, gains: Gains) -> Vec<f64> {
        let feedback = Feedback::new(gains, &self.law, self.period_s);
        self.points.iter().map(|(frequency, _)| feedback.at(frequency).norm()).collect()
    }

    /// The most that |C| may be at each point, if a resonance could hide there: what keeps |L| safe on the highest peak
    /// that the model's `error` allows, or else a little more than the gain of a controller that is `proven` on the plant.
    pub fn most_gains(&self, error: &ModelError, proven: Option<Gains>) -> Vec<f64> {
        let best_rad_s = error.least().map_or(f64::INFINITY, |(rad_s, _)| rad_s);
        let most = |(frequency, plant): &(Frequency, Complex64)| {
            let bound = if frequency.rad_s > best_rad_s { error.at(frequency.rad_s) } else { 0.0 };
            let Some(proven) = proven else { return (HIDDEN_PEAK * bound * plant.norm()).recip() };
            // Feedback can keep a resonance from ever being stirred, so where such a log saw little, any peak may hide.
            let peak = HIDDEN_PEAK * bound + UNSTIRRED_PEAK * bound * bound;
            let proven = Feedback::new(proven, &self.law, self.period_s).at(frequency).norm();
            (peak * plant.norm()).recip().max(BEYOND_PROVEN * proven)
        };
        self.points.iter().map(most).collect()
    }

    /// The largest |L| in the spiral.
    fn outermost(&self, feedback: &Feedback) -> f64 {
        let sizes =
            self.points[self.spiral..].iter().map(|(frequency, plant)| (feedback.at(frequency) * plant).norm_sqr());
        sizes.fold(0.0, f64::max).sqrt()
    }

    /// Neighbouring points of L, each with its frequency.
    fn chords(&self, gains: Gains) -> impl Iterator<Item = [(f64, Complex64); 2]> {
        let feedback = Feedback::new(gains, &self.law, self.period_s);
        let open = self.points[..self.spiral]
            .iter()
            .map(move |(frequency, plant)| (frequency.rad_s, feedback.at(frequency) * plant));
        open.scan(None, |last, point| Some(last.replace(point).map(|last| [last, point]))).flatten()
    }

    /// Where `level` changes sign: the frequency, and L there.
    fn crossings(&self, gains: Gains, level: fn(Complex64) -> f64) -> impl Iterator<Item = (f64, Complex64)> {
        self.chords(gains).filter_map(move |[(low, before), (high, after)]| {
            let share = level(before) / (level(before) - level(after));
            (0.0..=1.0).contains(&share).then(|| (low + share * (high - low), before + share * (after - before)))
        })
    }

    pub fn crossovers(&self, gains: Gains) -> impl Iterator<Item = (f64, Complex64)> {
        self.crossings(gains, |open| open.norm_sqr() - 1.0)
    }

    /// Where L has a phase of −180°: the frequency, and |L| there.
    pub fn phase_crossovers(&self, gains: Gains) -> impl Iterator<Item = (f64, f64)> {
        // A sampled curve ends on the real axis.
        let end = self.chords(gains).last().map(|[_, end]| end).filter(|(rad_s, _)| rad_s * self.period_s > 0.999 * PI);
        let on_axis = self.crossings(gains, |open| open.im).chain(end);
        on_axis.filter(|(_, open)| open.re < 0.0).map(|(rad_s, open)| (rad_s, -open.re))
    }

    fn margins(&self, gains: Gains) -> Margins {
        let Some((ms, mt)) = self.peaks(gains) else { return Margins::UNSTABLE };
        let outer = self.outermost(&Feedback::new(gains, &self.law, self.period_s));
        let nearest =
            self.phase_crossovers(gains).map(|(_, size)| size).filter(|&size| size < 1.0).fold(outer, f64::max);
        let mut margins = Margins { stable: true, ms, mt, gain_margin: 1.0 / nearest, ..Margins::UNSTABLE };
        for (rad_s, open) in self.crossovers(gains) {
            let lead_rad = (-open).arg();
            margins.crossover_rad_s = margins.crossover_rad_s.min(rad_s);
            margins.phase_margin_deg = margins.phase_margin_deg.min(lead_rad.abs().to_degrees());
            margins.delay_margin_s = margins.delay_margin_s.min(lead_rad.rem_euclid(TAU) / rad_s);
        }
        margins
    }
}

/// The plant with the lag of its held output, and the loop around it, at each of `frequencies_rad_s`.
pub fn loop_response(problem: &Problem, gains: Option<Gains>, frequencies_rad_s: &[f64]) -> Vec<[Complex64; 2]> {
    // As `margins` has it: a PID in continuous time, and an ADRC as it is sampled.
    let period_s = problem.period_s.filter(|_| gains.is_some_and(|gains| gains.adrc().is_some())).unwrap_or(0.0);
    let (plant, feedback) = (
        Transfer { delay_s: problem.delay_s(), ..problem.transfer() },
        gains.map(|gains| Feedback::new(gains, &problem.law, period_s)),
    );
    let filtered = plant.filtered(problem.filters);
    let at = |&rad_s: &f64| {
        let s = Complex64::I * rad_s;
        let open = |feedback: &Feedback| feedback.at(&Frequency::new(rad_s, period_s)) * filtered.response(s);
        [plant.response(s), feedback.as_ref().map_or(f64::NAN.into(), open)]
    };
    frequencies_rad_s.iter().map(at).collect()
}

/// The margins of the loop as it really runs on `plant`, sampling included.
pub fn real_margins(problem: &Problem, plant: &Transfer, gains: Gains) -> Margins {
    match problem.check_plant() {
        Ok(()) => Curve::real(problem, plant, Band::around(problem, gains)).margins(gains),
        Err(_) => Margins::UNSTABLE,
    }
}

/// Whether a loop that is stable on the model is so on every plant within the model's error.
pub fn is_robust(problem: &Problem, gains: Gains) -> bool {
    let on_model = || {
        let curve = Curve::real(problem, &problem.transfer(), Band::of(problem, COARSE));
        curve.robust_peak(gains, &curve.errors(&problem.error), f64::INFINITY)
    };
    problem.error.least().is_none() || on_model() < 1.0
}

/// The margins of `gains`. A PID's are those of the continuous law with half a sample of delay, unless
/// sampling decides whether it is stable. A plant that design refuses counts as unstable.
pub fn margins(problem: &Problem, gains: Gains) -> Margins {
    let real = real_margins(problem, &problem.transfer(), gains);
    if !real.stable || problem.period_s.is_none() || gains.pid().is_none() {
        return real;
    }
    let continuous = Curve::continuous(problem, &problem.transfer(), Band::around(problem, gains)).margins(gains);
    if continuous.stable { continuous } else { real }
}
