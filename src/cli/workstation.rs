//! `loopbench`, with no subcommand.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::answer::{Answer, Exit, misuse};
use super::args::{LoopArgs, PlantArgs};
use crate::engine::Command;
use crate::runtime::{self, Outputs, Session, Snapshot};
use crate::sim::{Simulation, informed};
use crate::text::printable;
use crate::tui::{self, App, Ending, Opening};

#[derive(clap::Args)]
pub struct Args {
    /// Let `a` arm a device without a question
    #[arg(long, short)]
    pub yes: bool,
    /// Record to this new file from the start
    #[arg(long, value_name = "FILE.csv")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub plant: PlantArgs,
    #[command(flatten)]
    pub setup: LoopArgs,
}

pub fn run(Args { yes, out, plant, setup }: Args) -> Result<Answer> {
    if plant.plant.is_some() && setup.link.port.is_some() {
        return Err(misuse("give --plant or --port, not both"));
    }
    let profile = setup.link.profile()?;
    let is_device = plant.plant.is_none() && setup.link.port.as_ref().or(profile.link.port.as_ref()).is_some();
    let spec = (!is_device).then(|| plant.spec()).transpose()?;
    let config = setup.config(&profile, spec.as_ref())?;
    let rules = config.rules.clone();
    let (outputs, events) = Outputs { recording: out, ..Outputs::default() }.subscribed();
    let (name, session, rules) = match &spec {
        None => {
            let port = setup.link.port(&profile, true)?;
            // Opening could reset a board, so it is tried without a terminal only to explain a missing port.
            if !tui::has_terminal() && std::fs::exists(&port.path).unwrap_or(true) {
                return Err(no_terminal("`loopbench record` or `loopbench hw`"));
            }
            (port.path.clone(), Session::open(port, config, outputs)?, rules)
        }
        Some(spec) => {
            let config = informed(config, spec);
            let (rules, can_run) = (config.rules.clone(), config.gains.is_some() && config.setpoint.is_some());
            let mut simulation = Simulation::new(spec, config, plant.seed)?;
            simulation.device.loads = plant.load.clone();
            if !tui::has_terminal() {
                return Err(no_terminal("`loopbench sim`"));
            }
            let session = Session::pace(simulation, tui::starting_pace(spec), outputs)?;
            if can_run {
                session.handle().send(Command::Arm);
            }
            (plant.plant.clone().unwrap_or_else(|| crate::plant::BUILT_IN[0].0.into()), session, rules)
        }
    };
    let opening = Opening { name, handle: session.handle(), events, rules, plant: spec, consented: yes };
    let ending = tui::run(App::on_session(opening));
    let last = session.close();
    Ok(conclude(farewell(&last, is_device), ending))
}

/// How the device was left, and where the recording is.
fn farewell(last: &Snapshot, is_device: bool) -> Answer {
    let parting = is_device.then(|| last.parting().unwrap_or_else(|| "The device was never armed.".into()));
    let trip = match &last.state {
        crate::safety::State::Tripped(trip) if runtime::interrupted().is_none() => Some(format!("Tripped: {trip}.")),
        _ => None,
    };
    let recorded = last.recording.as_ref().map(|recording| {
        let ended = recording.error.as_ref().map_or(String::new(), |error| format!(" It ended early: {error}."));
        format!("Recorded {} rows to {}.{ended}", recording.rows, printable(&recording.path.display().to_string()))
    });
    let path = last.recording.as_ref().map(|recording| recording.path.display().to_string());
    Answer::new(
        json!({ "stop": parting, "recording": path }),
        [trip, parting, recorded].into_iter().flatten().collect(),
    )
}

/// `answer`, with the exit code for how the screen ended.
pub fn conclude(answer: Answer, ending: std::io::Result<Ending>) -> Answer {
    match ending {
        Ok(Ending::Quit) => answer,
        Ok(Ending::Interrupted) => answer.failing(
            Exit::Stopped,
            format!("stopped by {}", runtime::interrupted().unwrap_or("the loss of the screen")),
        ),
        Err(error) => answer.failing(Exit::Error, format!("the terminal failed: {error}")),
    }
}

pub fn no_terminal(instead: &str) -> anyhow::Error {
    misuse(format!("the workstation needs a terminal; in a script or a pipe, use {instead}"))
}
