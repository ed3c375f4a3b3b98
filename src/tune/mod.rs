//! Experiments that learn a plant from its samples alone. They run on any [`crate::bench::Bench`], and
//! so cannot see a simulated plant's definition or name. See docs/tuning.md.

mod audit;
mod belief;
mod by_model;
mod decide;
mod excite;
mod firmware;
mod lab;
mod ledger;
mod margin;
mod pulse;
mod reach;
mod resonance;
mod staged;
mod sweep;
mod target;
mod trial;

#[cfg(test)]
mod advice_tests;
#[cfg(test)]
mod bench_tests;
#[cfg(test)]
mod tests;

pub use audit::{Audit, audit};
pub use decide::Answer;
pub use excite::{aim, plan, step_test};
pub use lab::{Abort, Headway, Lab};
pub use ledger::{Ending, Filed, Ledger, Proposed, ReasonCode, Report, Tuned};
pub use margin::{Record, with_margin};
pub use staged::{Advisor, FIRST_SHARE, hold_s};

use crate::bench::{Bench, Halt};
use crate::control::{Gains, Law};
use crate::design::Wish;
use crate::engine::{Closer, Command, Status};
use crate::guidance::Rules;

/// What the user asks of a tuning.
#[derive(Clone, Debug)]
pub struct Brief {
    pub wish: Wish,
    pub rules: Rules,
    pub setpoint: Option<f64>,
    pub max_rounds: u32,
    pub afterwards: Afterwards,
}

/// What becomes of a loop that was tuned. One that was not is always stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Afterwards {
    Stop,
    /// It stays armed, for the caller to go on with.
    Hold,
    /// The device goes on by itself.
    Release,
}

impl Brief {
    pub const MAX_ROUNDS: u32 = 30;

    /// The law that the host must run for the gains to be verified as their target would run them.
    fn host_law(&self, status: &Status) -> Result<Option<Law>, String> {
        let target = self.wish.to.filter(|_| self.wish.controller != crate::design::Form::Adrc);
        target.map_or(Ok(None), |target| target::host_law(target, status))
    }

    fn ending(&self, status: &Status) -> String {
        if let (Some(target), Ok(Some(_))) = (self.wish.to, self.host_law(status)) {
            return format!("stop the output. loopbench runs the PID of {target}, and the old gains stay");
        }
        String::from(match self.afterwards {
            Afterwards::Stop => "stop the output",
            Afterwards::Hold => "keep holding the setpoint",
            Afterwards::Release => "LEAVE THE DEVICE RUNNING, unwatched",
        })
    }

    /// What the tuning will do, for the question before it.
    pub fn plan(&self, status: &Status) -> Vec<String> {
        let ending = self.ending(status);
        vec![
            format!("1. {}", plan(status, aim(status, self.setpoint))),
            format!("2. Fit a model, and design gains with an Ms of at most {}.", self.wish.ms),
            format!("3. Prove them with a measured step, then {ending}. If that fails, put the old gains back."),
        ]
    }

    /// The same, for tuning by rounds.
    pub fn plan_of_rounds(&self, status: &Status) -> Vec<String> {
        vec![
            format!("Step between the setpoint and part of the way back, for up to {} rounds.", self.max_rounds),
            "Change the gains between rounds, within the guardrails.".into(),
            format!("Once they are good, {}. If that fails, put the old gains back.", self.ending(status)),
        ]
    }

    /// Why this device cannot be tuned so.
    pub fn objection(&self, status: &Status) -> Option<String> {
        let is_adrc = self.wish.controller == crate::design::Form::Adrc;
        let name = status.traits.name;
        let closer = match self.host_law(status) {
            Ok(law) => law.map_or(status.closer, |_| Closer::Host),
            Err(why) => return Some(why),
        };
        Some(match closer {
            _ if is_adrc && !status.traits.manual => format!(
                "a {name} device takes no output from loopbench, so it cannot run an ADRC; use --controller pid"
            ),
            Closer::Device if !status.traits.takes_gains && !is_adrc => {
                "the profile has no commands.gains, so new gains cannot be sent; add one".into()
            }
            closer if self.afterwards == Afterwards::Release && (is_adrc || closer == Closer::Host) => {
                "only a device that runs its own PID can be left running; leave out --leave-running".into()
            }
            _ if status.limits.real && aim(status, self.setpoint).is_none() => {
                "give --setpoint, the level that the loop is to hold".into()
            }
            _ => return None,
        })
    }
}

/// From an unknown plant to verified gains, through a model.
pub fn tune(lab: &mut Lab, brief: &Brief) -> Tuned {
    let before = lab.status().gains.filter(|gains| gains.acts()).and_then(|gains| gains.pid());
    // Under another firmware's law the old gains would be another loop, and no rival.
    let before = before.filter(|_| brief.host_law(&lab.status()) == Ok(None));
    conduct(lab, brief, |lab, ledger| by_model::tune(lab, ledger, (brief.wish, &brief.rules), brief.setpoint, before))
}

/// The same by staged rounds, on the built-in suggestions or an advisor's.
pub fn tune_by_rounds(lab: &mut Lab, brief: &Brief, advisor: Option<Advisor>) -> Tuned {
    conduct(lab, brief, |lab, ledger| staged::tune(lab, ledger, brief, advisor))
}

/// It puts back the gains that were there, unless `strategy` is done and its gains are for this loop.
fn conduct(
    lab: &mut Lab,
    brief: &Brief,
    strategy: impl FnOnce(&mut Lab, &mut Ledger) -> Result<String, Abort>,
) -> Tuned {
    let start = lab.status();
    let mut ledger = Ledger::new(start.rig(), brief.max_rounds);
    // Gains that could not be put back whole stay in the device, untouched, until new ones have been proved here.
    let outcome = lab.send(Command::PreferHost(!start.knows_device_gains)).map_err(Abort::from);
    let host_law = brief.host_law(&start).map_err(Halt::Refused);
    let outcome = outcome.and_then(|()| Ok(lab.send(Command::HostLaw(host_law.clone()?))?));
    let outcome = outcome.and_then(|()| strategy(lab, &mut ledger));
    let host_law = host_law.ok().flatten();
    let afterwards = if host_law.is_some() { Afterwards::Stop } else { brief.afterwards };
    let outcome = outcome.and_then(|reason| leave(lab, afterwards).map(|()| reason));
    if let Some(law) = host_law {
        ledger.tuned.gains = ledger.tuned.gains.and_then(|gains| gains.pid()).map(|pid| Gains::Pid(law.effective(pid)));
        ledger.tuned.host_law = host_law;
    }
    if outcome.is_err() || host_law.is_some() {
        lab.restore(start.device_gains);
        // Gains that were only ever the host's go back too.
        let on_host = start.gains.filter(|gains| gains.pid() != start.device_gains);
        let commands = [Command::PreferHost(false), Command::HostLaw(None)]
            .into_iter()
            .chain(on_host.map(|gains| Command::Gains(gains, None)));
        commands.for_each(|command| drop(lab.send(command)));
    }
    ledger.close(lab, outcome)
}

fn leave(lab: &mut Lab, afterwards: Afterwards) -> Result<(), Abort> {
    let closer = lab.status().closer;
    lab.send(Command::PreferHost(false))?;
    if lab.status().closer != closer {
        lab.begin("Handing the gains to the device", None);
        trial::until_obeyed(lab)?;
        trial::hold(lab, 0.0)?;
    }
    match afterwards {
        Afterwards::Hold => {}
        Afterwards::Stop => lab.send(Command::Stop)?,
        Afterwards::Release => {
            lab.send(Command::Release)?;
            while lab.status().is_armed() {
                lab.sample()?;
            }
            if !lab.status().released {
                return Err(Halt::of(&lab.status()).into());
            }
        }
    }
    Ok(())
}
