//! One pulse of the output on a plant that may be unknown. It starts small, grows as far as the reaction curve shows to
//! be safe, and ends when what is still on its way will take the measurement to its goal.

use super::coast::Coast;
use super::motion::{Baseline, Motion, is_flat, remaining};
use super::{Bench, Experiment, Halt};
use crate::engine::Command;
use crate::run::ReasonCode;
use crate::signal::{Sample, finite};
use crate::text::duration;

/// The first pulse, as a share of the room that the output has.
const FIRST_SHARE: f64 = 0.1;
/// An unanswered output is held for this many samples, and this many seconds if it drives one way or both. Each time as
/// long again then adds this share of it. A motor must break away before it counts as stalled.
const PATIENCE_SAMPLES: f64 = 40.0;
const PATIENCE_S: [f64; 2] = [2.0, 1.0];
const RAMP_SHARE: f64 = 0.7;
const MAX_PATIENCES: f64 = 1000.0;
/// An answer is late if the output has grown by this factor meanwhile.
const LATE_RATIO: f64 = 1.9;
/// A change by less than this share of the way is no answer, and a sensor's count is at most the second share.
const ANSWER_SHARE: f64 = 0.002;
const MAX_COUNT_SHARE: f64 = 0.02;
/// A response that grows faster than time to this power has several lags, and is still in its apparent dead time.
const DEAD_TIME_POWER: f64 = 2.0;
/// One that grows faster than this has met little drag.
const ACCELERATING_POWER: f64 = 1.6;
/// A rise of the output is sized by what it will do within this many times the plant's lag.
const HORIZON_LAGS: f64 = 2.5;
/// It may use this share of the distance left: on a plant that is still gathering way, and on one that levels off.
const DISTANCE_SHARES: [f64; 2] = [0.8, 0.5];
/// A gain may grow with the output, so a plant that levels off gets at most this share of the room at a time.
const STAIR_SHARE: f64 = 0.25;
/// The output is not raised by less than this share of itself.
const MIN_RISE_SHARE: f64 = 0.1;
/// A plant coasts for up to this many times the apparent dead time of its reaction curve, and for up to the second
/// figure while it is still gathering way.
const COAST_RATIOS: [f64; 2] = [1.5, 3.5];
/// An inverse response also starts the wrong way, but by less than this share of the way.
const WRONG_WAY_SHARE: f64 = 0.25;
/// A plant that levels off within this share of the way from its goal is near enough.
const NEAR_SHARE: f64 = 0.15;
/// With no aim, a move of this many visible steps will do.
const PLAIN_STEPS: f64 = 20.0;
/// A rate is taken over a move of this many visible steps.
pub const CLEAR_STEPS: f64 = 8.0;
/// An answer that has doubled within this share of its time is only beginning, as when friction has just let go.
const SUDDEN_SHARE: f64 = 0.12;
/// A goal is out of reach if full output would fall short with this many times the movement that its curve has left.
/// A slow tail may hide behind a quick start, so the curve must first have lasted this many lags.
const REMAINING_RATIO: f64 = 1.5;
const TAIL_LAGS: f64 = 20.0;
/// The rest of a tuning takes about this many lags.
const LAGS_TO_FINISH: f64 = 8.0;

#[derive(Clone, Copy, Debug)]
pub struct Pulse {
    /// The change of measurement that must not be passed. It is infinite with no aim.
    pub span: f64,
    /// The share of that at which the measurement should come to rest.
    pub goal: f64,
    /// Whether the span counts in whichever direction the plant goes.
    pub is_either_way: bool,
    /// The first change of output.
    pub size: f64,
    pub growth: Growth,
    /// How long the plant goes on after a change of output, if that has been measured.
    pub lag_s: Option<f64>,
    /// That of the last pulse, on a plant that is driven both ways and so may be a position.
    pub coast: Option<Coast>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Growth {
    /// As fast as is safe.
    Fastest,
    /// In stairs, each of which is seen out. They show how the gain changes.
    Stairs,
    /// The same after a ramp from nothing, which shows where friction lets go.
    Ramp,
}

/// How a pulse went. The output is still on.
#[derive(Clone, Copy, Debug)]
pub struct Reaction {
    /// The last change of output, and the span signed as the pulse moved the plant.
    pub size: f64,
    pub span: f64,
    /// Until the answer showed, and the change of output by then.
    pub answer_s: f64,
    pub answered_size: f64,
    /// That time, if it was dead time for certain or may have been. It is not, under a ramp, or while a response gathers.
    pub dead_time_s: Option<f64>,
    pub start: Motion,
    pub end: Motion,
    pub ending: PulseEnd,
}

/// Why a pulse ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PulseEnd {
    /// It has gone as far as it should.
    Done,
    /// It levelled off under all the output that there is.
    Saturated,
    /// Under all the output, its curve is heading for this level, short of the span.
    OutOfReach(f64),
    /// The plant went the other way, and the output could not be turned.
    WrongWay,
}

impl Pulse {
    /// The first on a plant. Gains, if there are any, give its sign. One that is there already is eased off.
    pub fn first(experiment: &Experiment, base: &Baseline, span: Option<f64>, goal: f64, is_either_way: bool) -> Self {
        let status = experiment.status();
        let room = |direction| room(experiment, base, direction);
        let wanted = match status.limits.safe - base.output {
            off if is_either_way && off != 0.0 => off.signum(),
            _ => status.gains.map_or(1.0, |gains| gains.direction()) * span.unwrap_or(1.0).signum(),
        };
        let direction = if room(wanted) >= 0.02 * room(-wanted).min(f64::MAX) { wanted } else { -wanted };
        let share = if span.is_some() { FIRST_SHARE } else { 2.0 * FIRST_SHARE };
        let size = direction * finite(share * room(direction)).unwrap_or(0.01 * span.unwrap_or(100.0).abs());
        let is_either_way = is_either_way || span.is_none();
        Self {
            span: span.unwrap_or(f64::INFINITY),
            goal,
            is_either_way,
            size,
            growth: Growth::Fastest,
            lag_s: None,
            coast: None,
        }
    }

    pub fn run(self, experiment: &mut Experiment, base: &Baseline) -> Result<Reaction, Halt> {
        let visible = base.visible().max(finite(ANSWER_SHARE * self.span.abs()).unwrap_or(0.0));
        let first_row = experiment.samples.len() - 1;
        let mut run = Pulsing { experiment, base, pulse: self, size: 0.0, visible, first_row };
        run.experiment.send(Command::Expect((!self.is_either_way).then_some(self.span.signum())))?;
        let reaction = run.until_answered().and_then(|answer_s| run.until_goal(answer_s))?;
        experiment.send(Command::Expect(None))?;
        Ok(reaction)
    }
}

/// How far the output can go from the baseline's.
pub fn room(experiment: &Experiment, base: &Baseline, direction: f64) -> f64 {
    let limits = experiment.status().limits.output;
    if direction > 0.0 { limits.max - base.output } else { base.output - limits.min }
}

/// Whether `rows` have only just left the course that they were on `from`.
fn is_sudden(rows: &[Sample], from: &Motion, visible: f64) -> bool {
    let departure =
        |sample: &Sample| from.departure(&Motion { time_s: sample.time_s, level: sample.measurement, ..*from }).abs();
    let count = (SUDDEN_SHARE * rows.len() as f64) as usize + 1;
    let earlier = rows.iter().rev().skip(count).take(count).map(departure).fold(0.0, f64::max);
    rows.last().is_some_and(|last| departure(last) > visible.max(2.5 * earlier))
}

/// Behind a lag T, a ramp's apparent dead time is T·(1 − q), where its rate grows as time to the power q. `late` is the
/// last third of `rows`, and `rate_per_s` what their step has added to the rate.
fn coast_ratio(rows: &[Sample], late: &Motion, rate_per_s: f64) -> f64 {
    let Some(middle) = rows.get(rows.len() / 3..2 * rows.len() / 3).filter(|middle| middle.len() > 1) else {
        return 1.0;
    };
    let power = 2.5 * (late.rate_per_s - Motion::of(middle).rate_per_s) / rate_per_s;
    (1.0 - power).max(COAST_RATIOS[1].recip()).recip()
}

struct Pulsing<'a, 'b> {
    experiment: &'a mut Experiment<'b>,
    base: &'a Baseline,
    pulse: Pulse,
    /// The change of output in force.
    size: f64,
    visible: f64,
    first_row: usize,
}

/// One step of the output within a pulse.
#[derive(Clone, Copy)]
struct Stair {
    from: Motion,
    row: usize,
    size: f64,
    /// How far the stair before it may yet move the plant.
    pending: f64,
}

impl Pulsing<'_, '_> {
    fn room(&self) -> f64 {
        room(self.experiment, self.base, self.pulse.size)
    }

    /// Sets the change of output to this magnitude, or as near as it can go.
    fn drive(&mut self, magnitude: f64) -> Result<(), Halt> {
        let size = magnitude.min(self.room()).copysign(self.pulse.size);
        if std::mem::replace(&mut self.size, size) == size {
            return Ok(());
        }
        self.experiment.send(Command::Manual(Some(self.base.output + size)))
    }

    fn say(&mut self, verb: &str, size: f64, why: &str) {
        let output = self.experiment.output_text(self.base.output + size);
        self.experiment.begin(format!("{verb} the output to {output}, {why}"), None);
    }

    fn until_answered(&mut self) -> Result<f64, Halt> {
        let (period_s, limits) = (self.experiment.period_s(), self.experiment.status().limits);
        let patience_s = (PATIENCE_SAMPLES * period_s).max(PATIENCE_S[usize::from(limits.is_two_way())]);
        let (start, reach) = (self.base.motion, self.pulse.span.abs());
        match (self.pulse.growth, self.pulse.lag_s) {
            (Growth::Ramp, _) => self.say("Ramping", self.pulse.size, "to see where the plant starts to move"),
            (_, None) => self.say("Stepping", self.pulse.size, "gently until the plant answers"),
            _ => self.say("Stepping", self.pulse.size, "for a surer model"),
        }
        let (mut waited_s, mut shown, mut last, mut count) =
            (0.0, 0, self.experiment.samples[self.first_row].measurement, MAX_COUNT_SHARE * reach);
        while waited_s < MAX_PATIENCES * patience_s {
            let share = match waited_s / patience_s {
                share if share > 1.0 => 1.0 + RAMP_SHARE * (share - 1.0),
                // A plant that is still moving answers at once, and stairs from an output of 0 would never rise.
                share if self.pulse.growth == Growth::Ramp => share.max(period_s / patience_s),
                _ => 1.0,
            };
            self.drive(share * self.pulse.size.abs())?;
            let Sample { time_s, measurement: level, .. } = self.experiment.sample()?;
            waited_s = time_s - start.time_s;
            // A quiet sensor has yet to show its count.
            let change = (level - std::mem::replace(&mut last, level)).abs();
            count = if change > 1e-9 * level.abs() { count.min(change) } else { count };
            let visible = self.visible.max(if self.base.noise.resolution == 0.0 {
                finite(1.5 * count).unwrap_or(0.0)
            } else {
                0.0
            });
            let departure =
                start.departure(&Motion { time_s, level, ..start }).abs() - 2.0 * self.base.rate_sigma_per_s * waited_s;
            shown = if departure > visible { shown + 1 } else { 0 };
            if shown >= 3 || departure > (4.0 * visible).max(0.05 * reach) {
                self.visible = visible;
                return Ok(waited_s.max(2.0 * period_s));
            }
        }
        let why = format!(
            "the measurement did not answer the output in {}; check the actuator and the sensor",
            duration(waited_s)
        );
        Err(Halt::GaveUp(ReasonCode::PoorModel, why))
    }

    fn until_goal(mut self, answer_s: f64) -> Result<Reaction, Halt> {
        let (start, reach, answered_size) = (self.base.motion, self.pulse.span.abs(), self.size);
        let is_step = answered_size.abs() <= self.pulse.size.abs() && self.pulse.growth != Growth::Ramp;
        let is_abrupt = is_sudden(&self.experiment.samples[self.first_row..], &start, self.visible);
        let dead_time_s = (is_step && (is_abrupt || self.pulse.lag_s.is_some())).then_some(answer_s);
        let mut lag_s = self.pulse.lag_s.unwrap_or(answer_s).max(dead_time_s.unwrap_or(0.0));
        // Until the lag is measured, all the wait may have been dead time, and the answer that to the first size alone.
        let first_size = if self.pulse.lag_s.is_none() { self.pulse.size } else { self.size };
        let mut stair = Stair { from: start, row: self.first_row, size: first_size, pending: f64::INFINITY };
        let wait_lags = if self.pulse.growth == Growth::Fastest { 1.0 } else { HORIZON_LAGS };
        let (mut coast_s, mut look_s, mut has_turned, mut gathering_s) = (lag_s, wait_lags * lag_s, false, 0.0f64);
        loop {
            let now =
                Motion::latest(&self.experiment.samples[self.first_row..], CLEAR_STEPS * self.visible, lag_s / 2.0);
            let toward = if self.pulse.is_either_way { start.departure(&now) } else { self.pulse.span }.signum();
            let moved = toward * (now.level - start.level);
            let as_measured = self.pulse.coast.map(|coast| coast.at_most(toward * now.rate_per_s));
            let coming = moved + as_measured.into_iter().fold(toward * now.rate_per_s * coast_s, f64::max);
            let whole = finite(reach).unwrap_or(moved.abs() / self.pulse.goal);
            let span = |toward: f64| toward * whole;
            let size = self.size;
            let reaction = |span, ending| {
                Ok(Reaction { size, span, answer_s, answered_size, dead_time_s, start, end: now, ending })
            };
            // A late answer may be that of a dead zone, or of a dead time with much on its way. A rest tells which.
            let is_late = self.pulse.lag_s.is_none()
                && answered_size / first_size > LATE_RATIO
                && toward * start.departure(&now) > 0.0
                && reach.is_finite()
                && now.time_s - start.time_s > 1.15 * answer_s;
            let most_coming = coming.max(moved).max(moved + toward * now.rate_per_s * gathering_s);
            if is_late || most_coming >= self.pulse.goal * reach {
                return reaction(span(toward), PulseEnd::Done);
            }
            // A plant that is still warm may be cooling too slowly for its baseline to have shown it.
            let hidden = (self.base.hidden_rate_per_s * (now.time_s - start.time_s)).min(WRONG_WAY_SHARE * reach);
            let wrong_way = (-toward * start.departure(&now) - hidden) / reach;
            let may_turn = !has_turned && self.pulse.lag_s.is_none();
            let can_turn = room(self.experiment, self.base, -size) > 0.0;
            // What is on its way cannot be taken back. An inverse response dips again at a raise, but had turned before it.
            let was_raised_backwards =
                stair.row > self.first_row && toward * (stair.from.rate_per_s - start.rate_per_s) < 0.0;
            let wrong_coast_s = if was_raised_backwards && !can_turn { coast_s } else { 0.0 };
            let wrong_coming = -toward * (now.rate_per_s - start.rate_per_s) * wrong_coast_s / reach;
            if may_turn && wrong_way > 0.0 && wrong_way + wrong_coming.max(0.0) > WRONG_WAY_SHARE {
                if !can_turn {
                    return reaction(span(-toward), PulseEnd::WrongWay);
                }
                (self.pulse.size, has_turned) = (-size, true);
                self.say("Turning", -size, "since the plant went the other way");
                self.drive(size.abs())?;
                (stair, look_s) = (
                    Stair {
                        from: now,
                        row: self.experiment.samples.len() - 1,
                        size: 2.0 * size,
                        pending: f64::INFINITY,
                    },
                    wait_lags * lag_s,
                );
            } else if wrong_way > 1.0 + WRONG_WAY_SHARE {
                return reaction(span(toward), PulseEnd::WrongWay);
            }
            let (rows, lasted_s) = (&self.experiment.samples[stair.row..], now.time_s - stair.from.time_s);
            // A larger step shows sooner, and so bounds the lag more closely.
            if self.pulse.lag_s.is_none()
                && dead_time_s.is_none()
                && lasted_s < lag_s
                && toward * stair.from.departure(&now) > stair.pending
            {
                (lag_s, coast_s, look_s) = (lasted_s, lasted_s, lasted_s);
            }
            if lasted_s >= look_s {
                let (late, is_level) =
                    (Motion::of(&rows[(2 * rows.len() / 3).min(rows.len() - 2)..]), is_flat(rows, self.visible));
                // A plant that has levelled off has left its earlier course for good.
                let course = if is_level && stair.row > self.first_row {
                    Motion { rate_per_s: 0.0, ..stair.from }
                } else {
                    stair.from
                };
                let (rise, rate_per_s) = (course.departure(&late), late.rate_per_s - course.rate_per_s);
                // The response so far goes as time to this power: 0 once level, 1 on a ramp, and more before that.
                let power =
                    if rise.abs() > self.visible / 2.0 { (lasted_s * rate_per_s / rise).clamp(0.0, 8.0) } else { 2.0 };
                if self.pulse.lag_s.is_none() && rise.abs() > self.visible {
                    let apparent_s = lasted_s * (1.0 - power.recip());
                    coast_s = coast_s.max(COAST_RATIOS[0] * apparent_s);
                    gathering_s = apparent_s.max(0.0) * coast_ratio(rows, &late, rate_per_s);
                }
                let is_first = self.pulse.lag_s.is_none() && stair.row == self.first_row;
                // A move the wrong way is no answer yet: the plant may have been drifting, or answer inversely at first.
                let is_unseen = toward * rise < self.visible / 2.0 && !(is_level && rise.abs() > self.visible);
                let is_unanswered = is_first && (is_unseen || power > DEAD_TIME_POWER && !is_abrupt);
                if is_unanswered {
                    (lag_s, coast_s) = (lasted_s, coast_s.max(lasted_s));
                }
                let is_held_back = is_first && answered_size / first_size > LATE_RATIO && reach.is_finite()
                    || is_unanswered && lasted_s < 4.0 * answer_s
                    || is_first && is_sudden(rows, &stair.from, self.visible);
                // What earlier stairs still add is put down to this one, unless the plant only goes on at their pace.
                let rise = if self.pulse.growth == Growth::Fastest {
                    rise
                } else {
                    rise.abs().max((late.level - stair.from.level).abs())
                };
                let ahead = HORIZON_LAGS * lag_s / lasted_s;
                let pending =
                    rise.abs().max(self.visible) * ahead.powf(if ahead > 1.0 { power } else { power.min(1.0) });
                // Earlier stairs may be fading as this one gathers, and hide it. It does no less than they have, for its size.
                let horizon_share = (HORIZON_LAGS * lag_s / (now.time_s - start.time_s)).min(1.0);
                let pending = pending.max((toward * start.departure(&now) * horizon_share * stair.size / size).abs());
                let is_backwards = may_turn && wrong_way * reach > self.visible;
                let left = if is_backwards { (WRONG_WAY_SHARE - wrong_way) * reach } else { reach - coming.max(moved) };
                let more = self.safe_rise(left * stair.size.abs() / pending, power);
                let is_full = size.abs() >= self.room();
                let is_seen_out = is_full && !self.pulse.is_either_way && lasted_s > TAIL_LAGS * lag_s;
                if let Some(more) = remaining(rows, self.visible).filter(|_| is_seen_out && moved > self.visible)
                    && moved + REMAINING_RATIO * more.abs() < reach
                {
                    return reaction(span(toward), PulseEnd::OutOfReach(now.level + more));
                }
                let is_plain = reach.is_infinite() && moved > PLAIN_STEPS * self.visible;
                if is_level && (is_full || moved >= (self.pulse.goal - NEAR_SHARE) * reach)
                    || is_plain && (is_level || lasted_s > 20.0 * lag_s)
                {
                    return match moved < -self.visible {
                        true => reaction(span(-toward), if can_turn { PulseEnd::Done } else { PulseEnd::WrongWay }),
                        false => reaction(span(toward), if is_full { PulseEnd::Saturated } else { PulseEnd::Done }),
                    };
                }
                let more = match reach.is_finite() {
                    _ if is_held_back => 0.0,
                    // One that has stopped short always gets some more.
                    true => more.max(MIN_RISE_SHARE * size.abs() * f64::from(is_level)),
                    false => size.abs() * f64::from(is_level),
                };
                look_s = 1.1 * lasted_s;
                if !is_full && more >= (MIN_RISE_SHARE * size.abs()).min(self.room() - size.abs()) {
                    self.drive(size.abs() + more)?;
                    self.say("Raising", self.size, "which the answer so far shows to be safe");
                    (stair, look_s) = (
                        Stair { from: late, row: self.experiment.samples.len() - 1, size: self.size - size, pending },
                        wait_lags * lag_s,
                    );
                } else if toward * late.rate_per_s > 0.0 && reach.is_finite() {
                    self.experiment.expect((reach - moved) / late.rate_per_s.abs() + LAGS_TO_FINISH * lag_s);
                }
            }
            self.experiment.sample()?;
        }
    }

    /// How much of the `most` output that the distance left allows is to be added, on a response that goes as time to `power`.
    fn safe_rise(&self, most: f64, power: f64) -> f64 {
        let is_levelling = power < 0.7 || self.pulse.growth != Growth::Fastest;
        let mut more = DISTANCE_SHARES[usize::from(is_levelling)] * most;
        // An output that drives both ways may be moving a mass, which has yet to show most of its answer. So it at most
        // doubles, and until a coast has been seen, not while the plant still accelerates freely.
        if self.experiment.status().limits.is_two_way() {
            let is_accelerating = self.pulse.lag_s.is_none() && power > ACCELERATING_POWER;
            more = if is_accelerating { 0.0 } else { more.min(self.size.abs()) };
        }
        match self.pulse.growth {
            Growth::Fastest if !is_levelling => more,
            Growth::Fastest => more.min(STAIR_SHARE * self.room()),
            _ => more.min(STAIR_SHARE * self.room()).min(self.size.abs()),
        }
    }
}
