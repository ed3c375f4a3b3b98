//! The ISA standard form of process controllers.

use super::draft::{Draft, plain};
use crate::control::{ParameterError, PidGains, require};

pub fn isa(draft: &mut Draft, pid: PidGains) -> Result<(), ParameterError> {
    require(pid.p.is_normal(), "p", pid.p, "other than 0, since the standard form multiplies every term by it")?;
    let (kc, ti_s, td_s) = (pid.p.abs(), (pid.p / pid.i).abs(), (pid.d / pid.p).abs());
    let (u, y) = (draft.units.output.clone(), draft.units.measurement.clone());
    for (name, value) in [("kc", kc), ("ti_s", ti_s), ("td_s", td_s), ("b", pid.b)] {
        draft.record(name, value);
    }
    draft.line("ISA standard form (not series): u = Kc*(e + integral(e dt)/Ti + Td*de/dt)");
    draft.line(format!("Kc = {} {u} per {y}", plain(kc)));
    let span = draft.limits.span();
    if span.is_finite() {
        draft.record("proportional_band", span / kc);
        draft.line(format!("Proportional band = {} {y}, for the whole output range", plain(span / kc)));
    }
    draft.line(if ti_s.is_finite() {
        format!("Ti = {} s = {} min ({} repeats/min)", plain(ti_s), plain(ti_s / 60.0), plain(60.0 / ti_s))
    } else {
        "Ti = off (0 repeats/min)".into()
    });
    draft.line(format!("Td = {} s = {} min, on the measurement", plain(td_s), plain(td_s / 60.0)));
    if td_s > 0.0 && pid.tf > 0.0 {
        draft.record("n", td_s / pid.tf);
        draft.line(format!("N = {}, for a derivative filter of Td/N = {} s", plain(td_s / pid.tf), plain(pid.tf)));
    }
    if pid.b != 1.0 {
        draft.line(format!("Setpoint weight = {}", plain(pid.b)));
        draft.warn("Few controllers have a setpoint weight. For one without, get gains with `design --to isa`.");
    }
    draft.line(if pid.direction() < 0.0 {
        "Action: direct (the output rises as the measurement rises)"
    } else {
        "Action: reverse (the output falls as the measurement rises)"
    });
    draft.longest_period("Note:");
    Ok(())
}
