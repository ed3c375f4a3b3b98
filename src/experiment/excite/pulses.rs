//! The test in open loop: pulses towards the aim, each followed by a rest that shows how the plant coasts.
//! Models are fitted only at rest, since nobody watches the level during a fit.

use crate::analysis::noise;
use crate::engine::Command;
use crate::experiment::coast::{Coast, Coasting};
use crate::experiment::motion::{Baseline, Motion};
use crate::experiment::pulse::{CLEAR_STEPS, Growth, Pulse, PulseEnd, Reaction, room};
use crate::experiment::{Bench, Experiment, Halt};
use crate::run::ReasonCode;
use crate::signal::{Sample, finite};
use crate::text::{number, round_level};

const MAX_PULSES: usize = 7;
/// Pulses aim at this share of the way, and no gains are tried before one has reached the second.
pub const GOAL: f64 = 0.91;
const FAR_ENOUGH: f64 = 0.55;
/// A quick plant gains no time by going so near, and coasts farther at speed.
const QUICK_GOAL: f64 = 0.8;
/// A plant has answered the end of a pulse once it has lost this share of the way that its speed would have taken it.
const SLOWED_SHARE: f64 = 0.35;
/// That is believed at once, unless it is under this share of the lag that was known before.
const SURE_SHARE: f64 = 0.3;
/// A rest lasts this many lags: on a slow plant, and on a quick one.
const REST_LAGS: [f64; 2] = [1.7, 4.0];
/// A plant that could go the whole way in this time is quick: pulses cost little, and it may have friction.
const QUICK_S: f64 = 5.0;
/// One that takes over this many lags is slow beside them, like most heaters, and one pulse shows all of its range.
const SLOW_LAGS: f64 = 3.0;

/// A plant that is still under way is waited for, for up to this many times as long as its pulse took.
const MAX_COAST_PULSES: f64 = 10.0;

/// What the first pulse showed the plant to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum PlantSpeed {
    Quick,
    /// Its dead time and small lags are a large part of its response.
    Delayed,
    Slow,
}

impl PlantSpeed {
    fn least_pulses(self) -> usize {
        match self {
            Self::Quick => 3,
            Self::Delayed => 2,
            Self::Slow => 1,
        }
    }
}

struct PulseTest<'a, 'b> {
    experiment: &'a mut Experiment<'b>,
    base: Baseline,
    span: f64,
    lag_s: f64,
    /// What the newest step showed of the dead time. The lag is no less.
    dead_time_s: f64,
    pace: PlantSpeed,
    is_two_way: bool,
    coast: Option<Coast>,
}

/// Pulses from `base` until the test is `finished`, or more would not help. Gives the span as the plant went.
pub(super) fn open_loop(
    experiment: &mut Experiment,
    base: Baseline,
    first: Pulse,
    finished: &mut dyn FnMut(&Experiment) -> bool,
) -> Result<f64, Halt> {
    let first_row = experiment.samples.len();
    let first = first.run(experiment, &base)?;
    let first_s = first.end.time_s - base.motion.time_s;
    let mut test = PulseTest {
        is_two_way: experiment.status().limits.is_two_way(),
        experiment,
        base,
        span: first.span,
        lag_s: first.answer_s,
        dead_time_s: 0.0,
        pace: PlantSpeed::Slow,
        coast: None,
    };
    let mut last = first;
    for count in 1.. {
        test.rest(&last)?;
        if let Some(why) = test.shortfall(&last, count) {
            return Err(Halt::GaveUp(ReasonCode::Saturated, why));
        }
        let rows = &test.experiment.samples[first_row..];
        let farthest = rows.iter().map(|sample| test.way(sample.measurement)).fold(0.0, f64::max);
        let is_saturated = last.ending == PulseEnd::Saturated;
        let has_seen_enough = count >= test.pace.least_pulses() && (farthest >= FAR_ENOUGH || is_saturated);
        let is_futile = is_saturated && farthest < FAR_ENOUGH && count > test.pace.least_pulses();
        if count == MAX_PULSES || is_futile || has_seen_enough && finished(test.experiment) {
            break;
        }
        let growth = match test.pace {
            PlantSpeed::Quick if count % 2 == 1 => Growth::Ramp,
            PlantSpeed::Delayed if count == 1 => Growth::Stairs,
            PlantSpeed::Quick => Growth::Stairs,
            _ => Growth::Fastest,
        };
        let size = match growth {
            Growth::Fastest => last.size,
            Growth::Stairs if test.pace == PlantSpeed::Quick => {
                first.answered_size.abs().midpoint(last.size.abs()).copysign(last.size)
            }
            _ => first.answered_size.copysign(last.size),
        };
        let goal = if test.pace == PlantSpeed::Quick { QUICK_GOAL } else { GOAL };
        for waits in 1.. {
            test.go_back(size, growth, 2.0 * first_s)?;
            if test.way(test.now().level) < goal {
                break;
            }
            // There is no room for a pulse, but the way back is data too.
            if waits == MAX_PULSES || finished(test.experiment) {
                return Ok(test.span);
            }
        }
        last = test.pulse(1.0, goal, size, growth)?;
    }
    Ok(test.span)
}

impl PulseTest<'_, '_> {
    /// Why no more pulses should follow the `count`th, if it showed that none will reach the aim.
    fn shortfall(&self, pulse: &Reaction, count: usize) -> Option<String> {
        match pulse.ending {
            PulseEnd::OutOfReach(level) => Some(format!(
                "the setpoint is out of reach: full output is taking the measurement to about {}. Check that the sensor \
                 is attached and the actuator has its power, or ask for less",
                number(round_level(level, self.span, 2))
            )),
            // A later pulse starts on a plant in motion, which may only be swinging or coasting.
            PulseEnd::WrongWay if count == 1 || self.pace == PlantSpeed::Slow && self.way(pulse.end.level) < -FAR_ENOUGH => Some(
                "the output moves the measurement away from the setpoint. Check that the sensor is attached and not \
                 reversed, or choose a setpoint on the other side"
                    .into(),
            ),
            _ => None,
        }
    }

    /// `level` as a share of the way to the aim.
    fn way(&self, level: f64) -> f64 {
        (level - self.base.motion.level) / self.span
    }

    fn now(&self) -> Motion {
        Motion::latest(&self.experiment.samples, CLEAR_STEPS * self.base.visible(), self.lag_s / 2.0)
    }

    /// A pulse that rests at `goal` and never passes `bound`, both as shares of the way.
    fn pulse(&mut self, bound: f64, goal: f64, size: f64, growth: Growth) -> Result<Reaction, Halt> {
        self.experiment.catch_up()?;
        let motion = self.now();
        let way = self.way(motion.level);
        let (span, goal) = ((bound - way) * self.span, (goal - way) / (bound - way));
        let pulse =
            Pulse { span, goal, is_either_way: false, size, growth, lag_s: Some(self.lag_s), coast: self.coast };
        pulse.run(self.experiment, &Baseline { motion, rate_sigma_per_s: 0.0, ..self.base })
    }

    /// Ends a pulse, and measures how long the plant goes on.
    fn rest(&mut self, pulse: &Reaction) -> Result<(), Halt> {
        self.experiment.send(Command::Manual(Some(self.base.output)))?;
        let output = self.experiment.output_text(self.base.output);
        self.experiment.begin(format!("Resting at {output}, to see how far the plant coasts"), None);
        let values: Vec<f64> = self.experiment.samples.iter().map(|sample| sample.measurement).collect();
        self.base.noise = noise::estimate(&values);
        let driven_s = pulse.end.time_s - pulse.start.time_s;
        let mut coasting =
            Coasting::new(pulse.start, pulse.end, pulse.span, pulse.answer_s.min(self.lag_s), self.impulse_s(pulse));
        let (lag_s, fastest_per_s) = self.coast(pulse, &mut coasting)?;
        self.dead_time_s = pulse.dead_time_s.unwrap_or(self.dead_time_s);
        self.lag_s = lag_s.max(self.dead_time_s);
        self.pace = match self.span.abs() / fastest_per_s {
            _ if self.pace == PlantSpeed::Quick => PlantSpeed::Quick,
            travel_s if travel_s < QUICK_S => PlantSpeed::Quick,
            travel_s if travel_s < SLOW_LAGS * self.lag_s => PlantSpeed::Delayed,
            _ => self.pace,
        };
        let until_s = pulse.end.time_s + REST_LAGS[usize::from(self.pace == PlantSpeed::Quick)] * self.lag_s;
        let latest_s = until_s + MAX_COAST_PULSES * driven_s;
        loop {
            let time_s = self.coasting_sample(pulse, &mut coasting)?.time_s;
            let is_moving = self.is_two_way && time_s < latest_s && coasting.is_under_way(&self.now());
            if time_s >= until_s && !is_moving && !coasting.is_braking() {
                break;
            }
        }
        self.coast = coasting.measured().filter(|_| self.is_two_way).or(self.coast);
        Ok(())
    }

    /// The pulse's area, over its last size.
    fn impulse_s(&self, pulse: &Reaction) -> f64 {
        let driven = self.experiment.samples.iter().rev().take_while(|sample| sample.time_s > pulse.start.time_s);
        let sum: f64 = driven.filter_map(|sample| finite(sample.output - self.base.output)).sum();
        sum * self.experiment.period_s() / pulse.size
    }

    /// The next sample after a pulse. An output that drives both ways brakes the plant where that is due.
    fn coasting_sample(&mut self, pulse: &Reaction, coasting: &mut Coasting) -> Result<Sample, Halt> {
        let sample = self.experiment.sample()?;
        if self.is_two_way {
            let was_braking = coasting.is_braking();
            coasting.watch(&self.now());
            if coasting.is_braking() != was_braking {
                let brake = if coasting.is_braking() { -pulse.size } else { 0.0 };
                self.experiment.send(Command::Manual(Some(self.base.output + brake)))?;
            }
        }
        Ok(sample)
    }

    /// Watches until the plant answers the end of a pulse. Gives how long that took, and its highest rate.
    fn coast(&mut self, pulse: &Reaction, coasting: &mut Coasting) -> Result<(f64, f64), Halt> {
        let (cut, forward, least_s) = (pulse.end, pulse.span.signum(), 2.0 * self.experiment.period_s());
        let (visible, mut fastest_per_s) = (self.base.visible().max(0.002 * self.span.abs()), cut.rate_per_s.abs());
        let (mut peak, mut progress_s, mut slowed_s) = (cut.level, 0.0, None);
        loop {
            let Sample { time_s, measurement, .. } = self.coasting_sample(pulse, coasting)?;
            let (lasted_s, beyond) = (time_s - cut.time_s, forward * (measurement - peak));
            fastest_per_s = fastest_per_s.max(self.now().rate_per_s.abs());
            if beyond > visible {
                (peak, progress_s) = (measurement, lasted_s);
            }
            let lost = -forward * cut.departure(&Motion::latest(&self.experiment.samples, visible, lasted_s / 4.0));
            slowed_s =
                slowed_s.or((lost > visible.max(SLOWED_SHARE * cut.rate_per_s.abs() * lasted_s)).then_some(lasted_s));
            let lag_s = match slowed_s {
                Some(slowed_s) if slowed_s >= SURE_SHARE * self.lag_s => slowed_s,
                // A plant that slows so soon may only have levelled off, with the pulse's end still in its dead time.
                Some(_) if beyond < -visible => lasted_s,
                // It has stopped for good, since no dead time is longer than the first answer took.
                _ if lasted_s > (1.2 * self.lag_s).max(2.0 * progress_s) || lasted_s > 10.0 * self.lag_s => {
                    slowed_s.unwrap_or((1.5 * progress_s).max(2.0 * least_s))
                }
                _ => continue,
            };
            return Ok((lag_s.max(least_s), fastest_per_s));
        }
    }

    /// Makes room for another pulse. A plant that is quick, or does not come back by itself, is driven, if the output can do that.
    fn go_back(&mut self, size: f64, growth: Growth, most_s: f64) -> Result<(), Halt> {
        let began_s = self.experiment.catch_up()?.time_s;
        let (goal, now) = (if self.pace == PlantSpeed::Slow { FAR_ENOUGH } else { 1.0 - GOAL }, self.now());
        let is_returning =
            self.pace != PlantSpeed::Quick && self.way(now.level + now.rate_per_s * 4.0 * self.lag_s) < goal;
        let most_s = if self.pace == PlantSpeed::Quick { most_s.min(20.0 * self.lag_s) } else { most_s };
        if self.way(now.level) > goal + 0.1 && !is_returning && room(self.experiment, &self.base, -size) >= size.abs() {
            let back = self.pulse(0.0, goal, -size, growth)?;
            return self.rest(&back);
        }
        self.experiment.begin("Letting the plant come back, for another pulse", None);
        loop {
            let sample = self.experiment.sample()?;
            if self.way(sample.measurement) <= goal + 0.1 || sample.time_s - began_s > most_s {
                return Ok(());
            }
        }
    }
}
