//! Gains in the form, units and scale of other people's firmware. See docs/guides/export.md.

mod c;
mod draft;
mod equivalent;
mod heaters;
mod law;
mod libraries;
mod standard;

#[cfg(test)]
mod tests;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::control::{Gains, OutputLimits, ParameterError, PidGains, require_positive};
use crate::signal::Units;
use crate::text::{duration, number};
use draft::Draft;

/// Filters that differ by less than this share move the margins by about a percent.
const FILTER_TOLERANCE: f64 = 0.1;
/// A `tf` this near to the default is the default, printed to three digits.
const DEFAULT_TOLERANCE: f64 = 0.005;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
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
    /// Whose PID gains may be for: the loop's own, and then each target.
    pub fn choices() -> Vec<Option<Self>> {
        [None].into_iter().chain(Self::ALL.map(Some)).collect()
    }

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
pub struct ExportContext {
    pub period_s: Option<f64>,
    /// The gains are in the units of this range.
    pub limits: OutputLimits,
    pub units: Units,
    /// What the C file's names start with, in place of `loop`.
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Exported {
    /// Ready to paste; it ends with a line break.
    pub text: String,
    /// What was assumed, and what else to know of the target.
    pub warnings: Vec<String>,
    /// The figures in `text`, in the target's scale.
    pub numbers: Map<String, Value>,
}

/// The setpoint weight, or the filter other than the default, that these gains have and the target would not run.
pub fn lacking(target: Target, pid: PidGains, period_s: Option<f64>) -> Option<String> {
    let real = as_run(target, Gains::Pid(pid), period_s).ok()?.pid()?;
    let usual = PidGains::new(pid.p, pid.i, pid.d);
    let is_default = (pid.tf - usual.tf).abs() <= DEFAULT_TOLERANCE * usual.tf;
    if pid.p != 0.0 && real.b != pid.b {
        Some(format!("a setpoint weight of b = {}", number(pid.b)))
    } else {
        (differs_in_filter(pid, real) && !is_default).then(|| format!("a derivative filter of {}", duration(pid.tf)))
    }
}

fn differs_in_filter(asked: PidGains, real: PidGains) -> bool {
    asked.d != 0.0 && (asked.tf - real.tf).abs() > FILTER_TOLERANCE * asked.tf.max(real.tf)
}

/// The gains that the target runs when it is given `gains`.
pub fn as_run(target: Target, gains: Gains, period_s: Option<f64>) -> Result<Gains, ParameterError> {
    let pid = match gains {
        Gains::Adrc(adrc) if target != Target::C => equivalent::pid(adrc)?,
        // The standard form's text carries a weight, for the controllers that have one.
        Gains::Pid(pid) if target != Target::Isa => pid,
        _ => return Ok(gains),
    };
    Ok(Gains::Pid(target.law(period_s)?.effective(pid)))
}

pub fn render(target: Target, gains: Gains, context: &ExportContext) -> Result<Exported, ParameterError> {
    gains.validate()?;
    context.period_s.map_or(Ok(()), |period_s| require_positive("--period", period_s))?;
    target.check_direction(gains.direction())?;
    let mut draft = Draft::new(target, context)?;
    let pid = match (gains, as_run(target, gains, context.period_s)?) {
        (_, Gains::Adrc(adrc)) => return c::adrc(&mut draft, adrc).map(|()| draft.finish()),
        (Gains::Pid(asked), Gains::Pid(pid)) => {
            if let Some(lacks) = lacking(target, asked, context.period_s) {
                return Err(ParameterError(format!(
                    "{target} cannot run {lacks}, so these gains would make another loop there; get gains for it \
                     with `design --to {0}` or `tune --to {0}`, or export these --to c",
                    target.name()
                )));
            }
            draft.other_filter(asked, pid);
            pid
        }
        (Gains::Adrc(adrc), Gains::Pid(pid)) => {
            if adrc.tracking_per_s2.is_some() || adrc.fal.is_some() {
                return Err(ParameterError(format!("{target} has nothing like --tracking or --fal; use --to c")));
            }
            draft.warn(format!(
                "{target} has no ADRC. This is its nearest PID ({pid}, with tf {} and b {}), whose margins and steps \
                 differ. `design --to {}` finds its best, and --to c writes the ADRC itself.",
                number(pid.tf),
                number(pid.b),
                target.name()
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
