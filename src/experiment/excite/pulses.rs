//! The pulses that follow the first push, each sized and ended by how far the last one went.

use super::online_fit::OnlineFit;
use crate::engine::Command;
use crate::experiment::bench::Halt;
use crate::experiment::pulse::{Baseline, FAR_ENOUGH, FARTHEST, Push, final_rate_per_s, is_flat};
use crate::experiment::{Bench, Experiment};
use crate::signal::{Sample, finite};

pub const MAX_PULSES: usize = 6;

/// What is known of pulses one way. Gravity and friction make the two ways differ.
#[derive(Clone, Copy)]
struct Stroke {
    /// 1 towards the aim, and −1 back.
    direction: f64,
    size: f64,
    /// The distance that it coasts over its rate when the pulse ends; `None` until there has been one.
    coast_s: Option<f64>,
}

/// A pulse that has just ended. Levels are shares of the way to the aim.
#[derive(Clone, Copy)]
struct Pulse {
    is_back: bool,
    start: f64,
    /// Where it should come to rest.
    wanted: f64,
    rate_per_s: f64,
}

/// Rests and pulses by turns. Fits are made only at rest, since nobody watches the level during one.
pub(super) fn open_loop(
    experiment: &mut Experiment,
    base: &Baseline,
    Push { size, span, answer_s, .. }: Push,
    online_fit: &mut OnlineFit,
) -> Result<(), Halt> {
    let limits = experiment.status().limits.output;
    let way = |sample: Sample| (sample.measurement - base.level) / span;
    let first_s = experiment.sample()?.time_s - base.time_s;
    let mut strokes = [1.0, -1.0].map(|direction| Stroke { direction, size: direction * size, coast_s: None });
    let rate_per_s = final_rate_per_s(&experiment.samples[experiment.samples.len().saturating_sub(12)..]) / span;
    let mut last = Some(Pulse { is_back: false, start: 0.0, wanted: 0.75, rate_per_s });
    for _ in 0..MAX_PULSES {
        experiment.send(Command::Manual(Some(base.output)))?;
        experiment.begin("Resting, and fitting a model", Some(4.0 * first_s));
        let (mut sample, from) = (experiment.sample()?, experiment.samples.len());
        let (since_s, ended) = (sample.time_s, way(sample));
        let (mut trough, mut peak) = (ended, ended);
        loop {
            sample = experiment.sample()?;
            (trough, peak) = (trough.min(way(sample)), peak.max(way(sample)));
            let rested_s = sample.time_s - since_s;
            // The push has had its whole effect once the measurement turns back, or stops.
            let turned = peak - way(sample) > (0.03f64).max(2.0 * base.visible() / span.abs());
            let is_due = experiment.samples.len() >= online_fit.next_look && rested_s > 2.0 * answer_s;
            if is_due
                && (turned || rested_s > first_s || is_flat(&experiment.samples[from..], base.visible()))
                && online_fit.is_satisfied(experiment)
            {
                return Ok(());
            }
            if rested_s > 2.0 * answer_s && (way(sample) < 0.2 || rested_s > 2.0 * first_s) {
                break;
            }
        }
        if let Some(Pulse { is_back, start, wanted, rate_per_s }) = last.take() {
            let (stroke, farthest) = (&mut strokes[usize::from(is_back)], if is_back { trough } else { peak });
            // Just beyond friction, a little more output gives far more speed.
            let most = if is_back { 1.2 } else { 1.5 };
            stroke.size *= ((wanted - start).abs() / (farthest - start).abs()).clamp(0.1, most);
            stroke.coast_s = Some(finite((farthest - ended) / rate_per_s).unwrap_or(0.0).clamp(0.0, first_s));
        }

        // A plant that does not come back by itself is driven back, if the output can go that way.
        let start = way(experiment.catch_up()?);
        let is_back = start > FAR_ENOUGH;
        let Stroke { direction, size, coast_s } = strokes[usize::from(is_back)];
        let (goal, wanted, bound) = match coast_s {
            _ if !is_back => (FAR_ENOUGH.max(start + 0.15), 0.75, FARTHEST),
            Some(_) => (0.3, 0.15, 1.0 - FARTHEST),
            // The first pulse back is short, since nothing says yet how far it will coast.
            None => (0.85 * start, 0.6 * start, 1.0 - FARTHEST),
        };
        let output = limits.clamp(base.output + size);
        if output == base.output {
            continue;
        }
        experiment.send(Command::Manual(Some(output)))?;
        experiment.begin("Pulsing the output again, for a surer model", None);
        let (until_s, first) = (experiment.sample()?.time_s + 1.5 * first_s, experiment.samples.len() - 1);
        while last.is_none() {
            let sample = experiment.sample()?;
            let rate_per_s = final_rate_per_s(&experiment.samples[first..]) / span;
            let is_moving = direction * (way(sample) - start) > 3.0 * base.visible() / span.abs();
            let would_pass =
                is_moving && direction * (way(sample) + rate_per_s * coast_s.unwrap_or(0.0) - bound) >= 0.0;
            let is_over = direction * (goal - way(sample)) <= 0.0 || would_pass || sample.time_s >= until_s;
            last = is_over.then_some(Pulse { is_back, start, wanted, rate_per_s });
        }
    }
    experiment.send(Command::Manual(Some(base.output)))?;
    experiment.wait(first_s).map(|_| ())
}
