//! Experiments that learn a plant from its samples alone. They run on any [`crate::experiment::Bench`], and
//! so cannot see a simulated plant's definition or name. See docs/tuning.md.

mod audit;
mod bench;
mod by_model;
mod decide;
mod excite;
mod history;
mod margin;
mod modelling;
mod pulse;
mod reach;
mod recorded;
mod resonance;
mod scaling;
mod simulated;
mod staged;
mod step;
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
pub use bench::{Bench, Halt};
pub use decide::AdvisorReply;
pub use excite::{aim, plan, step_test};
pub use history::{AdvisorInput, DecisionRecord, ReasonCode, RoundRecord, TuneResult, TuneStatus, TuningHistory};
pub use margin::{Record, with_margin};
pub use recorded::{Abort, Activity, Experiment};
pub use simulated::SimulatedBench;
pub use staged::{Advisor, FIRST_SHARE, hold_s};
pub use step::{Outcome, step, step_from, step_within};

use crate::control::{ControlLaw, Gains};
use crate::design::DesignSpec;
use crate::design::staged::Rules;
use crate::engine::{Command, LoopLocation, Status};

/// What the user asks of a tuning.
#[derive(Clone, Debug)]
pub struct TuneRequest {
    pub spec: DesignSpec,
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

impl TuneRequest {
    pub const MAX_ROUNDS: u32 = 30;

    /// The law that the host must run for the gains to be verified as their target would run them.
    fn host_law(&self, status: &Status) -> Result<Option<ControlLaw>, String> {
        let target = self.spec.to.filter(|_| self.spec.controller != crate::design::ControllerKind::Adrc);
        target.map_or(Ok(None), |target| target::host_law(target, status))
    }

    fn ending(&self, status: &Status) -> String {
        if let (Some(target), Ok(Some(_))) = (self.spec.to, self.host_law(status)) {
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
            format!("2. Fit a model, and design gains with an Ms of at most {}.", self.spec.ms),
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
        let is_adrc = self.spec.controller == crate::design::ControllerKind::Adrc;
        let name = status.capabilities.name;
        let location = match self.host_law(status) {
            Ok(law) => law.map_or(status.location, |_| LoopLocation::Host),
            Err(why) => return Some(why),
        };
        Some(match location {
            _ if is_adrc && !status.capabilities.manual => format!(
                "a {name} device takes no output from loopbench, so it cannot run an ADRC; use --controller pid"
            ),
            LoopLocation::Device if !status.capabilities.takes_gains && !is_adrc => {
                "the profile has no commands.gains, so new gains cannot be sent; add one".into()
            }
            location if self.afterwards == Afterwards::Release && (is_adrc || location == LoopLocation::Host) => {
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
pub fn tune(experiment: &mut Experiment, request: &TuneRequest) -> TuneResult {
    let before = experiment.status().gains.filter(|gains| gains.acts()).and_then(|gains| gains.pid());
    // Under another firmware's law the old gains would be another loop, and no rival.
    let before = before.filter(|_| request.host_law(&experiment.status()) == Ok(None));
    conduct(experiment, request, |experiment, history| {
        by_model::tune(experiment, history, (request.spec, &request.rules), request.setpoint, before)
    })
}

/// The same by staged rounds, on the built-in suggestions or an advisor's.
pub fn tune_by_rounds(experiment: &mut Experiment, request: &TuneRequest, advisor: Option<Advisor>) -> TuneResult {
    conduct(experiment, request, |experiment, history| staged::tune(experiment, history, request, advisor))
}

/// It puts back the gains that were there, unless `strategy` is done and its gains are for this loop.
fn conduct(
    experiment: &mut Experiment,
    request: &TuneRequest,
    strategy: impl FnOnce(&mut Experiment, &mut TuningHistory) -> Result<String, Abort>,
) -> TuneResult {
    let start = experiment.status();
    let mut history = TuningHistory::new(start.rig(), request.max_rounds);
    // Gains that could not be put back whole stay in the device, untouched, until new ones have been proved here.
    let outcome = experiment.send(Command::PreferHost(!start.knows_device_gains)).map_err(Abort::from);
    let host_law = request.host_law(&start).map_err(Halt::Refused);
    let outcome = outcome.and_then(|()| Ok(experiment.send(Command::HostLaw(host_law.clone()?))?));
    let outcome = outcome.and_then(|()| strategy(experiment, &mut history));
    let host_law = host_law.ok().flatten();
    let afterwards = if host_law.is_some() { Afterwards::Stop } else { request.afterwards };
    let outcome = outcome.and_then(|reason| leave(experiment, afterwards).map(|()| reason));
    if let Some(law) = host_law {
        history.tuned.gains =
            history.tuned.gains.and_then(|gains| gains.pid()).map(|pid| Gains::Pid(law.effective(pid)));
        history.tuned.host_law = host_law;
    }
    if outcome.is_err() || host_law.is_some() {
        experiment.restore(start.device_gains);
        // Gains that were only ever the host's go back too.
        let on_host = start.gains.filter(|gains| gains.pid() != start.device_gains);
        let commands = [Command::PreferHost(false), Command::HostLaw(None)]
            .into_iter()
            .chain(on_host.map(|gains| Command::Gains(gains, None)));
        commands.for_each(|command| drop(experiment.send(command)));
    }
    history.close(experiment, outcome)
}

fn leave(experiment: &mut Experiment, afterwards: Afterwards) -> Result<(), Abort> {
    let location = experiment.status().location;
    experiment.send(Command::PreferHost(false))?;
    if experiment.status().location != location {
        experiment.begin("Handing the gains to the device", None);
        trial::until_obeyed(experiment)?;
        trial::hold(experiment, 0.0)?;
    }
    match afterwards {
        Afterwards::Hold => {}
        Afterwards::Stop => experiment.send(Command::Stop)?,
        Afterwards::Release => {
            experiment.send(Command::Release)?;
            while experiment.status().is_armed() {
                experiment.sample()?;
            }
            if !experiment.status().released {
                return Err(Halt::of(&experiment.status()).into());
            }
        }
    }
    Ok(())
}
