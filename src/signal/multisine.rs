//! A sum of sines that repeats, so that each whole period of a response shows every frequency without leakage.

use std::f64::consts::TAU;

/// The peak is looked for at this many instants in each cycle of the fastest sine.
const PEAK_INSTANTS: f64 = 8.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sine {
    pub rad_s: f64,
    pub amplitude: f64,
    pub phase_rad: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Multisine {
    pub period_s: f64,
    /// By rising frequency.
    pub sines: Vec<Sine>,
}

impl Multisine {
    /// Harmonics of `period_s` within `band_rad_s`, about `ratio` apart. Schroeder's phases keep the peak low: they
    /// make it a rising chirp, which stays at each frequency for as long as that one's share of the power.
    pub fn new(period_s: f64, band_rad_s: (f64, f64), ratio: f64, amplitude: impl Fn(f64) -> f64) -> Self {
        let first = (band_rad_s.0 * period_s / TAU).round().max(1.0);
        let harmonics = std::iter::successors(Some(first), |count| Some((count * ratio).round().max(count + 1.0)));
        let frequencies = harmonics.map(|count| count * TAU / period_s).take_while(|&rad_s| rad_s <= band_rad_s.1);
        let mut sines: Vec<Sine> =
            frequencies.map(|rad_s| Sine { rad_s, amplitude: amplitude(rad_s), phase_rad: 0.0 }).collect();
        let power: f64 = sines.iter().map(|sine| sine.amplitude.powi(2)).sum();
        let mut reached_s = 0.0;
        for k in 1..sines.len() {
            let before = sines[k - 1];
            reached_s += period_s * before.amplitude.powi(2) / power;
            sines[k].phase_rad = before.phase_rad - (sines[k].rad_s - before.rad_s) * reached_s;
        }
        Self { period_s, sines }
    }

    /// The same, begun at `time_s` in place of 0.
    pub fn starting_at(&self, time_s: f64) -> Self {
        self.through(|rad_s| num_complex::Complex64::cis(-rad_s * time_s))
    }

    pub fn at(&self, time_s: f64) -> f64 {
        self.sines.iter().map(|sine| sine.amplitude * (sine.rad_s * time_s + sine.phase_rad).cos()).sum()
    }

    pub fn peak(&self) -> f64 {
        let count = self.sines.last().map_or(0.0, |last| PEAK_INSTANTS * last.rad_s * self.period_s / TAU);
        (0..count as u32).map(|k| self.at(self.period_s * f64::from(k) / count).abs()).fold(0.0, f64::max)
    }

    /// With each sine's amplitude multiplied, and its phase advanced, by what `response` gives for its frequency.
    pub fn through(&self, response: impl Fn(f64) -> num_complex::Complex64) -> Self {
        let passed = |sine: &Sine| {
            let (gain, lead_rad) = response(sine.rad_s).to_polar();
            Sine { amplitude: sine.amplitude * gain, phase_rad: sine.phase_rad + lead_rad, ..*sine }
        };
        Self { period_s: self.period_s, sines: self.sines.iter().map(passed).collect() }
    }
}
