//! A bench in virtual time: the plant moves only when a frame is asked for.

use std::collections::VecDeque;

use super::{Bench, Halt};
use crate::engine::{Command, Link, Simulation, Status, Update};
use crate::signal::Frame;
use crate::supervisor::Trip;

/// Periods without a frame after which a virtual device is taken to speak another dialect.
const MAX_SILENT_STEPS: u32 = 1_000_000;

/// Sees every update of the first loop, and may trip the run, as a failed recording or a signal does.
type OnUpdate<'a> = Box<dyn FnMut(&Update) -> Result<(), Trip> + 'a>;

pub struct SimulatedBench<'a> {
    pub simulation: Simulation,
    loop_index: usize,
    frames: VecDeque<Frame>,
    driving: bool,
    halted: Option<Halt>,
    observer: OnUpdate<'a>,
}

impl<'a> SimulatedBench<'a> {
    /// A bench whose device is ready.
    pub fn new(simulation: Simulation, observer: impl FnMut(&Update) -> Result<(), Trip> + 'a) -> Result<Self, Halt> {
        let observer = Box::new(observer);
        let mut bench =
            Self { simulation, loop_index: 0, frames: VecDeque::new(), driving: false, halted: None, observer };
        while bench.status().link != Link::Ready {
            bench.next()?;
        }
        Ok(bench)
    }

    /// Stops the output, lets the device answer, and gives the last status.
    pub fn close(mut self) -> Status {
        if self.simulation.station.owes_stop() {
            let _ = self.send(Command::Stop);
        }
        while self.simulation.station.is_driving() {
            self.simulation.step();
            self.collect();
        }
        self.status()
    }

    fn collect(&mut self) {
        let mut failure = None;
        for index in 0..self.simulation.station.loop_count() {
            for update in self.simulation.station.updates(index) {
                if index == 0 {
                    failure = failure.or((self.observer)(&update).err());
                }
                if let (Update::Frame(frame), true) = (update, index == self.loop_index) {
                    self.frames.push_back(frame);
                }
            }
        }
        if let Some(trip) = failure.filter(|_| self.halted.is_none()) {
            self.simulation.station.trip(&trip);
            self.simulation.exchange();
            self.halted = Some(Halt::Tripped(trip));
        }
        if self.driving && self.halted.is_none() && !self.simulation.station.owes_stop() {
            self.halted = Some(Halt::of(&self.status()));
        }
    }
}

impl Bench for SimulatedBench<'_> {
    fn send(&mut self, command: Command) -> Result<(), Halt> {
        let driving = match command {
            Command::Arm => self.halted.clone().map_or(Ok(true), Err)?,
            Command::Stop | Command::Restore(..) | Command::Release => false,
            _ => self.driving,
        };
        let outcome = self.simulation.command_loop(self.loop_index, command).map(|()| self.driving = driving);
        self.collect();
        outcome.map_err(Halt::Refused)
    }

    fn next(&mut self) -> Result<Frame, Halt> {
        for _ in 0..MAX_SILENT_STEPS {
            if let Some(frame) = self.frames.pop_front() {
                return Ok(frame);
            }
            self.halted.clone().map_or(Ok(()), Err)?;
            self.simulation.step();
            self.collect();
        }
        Err(Halt::Refused("the virtual device gives no samples in this dialect; leave out --dialect".into()))
    }

    fn status(&self) -> Status {
        self.simulation.station.status(self.loop_index)
    }

    fn turn_to(&mut self, loop_index: usize) {
        self.loop_index = loop_index;
        self.frames.clear();
    }
}
