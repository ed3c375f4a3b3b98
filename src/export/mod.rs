//! Gains in the form, units and scale of other people's firmware. See docs/export.md.

mod c;
mod draft;
mod equivalent;
mod heaters;
mod libraries;
mod standard;

#[cfg(test)]
mod tests;

use clap::ValueEnum;
use serde_json::{Map, Value};

use crate::control::{Gains, OutputLimits, ParameterError, require_positive};
use crate::plant::Units;
use draft::Draft;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Target {
    /// The Arduino PID library, PID_v1
    #[value(aliases = ["pid_v1", "pid-v1", "arduino-pid"])]
    Arduino,
    /// QuickPID 3
    Quickpid,
    /// A Marlin hotend (M301)
    Marlin,
    /// A Marlin bed (M304)
    MarlinBed,
    /// A heater in Klipper's printer.cfg
    Klipper,
    /// ESPHome's PID climate
    Esphome,
    /// SimpleFOC's velocity or angle loop
    Simplefoc,
    /// CMSIS-DSP's arm_pid_f32
    #[value(alias = "cmsis-dsp")]
    Cmsis,
    /// Kc, Ti and Td of the ISA standard form
    #[value(alias = "standard")]
    Isa,
    /// Self-contained C for the PID or the ADRC
    C,
}

impl Target {
    pub const ALL: [Self; 10] = [
        Self::Arduino,
        Self::Quickpid,
        Self::Marlin,
        Self::MarlinBed,
        Self::Klipper,
        Self::Esphome,
        Self::Simplefoc,
        Self::Cmsis,
        Self::Isa,
        Self::C,
    ];

    /// Its spelling after `--to`.
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Arduino => "Arduino PID_v1",
            Self::Quickpid => "QuickPID",
            Self::Marlin => "Marlin (hotend)",
            Self::MarlinBed => "Marlin (bed)",
            Self::Klipper => "Klipper",
            Self::Esphome => "ESPHome",
            Self::Simplefoc => "SimpleFOC",
            Self::Cmsis => "CMSIS-DSP",
            Self::Isa => "ISA standard form",
            Self::C => "C",
        })
    }
}

/// The loop that the gains were made for.
#[derive(Clone, Debug)]
pub struct Context {
    pub period_s: Option<f64>,
    /// The gains are in the units of this range.
    pub limits: OutputLimits,
    pub units: Units,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Exported {
    /// Ready to paste; it ends with a line break.
    pub text: String,
    /// What was assumed, and where the target cannot express the design.
    pub warnings: Vec<String>,
    /// The figures in `text`, in the target's scale.
    pub numbers: Map<String, Value>,
    /// The target will run with b = 1, which the gains do not have.
    pub drops_weight: bool,
}

pub fn render(target: Target, gains: Gains, context: &Context) -> Result<Exported, ParameterError> {
    gains.validate()?;
    context.period_s.map_or(Ok(()), |period_s| require_positive("--period", period_s))?;
    let mut draft = Draft::new(target, context);
    let pid = match gains {
        Gains::Pid(pid) => pid,
        Gains::Adrc(adrc) if target == Target::C => return c::adrc(&mut draft, adrc).map(|()| draft.finish()),
        Gains::Adrc(adrc) => {
            let pid = equivalent::pid(adrc)?;
            draft.warn(format!(
                "{target} has no ADRC. This is the PID that acts like it on slow changes ({pid}), and its margins \
                 differ: try it with `loopbench sim` first, or use --to c for the ADRC itself."
            ));
            pid
        }
    };
    if [pid.p, pid.i, pid.d] == [0.0; 3] {
        return Err(ParameterError("P, I and D are all 0; give --p, --i or --d".into()));
    }
    match target {
        Target::Arduino => libraries::arduino(&mut draft, pid),
        Target::Quickpid => libraries::quickpid(&mut draft, pid),
        Target::Marlin => heaters::marlin(&mut draft, pid, "M301"),
        Target::MarlinBed => heaters::marlin(&mut draft, pid, "M304"),
        Target::Klipper => heaters::klipper(&mut draft, pid),
        Target::Esphome => heaters::esphome(&mut draft, pid),
        Target::Simplefoc => libraries::simplefoc(&mut draft, pid),
        Target::Cmsis => libraries::cmsis(&mut draft, pid),
        Target::Isa => standard::isa(&mut draft, pid),
        Target::C => c::pid(&mut draft, pid),
    }?;
    Ok(draft.finish())
}
