//! The load in output units, from a model: d̂ = Q·(den·y − num·e^(−θs)·u)/num(0).
//! Q is a low-pass that makes both parts proper. An error in the model's gain reads as load.

use num_complex::Complex64;

use super::polynomial::product;
use super::{Plant, Sampled, Transfer};

/// Q lags by at least this share of the plant's dead time and small lags, where the model is least sure, and each of its
/// poles is at most this many radians a sample.
const LAG_SHARE: f64 = 0.5;
const FASTEST_RAD: f64 = 0.5;
/// Slower filters are tried, each by this factor, until one is quiet enough.
const SLOWER: f64 = 1.15;
const TRIES: usize = 80;
/// The noise is integrated from this share of the bandwidth, at frequencies this ratio apart.
const LOWEST_SHARE: f64 = 0.05;
const FREQUENCY_RATIO: f64 = 1.2;

#[derive(Clone, Debug)]
pub struct LoadEstimator {
    plant: Plant,
    /// Where all of Q's poles are.
    pub bandwidth_rad_s: f64,
    /// The input that would explain the measurement.
    explained: Sampled,
    /// The input that was applied, through the same filter.
    applied: Sampled,
    last_rise: Option<f64>,
}

impl LoadEstimator {
    /// The fastest in which a sensor's noise of `noise` leaves a standard deviation of at most `allowed`, in output
    /// units. `None` if the model has no static effect, so that no load could be told from it.
    pub fn new(plant: &Plant, period_s: f64, noise: f64, allowed: f64) -> Option<Self> {
        let model = plant.linear_part();
        let scale = *model.num.last().filter(|&&term| term != 0.0)?;
        let poles = model.den.len();
        let filter = |rad_s: f64| (0..poles).fold(vec![scale], |q, _| product(&q, &[rad_s.recip(), 1.0]));
        let lags_s = plant.delay_s + plant.small_lags_s() + plant.sensor_lag_s;
        let fastest_rad_s = (FASTEST_RAD / period_s).min(poles as f64 / (LAG_SHARE * lags_s));
        let level = plant.setpoint.unwrap_or(plant.offset);
        let allowed_gain = allowed * plant.input_per_output(level) * plant.sensor_gain(level) / noise;
        let is_noisy = |&rad_s: &f64| {
            noise_gain(&Transfer::new(&model.den, &filter(rad_s), 0.0), LOWEST_SHARE * rad_s, period_s) > allowed_gain
        };
        let bandwidths = std::iter::successors(Some(fastest_rad_s), |rad_s| Some(rad_s / SLOWER));
        let bandwidth_rad_s = bandwidths.take(TRIES).find(|rad_s| !is_noisy(rad_s))?;
        let q = filter(bandwidth_rad_s);
        Some(Self {
            plant: plant.clone(),
            bandwidth_rad_s,
            explained: Transfer::new(&model.den, &q, 0.0).sampled(period_s),
            applied: Transfer::new(&model.num, &q, model.delay_s).sampled(period_s),
            last_rise: None,
        })
    }

    /// Takes a measurement, and the output in the period before it.
    pub fn update(&mut self, measurement: f64, output: f64) -> f64 {
        let (rise, input) = (self.plant.rise_at(measurement), self.plant.net_input(output, measurement));
        let load = match self.last_rise.replace(rise) {
            // The plant moves during the period, so its mean stands for it.
            Some(last) => self.explained.step(last.midpoint(rise)) - self.applied.step(input),
            // The plant may be in motion, which would pass for a load. So the estimate starts from none.
            None => {
                let holding = self.explained.settle(rise);
                holding - self.applied.settle(holding)
            }
        };
        load / self.plant.input_per_output(measurement)
    }
}

/// The standard deviation that `filter` makes of white noise of 1: the root of (h/π)·∫|F|²dω up to the Nyquist frequency.
fn noise_gain(filter: &Transfer, lowest_rad_s: f64, period_s: f64) -> f64 {
    let nyquist_rad_s = std::f64::consts::PI / period_s;
    let frequencies = std::iter::successors(Some(lowest_rad_s), |rad_s| Some(rad_s * FREQUENCY_RATIO));
    let areas = frequencies
        .take_while(|&rad_s| rad_s < nyquist_rad_s)
        .map(|rad_s| filter.response(Complex64::I * rad_s).norm_sqr() * rad_s * FREQUENCY_RATIO.ln());
    (areas.sum::<f64>() / nyquist_rad_s).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Simulator;

    fn plant(den: &str, more: &str) -> Plant {
        Plant::parse(&format!("num = [2]\nden = {den}\ndelay_s = 1\nsample_s = 0.05\n{more}")).unwrap()
    }

    /// The estimates for 40 s under an output of 5, with no load and then with one of `size`.
    fn estimates(plant: &Plant, allowed: f64, size: f64) -> [Vec<f64>; 2] {
        let mut estimator = LoadEstimator::new(plant, 0.05, plant.noise, allowed).unwrap();
        let mut simulator = Simulator::new(plant, 3);
        estimator.update(simulator.level(), 0.0);
        [0.0, size].map(|load| {
            simulator.load = load;
            let estimate = |_| {
                simulator.step(5.0);
                estimator.update(simulator.measure(), 5.0)
            };
            (0..800).map(estimate).collect()
        })
    }

    #[test]
    fn a_start_just_after_the_output_moved_shows_no_load() {
        let plant = Plant { delay_s: 0.0, ..plant("[16, 10, 1]", "initial_output = 10") };
        let mut estimator = LoadEstimator::new(&plant, 0.05, 0.0, 1.0).unwrap();
        let mut simulator = Simulator::new(&plant, 0);
        for _ in 0..400 {
            simulator.step(0.0);
            assert!(estimator.update(simulator.level(), 0.0).abs() < 0.05 * plant.initial_output);
        }
    }

    #[test]
    fn it_reads_most_of_a_load_within_three_dead_times_and_not_the_plants_own_motion() {
        for den in ["[800, 1]", "[16, 10, 1]", "[0.5, 1, 0]"] {
            let [calm, loaded] = estimates(&plant(den, ""), 1.0, 3.0);
            assert!(calm.iter().all(|load| load.abs() < 0.15), "{den}");
            assert!(loaded[60] > 2.4 && (loaded[799] - 3.0).abs() < 0.15, "{den}: {}", loaded[60]);
        }
    }

    #[test]
    fn it_is_as_fast_as_the_noise_allows() {
        let [calm, _] = estimates(&plant("[16, 10, 1]", "noise = 0.2"), 0.2, 0.0);
        let sigma = (calm[200..].iter().map(|load| load * load).sum::<f64>() / 600.0).sqrt();
        assert!((0.1..0.27).contains(&sigma), "{sigma}");
    }
}
