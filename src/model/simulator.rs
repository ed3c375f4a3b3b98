//! A plant in motion, with its limits and all its blocks. Virtual devices and predictions both run it.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;
use rand_distr::{Distribution, StandardNormal};

use super::{Plant, Sampled, Transfer};
use crate::control::OutputLimits;
use crate::signal::finite;

/// A constant that adds to the output from `time_s` on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Load {
    pub time_s: f64,
    pub size: f64,
}

#[derive(Clone, Debug)]
pub struct Simulator {
    plant: Plant,
    limits: OutputLimits,
    period_s: f64,
    linear: Sampled,
    /// The plant at its usual pace and at its cooling pace, if they differ, with its static gain.
    paces: Option<([Sampled; 2], f64)>,
    rng: ChaCha8Rng,
    steps: u64,
    /// The true measurement, less the offset and the drift.
    rise: f64,
    /// Adds to the output.
    pub load: f64,
}

impl Simulator {
    /// A plant that `Plant::validate` has passed, at rest under its initial output.
    pub fn new(plant: &Plant, seed: u64) -> Self {
        let (period_s, transfer) = (plant.period_s(), plant.transfer());
        let mut linear = transfer.sampled(period_s);
        let rise = linear.settle(plant.drive(plant.initial_output));
        let paces = plant.cooling_ratio.map(|ratio| {
            let slowed = Transfer { delay_s: plant.delay_s / ratio, ..transfer };
            ([linear.clone(), slowed.sampled(period_s / ratio)], slowed.gain())
        });
        let (limits, rng) = (plant.limits(), ChaCha8Rng::seed_from_u64(seed));
        Self { plant: plant.clone(), limits, period_s, linear, paces, rng, steps: 0, rise, load: 0.0 }
    }

    /// Puts it at rest at `level`, and gives the output that holds it there.
    pub fn rest_at(&mut self, level: f64) -> f64 {
        let output = finite(self.plant.output_for(level)).unwrap_or(0.0);
        self.rise = self.linear.settle(self.plant.drive(output));
        self.plant.offset = level - self.rise;
        output
    }

    pub fn period_s(&self) -> f64 {
        self.period_s
    }

    pub fn time_s(&self) -> f64 {
        self.steps as f64 * self.period_s
    }

    /// The true measurement.
    pub fn level(&self) -> f64 {
        self.plant.offset + self.plant.drift_per_s * self.time_s() + self.rise
    }

    /// What the sensor reads now.
    pub fn measure(&mut self) -> f64 {
        let (noise, resolution): (f64, f64) = (StandardNormal.sample(&mut self.rng), self.plant.resolution);
        let reading = self.level() + self.plant.noise * noise;
        if resolution > 0.0 { (reading / resolution).round() * resolution } else { reading }
    }

    /// Holds `output` for one period.
    pub fn step(&mut self, output: f64) {
        let drive = self.plant.drive(self.limits.clamp(output) + self.load);
        if let Some((paces, gain)) = &self.paces {
            self.linear.pace_as(&paces[usize::from((gain * drive - self.rise) * self.rise < 0.0)]);
        }
        self.rise = self.linear.step(drive);
        self.steps += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled(extra: &str, output: f64, seed: u64) -> f64 {
        let model = Plant::parse(&format!("num = [2]\nden = [1, 1]\nsample_s = 0.5\noffset = 20\n{extra}")).unwrap();
        let mut plant = Simulator::new(&model, seed);
        (0..100).for_each(|_| plant.step(output));
        plant.measure()
    }

    #[test]
    fn limits_friction_and_resolution_shape_the_reading() {
        assert!((settled("output_max = 10", 50.0, 0) - 40.0).abs() < 1e-9);
        assert_eq!(settled("friction = 3", 2.0, 0), 20.0);
        assert!((settled("friction = 3", -5.0, 0) - 16.0).abs() < 1e-9);
        assert_eq!(settled("resolution = 0.25", 0.3, 0), 20.5);
    }

    #[test]
    fn an_integrator_stands_still_at_its_holding_output() {
        let text = "num = [0.02]\nden = [1, 0]\ndelay_s = 2\nsample_s = 1\nholding_output = 40\ninitial_output = 40";
        for (output, rise) in [(40.0, 0.0), (50.0, 2.0), (0.0, -8.0)] {
            let mut plant = Simulator::new(&Plant::parse(text).unwrap(), 0);
            (0..12).for_each(|_| plant.step(output));
            assert!((plant.measure() - rise).abs() < 1e-9, "{output}");
        }
    }

    #[test]
    fn noise_follows_the_seed() {
        assert_eq!(settled("noise = 1", 0.0, 7), settled("noise = 1", 0.0, 7));
        assert_ne!(settled("noise = 1", 0.0, 7), settled("noise = 1", 0.0, 8));
    }
}
