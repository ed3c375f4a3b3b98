//! Tuning a schedule. Gains that are robust at two levels need not be so between them: where the plant's gain rises
//! r-fold and P falls as much, straight lines make the loop's gain (1 + r)²/4r times too high half way.

use num_complex::Complex64;

use super::by_model::{self, MS_SLACK};
use super::excite::{fit, stays_closed};
use super::scaling::GainScaling;
use super::step::step;
use super::{Bench, Experiment, Halt, Sequencer, TuneRequest, TuningHistory, modelling, trial};
use crate::analysis::StepStatus;
use crate::analysis::metrics::measure;
use crate::control::{Gains, PidGains, Schedule, ScheduledGains};
use crate::design::{Model, Problem, margins};
use crate::engine::{Command, Settings};
use crate::run::ReasonCode;
use crate::text::{number, round_to, significant};

/// The margins are worked out at every tenth of the way from one level to the next.
const PARTS: u32 = 10;
/// The shares of their verified gains that two levels may be left with. Where the last is not enough, a level is added.
const KEPT_SHARES: [f64; 6] = [1.0, 0.95, 0.9, 0.85, 0.8, 0.75];
/// The schedule is revised at most this often.
const MAX_REVISIONS: usize = 12;

/// The plant as it was measured at one level.
struct LevelModel {
    level: f64,
    problem: Problem,
}

/// What is known so far, by rising level.
#[derive(Default)]
struct Levels {
    verified: Schedule,
    /// At those levels, and wherever else the schedule was measured.
    models: Vec<LevelModel>,
}

/// A level between two of a schedule's, and the loop's Ms there.
#[derive(Clone, Copy)]
struct Weakest {
    level: f64,
    ms: f64,
}

fn scaled(pid: PidGains, share: f64) -> PidGains {
    PidGains { p: share * pid.p, i: share * pid.i, d: share * pid.d, ..pid }
}

impl Levels {
    fn add_model(&mut self, experiment: &Experiment, request: &TuneRequest, model: &Model, level: f64) {
        let problem = modelling::problem(model, experiment, (&request.spec, &request.rules), GainScaling::AS_TOLD);
        self.models.retain(|known| known.level != level);
        self.models.push(LevelModel { level, problem: Problem { step: Some((level, level)), ..problem } });
        self.models.sort_by(|a, b| a.level.total_cmp(&b.level));
    }

    /// The output that holds `level`, by the nearest model.
    fn holding(&self, level: f64) -> Option<f64> {
        let nearest = self.models.iter().min_by(|a, b| (a.level - level).abs().total_cmp(&(b.level - level).abs()))?;
        Some(nearest.problem.plant.output_for(level))
    }

    /// On the nearer model, with its gain at the crossover moved along a straight line to that of the farther one.
    fn ms_at(&self, schedule: &Schedule, level: f64) -> f64 {
        let above = self.models.partition_point(|model| model.level < level).clamp(1, self.models.len() - 1);
        let (low, high) = (&self.models[above - 1], &self.models[above]);
        let (near, far) = if level - low.level < high.level - level { (low, high) } else { (high, low) };
        let Some((pid, near_pid)) = schedule.at(level).zip(schedule.at(near.level)) else { return f64::INFINITY };
        let there = margins(&near.problem, Gains::Pid(near_pid));
        if !there.stable {
            return f64::INFINITY;
        }
        let gain = |model: &LevelModel| model.problem.transfer().response(Complex64::I * there.crossover_rad_s).norm();
        let share = (level - near.level) / (far.level - near.level);
        margins(&near.problem, Gains::Pid(scaled(pid, 1.0 + share * (gain(far) / gain(near) - 1.0)))).ms
    }

    /// Between the two entries of `pair`.
    fn weakest(&self, schedule: &Schedule, pair: &[ScheduledGains]) -> Weakest {
        let (low, high) = (pair[0].setpoint, pair[1].setpoint);
        let at = |part: u32| {
            let level = round_to(low + round_to((high - low) * f64::from(part) / f64::from(PARTS), 2), 9);
            Weakest { level, ms: self.ms_at(schedule, level) }
        };
        // Of levels that are all unstable, the middle one is the best to add.
        (1..PARTS).map(at).fold(at(PARTS / 2), |worst, next| if next.ms > worst.ms { next } else { worst })
    }

    /// The Ms that was asked for, or any more that the gains were verified with.
    fn bound(&self, asked_ms: f64) -> f64 {
        self.verified.0.iter().map(|entry| self.ms_at(&self.verified, entry.setpoint)).fold(asked_ms, f64::max)
    }

    /// The verified gains, lowered until Ms is within `bound` between them too, or else the level that is missing.
    fn lowered(&self, bound: f64) -> Result<Schedule, f64> {
        let with_share = |entry: &ScheduledGains, share: f64| {
            let PidGains { p, i, d, .. } = scaled(entry.pid, share);
            let [p, i, d] = [p, i, d].map(|gain| round_to(gain, 4));
            ScheduledGains { pid: PidGains { p, i, d, ..entry.pid }, ..*entry }
        };
        let all_with = |share| Schedule(self.verified.0.iter().map(|entry| with_share(entry, share)).collect());
        let mut shares = vec![1.0f64; self.verified.0.len()];
        for (index, pair) in self.verified.0.windows(2).enumerate() {
            let enough = KEPT_SHARES.into_iter().find(|&share| self.weakest(&all_with(share), pair).ms <= bound);
            let share = enough.ok_or_else(|| self.weakest(&self.verified, pair).level)?;
            shares[index] = shares[index].min(share);
            shares[index + 1] = share;
        }
        Ok(Schedule(self.verified.0.iter().zip(shares).map(|(entry, share)| with_share(entry, share)).collect()))
    }
}

/// Tunes at each level that was asked for and at any that are missing, and proves the schedule between them.
pub fn tune(experiment: &mut Experiment, history: &mut TuningHistory, request: &TuneRequest) -> Result<String, Halt> {
    let status = experiment.status();
    let given = request.levels_in_turn(&status);
    let is_open = !stays_closed(&status);
    experiment.fix_limits(&given)?;
    let mut levels = Levels::default();
    for &level in &given {
        tune_at(experiment, history, request, &mut levels, level, is_open)?;
    }
    if levels.verified.0.len() < 2 {
        return Err(Halt::Refused(
            "the device takes those setpoints for one; give levels that are farther apart".into(),
        ));
    }
    for _ in 0..MAX_REVISIONS {
        let bound = levels.bound(request.spec.ms);
        let missing = match levels.lowered(bound) {
            Err(level) => level,
            Ok(schedule) => match prove(experiment, request, &mut levels, &schedule)? {
                Some(level) => level,
                None => {
                    let ms = schedule.0.windows(2).map(|pair| levels.weakest(&schedule, pair).ms).fold(1.0, f64::max);
                    if ms <= MS_SLACK * bound {
                        return Ok(conclude(history, &levels, schedule, ms));
                    }
                    continue;
                }
            },
        };
        // The result stays that of a level which was asked for.
        let mut added = TuningHistory::new(request.max_rounds);
        let outcome = tune_at(experiment, &mut added, request, &mut levels, missing, is_open);
        history.tuned.rounds.append(&mut added.tuned.rounds);
        history.tuned.warnings.append(&mut added.tuned.warnings);
        outcome?;
        let note = format!("A level was added at {}, where the gains would not have been robust.", number(missing));
        history.tuned.warnings.push(note);
    }
    let why = format!(
        "after {MAX_REVISIONS} revisions the schedule is still not robust between its levels; tune a narrower range"
    );
    Err(Halt::GaveUp(ReasonCode::PoorModel, why))
}

/// Each level is tested afresh, and in open loop if the first was, since one level's gains may be unstable at the next.
fn tune_at(
    experiment: &mut Experiment,
    history: &mut TuningHistory,
    request: &TuneRequest,
    levels: &mut Levels,
    level: f64,
    is_open: bool,
) -> Result<(), Halt> {
    if is_open && let Some(output) = experiment.status().setpoint.and_then(|held| levels.holding(held)) {
        experiment.send(Command::Manual(Some(output)))?;
    }
    history.rounds = Sequencer::default();
    history.tuned.gains = None;
    let earlier = history.tuned.warnings.len();
    by_model::tune(experiment, history, (request.spec, &request.rules), Some(level), None)?;
    let tuned = &mut history.tuned;
    for warning in &mut tuned.warnings[earlier..] {
        *warning = format!("At {}: {warning}", number(level));
    }
    if let (Some(setpoint), Some(Gains::Pid(pid)), Some(model)) = (tuned.setpoint, tuned.gains, &tuned.model) {
        levels.add_model(experiment, request, model, setpoint);
        levels.verified.0.retain(|entry| entry.setpoint != setpoint);
        levels.verified.0.push(ScheduledGains { setpoint, pid });
        levels.verified.0.sort_by(|a, b| a.setpoint.total_cmp(&b.setpoint));
    }
    Ok(())
}

/// Runs `schedule`, steps to its weakest point between each two levels, and fits a model there. Gives the first such
/// point at which the loop oscillates.
fn prove(
    experiment: &mut Experiment,
    request: &TuneRequest,
    levels: &mut Levels,
    schedule: &Schedule,
) -> Result<Option<f64>, Halt> {
    let status = experiment.status();
    let mut points: Vec<f64> =
        schedule.0.windows(2).map(|pair| status.nearest_setpoint(levels.weakest(schedule, pair).level)).collect();
    let here = trial::level(experiment);
    points.sort_by(|a, b| (a - here).abs().total_cmp(&(b - here).abs()));
    for level in points {
        experiment.begin(format!("Proving the schedule between its levels, at {}", number(level)), None);
        match schedule.at(level) {
            // Such a device cannot follow a schedule, so it runs the gains that the schedule has there.
            Some(pid) if status.rig().law.clears_on_set => trial::put_in_force(experiment, Gains::Pid(pid))?,
            _ => {
                let settings = Settings { schedule: schedule.clone(), ..experiment.status().settings };
                experiment.send(Command::Settings(Box::new(settings)))?;
            }
        }
        experiment.catch_up()?;
        let stepped = step(experiment, Some(level), None, None);
        stepped.halt.map_or(Ok(()), Err)?;
        if measure(&stepped.samples, stepped.from).status == StepStatus::Oscillating {
            return Ok(Some(level));
        }
        let no_model = || Halt::GaveUp(ReasonCode::PoorModel, format!("no model fits at {}", number(level)));
        let found = fit(experiment, Some(level), None).ok_or_else(no_model)?;
        levels.add_model(experiment, request, &modelling::model(&found, experiment, level), level);
    }
    Ok(None)
}

/// Puts `schedule` in the result, and gives the reason for being done.
fn conclude(history: &mut TuningHistory, levels: &Levels, schedule: Schedule, ms: f64) -> String {
    let pairs = schedule.0.iter().zip(&levels.verified.0);
    let lowest_share = pairs.map(|(entry, verified)| entry.pid.i / verified.pid.i).fold(1.0, f64::min);
    if lowest_share < 0.99 {
        let percent = 100.0 * (1.0 - lowest_share);
        let note = format!("The gains were lowered by up to {percent:.0} %, to be robust between the levels too.");
        history.tuned.warnings.push(note);
    }
    let count = schedule.0.len();
    history.tuned.schedule = schedule;
    format!(
        "the measured step was good at each of {count} levels, and the schedule then ran between them, with an Ms of at most {}",
        significant(ms, 3)
    )
}
