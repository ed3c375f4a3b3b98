//! The whole run, and the model over it.

use super::document::{Block, Section, Table};
use super::study::Study;
use crate::analysis::diagnosis::{Diagnosis, Kind};
use crate::present::picture::axis::padded;
use crate::present::picture::{Abscissa, Figure, Ink, Mark, MarkKind, Plot, Scene};
use crate::present::picture::{Panel, Series};
use crate::present::wording::tracking_rows;
use crate::present::wording::{percent, quality};
use crate::run::{Event, EventKind};
use crate::signal::Channel;
use crate::signal::Sample;
use crate::signal::store::Store;
use crate::text::amount;

/// More cycles of a swing than this would blur its shape.
const SHOWN_CYCLES: usize = 6;

fn scene<'a>(study: &'a Study, window_s: std::ops::Range<f64>) -> Scene<'a> {
    Scene {
        store: &study.store,
        window_s,
        units: study.units(),
        limits: study.run.traced_rig().limits,
        order: study.run.observer_order(),
        step: None,
        ghost: None,
        levels: Vec::new(),
        reading: None,
    }
}

pub fn run(study: &Study) -> Section {
    let window_s = 0.0..study.run.duration_s();
    let is_recorded = study.run.has(Channel::Fhat);
    let plots = [Plot::Response, Plot::Output, Plot::Fhat];
    let mut panels = scene(study, window_s.clone()).panels(&plots, Figure::COLUMNS);
    panels.retain(|panel| !panel.series.is_empty());
    let marks = marks(study);
    let inked = |ink| panels.iter().flat_map(|panel| &panel.series).any(|series| series.ink == ink);
    let captions = [
        (study.run.rounds().next().is_some(), "A numbered line is the end of that round."),
        (
            inked(Ink::Load),
            "The load is an estimate: what must be added to the output for a model to explain the measurement.",
        ),
        (
            inked(Ink::Fhat),
            "fhat is an observer's estimate of all that moves the measurement besides the output, the plant's own lag included.",
        ),
        (inked(Ink::Fhat) && !is_recorded, "It was worked out afterwards, from the log."),
    ];
    let caption: Vec<_> = captions.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect();
    let mut blocks = Vec::new();
    if !panels.is_empty() {
        blocks.push(Block::Chart(Figure { window: window_s, panels, ..Figure::default() }, marks));
        blocks.extend((!caption.is_empty()).then(|| Block::Caption(caption.join(" "))));
    }
    Section { id: "run", title: "The whole run", blocks }
}

fn marks(study: &Study) -> Vec<Mark> {
    let mark = |event: &Event| {
        let (kind, label) = match &event.kind {
            EventKind::Round(record) => (MarkKind::Round, record.judged.round.round.to_string()),
            EventKind::Rollback(_) => (MarkKind::Rollback, "rollback".into()),
            EventKind::Trip => (MarkKind::Trip, "trip".into()),
            _ => return None,
        };
        Some(Mark { time_s: event.time_s, kind, label })
    };
    study.run.events.iter().filter_map(mark).collect()
}

pub fn model(study: &Study) -> Section {
    let (found, mut blocks) = (study.run.identified(), Vec::new());
    if let Some((fit, info)) = found.fit.as_ref().zip(found.system_info.as_ref()) {
        let samples = &study.run.samples;
        let mut figure = Figure::of_experiment(&study.store, samples, study.units());
        figure.add_model(samples, fit, study.units());
        // The output is in the chart of the run.
        figure.panels.pop();
        let mut table = Table::default();
        table.row("kind", [info.kind.to_string()]);
        table.figures(&[info.rows(study.units())]);
        table.row("fit", [percent(found.fit_percent)]);
        if fit.load.is_some() {
            table.row("fit with its load", [percent(found.fit_with_load_percent)]);
        }
        table.row("fit to held-out data", [percent(found.held_out_fit_percent)]);
        table.row("RMS residual", [amount(Some(fit.rms_error), &study.units().measurement)]);

        let caption = "The model is driven by the logged output, and by any load that is drawn under it. ± is one standard deviation. A fit of 100 % is exact, and 0 % is no better than the mean.";
        blocks.extend([
            Block::Text(quality(found.quality).into()),
            Block::Chart(figure, Vec::new()),
            Block::Figures(table),
            Block::Caption(caption.into()),
        ]);
        let next = found.next_experiment.iter().map(|next| format!("For a better model: {next}"));
        blocks.extend(Block::list(found.warnings.iter().cloned().chain(next)));
    }
    Section { id: "model", title: "The model", blocks }
}

pub fn tracking(study: &Study) -> Section {
    let mut blocks = Vec::new();
    if let Some(tracking) = &study.run.findings().tracking {
        let mut errors = Store::new(study.run.samples.len());
        study
            .run
            .samples
            .iter()
            .for_each(|sample| errors.push(Sample { measurement: sample.error(), ..*sample }.into()));
        let (window, mut table) = (0.0..study.run.duration_s(), Table::default());
        let error = Series::new(
            "setpoint − measured",
            Ink::Measurement,
            errors.lines(&window, Figure::COLUMNS).take(Channel::Measurement),
        );
        let panels = vec![Panel::new("Error", &study.units().measurement, vec![error], &[0.0])];
        table.figures(&[tracking_rows(tracking, study.units()).into()]);
        let caption = "From the setpoint's first ramp on. The lag is how long the measurement trails a ramp.";
        blocks.extend([
            Block::Chart(Figure { window, panels, ..Figure::default() }, Vec::new()),
            Block::Figures(table),
            Block::Caption(caption.into()),
        ]);
    }
    Section { id: "tracking", title: "Tracking", blocks }
}

/// The stretch in which a fault of the loop shows. A lasting swing also gets its measurement against its output.
pub fn symptom(study: &Study, found: &Diagnosis) -> Vec<Block> {
    if found.kind > Kind::Sluggish || found.to_s <= found.from_s {
        return Vec::new();
    }
    let samples = &study.run.samples;
    let first = samples.partition_point(|sample| sample.time_s < found.from_s);
    let rows = &samples[first..samples.partition_point(|sample| sample.time_s <= found.to_s)];
    let swings = (Kind::LimitCycle..=Kind::Oscillation).contains(&found.kind);
    let rows = if swings { first_cycles(rows) } else { rows };
    let Some((first, last)) = rows.first().zip(rows.last()) else { return Vec::new() };
    let window_s = first.time_s..last.time_s;
    let panels = scene(study, window_s.clone()).panels(&[Plot::Response, Plot::Output], Figure::COLUMNS);
    let mut blocks = vec![Block::Chart(Figure { window: window_s, panels, ..Figure::default() }, Vec::new())];
    if swings {
        let thinned = rows.iter().step_by(rows.len().div_ceil(4 * Figure::COLUMNS));
        let points: Vec<_> =
            thinned.filter(|row| row.output.is_finite()).map(|row| (row.output, row.measurement)).collect();
        let window = padded(points.iter().map(|point| point.0));
        let series = vec![Series::new("measured", Ink::Measurement, points)];
        let panels = vec![Panel::new("Against the output", &study.units().measurement, series, &[])];
        let caption = "An actuator that sticks draws flat sides, along which the output moves and the measurement does not. \
                       Too much gain, or a load, draws an ellipse.";
        blocks
            .push(Block::Chart(Figure { abscissa: Abscissa::Output, window, panels, ..Figure::default() }, Vec::new()));
        blocks.push(Block::Caption(caption.into()));
    }
    blocks
}

/// As far as the output takes to go from its lower quartile to its upper and back, so many times.
fn first_cycles(rows: &[Sample]) -> &[Sample] {
    let mut outputs: Vec<f64> = rows.iter().map(|row| row.output).filter(|output| output.is_finite()).collect();
    outputs.sort_by(f64::total_cmp);
    let Some((&low, &high)) = outputs.get(outputs.len() / 4).zip(outputs.get(3 * outputs.len() / 4)) else {
        return rows;
    };
    let outer = rows.iter().enumerate().filter(|(_, row)| row.output <= low || row.output >= high);
    let mut sides: Vec<(usize, bool)> = outer.map(|(index, row)| (index, row.output >= high)).collect();
    sides.dedup_by_key(|side| side.1);
    &rows[..sides.get(2 * SHOWN_CYCLES).map_or(rows.len(), |side| side.0)]
}
