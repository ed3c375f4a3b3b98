//! Whatever the sequence of commands, faults and hand-overs, the output keeps its limits, makes no jump that was not asked
//! for, and is safe after a stop.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;
use rand_distr::{Distribution, Uniform};

use super::tests::{Rig, heater, holding, pid, with_room};
use super::*;
use crate::control::{AdrcGains, AdrcOrder, Filters, Gains, PidGains, Schedule, ScheduledGains};
use crate::device::Fault;
use crate::model::Plant;

const SEQUENCES: u64 = 120;
const EVENTS: usize = 60;
/// In percent of the output's range: what a hand-over may move the output by, beyond its own course.
const MAX_BUMP: f64 = 3.0;
const MAX_D: f64 = 4.0;
/// The time that a hand-over or a stop is given to reach the device.
const WITHIN_S: f64 = 0.3;

struct Draw(ChaCha8Rng);

impl Draw {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        Uniform::new(low, high).unwrap().sample(&mut self.0)
    }

    fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.between(0.0, choices.len() as f64) as usize].clone()
    }

    fn pid(&mut self) -> PidGains {
        PidGains::new(self.between(1.0, 5.0).round(), self.one_of(&[0.02, 0.05, 0.1]), self.one_of(&[0.0, MAX_D]))
    }

    fn gains(&mut self) -> Gains {
        let adrc = Gains::Adrc(AdrcGains::new(AdrcOrder::First, 0.03, 0.05, 0.2));
        let pid = Gains::Pid(self.pid());
        self.one_of(&[pid, pid, adrc])
    }

    /// Some of these cannot run, or not while the loop is armed.
    fn settings(&mut self, now: Settings) -> Settings {
        let mut new = now;
        match self.between(0.0, 5.0) as u8 {
            0 => new = new.with_gains(self.gains()),
            1 => {
                new.filters = Filters { low_pass_hz: self.one_of(&[None, Some(1.0), Some(50.0)]), ..Filters::default() }
            }
            2 => new.location = self.one_of(&[None, Some(LoopLocation::Host), Some(LoopLocation::Device)]),
            3 => {
                new.schedule =
                    Schedule([30.0, 70.0].map(|level| ScheduledGains { setpoint: level, pid: self.pid() }).into())
            }
            _ => new.limits.output_max = self.one_of(&[None, Some(70.0)]),
        }
        new
    }

    /// A command that changes who drives the output, or by what law, but asks for no other output.
    fn hand_over(&mut self, status: &Status) -> Command {
        match self.between(0.0, 8.0) as u8 {
            0 => Command::Manual(None),
            1 | 2 => Command::Auto,
            3 => Command::Gains(self.gains(), None),
            4 => Command::Host(self.one_of(&[HostRole::AsNeeded, HostRole::Preferred])),
            _ => Command::Settings(Box::new(self.settings(status.settings.clone()))),
        }
    }
}

fn outputs(rig: &mut Rig, duration_s: f64) -> Vec<f64> {
    let mut outputs = vec![rig.sim.device.output()];
    for _ in 0..(duration_s / 0.1).round() as usize {
        rig.run(0.05);
        outputs.push(rig.sim.device.output());
    }
    outputs
}

fn largest_change(outputs: &[f64]) -> f64 {
    outputs.windows(2).map(|pair| (pair[1] - pair[0]).abs()).fold(0.0, f64::max)
}

/// Gives the number of hand-overs that an armed loop took.
fn play(seed: u64) -> usize {
    let mut draw = Draw(ChaCha8Rng::seed_from_u64(seed));
    let location = draw.one_of(&[None, Some(LoopLocation::Host), Some(LoopLocation::Device)]);
    let config = with_room(holding("loopbench", LoopLocation::Host))
        .with_location(location)
        .with_gains(Some(pid(2.0, 0.05, 0.0)));
    let mut rig = Rig::armed(&Plant { noise: 0.002, ..heater() }, config);
    let start = rig.sim.status();
    let mut hand_overs = 0;
    for event in 0..EVENTS {
        let seen = outputs(&mut rig, draw.between(2.0, 12.0));
        let before = rig.sim.status();
        let context = format!("seed {seed}, event {event}");
        let most = if before.is_armed() { before.limits.output.max } else { 0.0 };
        // A device's own PID knows only the device's range, and the supervisor trips if it passes a narrower one.
        let is_bounded = before.location == LoopLocation::Host || !before.is_armed();
        assert!(!is_bounded || (0.0..=most).contains(&seen[seen.len() - 1]), "{context}: {seen:?}");

        match draw.between(0.0, 20.0) as u8 {
            0..=2 => drop(rig.sim.command(Command::Arm)),
            3 => drop(rig.sim.command(Command::Setpoint(draw.between(30.0, 70.0).round()))),
            4 => {
                rig.sim.command(Command::Stop).unwrap();
                assert_eq!(outputs(&mut rig, WITHIN_S).last(), Some(&0.0), "{context}");
            }
            5 => {
                let fault = draw.one_of(&[Fault::Nan, Fault::Silent, Fault::Reboot]);
                rig.sim.device.fault = Some(fault);
                let last = outputs(&mut rig, 3.0).pop();
                assert!(last == Some(0.0) && !rig.sim.status().is_armed(), "{context}: {fault:?}");
                rig.sim.device.fault = None;
            }
            _ => {
                let command = draw.hand_over(&before);
                let outcome = rig.sim.command(command.clone());
                assert!(outcome.is_ok() || rig.sim.status().settings == before.settings, "{context}");
                let after = [&seen[seen.len() - 1..], &outputs(&mut rig, WITHIN_S)].concat();
                // A controller that takes over a moving plant begins to brake it.
                let [earlier, now] = [11, 1].map(|back| rig.frames[rig.frames.len() - back].sample.measurement);
                let braking = MAX_D * (now - earlier).abs();
                let bump = largest_change(&after) - largest_change(&seen[seen.len() - 3..]) - braking;
                assert!(bump < MAX_BUMP || !rig.sim.status().is_armed(), "{context}: {after:?} {command:?}");
                hand_overs += usize::from(outcome.is_ok() && before.is_armed());
            }
        }
    }
    rig.sim.command(Command::Restore(Box::new(start.settings.clone()), None)).unwrap();
    assert_eq!(outputs(&mut rig, WITHIN_S).last(), Some(&0.0), "seed {seed}");
    assert_eq!(rig.sim.status().settings, start.settings, "seed {seed}");
    hand_overs
}

#[test]
fn no_sequence_passes_a_limit_bumps_the_output_or_outlasts_a_stop() {
    let hand_overs: usize = (0..SEQUENCES).map(play).sum();
    assert!(hand_overs > 1000, "{hand_overs}");
}
