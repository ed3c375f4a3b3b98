//! What a replay knows of its past: its steps as rounds, and its trace's events on the time axis.

use ratatui::text::{Line, Span};

use super::app::{App, Source};
use super::rounds::MOST_ROUNDS;
use super::{theme, words};
use crate::analysis::diagnosis::{self, Findings};
use crate::analysis::metrics::measure;
use crate::control::Gains;
use crate::design::staged::Progress;
use crate::engine::{Event, EventKind};
use crate::experiment::{Record, RoundRecord, with_margin};
use crate::text::duration;

const JOB: &str = "rounds";
const MOST_ROWS: usize = 1 << 17;

/// An event's letter on the time axis, with its rank where two share a cell.
fn symbol(note: &Event) -> Option<(u8, Span<'static>)> {
    let (rank, letter, style) = match note.kind {
        EventKind::Proposal => (0, "p", theme::FAINT),
        EventKind::Confirmation => (1, "c", theme::GOOD),
        EventKind::Guardrail => (2, "!", theme::CAUTION),
        EventKind::Round => (3, "R", theme::KEY),
        EventKind::Rollback => (4, "B", theme::CAUTION),
        EventKind::Result => (5, "=", theme::STRONG),
        EventKind::Trip => (6, "T", theme::ALARM),
        _ => return None,
    };
    Some((rank, Span::styled(letter, style)))
}

impl App {
    /// Takes the rounds that the trace filed, or else makes one of each step.
    pub(super) fn find_rounds(&mut self) {
        let notes = std::mem::take(&mut self.notes);
        notes.iter().for_each(|note| self.adopt_round(note));
        self.notes = notes;
        if !self.rounds.all.is_empty() || self.steps.all.is_empty() {
            return;
        }
        if self.gains().is_some() {
            return self.judge_steps();
        }
        let Source::Replay(replay) = &self.source else { return };
        let (samples, breaks_s) = (self.store.samples(self.store.rows(), usize::MAX), replay.breaks_s.clone());
        self.jobs.start(JOB, move || {
            let row = |&time_s: &f64| samples.partition_point(|sample| sample.time_s < time_s);
            let findings = diagnosis::examine(&samples, &breaks_s.iter().map(row).collect::<Vec<_>>(), &[]);
            move |app: &mut App| app.take_law(findings)
        });
    }

    fn take_law(&mut self, findings: Findings) {
        let Source::Replay(replay) = &mut self.source else { return };
        if let Some(law) = &findings.controller {
            (replay.gains, replay.rig.law) = (vec![(0.0, Gains::Pid(law.gains()))], law.law());
            let (from, to) = (duration(law.from_s), duration(law.to_s));
            replay.warnings.push(format!("The gains are recovered from the data, {from} to {to}; press d to see how."));
        }
        replay.findings = Some(findings);
        self.judge_steps();
    }

    /// The gains that ran the step which starts at `row`. They may be confirmed a moment after it.
    pub(super) fn gains_of_step(&self, row: usize) -> Option<Gains> {
        let Source::Replay(replay) = &self.source else { return self.gains() };
        replay.gains_at(self.store.get(row + 1).or(self.store.last())?.sample.time_s)
    }

    fn judge_steps(&mut self) {
        let newest = &self.steps.all[self.steps.all.len().saturating_sub(MOST_ROUNDS)..];
        let steps = newest.iter().filter_map(|step| {
            let (gains, samples) =
                (self.gains_of_step(step.range.start)?, self.store.samples(step.range.clone(), MOST_ROWS));
            Some((gains, step.from, self.output_before(step.range.start), samples))
        });
        let (steps, rig, rules) = (steps.collect::<Vec<_>>(), self.rig(), self.rules.clone());
        if steps.is_empty() {
            return;
        }
        self.jobs.start(JOB, move || {
            let mut progress = Progress::default();
            let judged = steps.into_iter().filter_map(|(gains, from, output_before, samples)| {
                let start_s = samples.first()?.time_s;
                let mut metrics = measure(&samples, from);
                // A fit is slow, so only the steps that could lead to DONE get one.
                if rules.failed(&metrics).is_empty() {
                    metrics = with_margin(
                        metrics,
                        Record { samples: &samples, start: 0, output_before, loads: &[] },
                        gains,
                        &rig,
                    )
                    .0;
                }
                Some((RoundRecord::judge(gains, metrics, &mut progress, rig, &rules), start_s))
            });
            let judged: Vec<_> = judged.collect();
            move |app: &mut App| {
                for ((filed, verdict), start_s) in judged {
                    app.enter_round(filed.judged.round, verdict, start_s);
                }
                app.rounds.progress = progress;
            }
        });
    }

    /// A replay's marked events, each with its place among the notes and its time within the data.
    fn events(&self) -> impl DoubleEndedIterator<Item = (usize, f64, &Event)> {
        let data_s = self.store.times_s().filter(|_| self.live().is_none());
        self.notes.iter().enumerate().filter_map(move |(index, note)| {
            let data_s = symbol(note).and(data_s.as_ref())?;
            Some((index, note.time_s.max(data_s.start).min(data_s.end), note))
        })
    }

    /// The one that was jumped to, since several may share a time, or else the nearest.
    fn event_at_cursor(&self) -> Option<(usize, f64, &Event)> {
        let now_s = self.now_s();
        let jumped_to = self.events().find(|&(index, time_s, _)| Some(index) == self.view.event && time_s == now_s);
        jumped_to.or_else(|| self.events().min_by(|a, b| (a.1 - now_s).abs().total_cmp(&(b.1 - now_s).abs())))
    }

    /// The gravest last, so that it is drawn on top.
    pub(super) fn event_marks(&self) -> Vec<(f64, Span<'static>)> {
        let mut marks: Vec<_> = self.events().filter_map(|(_, time_s, note)| Some((time_s, symbol(note)?))).collect();
        marks.sort_by_key(|(_, (rank, _))| *rank);
        marks.into_iter().map(|(time_s, (_, letter))| (time_s, letter)).collect()
    }

    pub(super) fn jump_to_event(&mut self, direction: isize) {
        let now_s = self.now_s();
        let here = self.event_at_cursor().filter(|event| event.1 == now_s).map(|event| event.0);
        let order =
            |&(index, time_s, _): &(usize, f64, &Event)| here.map_or(time_s.total_cmp(&now_s), |at| index.cmp(&at));
        let found = match direction > 0 {
            true => self.events().find(|event| order(event).is_gt()),
            false => self.events().rfind(|event| order(event).is_lt()),
        };
        let Some((index, time_s, _)) = found else {
            return self.say(if direction > 0 { "There is no later event." } else { "There is no earlier event." });
        };
        (self.view.event, self.paused) = (Some(index), true);
        self.seek(time_s);
    }

    /// The event at the cursor, and whether the trace is whole.
    pub(super) fn event_lines(&self, width: u16) -> Vec<Line<'static>> {
        let Source::Replay(replay) = &self.source else { return Vec::new() };
        let caution = |tear: &String| words::wrap(Span::styled(" ! ", theme::CAUTION), tear, theme::CAUTION, width);
        let mut lines: Vec<_> = replay.tear.iter().flat_map(caution).collect();
        if let Some((_, time_s, note)) = self.event_at_cursor() {
            let letter = symbol(note).map(|(_, letter)| letter).unwrap_or_default();
            let lead = Span::styled(format!(" {} {} ", letter.content, duration(time_s)), letter.style);
            let mut text = words::fitting(vec![words::wrap(lead, &note.text, theme::PLAIN, width)], 2);
            // A fixed height keeps the charts still.
            text.resize(2, Line::default());
            lines.extend(text);
        }
        lines
    }
}
