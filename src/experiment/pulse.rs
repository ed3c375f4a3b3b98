//! The first push on an unknown plant. It starts small, and grows only as fast as the answer allows.

use super::Experiment;
use super::bench::Halt;
use crate::analysis::noise::{self, Noise};
use crate::engine::Command;
use crate::experiment::Bench;
use crate::run::ReasonCode;
use crate::signal::{Sample, finite};
use crate::text::{duration, significant};

const BASELINE: (usize, f64) = (24, 0.3);
/// Samples and seconds after which a push that shows nothing is doubled. The wait doubles too.
const PATIENCE: (f64, f64) = (40.0, 2.0);
const MAX_SILENT_WAITS: u32 = 10;
/// The first push, as a share of the room that the output has.
const FIRST_PUSH_SHARE: f64 = 0.1;
/// The share of the way to the aim at which a push ends.
pub const FAR_ENOUGH: f64 = 0.45;
/// The share of the way that no pulse should coast beyond.
pub const FARTHEST: f64 = 0.9;

/// The plant before it is pushed.
#[derive(Clone, Copy, Debug)]
pub struct Baseline {
    pub time_s: f64,
    pub level: f64,
    pub output: f64,
    pub noise: Noise,
    /// 0 unless it is clearly moving.
    pub trend_per_s: f64,
}

impl Baseline {
    pub fn measure(experiment: &mut Experiment) -> Result<Self, Halt> {
        let (first, from) = (experiment.catch_up()?, experiment.samples.len());
        let mut last = first;
        while experiment.samples.len() - from < BASELINE.0 || last.time_s - first.time_s < BASELINE.1 {
            last = experiment.sample()?;
        }
        let values: Vec<f64> = experiment.samples[from..].iter().map(|sample| sample.measurement).collect();
        let (noise, (early, late)) = (noise::estimate(&values), values.split_at(values.len() / 2));
        let [early, late] = [early, late].map(|half| half.iter().sum::<f64>() / half.len() as f64);
        let is_moving = (late - early).abs() > 8.0 * noise.sigma / (values.len() as f64).sqrt() + noise.resolution;
        let change = if is_moving { late - early } else { 0.0 };
        let trend_per_s = 2.0 * change / (last.time_s - first.time_s);
        Ok(Self { time_s: last.time_s, level: late + change / 2.0, output: last.output, noise, trend_per_s })
    }

    /// The smallest change that is surely not noise.
    pub fn visible(&self) -> f64 {
        5.0 * self.noise.sigma + 1.5 * self.noise.resolution + 1e-6 * self.level.abs()
    }

    /// How far `sample` is from where the plant was heading anyway.
    pub fn departure(&self, sample: &Sample) -> f64 {
        sample.measurement - self.level - self.trend_per_s * (sample.time_s - self.time_s)
    }
}

/// Whether the measurement has all but stopped, over the last third of the samples since `from`.
pub fn is_flat(samples: &[Sample], visible: f64) -> bool {
    let part = (samples.len() / 12).max(1);
    let level =
        |end: usize| samples[end - part..end].iter().map(|sample| sample.measurement).sum::<f64>() / part as f64;
    let (low, high) = crate::signal::range(samples[2 * samples.len() / 3..].iter().map(|sample| sample.measurement));
    samples.len() >= 12 && {
        let moved = (level(samples.len()) - samples[0].measurement).abs();
        (level(samples.len()) - level(2 * samples.len() / 3)).abs() <= 0.06 * moved
            && high - low <= 0.1 * moved + 2.0 * visible
    }
}

/// The measurement's rate over the last quarter of `samples`.
pub fn final_rate_per_s(samples: &[Sample]) -> f64 {
    let part = &samples[(3 * samples.len() / 4).min(samples.len().saturating_sub(2))..];
    let rate = |first: &Sample, last: &Sample| (last.measurement - first.measurement) / (last.time_s - first.time_s);
    part.first().zip(part.last()).and_then(|(first, last)| finite(rate(first, last))).unwrap_or(0.0)
}

/// How much farther the measurement would go at its final rate, in as long again as it has been moving.
fn momentum(samples: &[Sample]) -> f64 {
    let (Some(first), Some(last)) = (samples.first(), samples.last()) else { return 0.0 };
    let begun = 0.05 * (last.measurement - first.measurement).abs();
    let start = samples.partition_point(|sample| (sample.measurement - first.measurement).abs() < begun);
    let moving = &samples[start.saturating_sub(1)..];
    final_rate_per_s(moving) * (last.time_s - moving[0].time_s)
}

/// What the first push found.
#[derive(Clone, Copy, Debug)]
pub struct Push {
    /// The change of output.
    pub size: f64,
    /// The change of measurement that counts as the whole way, signed as the push moved it.
    pub span: f64,
    /// Until the answer showed, and the change of output by then.
    pub answer_s: f64,
    pub answered_size: f64,
}

/// Pushes until the measurement is far enough towards `span` from the baseline, or will go no farther.
/// Without a `span`, or with `either_way`, any direction will do.
pub fn push(experiment: &mut Experiment, base: &Baseline, span: Option<f64>, either_way: bool) -> Result<Push, Halt> {
    let (status, period_s) = (experiment.status(), experiment.period_s());
    let (limits, unit) = (status.limits.output, status.capabilities.units.output.clone());
    let room = |direction: f64| if direction > 0.0 { limits.max - base.output } else { base.output - limits.min };
    // Gains, if there are any, give the plant's sign. A loop that is already there is eased off, not driven on.
    let sign = status.gains.and_then(|gains| gains.pid()).map_or(1.0, |pid| pid.direction());
    let wanted = if either_way && base.output != status.limits.safe {
        (status.limits.safe - base.output).signum()
    } else {
        sign * span.unwrap_or(1.0).signum()
    };
    let direction = if room(wanted) >= 0.02 * room(-wanted).min(f64::MAX) { wanted } else { -wanted };
    let share = if span.is_some() { FIRST_PUSH_SHARE } else { 2.0 * FIRST_PUSH_SHARE };
    let mut size = direction
        * if room(direction).is_finite() { share * room(direction) } else { 0.01 * span.unwrap_or(100.0).abs() };
    let reach = span.map_or(f64::INFINITY, f64::abs);
    let visible = base.visible().max(0.002 * span.unwrap_or(0.0).abs());

    let (mut answer_s, mut window_s, mut waits, mut flipped) =
        (None, (PATIENCE.0 * period_s).max(PATIENCE.1), 0, false);
    let (mut applied, mut answered_size) = (f64::NAN, size);
    let (mut changed_at, mut mark, mut shown) = (0, experiment.catch_up()?, 0);
    let began_s = mark.time_s;
    loop {
        if size != applied {
            (applied, changed_at) = (size, experiment.samples.len());
            experiment.send(Command::Manual(Some(base.output + size)))?;
            experiment
                .begin(format!("Pushing the output to {} {unit}", significant(base.output + size, 3)).trim_end(), None);
        }
        let sample = experiment.sample()?;
        let departure = base.departure(&sample);
        shown = if departure.abs() > visible { shown + 1 } else { 0 };
        let toward = if either_way || span.is_none() { departure.signum() } else { span.unwrap_or(1.0).signum() };
        let moved = toward * (sample.measurement - base.level);
        answered_size = if answer_s.is_none() { size } else { answered_size };
        if answer_s.is_none() && (shown >= 3 || moved >= FAR_ENOUGH * reach) {
            let waited_s = sample.time_s - began_s;
            (answer_s, window_s) = (Some(waited_s), (2.0 * waited_s).max(8.0 * period_s));
        }
        let done = move |toward: f64| {
            Ok(Push {
                size,
                span: toward * span.map_or(departure, f64::abs).abs(),
                answer_s: answer_s.unwrap_or(window_s),
                answered_size,
            })
        };
        // A plant that is gathering speed would coast on for at least as long as it has been pushed.
        let coast = toward * momentum(&experiment.samples[changed_at..]);
        if moved >= FAR_ENOUGH * reach || (moved > 10.0 * visible && moved + coast >= FARTHEST * reach) {
            return done(toward);
        }
        // An inverse response also starts the wrong way, but does not go this far on a small push.
        match toward * departure / reach {
            way if way < -1.2 && flipped => return done(toward),
            way if way >= -0.25 || flipped => {}
            _ if room(-size.signum()) <= 0.0 => return done(-toward),
            _ => (size, flipped, mark) = (-size.signum() * size.abs().min(room(-size.signum())), true, sample),
        }
        if sample.time_s - mark.time_s < window_s {
            continue;
        }

        let gained = toward * (sample.measurement - mark.measurement);
        let beyond_trend = toward * (departure - base.departure(&mark));
        let gained = if beyond_trend < 0.0 { -beyond_trend } else { gained };
        let flat = is_flat(&experiment.samples[changed_at..], visible);
        let factor = match (answer_s, span) {
            (None, _) if waits >= MAX_SILENT_WAITS => {
                let waited = duration(sample.time_s - began_s);
                return Err(Halt::GaveUp(
                    ReasonCode::PoorModel,
                    format!("the measurement did not answer the output in {waited}; check the actuator and the sensor"),
                ));
            }
            (None, _) => {
                (waits, window_s) = (waits + 1, 2.0 * window_s);
                2.0
            }
            // What is still on its way is about one window's gain, so that is what is kept in bounds.
            (_, Some(_)) if gained < 0.2 * reach => (0.28 * reach / gained.max(0.0)).min(3.0),
            (_, None) if flat && departure.abs() < 20.0 * visible => 2.0,
            _ => 1.0,
        };
        mark = sample;
        size = size.signum() * (factor * size.abs()).min(room(size.signum()));
        let is_plain = span.is_none() && departure.abs() > 20.0 * visible && sample.time_s - began_s > 10.0 * window_s;
        if size == applied && answer_s.is_some() && (flat || is_plain) {
            return done(departure.signum());
        }
    }
}
