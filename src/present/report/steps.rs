//! Step responses, measured or predicted, laid over each other.

use super::document::{Block, Section, Table, time};
use super::study::Study;
use crate::analysis::diagnosis::LoggedStep;
use crate::analysis::metrics::{Metrics, SETTLING_BAND, StepStatus, measure};
use crate::control::Gains;
use crate::design::{Problem, Scenario, predict};
use crate::present::picture::{Figure, Ink, Panel, Series};
use crate::present::wording::step_rows;
use crate::signal::store::Store;
use crate::signal::{Channel, Sample};
use crate::text::{duration, number};

/// A runaway is cut off at this many percent of the step, so that the other response still shows.
const SHOWN_PERCENT: std::ops::Range<f64> = -100.0..300.0;

/// A step that was measured, with the gains that held throughout it, if any did.
struct MeasuredStep<'a> {
    gains: Option<Gains>,
    samples: &'a [Sample],
    step: (f64, f64),
    metrics: Metrics,
}

pub struct Response {
    pub metrics: Metrics,
    pub step: (f64, f64),
    /// When it was measured; none for a prediction.
    pub at_s: Option<f64>,
    /// Percent of the step, by the time since it.
    points: Vec<(f64, f64)>,
}

impl Response {
    fn new(samples: &[Sample], (from, to): (f64, f64), metrics: Metrics, at_s: Option<f64>) -> Option<Self> {
        let (start_s, end_s) = (samples.first()?.time_s, samples.last()?.time_s);
        let mut store = Store::new(samples.len());
        for sample in samples {
            let measurement = 100.0 * (sample.measurement - from) / (to - from);
            store.push(Sample { time_s: sample.time_s - start_s, measurement, ..*sample }.into());
        }
        let points = store.lines(&(0.0..end_s - start_s), 4 * Figure::COLUMNS).take(Channel::Measurement);
        (!points.is_empty()).then_some(Self { metrics, step: (from, to), at_s, points })
    }

    fn measured(trial: &MeasuredStep) -> Option<Self> {
        Self::new(trial.samples, trial.step, trial.metrics, Some(trial.samples.first()?.time_s))
    }

    /// What `gains` would do on the model, over `step` or else the model's own.
    pub fn predicted(study: &Study, gains: Gains, step: Option<(f64, f64)>) -> Option<Self> {
        let problem = &study.basis.as_ref()?.problem;
        let problem = Problem { step: step.or(problem.step), ..problem.clone() };
        let samples = predict(&problem, gains, Scenario::Setpoint, None);
        let Sample { measurement: from, setpoint: to, .. } = *samples.first()?;
        Self::new(&samples, (from, to), measure(&samples, from), None)
    }

    fn length_s(&self) -> f64 {
        self.points.last().map_or(0.0, |last| last.0)
    }
}

/// The steps of the old gains and of the last.
pub struct BeforeAndAfter {
    pub before: Option<Response>,
    pub after: Option<Response>,
    /// Whether `after` ran under the last gains, as far as is known.
    is_of_last_gains: bool,
}

impl BeforeAndAfter {
    pub fn of(study: &Study) -> Self {
        let trials = trials(study);
        let of_last_gains = trials.iter().rfind(|trial| trial.gains == study.last_gains());
        let after = of_last_gains.or(trials.last()).and_then(Response::measured);
        let before = study.old_gains().filter(|_| of_last_gains.is_some()).and_then(|old| {
            match trials.iter().find(|trial| trial.gains == Some(old)) {
                Some(trial) => Response::measured(trial),
                None => Response::predicted(study, old, Some(after.as_ref()?.step)),
            }
        });
        Self { before, after, is_of_last_gains: of_last_gains.is_some() }
    }

    pub fn section(&self, study: &Study) -> Section {
        let (id, title, mut blocks) = match (&self.before, &self.after) {
            (Some(before), Some(after)) => {
                ("before_after", "Before and after", overlay(study, &[("Before", before), (study.after(), after)]))
            }
            (None, Some(only)) => ("step", "The last step", overlay(study, &[("Response", only)])),
            (_, None) => ("step", "", Vec::new()),
        };
        if let Some((_, basis)) = self.before.as_ref().filter(|before| before.at_s.is_none()).zip(study.basis.as_ref())
        {
            let text = format!("No step was run with the old gains, so theirs is a prediction on {}.", basis.name);
            blocks.insert(0, Block::Text(text));
        }
        if self.after.is_some() && !self.is_of_last_gains {
            blocks.insert(
                0,
                Block::Text("No whole step was run with the last gains, so this does not show them.".into()),
            );
        }
        Section { id, title, blocks }
    }
}

/// The rounds that stepped, as they were judged, or else the log's steps.
fn trials<'a>(study: &Study<'a>) -> Vec<MeasuredStep<'a>> {
    let (samples, steps) = (&study.run.samples, &study.run.findings().steps);
    let judged = study.run.rounds().filter_map(|(judged_s, record)| {
        let round = &record.judged.round;
        let (size, duration_s) = (round.metrics.step.filter(|&size| size != 0.0)?, round.metrics.duration_s?);
        let step = steps.iter().rfind(|step| step.metrics.is_some() && step.time_s <= judged_s - 0.9 * duration_s)?;
        let rows = &samples[step.rows.clone()];
        let samples = &rows[..rows.partition_point(|sample| sample.time_s <= step.time_s + duration_s)];
        Some(MeasuredStep {
            gains: Some(round.gains),
            samples,
            step: (step.to - size, step.to),
            metrics: round.metrics,
        })
    });
    let judged: Vec<_> = judged.collect();
    if !judged.is_empty() {
        return judged;
    }
    let logged = |step: &LoggedStep| {
        let (mut metrics, mut samples) = (step.metrics?, &samples[step.unloaded_rows.clone()]);
        // Gains may be confirmed a moment after the step that they came with.
        let begun_s = samples.get(3)?.time_s;
        let gains = study.run.gains_at(begun_s);
        let change = study.run.gains.iter().find(|entry| entry.0 > begun_s && Some(entry.1) != gains);
        let held = change.map_or(samples.len(), |change| samples.partition_point(|sample| sample.time_s < change.0));
        if held < samples.len() {
            samples = &samples[..held];
            metrics = measure(samples, step.from);
        }
        let from = metrics.step.filter(|&size| size != 0.0).map_or(step.from, |size| step.to - size);
        Some(MeasuredStep { gains, samples, step: (from, step.to), metrics })
    };
    steps.iter().filter_map(logged).collect()
}

/// A chart and a table of one or two named responses. The last is the one that matters.
pub fn overlay(study: &Study, responses: &[(&str, &Response)]) -> Vec<Block> {
    let how = |response: &Response| if response.at_s.is_some() { "measured" } else { "predicted" };
    let names = responses.iter().map(|(name, response)| format!("{name}, {}", how(response)));
    // A long calm would squeeze the part worth seeing.
    let worth_s = |response: &Response| {
        let settled_s = response.metrics.settling_time_s.filter(|&time_s| time_s > 0.0);
        settled_s.map_or(f64::INFINITY, |time_s| 2.5 * time_s).min(response.length_s())
    };
    let end_s = responses.iter().map(|(_, response)| worth_s(response)).fold(0.0, f64::max);
    let line = |((name, (_, response)), ink): ((String, &(&str, &Response)), Ink)| {
        let shown = response.points.partition_point(|point| point.0 <= end_s) + 1;
        Series::new(name, ink, response.points.iter().take(shown).copied().collect())
    };
    let mut series: Vec<_> = names.clone().zip(responses).rev().zip([Ink::Measurement, Ink::Model]).map(line).collect();
    let band = 100.0 * SETTLING_BAND;
    let edges = [100.0 - band, 100.0 + band].map(|level| [(0.0, level), (end_s, level), (end_s, f64::NAN)]);
    series.push(Series::new(format!("±{band} %"), Ink::Band, edges.concat()));
    let mut panel = Panel::new("Response", "% of the step", series, &[0.0]);
    panel.range = panel.range.start.max(SHOWN_PERCENT.start)..panel.range.end.min(SHOWN_PERCENT.end);

    let unit = &study.units().measurement;
    let mut table = Table::headed(std::iter::once(String::new()).chain(names));
    let mut row = |name: &str, value: &dyn Fn(&Response) -> String| {
        table.row(name, responses.iter().map(|(_, response)| value(response)));
    };
    row("step", &|r| format!("{} → {} {unit}", number(r.step.0), number(r.step.1)).trim_end().into());
    row("began at", &|r| time(r.at_s));
    row("IAE ÷ step", &|r| time(r.metrics.iae_per_step_s()));
    row("watched for", &|r| duration(r.length_s()));
    row("behaviour", &|r| if r.metrics.diverging { "diverges" } else { behaviour(r.metrics.status) }.into());
    let figures = |(_, response): &(&str, &Response)| step_rows(&response.metrics, study.units(), true)[..4].to_vec();
    table.figures(&responses.iter().map(figures).collect::<Vec<_>>());
    let caption =
        "A step is scaled to run from 0 to 100 %, and timed from its start. IAE is the integral of the absolute error.";
    let figure = Figure { window: 0.0..end_s, panels: vec![panel], ..Figure::default() };
    vec![Block::Chart(figure, Vec::new()), Block::Figures(table), Block::Caption(caption.into())]
}

pub fn behaviour(status: StepStatus) -> &'static str {
    match status {
        StepStatus::Oscillating => "oscillates",
        StepStatus::Overshooting => "overshoots",
        StepStatus::SlowResponse => "not yet at rest",
        StepStatus::Stable => "comes to rest",
    }
}
