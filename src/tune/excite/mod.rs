//! Moves a plant about, inside its limits, until a model of it is good enough.

mod pulses;

use super::pulse::{self, Baseline, is_flat};
use super::{Abort, Lab, ReasonCode};
use crate::bench::Bench;
use crate::control::Gains;
use crate::engine::{Command, Status};
use crate::identify::{Family, Fit};
use crate::sample::finite;
use crate::text::significant;

const MAX_PULSES: usize = 6;
/// A plant that goes on climbing for this many, with the output off, is drifting.
const MAX_BASELINES: usize = 60;
/// A fit is tried each time the data has grown by this factor.
const LOOK_RATIO: f64 = 1.3;

pub type Enough<'a> = &'a dyn Fn(&Fit, &Lab) -> bool;

pub type Fitter = fn(&Lab) -> Option<Fit>;

/// A model, and the step that the loop is wanted for.
pub struct Excited {
    pub fit: Fit,
    pub from: f64,
    pub to: f64,
}

/// Where the test should head: the setpoint given, a running device's own, or well short of a trip limit.
pub fn aim(status: &Status, given: Option<f64>) -> Option<f64> {
    let level = status.last?.sample.measurement;
    let own =
        status.setpoint.filter(|&setpoint| !status.traits.manual && setpoint > status.traits.setpoint_range.0.max(0.0));
    given.or(own).or(status.limits.trip_above.or(status.limits.trip_below).map(|limit| level + 0.5 * (limit - level)))
}

/// What the test will do, for the question before it.
pub fn plan(status: &Status, aim: Option<f64>) -> String {
    let towards = aim.map_or(String::new(), |aim| {
        format!(
            " part of the way to {}",
            format!("{} {}", significant(aim, 4), status.traits.units.measurement).trim_end()
        )
    });
    let is_running = status.last.is_some_and(|last| (last.sample.output - status.limits.safe).abs() > 0.0);
    match status.traits.manual {
        true if is_running => format!(
            "OPEN THE LOOP, so whatever needs feedback to stay up will fall. Then pulse the output, to move the measurement{towards}."
        ),
        true => format!("Measure the noise, then pulse the output, gently at first, to move the measurement{towards}."),
        false => format!("Measure the noise, then step the device's own loop{towards}, raising P if it barely moves."),
    }
}

/// A test for `identify`: it goes on until the gain and the time scale are known to a few percent.
pub fn step_test(lab: &mut Lab, setpoint: Option<f64>) -> Result<(), Abort> {
    let enough = |fit: &Fit, lab: &Lab| {
        let (transfer, lasted_s) = (&fit.model.transfer, lab.elapsed_s());
        let scale_s = transfer.time_scale_s();
        // A lag looks like an integrator until it has had time to level off.
        let scales = if transfer.is_integrating() { 30.0 } else { 3.0 };
        let doubt = fit.sigma(|model| model.transfer.gain()) / transfer.gain().abs();
        doubt < 0.01 && fit.sigma(|model| model.transfer.time_scale_s()) < 0.03 * scale_s && lasted_s > scales * scale_s
    };
    let aim = aim(&lab.status(), setpoint);
    excite(lab, aim, |lab| lab.fit(Family::Auto), &enough).map(|_| ())
}

/// Arms, and excites the plant until its model is `enough` or more tries would not help.
pub fn excite(lab: &mut Lab, aim: Option<f64>, fitter: Fitter, enough: Enough) -> Result<Excited, Abort> {
    let status = lab.status();
    let level = status.last.map_or(0.0, |last| last.sample.measurement);
    lab.pin_limits(aim)?;
    aim.map_or(Ok(()), |aim| lab.send(Command::Setpoint(aim)))?;
    let commands = match status.traits.manual {
        true => [Command::Manual(None), Command::Arm],
        false if aim.is_none() => {
            return Err(Abort::Stop(
                ReasonCode::PoorModel,
                "this device has no manual mode, so the test needs --setpoint".into(),
            ));
        }
        false => [Command::Arm, Command::Setpoint(status.traits.setpoint(level))],
    };
    commands.into_iter().try_for_each(|command| lab.send(command))?;
    lab.begin("Measuring the noise", None);
    while !lab.status().in_step {
        lab.sample()?;
    }
    let base = if status.traits.manual { calm_baseline(lab)? } else { Baseline::measure(lab)? };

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
    let mut looker = Looker { fitter, enough, next_look: 0, fit: None };
    let moved = if status.traits.manual {
        let push = pulse::push(lab, &base, span, near)?;
        pulses::open_loop(lab, &base, push, &mut looker).map(|()| push.span)?
    } else {
        let span = span.unwrap_or(1.0) * if near { -status.driven_side() } else { 1.0 };
        closed_loop(lab, &base, span, &mut looker).map(|()| span)?
    };
    let none = || Abort::Stop(ReasonCode::PoorModel, "no model fits the measurement; check the sensor".into());
    let fit = looker.fit.or_else(|| fitter(lab)).ok_or_else(none)?;
    let from = if near { aim.unwrap_or(base.level) + moved } else { base.level };
    Ok(Excited { fit, from, to: aim.unwrap_or(crate::text::round_to(base.level + moved, 3)) })
}

/// The test rests at the output that it finds, unless that is flat out or still driving the measurement on.
fn calm_baseline(lab: &mut Lab) -> Result<Baseline, Abort> {
    let (limits, side) = (lab.status().limits, lab.status().driven_side());
    let found = lab.catch_up()?.output;
    let held = (!limits.is_flat_out(found)).then(|| Baseline::measure(lab)).transpose()?;
    if let Some(base) = held.filter(|base| found == limits.safe || base.trend_per_s * side <= 0.0) {
        return Ok(base);
    }
    lab.send(Command::Manual(Some(limits.safe)))?;
    lab.begin("Letting the plant come to rest", None);
    for _ in 0..MAX_BASELINES {
        let base = Baseline::measure(lab)?;
        if base.trend_per_s * side <= 0.0 {
            return Ok(base);
        }
    }
    Baseline::measure(lab)
}

/// Fits now and then.
struct Looker<'a> {
    fitter: Fitter,
    enough: Enough<'a>,
    next_look: usize,
    /// Once it is enough.
    fit: Option<Fit>,
}

impl Looker<'_> {
    fn is_satisfied(&mut self, lab: &Lab) -> bool {
        if lab.samples.len() >= self.next_look {
            self.next_look = (LOOK_RATIO * lab.samples.len() as f64) as usize;
            self.fit = (self.fitter)(lab).filter(|fit| (self.enough)(fit, lab));
        }
        self.fit.is_some()
    }
}

/// Steps the device's own loop up and down.
fn closed_loop(lab: &mut Lab, base: &Baseline, span: f64, looker: &mut Looker) -> Result<(), Abort> {
    let (status, period_s) = (lab.status(), lab.period_s());
    let mut longest_s = f64::INFINITY;
    for (count, share) in [0.7, 0.3].into_iter().cycle().take(2 * MAX_PULSES).enumerate() {
        let setpoint = status.traits.setpoint(base.level + share * span);
        lab.send(Command::Setpoint(setpoint))?;
        lab.begin(format!("Stepping the device's own loop to {}", significant(setpoint, 4)), finite(3.0 * longest_s));
        let (start, from) = (lab.catch_up()?, lab.samples.len());
        let (mut moved, mut answer_s, mut next_look) = (0.0f64, None, 30);
        let lasted_s = loop {
            let sample = lab.sample()?;
            let (lasted_s, rows) = (sample.time_s - start.time_s, lab.samples.len() - from);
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
            if count > 0 && answer_s.is_some_and(|answer_s| lasted_s > 3.0 * answer_s) && looker.is_satisfied(lab) {
                return Ok(());
            }
            if arrived
                || is_plain
                || is_silent
                || lasted_s > 2.0 * longest_s
                || is_flat(&lab.samples[from..], base.visible())
            {
                break lasted_s;
            }
        };
        longest_s = if count == 0 { lasted_s } else { longest_s.max(lasted_s) };
        let (status, weak) = (lab.status(), moved < (20.0 * base.visible()).min(0.2 * span.abs()));
        let is_railed = status.last.is_some_and(|last| last.sample.output >= status.limits.output.max);
        if let Some(pid) =
            status.gains.and_then(|gains| gains.pid()).filter(|_| weak && !is_railed && status.traits.takes_gains)
        {
            let most = status.rig().law.max_gains[0];
            lab.send(Command::Gains(Gains::Pid(pid.with_pid((2.5 * pid.p).clamp(-most, most), pid.i, pid.d)), None))?;
        }
    }
    Ok(())
}
