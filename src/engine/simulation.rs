//! A virtual device, and the engine wired to it through the real codec in virtual time.

use crate::control::{Gains, ParameterError};
use crate::device::{self, Reporting, VirtualDevice};
use crate::engine::{Command, Config, LoopLocation, Station, Status, Update};
use crate::model::Plant;

/// A station of one loop, and its virtual device.
pub struct Simulation {
    pub station: Station,
    pub device: VirtualDevice,
    said: Vec<u8>,
}

/// `config` for a simulated plant, with the plant's own setpoint, gains and limits where it has none.
/// The engine is told the model too, so a blind run must not use this.
pub fn informed(config: Config, plant: &Plant) -> Config {
    let config = blind(config, plant);
    Config {
        schedule: if config.gains.is_none() { plant.schedule.clone() } else { config.schedule.clone() },
        gains: config
            .gains
            .or(plant.schedule.at(f64::NAN).or(plant.pid).map(Gains::Pid))
            .or(plant.adrc.map(Gains::Adrc)),
        filters: config.filters.or(plant.filters),
        model: Some(plant.clone()),
        ..config
    }
}

/// `config` with only what a bench would know of the plant: its units and what is wanted of it.
pub fn blind(mut config: Config, plant: &Plant) -> Config {
    config.rules.avg_error = config.rules.avg_error.or(plant.good_avg_error);
    config.rules.steady_state_error = config.rules.steady_state_error.or(plant.good_steady_state_error);
    if config.dialect.name == device::DIALECTS[0].name {
        config.dialect = device::find("loopbench").unwrap_or(config.dialect);
        config.location = config.location.or(Some(LoopLocation::Host));
    }
    Config {
        real: false,
        channel_limits: Default::default(),
        amend: Default::default(),
        setpoint: config.setpoint.or(plant.setpoint),
        units: plant.units.clone(),
        ..config
    }
}

impl Simulation {
    pub fn new(plant: &Plant, mut config: Config, seed: u64) -> Result<Self, ParameterError> {
        if config.dialect.reporting == Reporting::Registers {
            config.setup.modbus = device::virtual_setup(plant.limits(), plant.period_s());
        }
        Ok(Self {
            device: VirtualDevice::new(plant, config.dialect, seed)?,
            station: Station::new(config, Vec::new()),
            said: Vec::new(),
        })
    }

    pub fn time_s(&self) -> f64 {
        self.device.plant.time_s()
    }

    pub fn status(&self) -> Status {
        self.station.status(0)
    }

    pub fn updates(&mut self) -> std::vec::Drain<'_, Update> {
        self.station.updates(0)
    }

    /// Lets one period pass.
    pub fn step(&mut self) {
        self.device.step(&mut self.said);
        self.exchange();
        self.station.tick(self.time_s());
        self.exchange();
    }

    pub fn command(&mut self, command: Command) -> Result<(), String> {
        let outcome = self.station.command(0, self.time_s(), command);
        self.exchange();
        outcome
    }

    /// Carries bytes both ways, in no time, until both sides are silent.
    pub fn exchange(&mut self) {
        loop {
            self.device.receive(self.station.outbox(), &mut self.said);
            self.station.outbox().clear();
            if self.said.is_empty() {
                return;
            }
            self.station.receive(self.time_s(), &self.said);
            self.said.clear();
        }
    }
}
