//! Gains in the form, units and scale of other people's firmware. See docs/guides/export.md.

mod c;
mod c_extras;
mod draft;
mod equivalent;
mod heaters;
mod law;
mod libraries;
mod simplefoc;
mod standard;
mod target;
mod units;
mod wpilib;

#[cfg(test)]
mod tests;

pub use draft::{ExportContext, Exported, Extras};
pub use target::Target;
pub use units::full_power;

use crate::control::{Gains, ParameterError, PidGains, require_positive};

use crate::text::{duration, number};
use draft::{Draft, differs_in_filter};

/// A `tf` this near to the default is the default, printed to three digits.
const DEFAULT_TOLERANCE: f64 = 0.005;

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
    let target = target.for_units(&context.units);
    gains.validate()?;
    context.period_s.map_or(Ok(()), |period_s| require_positive("--period", period_s))?;
    target.check_direction(gains.direction())?;
    let (mut draft, extras) = (Draft::new(target, context)?, &context.extras);
    if target != Target::C
        && (extras.feedforward.is_some() || !extras.filters.is_empty() || !extras.schedule.is_empty())
    {
        return Err(ParameterError(format!(
            "{target} has no feedforward, filter or schedule; use --to c, or `design --to` it, or give --p, --i and --d alone"
        )));
    }
    let pid = match (gains, as_run(target, gains, context.period_s)?) {
        (_, Gains::Adrc(adrc)) => return c::adrc(&mut draft, adrc, extras).map(|()| draft.finish()),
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
        Target::Simplefoc | Target::SimplefocAngle => simplefoc::write(&mut draft, pid),
        Target::Cmsis => libraries::cmsis(&mut draft, pid),
        Target::Wpilib => wpilib::write(&mut draft, pid, extras.motor),
        Target::Isa => standard::isa(&mut draft, pid),
        Target::C => c::pid(&mut draft, pid, extras),
    }?;
    Ok(draft.finish())
}
