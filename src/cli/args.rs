//! Flags that several commands share, and the engine's configuration that they add up to.

use crate::control::Filters;
use crate::runtime::metrics;
use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser};

use super::answer::misuse;
use super::log_args::{BandArgs, ColumnArgs};
use crate::control::{AdrcGains, AdrcOrder, Fal, Gains, SomeGains};
use crate::device::{self, Address, CharacterFormat, DIALECTS, ModbusSetup, Reporting, Setup};
use crate::engine::{Config, LoopLocation};
use crate::files::profile::{self, LinkTable, Profile};
use crate::model::{Load, Plant};
use crate::runtime::{PortSettings, ports};
use crate::signal::channels::{Choice, Role};
use crate::supervisor::AskedLimits;
use crate::text::printable;

pub fn finite(text: &str) -> Result<f64, String> {
    text.parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(|| "give a finite number, such as 1.5".into())
}

pub fn positive(text: &str) -> Result<f64, String> {
    finite(text).ok().filter(|&value| value > 0.0).ok_or_else(|| "give a number above 0".into())
}

pub fn load(text: &str) -> Result<Load, String> {
    let parts = text.split_once(':').and_then(|(time, size)| Some((finite(time).ok()?, finite(size).ok()?)));
    let load = parts.filter(|&(time_s, _)| time_s >= 0.0).map(|(time_s, size)| Load { time_s, size });
    load.ok_or_else(|| "give seconds and output units, such as 120:-5".into())
}

pub fn dialects() -> PossibleValuesParser {
    PossibleValuesParser::new(DIALECTS.iter().map(|entry| PossibleValue::new(entry.name).help(entry.about)))
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Device")]
pub struct LinkArgs {
    /// A serial port such as /dev/ttyACM0 or COM3, tcp://HOST:PORT, or exec:COMMAND
    #[arg(long)]
    pub port: Option<String>,
    /// The port's speed [default: 115200, or another usual rate if that gives only noise]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    pub baud: Option<u32>,
    /// The port's data bits, parity and stop bits, such as 8E1 [default: 8N1]
    #[arg(long, value_name = "8N1")]
    pub framing: Option<CharacterFormat>,
    /// What the device speaks [default: auto]
    #[arg(long, value_parser = dialects())]
    pub dialect: Option<String>,
    /// Which of the device's loops, where it has several
    #[arg(long, value_name = "LOOP")]
    pub target: Option<String>,
    /// How long to wait for the device to make sense [default: 15; for `doctor` 6, and for `record` 40]
    #[arg(long, value_name = "S", value_parser = positive)]
    pub wait: Option<f64>,
    /// A profile's file, or the name of a saved one; flags outrank it
    #[arg(long, value_name = "FILE.toml")]
    pub profile: Option<String>,
    #[command(flatten)]
    pub columns: ColumnArgs,
}

#[derive(Clone, Debug, clap::Args)]
pub struct MetricsArgs {
    /// Serve the loop's state to Prometheus, read-only; a port alone is on loopback
    #[arg(long, value_name = "ADDRESS", value_parser = metrics::address)]
    metrics: Option<std::net::SocketAddr>,
}

impl MetricsArgs {
    pub fn serve(&self) -> Result<()> {
        self.metrics.map_or(Ok(()), metrics::serve).map_err(anyhow::Error::msg)
    }
}

impl LinkArgs {
    pub fn profile(&self) -> Result<Profile> {
        Ok(self.profile.as_deref().map(Profile::load).transpose()?.unwrap_or_default())
    }

    pub fn port(&self, profile: &Profile, reconnect: bool) -> Result<PortSettings> {
        let path = self.path(profile)?.ok_or_else(|| misuse("give --port; `loopbench doctor` lists the ports"))?;
        if !Address::of(&path).is_serial() && (self.baud.is_some() || self.framing.is_some()) {
            return Err(misuse(
                "--baud and --framing are for a serial port; leave them out, and set them on the bridge",
            ));
        }
        let format = self.framing.or(profile.link.framing).unwrap_or_default();
        Ok(PortSettings { path, baud: self.baud.or(profile.link.baud), format, reconnect })
    }

    /// A profile's board may have come back on another port, and another board may have taken its place.
    fn path(&self, profile: &Profile) -> Result<Option<String>> {
        let (None, Some(path), Some(board)) = (&self.port, &profile.link.port, &profile.link.usb) else {
            return Ok(self.port.clone().or_else(|| profile.link.port.clone()));
        };
        let absent = || {
            anyhow::anyhow!("the profile's board, {}, is not plugged in; plug it in, or give --port", printable(board))
        };
        ports::relocate(path, board, &ports::list()).map(Some).ok_or_else(absent)
    }

    /// `profile`, with the link and the channels as they are now, so that it would open this device again.
    pub fn remembering(profile: Profile, port: &PortSettings, config: &Config) -> Profile {
        let link = LinkTable {
            port: Some(port.path.clone()),
            baud: port.address().is_serial().then(|| port.baud()),
            framing: Some(port.format).filter(|format| *format != CharacterFormat::default()),
            usb: ports::identity(&port.path).as_ref().map(ports::board_id),
            dialect: Some(config.dialect.name.into()),
            target: config.setup.targets.first().cloned(),
            location: config.location,
            ..profile.link
        };
        Profile {
            link,
            channels: config.setup.channels.clone(),
            limits: config.limits,
            filters: config.filters,
            ..profile
        }
    }

    /// For listening only.
    pub fn config(&self, profile: &Profile) -> Result<Config> {
        let dialect = self.dialect.as_ref().or(profile.link.dialect.as_ref()).map(|name| device::find(name));
        let channels = self.columns.choice().or(&profile.channels);
        let target = self.target.clone().or_else(|| profile.link.target.clone());
        let dialect = dialect.unwrap_or(Ok(DIALECTS[0]))?;
        dialect.check_target(target.as_deref()).map_err(|error| misuse(error.to_string()))?;
        if dialect.reporting != Reporting::Columns && self.columns.choice() != Choice::default() {
            let flags = Role::ALL.map(Role::flag).join(", ");
            return Err(misuse(format!(
                "a {} device has fixed columns; leave out {flags} and --time-unit",
                dialect.name
            )));
        }
        let LinkTable { unit, period_s, timeout_s, rtu_over_tcp, .. } = profile.link;
        let is_tcp =
            matches!(self.port.as_deref().or(profile.link.port.as_deref()).map(Address::of), Some(Address::Tcp(_)));
        let modbus = ModbusSetup {
            registers: profile.registers.clone(),
            unit,
            period_s,
            timeout_s,
            baud: self.baud.or(profile.link.baud),
            is_tcp: is_tcp && rtu_over_tcp != Some(true),
        };
        if dialect.reporting == Reporting::Registers && self.port.is_some() && modbus.registers.measurement.is_none() {
            return Err(misuse("a Modbus controller needs a profile with [registers]; give --profile"));
        }
        let model = profile.model.as_deref().map(profile::load_plant).transpose()?;
        Ok(Config {
            dialect,
            setup: Setup {
                channels,
                commands: profile.commands.clone(),
                targets: target.into_iter().collect(),
                modbus,
            },
            limits: profile.limits,
            channel_limits: profile.trips.clone(),
            budget: profile.budget,
            rules: profile.rules.clone(),
            location: profile.link.location,
            disturbance: self.columns.disturbance_col.clone(),
            observer: profile.adrc,
            model,
            units: profile.units.clone(),
            ..Config::default()
        })
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Controller")]
pub struct GainArgs {
    #[command(flatten)]
    pub pid: SomeGains,
    /// Run an ADRC of this order in place of the PID
    #[arg(long, value_name = "1|2", value_parser = clap::value_parser!(u8).range(1..=2), conflicts_with = "SomeGains")]
    pub adrc: Option<u8>,
    /// The output's effect on the measurement's first or second derivative
    #[arg(long)]
    pub b0: Option<f64>,
    /// The ADRC's closed-loop bandwidth
    #[arg(long, value_name = "RAD_S")]
    pub wc: Option<f64>,
    /// The observer's bandwidth
    #[arg(long, value_name = "RAD_S")]
    pub wo: Option<f64>,
    /// The dead time by which the observer delays the output [default: 0]
    #[arg(long, value_name = "S")]
    pub observer_delay: Option<f64>,
    /// Smooth the setpoint with a tracking differentiator of this acceleration
    #[arg(long, value_name = "Y_PER_S2")]
    pub tracking: Option<f64>,
    /// Nonlinear feedback: fal's exponent, and the half-width of its linear zone
    #[arg(long, num_args = 2, value_names = ["ALPHA", "DELTA"])]
    pub fal: Option<Vec<f64>>,
}

impl GainArgs {
    /// The controller that the flags give. `known` fills in an ADRC of the same order.
    pub fn gains(&self, known: Option<AdrcGains>) -> Result<Option<Gains>> {
        let gains = match self.adrc.map(AdrcOrder::try_from).transpose()? {
            None => self.pid.over(None).map(Gains::Pid),
            Some(order) => {
                let known = known.filter(|known| known.order == order && self.b0.and(self.wc).and(self.wo).is_none());
                let or = |flag: Option<f64>, known: Option<f64>| {
                    flag.or(known).ok_or_else(|| misuse("--adrc needs --b0, --wc and --wo"))
                };
                let [b0, wc, wo] = [
                    or(self.b0, known.map(|known| known.b0))?,
                    or(self.wc, known.map(|known| known.wc))?,
                    or(self.wo, known.map(|known| known.wo))?,
                ];
                Some(Gains::Adrc(AdrcGains {
                    observer_delay_s: self.observer_delay.or(known.map(|known| known.observer_delay_s)).unwrap_or(0.0),
                    tracking_per_s2: self.tracking,
                    fal: self.fal.as_deref().map(|fal| Fal::new(fal[0], fal[1])),
                    ..AdrcGains::new(order, b0, wc, wo)
                }))
            }
        };
        gains.map_or(Ok(()), |gains| gains.validate())?;
        Ok(gains)
    }
}

/// Everything that sets up a loop.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct LoopArgs {
    /// Where to take the measurement; `tune` takes several, such as 8,25,70, for a schedule
    #[arg(long, value_name = "Y", value_parser = finite, value_delimiter = ',', action = clap::ArgAction::Set, help_heading = "Controller")]
    pub setpoint: Vec<f64>,
    /// Who computes the output [default: a device that has a PID, else the host]
    #[arg(long = "loop", value_name = "WHO", help_heading = "Controller")]
    pub location: Option<LoopLocation>,
    #[command(flatten)]
    pub gains: GainArgs,
    #[command(flatten)]
    pub limits: AskedLimits,
    #[command(flatten)]
    pub link: LinkArgs,
}

impl LoopArgs {
    /// `plant`, if simulated, lends its ADRC to a bare `--adrc`.
    pub fn config(&self, profile: &Profile, plant: Option<&Plant>) -> Result<Config> {
        let config = self.link.config(profile)?;
        let limits = self.limits.or(config.limits);
        limits.validate()?;
        let gains = self.gains.gains(profile.adrc.or(plant.and_then(|plant| plant.adrc)))?;
        // Gains that the flags leave out come from the profile or, failing that, from the device.
        let amended = profile.pid.and_then(|pid| self.gains.pid.over(Some(pid))).map(Gains::Pid);
        Ok(Config {
            limits,
            location: self.location.or(config.location),
            gains: amended.or(gains).or(profile.pid.map(Gains::Pid)).or(profile.adrc.map(Gains::Adrc)),
            amend: if amended.is_none() { self.gains.pid } else { SomeGains::default() },
            shaping: (self.gains.pid.tf, self.gains.pid.b),
            filters: profile.filters,
            setpoint: self.setpoint.first().copied().or(profile.setpoint),
            ..config
        })
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Simulation")]
pub struct PlantArgs {
    /// A plant file, or heater, motor, servo, tclab, peltier, latency, hotplate, arm, fan, valve or pendulum
    #[arg(long, value_name = "PLANT")]
    pub plant: Option<String>,
    /// Add SIZE to the output from TIME seconds on; may be repeated
    #[arg(long, value_name = "TIME:SIZE", value_parser = load)]
    pub load: Vec<Load>,
    /// Seeds the noise
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl PlantArgs {
    /// The plant asked for, or else the heater.
    pub fn model(&self) -> Result<Plant> {
        Ok(profile::load_plant(self.plant.as_deref().unwrap_or(crate::model::BUILT_IN[0].0))?)
    }
}

/// What a run that is not a test may add to its loop.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct FollowArgs {
    /// Follow these `time_s,setpoint` points, joined by straight lines, and stop at the last
    #[arg(long, value_name = "FILE.csv", conflicts_with = "setpoint", help_heading = "Controller")]
    pub program: Option<std::path::PathBuf>,
    #[command(flatten)]
    pub filters: Filters,
    #[command(flatten)]
    pub hold: BandArgs,
}

impl FollowArgs {
    pub fn onto(&self, mut config: Config) -> Result<Config> {
        config.rules.band = self.hold.band.or(config.rules.band);
        let program =
            self.program.as_deref().map(crate::files::logs::program::read).transpose().map_err(anyhow::Error::msg)?;
        let setpoint = program.as_ref().map(|program| program.setpoint(0, 0.0)).or(config.setpoint);
        Ok(Config { program: program.map(Into::into), setpoint, filters: self.filters.or(config.filters), ..config })
    }
}
