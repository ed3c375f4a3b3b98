//! A plant as a bench has it: limits, friction, loads, noise and a sensor's resolution.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;
use rand_distr::{Distribution, StandardNormal};

use super::{PlantSpec, Sampled, Transfer};

/// A constant that adds to the output from `time_s` on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Load {
    pub time_s: f64,
    pub size: f64,
}

#[derive(Clone, Debug)]
pub struct Simulator {
    spec: PlantSpec,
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
    /// A plant that `PlantSpec::validate` has passed, at rest.
    pub fn new(spec: &PlantSpec, seed: u64) -> Self {
        let period_s = spec.period_s();
        let mut linear = spec.transfer().sampled(period_s);
        let rise = linear.settle(spec.initial_output - spec.holding_output);
        let paces = spec.cooling_ratio.map(|ratio| {
            let slowed = Transfer { delay_s: spec.delay_s / ratio, ..spec.transfer() };
            ([linear.clone(), slowed.sampled(period_s / ratio)], slowed.gain())
        });
        Self {
            spec: spec.clone(),
            period_s,
            linear,
            paces,
            rng: ChaCha8Rng::seed_from_u64(seed),
            steps: 0,
            rise,
            load: 0.0,
        }
    }

    pub fn period_s(&self) -> f64 {
        self.period_s
    }

    pub fn time_s(&self) -> f64 {
        self.steps as f64 * self.period_s
    }

    /// What the sensor reads now.
    pub fn measure(&mut self) -> f64 {
        let noise: f64 = StandardNormal.sample(&mut self.rng);
        let spec = &self.spec;
        let reading = spec.offset + spec.drift_per_s * self.time_s() + self.rise + spec.noise * noise;
        if spec.resolution > 0.0 { (reading / spec.resolution).round() * spec.resolution } else { reading }
    }

    /// Holds `output` for one period.
    pub fn step(&mut self, output: f64) {
        let drive = self.spec.limits().clamp(output) + self.load;
        let drive = drive - drive.clamp(-self.spec.friction, self.spec.friction) - self.spec.holding_output;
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
        let spec = PlantSpec::parse(&format!("num = [2]\nden = [1, 1]\nsample_s = 0.5\noffset = 20\n{extra}")).unwrap();
        let mut plant = Simulator::new(&spec, seed);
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
            let mut plant = Simulator::new(&PlantSpec::parse(text).unwrap(), 0);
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
