//! What each past run's trace says of it.

use std::path::{Path, PathBuf};

use super::label::{RunLabel, recordings};
use crate::control::{Filters, Gains};
use crate::design::staged::{Round, Rules};
use crate::files::recording::Trace;
use crate::run::{Event, EventKind, TuneStatus};
use crate::signal::Units;
use crate::text::round_to;

const UNKNOWN_DEVICE: &str = "Added by you";
/// A larger recording is not read only to list it.
const MAX_JUDGED_BYTES: u64 = 5_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunVerdict {
    None,
    Program,
    GoodStep,
    PoorStep,
    Tuned,
    NotTuned,
    Tripped,
}

impl RunVerdict {
    fn of_step(is_good: bool) -> Self {
        if is_good { Self::GoodStep } else { Self::PoorStep }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::None => "no verdict",
            Self::Program => "program",
            Self::GoodStep => "good step",
            Self::PoorStep => "poor step",
            Self::Tuned => "DONE",
            Self::NotTuned => "not tuned",
            Self::Tripped => "TRIPPED",
        }
    }
}

/// What a trace has shown up to some event.
#[derive(Default)]
struct TraceSoFar {
    setpoint: Option<f64>,
    filters: Filters,
    /// The verdict on the run's gains, which a later trip does not change.
    judged: Option<RunVerdict>,
    is_armed: bool,
}

#[derive(Clone, Debug)]
pub struct PastRun {
    pub path: PathBuf,
    pub label: RunLabel,
    pub started: Option<jiff::Timestamp>,
    pub units: Units,
    /// Those that the verdict is about, or else the last.
    pub gains: Option<Gains>,
    /// Those that these gains ran behind.
    pub filters: Filters,
    pub setpoint: Option<f64>,
    pub verdict: RunVerdict,
    pub reason: String,
    /// The last step that was measured under `gains`, and whether it was good.
    pub step: Option<(Round, bool)>,
    pub ms: Option<f64>,
    /// Of this device's good runs at this setpoint, its step settled soonest.
    pub is_best: bool,
}

impl PastRun {
    fn read(path: PathBuf) -> Self {
        let Trace { header, events, .. } = Trace::beside(&path);
        let label = RunLabel::of(&path).unwrap_or_else(|| {
            let mut label = RunLabel::new(UNKNOWN_DEVICE);
            label.kept = true;
            label
        });
        let started = header.and_then(|header| header.started.parse().ok());
        let mut run = Self {
            path,
            label,
            started,
            units: Units::default(),
            gains: None,
            filters: Filters::default(),
            setpoint: None,
            verdict: RunVerdict::None,
            reason: String::new(),
            step: None,
            ms: None,
            is_best: false,
        };
        let mut so_far = TraceSoFar::default();
        for event in events {
            run.take(event, &mut so_far);
        }
        if run.verdict == RunVerdict::None {
            run.judge_last_step();
        }
        if so_far.is_armed && run.verdict != RunVerdict::Tripped {
            run.reason = format!("{} The recording ends with no stop.", run.reason).trim().into();
        }
        run.step.take_if(|step| Some(step.0.gains) != run.gains);
        run
    }

    fn take(&mut self, Event { kind, text, .. }: Event, so_far: &mut TraceSoFar) {
        let is_judged = so_far.judged.is_some();
        match kind {
            EventKind::Round(record) => {
                let round = record.judged.round;
                // Holding or stepping on gains that a tuning verified does not replace its verdict.
                let is_verified = so_far.judged == Some(RunVerdict::Tuned) && Some(round.gains) == self.gains;
                if is_verified || round.metrics.step_size().is_none() {
                    return;
                }
                if let Some((level, error)) = round.metrics.final_level.zip(round.metrics.final_error) {
                    so_far.setpoint = Some(round_to(level + error, 4));
                }
                self.judge(RunVerdict::of_step(record.judged.good_enough), Some(round.gains), text, so_far);
                self.step = Some((round, record.judged.good_enough));
                self.ms = None;
            }
            EventKind::Result(summary) => {
                let verdict = if summary.status == TuneStatus::Done { RunVerdict::Tuned } else { RunVerdict::NotTuned };
                so_far.judged = so_far.judged.map(|_| verdict);
                self.judge(verdict, summary.gains, text, so_far);
                self.ms = summary.margins.map(|margins| margins.ms);
            }
            EventKind::Trip => self.judge(RunVerdict::Tripped, None, text, so_far),
            EventKind::Program if !is_judged || self.verdict == RunVerdict::Program => {
                self.judge(RunVerdict::Program, None, text, so_far);
            }
            EventKind::Link(Some(connection)) => {
                self.units = connection.units;
                self.gains = self.gains.or(connection.gains);
            }
            EventKind::Confirmation(gains) if !is_judged => self.gains = Some(gains),
            EventKind::Filters(filters) => {
                so_far.filters = filters;
                if !is_judged {
                    self.filters = filters;
                }
            }
            EventKind::Setpoint(level) => so_far.setpoint = Some(level),
            EventKind::Armed { .. } => so_far.is_armed = true,
            EventKind::Stopped(_) => so_far.is_armed = false,
            _ => {}
        }
    }

    /// `gains` are those that the verdict is about, if it is about any.
    fn judge(&mut self, verdict: RunVerdict, gains: Option<Gains>, reason: String, so_far: &mut TraceSoFar) {
        self.verdict = verdict;
        self.reason = reason;
        self.setpoint = so_far.setpoint;
        if gains.is_some() {
            self.gains = gains;
            self.filters = so_far.filters;
            so_far.judged = Some(verdict);
        }
    }

    /// For a run whose trace has no round, as that of `hw` has not.
    fn judge_last_step(&mut self) -> Option<()> {
        self.path.metadata().ok().filter(|file| file.len() <= MAX_JUDGED_BYTES)?;
        let run = crate::files::open(&self.path, &Default::default()).ok()?;
        let step = run.findings().steps.last()?;
        let begun_s = run.samples.get(step.rows.start + 1)?.time_s;
        let (metrics, gains) = (step.metrics?, run.gains_at(begun_s).or(self.gains)?);
        self.filters = run.filters_at(begun_s).unwrap_or_default();
        let failed = Rules::default().failed(&metrics);
        self.verdict = RunVerdict::of_step(failed.is_empty());
        self.gains = Some(gains);
        self.setpoint = Some(step.to);
        self.reason =
            format!("Its last step, by the default rules: {}.", failed.first().map_or("good", String::as_str));
        self.step = Some((Round { round: 1, gains, metrics }, failed.is_empty()));
        Some(())
    }

    fn settling_s(&self) -> Option<f64> {
        let (round, is_good) = self.step.as_ref()?;
        round
            .metrics
            .settling_time_s
            .filter(|_| *is_good && !matches!(self.verdict, RunVerdict::Tripped | RunVerdict::NotTuned))
    }

    pub fn toggle_kept(&mut self) -> std::io::Result<()> {
        let kept = !self.label.kept;
        self.relabel(|label| label.kept = kept)
    }

    /// Replaces the note that was shown. One that another screen has written since is kept before it.
    pub fn set_note(&mut self, note: &str) -> std::io::Result<()> {
        let shown = self.label.note.clone();
        self.relabel(|label| {
            let unseen = Some(label.note.as_str()).filter(|stored| *stored != shown && *stored != note);
            let parts: Vec<_> = unseen.into_iter().chain([note]).filter(|part| !part.is_empty()).collect();
            label.note = parts.join("; ");
        })
    }

    /// Changes the label on the disk, where another screen may have changed it too, and here once that has worked.
    fn relabel(&mut self, change: impl FnOnce(&mut RunLabel)) -> std::io::Result<()> {
        let mut label = RunLabel::of(&self.path).unwrap_or_else(|| self.label.clone());
        change(&mut label);
        label.save(&self.path).map(|()| self.label = label)
    }
}

/// By device, with the newest first: among the devices, and among each one's runs.
pub fn list(folder: &Path) -> Vec<PastRun> {
    let mut runs: Vec<PastRun> = recordings(folder).into_iter().map(PastRun::read).collect();
    let devices: Vec<String> = runs.iter().map(|run| run.label.device.clone()).collect();
    runs.sort_by_cached_key(|run| devices.iter().position(|device| *device == run.label.device));
    for of_device in runs.chunk_by_mut(|a, b| a.label.device == b.label.device) {
        let good: Vec<_> = of_device.iter().filter_map(|run| Some((run.setpoint, run.settling_s()?))).collect();
        for run in of_device {
            let rivals = || good.iter().filter(|rival| rival.0 == run.setpoint);
            run.is_best =
                run.settling_s().is_some_and(|own_s| rivals().count() > 1 && rivals().all(|rival| own_s <= rival.1));
        }
    }
    runs
}
