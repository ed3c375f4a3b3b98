//! Tuning for an export target: who runs its law while the gains are verified.

use crate::control::{ControlLaw, OutputLimits};
use crate::design::export::Target;
use crate::engine::{NO_TAKEOVER, Status};
use crate::text::round_to;

/// The host keeps a target's period to whole samples, and may fall short of it by this share of one.
const PERIOD_SLACK: f64 = 0.1;

/// The law that the host must run to stand in for `target`, `None` if the loop runs it anyway, or why neither can.
pub fn host_law(target: Target, status: &Status) -> Result<Option<ControlLaw>, String> {
    let (capabilities, rig) = (&status.capabilities, status.rig());
    let sample_s = status.period_s.map(|period_s| round_to(period_s, 3));
    let law = target.law(sample_s).map_err(|error| error.to_string())?;
    if !capabilities.manual {
        return rig.law.has_form_of(&law).then_some(None).ok_or_else(|| {
            format!(
                "a {} device runs only its own PID, so gains for {target} cannot be verified on it; tune with --save \
                 and no --to, then give that file to `design --to {}`",
                capabilities.name,
                target.name()
            )
        });
    }
    let whole = if capabilities.range_is_assumed { OutputLimits::NONE } else { capabilities.range };
    let limits = target.check_cap(rig.limits, whole).and_then(|()| target.limits(rig.limits));
    if limits.map_err(|error| error.to_string())?.range() != rig.limits.range() {
        return Err(format!("{target} cannot drive this output's range; give --output-min and --output-max"));
    }
    // A slower loop has less margin, so what holds here holds at the target's own period.
    let paced =
        |(own_s, sample_s): (f64, f64)| round_to((own_s / sample_s - PERIOD_SLACK).ceil().max(1.0) * sample_s, 6);
    if rig.law != law && status.stays_on_device() {
        return Err(format!("only loopbench can run the PID of {target}, and {NO_TAKEOVER}"));
    }
    if target != Target::C && !status.settings.filters.is_empty() {
        return Err(format!("{target} cannot run {}; remove that, or tune --to c", status.settings.filters));
    }
    Ok((rig.law != law).then_some(ControlLaw { period_s: law.period_s.zip(sample_s).map(paced), ..law }))
}
