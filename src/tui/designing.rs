//! The design screen's state: one model, and the gains and responses at each position of its controls.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::app::{App, Source};
use crate::control::Gains;
use crate::design::export::Target;
use crate::design::{self, ControllerKind, Design, DesignSpec, Goal, Problem, Scenario};
use crate::engine::Command;
use crate::model::Plant;
use crate::present::picture::{Figure, Ink, Panel, Series};
use crate::run::{self, Asked, Evidence};
use crate::signal::{Sample, Units, range};
use crate::text::round_to;

const JOB: &str = "design";
pub const MS_RANGE: RangeInclusive<f64> = 1.2..=2.0;
const MS_NOTCH: f64 = 0.1;
pub const GOALS: [Goal; 3] = [Goal::Balanced, Goal::Load, Goal::Setpoint];
/// The patterns of the current gains, the proposed ones and the ADRC: dotted, solid and dashed.
pub const INKS: [Ink; 3] = [Ink::Ghost, Ink::Measurement, Ink::Load];
const MOST_POINTS: usize = 1500;
/// A longer history is thinned to this before a problem is drawn from it.
const MOST_ROWS: usize = 1 << 18;

/// Whose PID the gains may be for: the loop's own, and then each target.
pub fn targets() -> Vec<Option<Target>> {
    [None].into_iter().chain(Target::ALL.map(Some)).collect()
}

pub fn controller_name(controller: ControllerKind) -> &'static str {
    match controller {
        ControllerKind::Pi => "PI",
        ControllerKind::Pid => "PID",
        ControllerKind::Adrc => "ADRC",
    }
}

/// Its name, and what it is for.
pub fn goal_name(goal: Goal) -> [&'static str; 2] {
    match goal {
        Goal::Balanced => ["balanced", "rejects loads, under 1 % overshoot"],
        Goal::Load => ["load", "least error after a disturbance"],
        Goal::Setpoint => ["setpoint", "least error after a setpoint step"],
    }
}

/// The design screen.
pub struct Draft {
    pub problem: Arc<Problem>,
    /// Where the model came from.
    pub source: &'static str,
    /// The model was made for another source than the one that would get the gains.
    pub is_foreign: bool,
    /// Where the model is asked about levels that its data never reached.
    pub doubt: Option<String>,
    /// Its controller is the middle column's.
    pub spec: DesignSpec,
    /// The column that is applied or exported.
    pub chosen: usize,
    /// Every position worked out so far. The last stays on the screen until the next is ready.
    sheets: Vec<Sheet>,
}

/// The current gains, the proposed ones and the ADRC, at one position.
pub struct Sheet {
    pub spec: DesignSpec,
    current: Option<Gains>,
    /// Or why there is none.
    pub columns: [Result<Column, String>; 3],
    /// In output units.
    pub load: f64,
    span_s: f64,
}

pub struct Column {
    pub design: Design,
    /// After the setpoint step, and after the load.
    pub runs: [Vec<Sample>; 2],
}

impl Draft {
    pub fn sheet(&self) -> Option<&Sheet> {
        self.sheets.last()
    }

    /// Whether the sheet is that of the controls' position.
    pub fn is_ready(&self) -> bool {
        self.sheet().is_some_and(|sheet| sheet.spec == self.spec)
    }

    pub fn names(&self) -> [&'static str; 3] {
        ["current", controller_name(self.sheet().map_or(self.spec, |sheet| sheet.spec).controller), "ADRC"]
    }

    /// The response and the output after the setpoint step, then the same after the load.
    pub fn figure(&self, units: &Units) -> Option<Figure> {
        let (sheet, names) = (self.sheet()?, self.names());
        let panel = |title: &str, unit: &str, run: usize, value: fn(&Sample) -> f64, has_target: bool| {
            // The chosen one lies on top.
            let mut order = [1, 2, 0];
            order.sort_by_key(|&index| index != self.chosen);
            let drawn = order.into_iter().filter_map(|index| Some((index, sheet.columns[index].as_ref().ok()?)));
            let (mut series, mut stable) = (Vec::new(), Vec::new());
            for (index, column) in drawn {
                let points: Vec<_> = column.runs[run].iter().map(|sample| (sample.time_s, value(sample))).collect();
                stable.extend(points.iter().map(|point| point.1).filter(|_| column.design.margins.stable));
                series.push(Series { name: names[index].into(), ink: INKS[index], points, reading: None });
            }
            let target = sheet.columns.iter().flatten().find_map(|column| column.runs[run].first());
            stable.extend(target.filter(|_| has_target).map(|sample| sample.setpoint));
            // A loop that runs away leaves the chart, rather than flatten the others.
            let scale = Panel::new(title, unit, Vec::new(), &stable).range;
            let panel = Panel::new(title, unit, series, &[]);
            if stable.len() > 1 { Panel { range: scale, ..panel } } else { panel }
        };
        let load = format!("Load of {}", super::words::quantity(sheet.load, &units.output));
        let panels = vec![
            panel("Setpoint step", &units.measurement, 0, |sample| sample.measurement, true),
            panel("Output", &units.output, 0, |sample| sample.output, false),
            panel(&load, &units.measurement, 1, |sample| sample.measurement, true),
            panel("Output", &units.output, 1, |sample| sample.output, false),
        ];
        Some(Figure { title: String::new(), window_s: 0.0..sheet.span_s, panels })
    }
}

impl Sheet {
    fn work_out(problem: &Problem, spec: DesignSpec, current: Option<Gains>, takes_adrc: bool) -> Self {
        let on_target = spec.to.map_or(Ok(problem.clone()), |target| problem.on_target(target));
        // Only the middle column is for the target: the current gains run here, and so would the ADRC.
        let problems = [problem, on_target.as_ref().unwrap_or(problem), problem];
        let propose = |column: usize, controller| {
            design::design(problems[column], &DesignSpec { controller, ..spec }).map_err(|why| why.to_string())
        };
        let designs = [
            current.map(|gains| design::assess(problem, gains)).ok_or("there are no gains yet".to_owned()),
            on_target.as_ref().map_err(ToString::to_string).and_then(|_| propose(1, spec.controller)),
            propose(2, ControllerKind::Adrc).map(|mut adrc| {
                let only_pid = "This device takes no output from loopbench, so only its own PID can run.";
                adrc.warnings.splice(..0, (!takes_adrc).then(|| only_pid.to_owned()));
                adrc
            }),
        ];
        let load = usual_load(problem);
        let scenarios = [Scenario::Setpoint, Scenario::Load(load)];
        let needed_s = |column: usize| {
            let gains = designs[column].as_ref().ok()?.gains;
            Some(scenarios.map(|run| lively_s(&design::predict(problems[column], gains, run, None))))
        };
        let proposed_s = range([1, 2].into_iter().filter_map(needed_s).flatten()).1;
        // The time axis moves in whole doublings, so that it mostly holds still while the control moves.
        let span_s = 2f64.powf((1.15 * proposed_s.max(problem.plant.time_scale_s() / 2.0).max(1e-6)).log2().ceil());
        let run = |problem, gains, scenario| {
            let samples = design::predict(problem, gains, scenario, Some(span_s));
            samples.iter().step_by(samples.len().div_ceil(MOST_POINTS).max(1)).copied().collect()
        };
        let columns = std::array::from_fn(|column| {
            let design = designs[column].clone()?;
            Ok(Column { runs: scenarios.map(|scenario| run(problems[column], design.gains, scenario)), design })
        });
        Self { spec, current, columns, load, span_s }
    }
}

/// Until the error stays under a twentieth of its peak.
fn lively_s(samples: &[Sample]) -> f64 {
    let peak = range(samples.iter().map(|sample| sample.error().abs())).1;
    samples.iter().rfind(|sample| sample.error().abs() > 0.05 * peak).map_or(0.0, |sample| sample.time_s)
}

/// A tenth of the output's range, to the side on which the loop has more room to answer it.
fn usual_load(problem: &Problem) -> f64 {
    let (limits, level) = (problem.limits, problem.step.map_or(problem.offset, |(_, to)| to));
    let is_high = problem.holding(level) > limits.min.midpoint(limits.max);
    (if limits.span().is_finite() { round_to(0.1 * limits.span(), 1) } else { 1.0 }) * if is_high { 1.0 } else { -1.0 }
}

impl App {
    pub(super) fn open_design(&mut self) {
        if self.model.is_some() && matches!(&self.source, Source::Replay(replay) if replay.findings.is_none()) {
            // The law that ran has to be found first.
            return self.examine(Self::open_design);
        }
        let own = self.live().and_then(|live| live.plant.as_ref());
        let (plant, source) = match (&self.model, self.model_source, own) {
            (Some(model), Some(source), _) => (model, source),
            (_, _, Some(plant)) => (plant, "simulated"),
            (Some(model), None, None) => (model, "earlier"),
            (None, _, None) => {
                return self.warn("a design needs a model: press t to tune, or move the output and press F to fit one");
            }
        };
        let controller =
            if self.spec.controller == ControllerKind::Pi { ControllerKind::Pi } else { ControllerKind::Pid };
        let problem = self.problem(plant);
        let is_fitted = self.model_source == Some("fitted");
        let fitted_to = self.study.as_ref().filter(|_| is_fitted).map(|study| &study.stretch.samples);
        self.draft = Some(Draft {
            doubt: fitted_to.and_then(|samples| run::beyond_data(&problem, samples)),
            problem: Arc::new(problem),
            source,
            is_foreign: own.is_none() && self.model_source.is_none(),
            spec: DesignSpec { controller, ..self.spec },
            chosen: if self.spec.controller == ControllerKind::Adrc { 2 } else { 1 },
            sheets: Vec::new(),
        });
    }

    /// The model under this loop's own law, limits, period and setpoint.
    pub(super) fn problem(&self, plant: &Plant) -> Problem {
        let samples = self.store.samples(self.store.rows(), MOST_ROWS);
        let Source::Replay(replay) = &self.source else { return self.live_problem(plant, &samples) };
        let found = self.study.as_ref().filter(|study| study.plant() == Some(plant)).and_then(|it| it.found.as_ref());
        let model = found.and_then(run::Model::fitted).unwrap_or_else(|| run::Model::given(plant.clone()));
        let recovered = replay.findings.as_ref().and_then(|findings| findings.controller.as_ref());
        let notes: Vec<_> = self.notes.iter().cloned().collect();
        Evidence { samples: &samples, notes: &notes, recovered }.pose(&model, Asked::default()).problem
    }

    fn live_problem(&self, plant: &Plant, samples: &[Sample]) -> Problem {
        let (rig, status) = (self.rig(), self.status());
        let chosen = status.and_then(|status| status.setpoint.filter(|&level| level != 0.0 || status.is_armed()));
        let mut problem = Problem::of(&Plant { setpoint: chosen.or(plant.setpoint), ..plant.clone() });
        // An ADRC runs on the host for now, but a PID would go back to the device.
        let on_device = status.filter(|status| status.limits.real && self.gains().is_some_and(|g| g.adrc().is_some()));
        let mut law = on_device.and_then(|status| status.capabilities.law).unwrap_or(rig.law);
        for (most, given) in law.max_gains.iter_mut().zip([self.rules.max_p, self.rules.max_i, self.rules.max_d]) {
            *most = given.unwrap_or(*most);
        }
        problem.limits = if rig.limits.span().is_finite() { rig.limits } else { problem.limits };
        problem.period_s = Some(round_to(rig.period_s, 3)).filter(|period_s| *period_s > 0.0).or(problem.period_s);
        let problem = if self.model_source == Some("fitted") { problem.fitted_under(law) } else { problem.under(law) };
        problem.with_some_step().holding_as_seen(samples, self.gains().and_then(|gains| gains.pid()))
    }

    /// Shows the sheet for the controls' position, or has it worked out. Says whether the screen has changed.
    pub(super) fn keep_designing(&mut self) -> bool {
        let current = self.gains().filter(Gains::acts);
        let takes_adrc = self.status().is_none_or(|status| status.capabilities.manual);
        let Some(draft) = &mut self.draft else { return false };
        let spec = draft.spec;
        match draft.sheets.iter().position(|sheet| sheet.spec == spec && sheet.current == current) {
            Some(at) if at + 1 < draft.sheets.len() => {
                draft.sheets[at..].rotate_left(1);
                return true;
            }
            None if !self.jobs.is_running(JOB) => {
                let problem = Arc::clone(&draft.problem);
                self.jobs.start(JOB, move || {
                    let sheet = Sheet::work_out(&problem, spec, current, takes_adrc);
                    move |app: &mut App| {
                        if let Some(draft) = app.draft.as_mut().filter(|draft| Arc::ptr_eq(&draft.problem, &problem)) {
                            draft.sheets.retain(|kept| kept.current == current);
                            draft.sheets.push(sheet);
                        }
                    }
                });
            }
            _ => {}
        }
        false
    }

    pub(super) fn slide(&mut self, notches: f64) {
        if let Some(Draft { spec, .. }) = &mut self.draft {
            spec.ms = round_to(spec.ms + notches * MS_NOTCH, 2).clamp(*MS_RANGE.start(), *MS_RANGE.end());
        }
    }

    pub(super) fn next_goal(&mut self) {
        if let Some(Draft { spec, .. }) = &mut self.draft {
            spec.goal = GOALS.into_iter().skip_while(|goal| *goal != spec.goal).nth(1).unwrap_or(GOALS[0]);
        }
    }

    pub(super) fn next_target(&mut self, step: usize) {
        if let Some(Draft { spec, chosen, .. }) = &mut self.draft {
            let targets = targets();
            let at = targets.iter().position(|to| *to == spec.to).unwrap_or(0);
            (spec.to, *chosen) = (targets[(at + step) % targets.len()], 1);
        }
    }

    pub(super) fn toggle_derivative(&mut self) {
        if let Some(Draft { spec, .. }) = &mut self.draft {
            spec.controller =
                if spec.controller == ControllerKind::Pid { ControllerKind::Pi } else { ControllerKind::Pid };
        }
    }

    pub(super) fn choose_column(&mut self, step: usize) {
        self.draft.iter_mut().for_each(|draft| draft.chosen = (draft.chosen + step) % INKS.len());
    }

    /// The chosen column's design. Without one, this says why.
    pub(super) fn chosen_design(&mut self) -> Option<Design> {
        let draft = self.draft.as_ref()?;
        let found = match draft.sheet().filter(|_| draft.is_ready()) {
            Some(sheet) => {
                sheet.columns[draft.chosen].as_ref().map(|column| column.design.clone()).map_err(String::clone)
            }
            None => Err("this design is still being worked out; press again in a moment".into()),
        };
        found.map_err(|why| self.warn(&why)).ok()
    }

    pub(super) fn apply_design(&mut self) {
        let Some(Design { gains, margins, .. }) = self.chosen_design() else { return };
        let (now, is_armed) = (self.gains(), self.context().armed);
        let is_current = self.draft.as_ref().is_some_and(|draft| draft.chosen == 0);
        let read_only = self.context().read_only;
        let (law, meant) = (self.rig().law, self.draft.as_ref().filter(|draft| draft.chosen == 1));
        let period_s = meant.and_then(|draft| draft.problem.period_s);
        let is_other = |target: &Target| !target.law(period_s).is_ok_and(|own| own.has_form_of(&law));
        if let Some(target) = meant.and_then(|draft| draft.spec.to).filter(is_other) {
            return self
                .warn(&format!("these gains are for {target}, and would make another loop here; x exports them"));
        }
        let Some(live) = self.live_mut().filter(|_| !read_only) else {
            let plant = self.model.clone().map(|model| Plant { pid: gains.pid(), adrc: gains.adrc(), ..model });
            return plant.into_iter().for_each(|plant| self.simulate(plant, "these"));
        };
        if is_current || now == Some(gains) {
            return self.say("These are the current gains already.");
        } else if !margins.stable {
            return self.warn("these gains are unstable on the model, so they were not applied");
        }
        live.spare = now.filter(|now| now.pid().is_some() != gains.pid().is_some()).or(live.spare);
        live.send(Command::Gains(gains, None));
        // A tuning's result speaks of other gains from here on.
        self.tuning = None;
        self.say(if is_armed {
            "Applied, but not yet measured. Press Esc, then s for a step."
        } else {
            "They are pending until you arm. Press Esc, then a."
        });
    }

    pub(super) fn save_design(&mut self, extension: &str) {
        let Some(draft) = &self.draft else { return };
        let (Some(figure), Some(sheet)) = (draft.figure(self.units()), draft.sheet()) else { return };
        let title =
            format!("{}   predicted, for Ms {} and {}", self.name, sheet.spec.ms, goal_name(sheet.spec.goal)[0]);
        self.save_figure(Figure { title, ..figure }, extension);
    }
}
