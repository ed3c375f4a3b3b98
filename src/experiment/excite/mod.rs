//! Moves a plant about, inside its limits, until a model of it is good enough.

mod online_fit;
mod pulses;

use super::Experiment;
use super::bench::Halt;
use super::pulse::{self, Baseline, is_flat};
use crate::control::Gains;
use crate::engine::{Command, Status};
use crate::experiment::Bench;
use crate::identify::{Family, Fit};
use crate::run::ReasonCode;
use crate::signal::finite;
use crate::text::significant;
use online_fit::{Enough, Fitter, OnlineFit};
use pulses::MAX_PULSES;

/// A plant that goes on climbing for this many, with the output off, is drifting.
const MAX_BASELINES: usize = 60;

/// A model, and the step that the loop is wanted for.
pub struct Excited {
    pub fit: Fit,
    pub from: f64,
    pub to: f64,
}

/// Where the test should head: the setpoint given, a running device's own, or well short of a trip limit.
pub fn aim(status: &Status, given: Option<f64>) -> Option<f64> {
    let level = status.last?.sample.measurement;
    let own = status
        .setpoint
        .filter(|&setpoint| !status.capabilities.manual && setpoint > status.capabilities.setpoint_range.0.max(0.0));
    given.or(own).or(status.limits.trip_above.or(status.limits.trip_below).map(|limit| level + 0.5 * (limit - level)))
}

/// What the test will do, for the question before it.
pub fn plan(status: &Status, aim: Option<f64>) -> String {
    let towards = aim.map_or(String::new(), |aim| {
        format!(
            " part of the way to {}",
            format!("{} {}", significant(aim, 4), status.capabilities.units.measurement).trim_end()
        )
    });
    let is_running = status.last.is_some_and(|last| (last.sample.output - status.limits.safe).abs() > 0.0);
    match status.capabilities.manual {
        true if is_running => format!(
            "OPEN THE LOOP, so whatever needs feedback to stay up will fall. Then pulse the output, to move the measurement{towards}."
        ),
        true => format!("Measure the noise, then pulse the output, gently at first, to move the measurement{towards}."),
        false => format!("Measure the noise, then step the device's own loop{towards}, raising P if it barely moves."),
    }
}

/// A test for `identify`: it goes on until the gain and the time scale are known to a few percent.
pub fn step_test(experiment: &mut Experiment, setpoint: Option<f64>) -> Result<(), Halt> {
    let enough = |fit: &Fit, experiment: &Experiment| {
        let (transfer, lasted_s) = (&fit.plant.transfer(), experiment.elapsed_s());
        let scale_s = transfer.time_scale_s();
        // A lag looks like an integrator until it has had time to level off.
        let scales = if transfer.is_integrating() { 30.0 } else { 3.0 };
        let uncertainty = fit.sigma(|model| model.gain()) / transfer.gain().abs();
        uncertainty < 0.01 && fit.sigma(|model| model.time_scale_s()) < 0.03 * scale_s && lasted_s > scales * scale_s
    };
    let aim = aim(&experiment.status(), setpoint);
    excite(experiment, aim, |experiment| experiment.fit(Family::Auto), &enough).map(|_| ())
}

/// Arms, and excites the plant until its model is `enough` or more tries would not help.
pub fn excite(experiment: &mut Experiment, aim: Option<f64>, fitter: Fitter, enough: Enough) -> Result<Excited, Halt> {
    let status = experiment.status();
    let level = status.last.map_or(0.0, |last| last.sample.measurement);
    experiment.fix_limits(aim)?;
    aim.map_or(Ok(()), |aim| experiment.send(Command::Setpoint(aim)))?;
    let commands = match status.capabilities.manual {
        true => [Command::Manual(None), Command::Arm],
        false if aim.is_none() => {
            return Err(Halt::GaveUp(
                ReasonCode::PoorModel,
                "this device has no manual mode, so the test needs --setpoint".into(),
            ));
        }
        false => [Command::Arm, Command::Setpoint(status.capabilities.setpoint(level))],
    };
    commands.into_iter().try_for_each(|command| experiment.send(command))?;
    experiment.begin("Measuring the noise", None);
    while !experiment.status().is_in_sync {
        experiment.sample()?;
    }
    let base = if status.capabilities.manual { calm_baseline(experiment)? } else { Baseline::measure(experiment)? };

    // A plant that is already at its aim is moved away from it by a little.
    let least = aim.map(|aim| (15.0 * base.visible()).min(0.2 * aim.abs()).max(0.05 * aim.abs()));
    let span = aim.map(|aim| aim - base.level);
    // Firmware that runs its PID only inside a band has to be tested from well outside it.
    let band = aim.zip(finite(status.rig().law.linear_range)).map(|(aim, range)| (5.5 * range).min(0.3 * aim.abs()));
    let within = |bound: Option<f64>| span.zip(bound).is_some_and(|(span, bound)| span.abs() < bound);
    let is_close = within(least) || within(band.map(|band| band.min(0.2 * base.level.abs())));
    let near = is_close && base.output != status.limits.safe;
    let span =
        if near { least.map(|least| (2.0 * least).max(band.unwrap_or(0.0))) } else { span.filter(|&span| span != 0.0) };
    let mut online_fit = OnlineFit { fitter, enough, next_look: 0, fit: None };
    let moved = if status.capabilities.manual {
        let push = pulse::push(experiment, &base, span, near)?;
        pulses::open_loop(experiment, &base, push, &mut online_fit).map(|()| push.span)?
    } else {
        let span = span.unwrap_or(1.0) * if near { -status.driven_side() } else { 1.0 };
        closed_loop(experiment, &base, span, &mut online_fit).map(|()| span)?
    };
    let none = || Halt::GaveUp(ReasonCode::PoorModel, "no model fits the measurement; check the sensor".into());
    let fit = online_fit.fit.or_else(|| fitter(experiment)).ok_or_else(none)?;
    let from = if near { aim.unwrap_or(base.level) + moved } else { base.level };
    Ok(Excited { fit, from, to: aim.unwrap_or(crate::text::round_to(base.level + moved, 3)) })
}

/// The test rests at the output that it finds, unless that is flat out or still driving the measurement on.
fn calm_baseline(experiment: &mut Experiment) -> Result<Baseline, Halt> {
    let (limits, side) = (experiment.status().limits, experiment.status().driven_side());
    let found = experiment.catch_up()?.output;
    let held = (!limits.is_flat_out(found)).then(|| Baseline::measure(experiment)).transpose()?;
    if let Some(base) = held.filter(|base| found == limits.safe || base.trend_per_s * side <= 0.0) {
        return Ok(base);
    }
    experiment.send(Command::Manual(Some(limits.safe)))?;
    experiment.begin("Letting the plant come to rest", None);
    for _ in 0..MAX_BASELINES {
        let base = Baseline::measure(experiment)?;
        if base.trend_per_s * side <= 0.0 {
            return Ok(base);
        }
    }
    Baseline::measure(experiment)
}

/// Steps the device's own loop up and down.
fn closed_loop(
    experiment: &mut Experiment,
    base: &Baseline,
    span: f64,
    online_fit: &mut OnlineFit,
) -> Result<(), Halt> {
    let (status, period_s) = (experiment.status(), experiment.period_s());
    let mut longest_s = f64::INFINITY;
    for (count, share) in [0.7, 0.3].into_iter().cycle().take(2 * MAX_PULSES).enumerate() {
        let setpoint = status.capabilities.setpoint(base.level + share * span);
        experiment.send(Command::Setpoint(setpoint))?;
        experiment
            .begin(format!("Stepping the device's own loop to {}", significant(setpoint, 4)), finite(3.0 * longest_s));
        let (start, from) = (experiment.catch_up()?, experiment.samples.len());
        let (mut moved, mut answer_s, mut next_look) = (0.0f64, None, 30);
        let lasted_s = loop {
            let sample = experiment.sample()?;
            let (lasted_s, rows) = (sample.time_s - start.time_s, experiment.samples.len() - from);
            moved = moved.max((sample.measurement - start.measurement).abs());
            answer_s =
                answer_s.or((moved > base.visible().max(0.002 * span.abs())).then_some(lasted_s.max(2.0 * period_s)));
            if rows < next_look {
                continue;
            }
            next_look = rows + rows / 8;
            let arrived = (sample.measurement - setpoint) * (start.measurement - setpoint) <= 0.0;
            let is_plain = moved > 40.0 * base.visible() && answer_s.is_some_and(|answer_s| lasted_s > 25.0 * answer_s);
            let is_silent = answer_s.is_none() && lasted_s > (100.0 * period_s).max(10.0);
            if count > 0
                && answer_s.is_some_and(|answer_s| lasted_s > 3.0 * answer_s)
                && online_fit.is_satisfied(experiment)
            {
                return Ok(());
            }
            if arrived
                || is_plain
                || is_silent
                || lasted_s > 2.0 * longest_s
                || is_flat(&experiment.samples[from..], base.visible())
            {
                break lasted_s;
            }
        };
        longest_s = if count == 0 { lasted_s } else { longest_s.max(lasted_s) };
        let (status, weak) = (experiment.status(), moved < (20.0 * base.visible()).min(0.2 * span.abs()));
        let is_railed = status.last.is_some_and(|last| last.sample.output >= status.limits.output.max);
        if let Some(pid) =
            status.gains.and_then(|gains| gains.pid()).filter(|_| weak && !is_railed && status.capabilities.takes_gains)
        {
            let most = status.rig().law.max_gains[0];
            experiment
                .send(Command::Gains(Gains::Pid(pid.with_pid((2.5 * pid.p).clamp(-most, most), pid.i, pid.d)), None))?;
        }
    }
    Ok(())
}
