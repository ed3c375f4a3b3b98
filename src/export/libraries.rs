//! C and C++ libraries that work in the user's own output units.

use super::draft::{Draft, float, plain};
use crate::control::{OutputLimits, ParameterError, PidGains};
use crate::text::{duration, number};

type Range = Option<(f64, f64)>;

/// What PID_v1 and QuickPID share: positive gains, a weight of 0 or 1, and 0..255 unless told.
fn sketch(draft: &mut Draft, pid: PidGains) -> Result<([f64; 3], Range), ParameterError> {
    draft.heading("//", &draft.units.output.clone());
    let range = draft.range("0..255")?;
    if pid.b != 0.0 {
        draft.no_weight(pid);
    }
    draft.no_filter(pid);
    draft.no_rate_limit();
    Ok((draft.gains([pid.p, pid.i, pid.d].map(f64::abs))?, range))
}

/// The period as a whole number of the library's ticks, from 1 to `most`.
fn ticks(draft: &mut Draft, tick_s: f64, most: f64) -> Option<f64> {
    let target = draft.target;
    let Some(period_s) = draft.period_s else {
        draft.warn(format!("No --period was given, so {target} keeps its default of 100 ms."));
        return None;
    };
    let ticks = (period_s / tick_s).round().clamp(1.0, most);
    if (ticks * tick_s / period_s - 1.0).abs() > 0.01 {
        let (asked, given) = (duration(period_s), duration(ticks * tick_s));
        draft.warn(format!("{target} cannot run every {asked}; it is set to {given}."));
    }
    draft.note("period_s", ticks * tick_s);
    Some(ticks)
}

const CALL_OFTEN: &str = "// Call setupPid() from setup(). In loop(), set input, call pid.Compute() and apply output.\n\
                          // It assumes that each period is kept, so a slower loop() mistunes it.";

pub fn arduino(draft: &mut Draft, pid: PidGains) -> Result<(), ParameterError> {
    let (gains, range) = sketch(draft, pid)?;
    let [p, i, d] = gains.map(plain);
    let on = if pid.b == 0.0 { "P_ON_M" } else { "P_ON_E" };
    let direction = if pid.direction() < 0.0 { "REVERSE" } else { "DIRECT" };
    draft.line(format!(
        "#include <PID_v1.h>\n\ndouble input, output, setpoint;\nconst double Kp = {p}, Ki = {i}, Kd = {d};\n\
         PID pid(&input, &output, &setpoint, Kp, Ki, Kd, {on}, {direction});\n\n{CALL_OFTEN}\nvoid setupPid() {{"
    ));
    // An int has 16 bits on AVR.
    if let Some(ms) = ticks(draft, 1e-3, i16::MAX.into()) {
        draft.line(format!("  pid.SetSampleTime({ms});  // ms"));
    }
    if let Some((min, max)) = range {
        draft.line(format!("  pid.SetOutputLimits({}, {});", plain(min), plain(max)));
    }
    draft.line("  pid.SetMode(AUTOMATIC);\n}");
    Ok(())
}

pub fn quickpid(draft: &mut Draft, pid: PidGains) -> Result<(), ParameterError> {
    let (gains, range) = sketch(draft, pid)?;
    let [p, i, d] = gains.map(float);
    let on = if pid.b == 0.0 { "pOnMeas" } else { "pOnError" };
    let direction = if pid.direction() < 0.0 { "reverse" } else { "direct" };
    draft.line(format!(
        "// For version 3 only: version 2 runs another law.\n#include <QuickPID.h>\n\n\
         float input, output, setpoint;\nQuickPID pid(&input, &output, &setpoint);\n\n{CALL_OFTEN}\nvoid setupPid() {{"
    ));
    if let Some(us) = ticks(draft, 1e-6, u32::MAX.into()) {
        draft.line(format!("  pid.SetSampleTimeUs({us});"));
    }
    if let Some((min, max)) = range {
        draft.line(format!("  pid.SetOutputLimits({}, {});", float(min), float(max)));
    }
    draft.line(format!("  pid.SetTunings({p}, {i}, {d});"));
    draft.line(format!("  pid.SetProportionalMode(QuickPID::pMode::{on});"));
    draft.line("  pid.SetDerivativeMode(QuickPID::dMode::dOnMeas);");
    draft.line(format!("  pid.SetControllerDirection(QuickPID::Action::{direction});"));
    draft.line("  pid.SetMode(QuickPID::Control::automatic);\n}");
    Ok(())
}

pub fn simplefoc(draft: &mut Draft, pid: PidGains) -> Result<(), ParameterError> {
    let gains = draft.gains([pid.p, pid.i, pid.d])?;
    draft.heading("//", &draft.units.output.clone());
    draft.line("// Its input is in rad/s. For the angle loop, in rad, write P_angle for PID_velocity and MA for MV.");
    for (name, gain) in ["P", "I", "D"].into_iter().zip(gains) {
        draft.line(format!("motor.PID_velocity.{name} = {};  // Commander: MV{name}{}", float(gain), plain(gain)));
    }
    let OutputLimits { min, max, fall_per_s, rise_per_s } = draft.limits;
    let limit = if min < 0.0 && max > 0.0 { max.min(-min) } else { max.abs().max(min.abs()) };
    if limit.is_finite() {
        draft.note("limit", limit);
        draft.line("// After motor.init(), which sets this limit from the motor's own:");
        draft.line(format!("motor.PID_velocity.limit = {};", float(limit)));
        if min != -max {
            draft.warn(format!("SimpleFOC's limit is the same both ways, so the output runs to ±{}.", number(limit)));
        }
    }
    let ramp = fall_per_s.min(rise_per_s);
    if ramp.is_finite() {
        draft.note("output_ramp", ramp);
        draft.line(format!("motor.PID_velocity.output_ramp = {};", float(ramp)));
    }
    draft.line("// The gains are not rescaled: the output is in V or A by torque mode (angle loop: rad/s).");
    draft.line("// Keep the measurement's filter, LPF_velocity.Tf, as it was when the motor was measured.");
    if pid.direction() < 0.0 {
        draft
            .warn("The gains are negative, and an aligned motor would run away on them; check the sensor's direction.");
    }
    draft.no_weight(pid);
    draft.no_filter(pid);
    draft.derivative_on_error(pid);
    Ok(())
}

pub fn cmsis(draft: &mut Draft, pid: PidGains) -> Result<(), ParameterError> {
    let period_s = draft.needs_period("CMSIS-DSP's gains are per sample")?;
    let [p, i, d] = draft.gains([pid.p, pid.i * period_s, pid.d / period_s])?.map(float);
    draft.note("period_s", period_s);
    let Draft { units, limits: OutputLimits { min, max, .. }, .. } = &*draft;
    let bound = |test: char, end: f64| {
        if end.is_finite() { format!("    if (output {test} {0}) output = {0};\n", float(end)) } else { String::new() }
    };
    let clamp = bound('<', *min) + &bound('>', *max);
    let (u, y, period) = (&units.output, &units.measurement, plain(period_s));
    let text = format!(
        r#"// CMSIS-DSP, parallel form, per sample: Kp, Ki*dt and Kd/dt, each in {u} per {y}.
#include "arm_math.h"

static arm_pid_instance_f32 pid;

void pid_setup(void) {{
    pid.Kp = {p};
    pid.Ki = {i};
    pid.Kd = {d};
    arm_pid_init_f32(&pid, 1);
}}

// Call it every {period} s: the gains hold for no other period.
float32_t pid_update(float32_t setpoint, float32_t measurement) {{
    float32_t output = arm_pid_f32(&pid, setpoint - measurement);
{clamp}    pid.state[2] = output;  // The next step builds on the limited output, which stops windup.
    return output;
}}"#
    );
    draft.line(text);
    if clamp.is_empty() {
        draft.warn("No output range was given, so nothing limits the output or stops windup.");
    } else {
        draft.warn("CMSIS-DSP adds up changes, so P and D action cut off at a limit is lost: large steps will differ.");
    }
    draft.no_weight(pid);
    draft.no_filter(pid);
    draft.derivative_on_error(pid);
    draft.no_rate_limit();
    Ok(())
}
