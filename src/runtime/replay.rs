//! A log as frames. No port exists, so nothing can be sent.

use crate::analysis::Estimator;
use crate::control::{AdrcGains, Gains};
use crate::engine::Model;
use crate::files::logs::Log;
use crate::signal::{Frame, Sample};

/// The log's frames with a gap at each break. What was recorded is kept, and the engine's watcher
/// fills in the rest from `observer`, `model` or the gains that the log prints.
pub fn frames(log: &Log, observer: Option<AdrcGains>, model: Option<Model>) -> Vec<Frame> {
    let steps_s = log.samples.windows(2).take(1000).map(|pair| pair[1].time_s - pair[0].time_s);
    let period_s = crate::analysis::median(steps_s.filter(|&step_s| step_s > 0.0).collect()).unwrap_or(f64::NAN);
    let mut watcher = Estimator::new(observer, model);
    let (mut breaks, mut changes) = (log.breaks.iter().peekable(), log.printed_gains.iter().peekable());
    let (mut frames, mut gains, mut last) =
        (Vec::with_capacity(log.samples.len() + log.breaks.len()), None, Sample::gap(0.0));
    for (index, &sample) in log.samples.iter().enumerate() {
        if breaks.next_if(|&&at| at <= index).is_some() {
            last = Sample::gap((last.time_s + sample.time_s) / 2.0);
            frames.push(last.into());
        }
        gains = changes.next_if(|(at, _)| *at <= index).map(|&(_, pid)| Gains::Pid(pid)).or(gains);
        let recorded = |column: &[f64]| column.get(index).copied().unwrap_or(f64::NAN);
        let terms = log.terms.get(index).copied().unwrap_or([f32::NAN; 3]);
        let mut frame = Frame { sample, fhat: recorded(&log.fhat), load: recorded(&log.load), terms };
        watcher.watch(&mut frame, last.output, sample.time_s - last.time_s, period_s, gains);
        frames.push(frame);
        last = sample;
    }
    frames
}
