//! Heater firmware whose output has a fixed range: Marlin, Klipper and ESPHome.

use super::Target;
use super::draft::{Draft, plain};
use crate::control::{ParameterError, PidGains};
use crate::text::{duration, number};

const FULL_POWER: f64 = 255.0;
const MARLIN_PERIOD_S: f64 = 0.16;
const MARLIN_FILTER_S: f64 = 3.1;
const KLIPPER_PERIOD_S: f64 = 0.3;
const MOST_AVERAGED_SAMPLES: f64 = 100.0;

/// Heads the text, and gives the gains' magnitudes for an output of 0..255.
fn in_counts(draft: &mut Draft, pid: PidGains, comment: &str) -> Result<[f64; 3], ParameterError> {
    let target = draft.target;
    draft.heading(comment, "counts of 0..255");
    let mut scale = 1.0;
    if let Some((min, max)) = draft.range("0..255")? {
        let two_way = min < 0.0 && max > 0.0;
        if two_way {
            draft.warn(format!("{target} only heats, so the output's range below 0 is lost."));
        }
        let off = if two_way { 0.0 } else { min };
        scale = FULL_POWER / (max - off);
        draft.line(format!("{comment} Scaled by {} from an output of {}..{}.", plain(scale), plain(off), plain(max)));
    }
    if pid.direction() < 0.0 {
        draft.warn(format!(
            "The gains are negative, as for a cooler, but {target} only heats. Their magnitudes are written, \
             and would drive a cooler the wrong way."
        ));
    }
    draft.no_weight(pid);
    draft.no_rate_limit();
    draft.note("scale", scale);
    draft.gains([pid.p, pid.i, pid.d].map(|gain| gain.abs() * scale))
}

pub fn marlin(draft: &mut Draft, pid: PidGains, code: &str) -> Result<(), ParameterError> {
    let gains = in_counts(draft, pid, ";")?;
    let [p, i, d] = gains.map(plain);
    draft.line(format!("{code} P{p} I{i} D{d}\n; M500 then keeps them, on a build with EEPROM."));
    for (name, gain) in ["P", "I", "D"].into_iter().zip(gains) {
        if ((gain * 100.0).round() / 100.0 - gain).abs() > 0.01 * gain {
            draft.warn(format!(
                "Marlin reports gains to two decimals, so {name} = {} will read back as {gain:.2}. \
                 Do not write that back.",
                plain(gain)
            ));
        }
    }
    if pid.d != 0.0 && (pid.tf / MARLIN_FILTER_S - 1.0).abs() > 0.25 {
        let tf = duration(pid.tf);
        draft.warn(format!("Marlin's derivative filter is fixed at about {MARLIN_FILTER_S} s, not tf = {tf}."));
    }
    draft.fixed_period(MARLIN_PERIOD_S);
    if draft.target == Target::MarlinBed {
        draft.warn("A stock Marlin build has no bed PID; M304 needs PIDTEMPBED.");
    } else {
        draft.line("; Beyond PID_FUNCTIONAL_RANGE (10 or 20 degrees) from the target, the heater is fully on or off.");
    }
    Ok(())
}

pub fn klipper(draft: &mut Draft, pid: PidGains) -> Result<(), ParameterError> {
    let [p, i, d] = in_counts(draft, pid, "#")?.map(plain);
    draft.line("# In [extruder] or [heater_bed] of printer.cfg. Remove any pid_ values in its SAVE_CONFIG block.");
    draft.line(format!("control: pid\npid_Kp: {p}\npid_Ki: {i}\npid_Kd: {d}"));
    if pid.d != 0.0 {
        // A new slope weighs dt/smooth_time there, and dt/(tf + dt) here.
        let smooth_time_s = pid.tf + KLIPPER_PERIOD_S;
        draft.note("smooth_time_s", smooth_time_s);
        draft.line(format!("smooth_time: {}", plain(smooth_time_s)));
    }
    draft.fixed_period(KLIPPER_PERIOD_S);
    Ok(())
}

/// Its output runs from −1 (full cooling) to 1 (full heating), so its gains are positive for a cooler too.
pub fn esphome(draft: &mut Draft, pid: PidGains) -> Result<(), ParameterError> {
    draft.heading("#", "fractions of full power");
    let (mut scale, mut reach) = (1.0, None);
    if let Some((min, max)) = draft.range("-1..1")? {
        let two_way = min < 0.0 && max > 0.0;
        scale = 1.0 / if two_way { max.max(-min) } else { max - min };
        reach = Some(if two_way { [min * scale, max * scale] } else { [0.0, 1.0] });
        draft.line(format!("# Scaled by {} from an output of {}..{}.", plain(scale), plain(min), plain(max)));
        if two_way && min != -max {
            draft.warn("ESPHome heats and cools up to the same magnitude; the wider side of the range is taken as 1.");
        }
    }
    draft.note("scale", scale);
    let [p, i, d] = draft.gains([pid.p, pid.i, pid.d].map(|gain| gain.abs() * scale))?.map(plain);
    draft.line(format!("# Under climate:, platform: pid.\ncontrol_parameters:\n  kp: {p}\n  ki: {i}\n  kd: {d}"));
    let cools = pid.direction() < 0.0;
    if let Some([low, high]) = reach {
        let [low, high] = if cools { [-high, -low] } else { [low, high] };
        draft.line(format!("  min_integral: {}\n  max_integral: {}", plain(low), plain(high)));
    }
    if cools {
        draft.warn("The gains are negative, as for a cooler. ESPHome takes their magnitudes: make it the cool_output.");
    }
    if pid.d != 0.0 && pid.tf > 0.0 {
        let tf = duration(pid.tf);
        match draft.period_s {
            Some(period_s) => {
                // The mean of n samples lags by (n − 1)/2 periods.
                let samples = (1.0 + 2.0 * pid.tf / period_s).round().min(MOST_AVERAGED_SAMPLES);
                draft.note("derivative_averaging_samples", samples);
                draft.line(format!("  derivative_averaging_samples: {samples}"));
                draft.warn(format!(
                    "ESPHome has no derivative filter; a mean of {} samples stands in for tf = {tf}.",
                    number(samples)
                ));
            }
            None => draft.warn(format!(
                "ESPHome has no derivative filter (tf = {tf}); give --period, and a moving average will stand in."
            )),
        }
    }
    if let Some(period_s) = draft.period_s {
        draft.line(format!("# It runs on each reading: set the sensor's update_interval to {}s.", plain(period_s)));
    }
    draft.no_weight(pid);
    draft.no_rate_limit();
    Ok(())
}
