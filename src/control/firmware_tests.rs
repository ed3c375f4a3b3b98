//! Each part of a law, against figures worked out by hand.

use super::*;

fn percent() -> OutputLimits {
    OutputLimits::new(0.0, 100.0).unwrap()
}

/// The outputs for a setpoint and these measurements, a second apart, from rest at 20 under `output`.
fn outputs(law: ControlLaw, gains: PidGains, output: f64, setpoint: f64, measurements: &[f64]) -> Vec<f64> {
    let mut pid = Controller::start(Gains::Pid(gains), law, percent(), 1.0, [20.0, 20.0, output]).unwrap();
    measurements.iter().map(|&y| (1e6 * pid.update(setpoint, y, 1.0)).round() / 1e6).collect()
}

#[test]
fn each_anti_windup_stores_its_own_amount() {
    let arrive = |integral_clamp, setpoint| {
        let law = ControlLaw { integral_clamp, ..ControlLaw::USUAL };
        outputs(law, PidGains::new(10.0, 2.0, 0.0), 30.0, setpoint, &[20.0, 20.0, setpoint - 5.0])[2]
    };
    // The last error, 5, gives a P term of 50 and adds 10 to the I term.
    assert_eq!(arrive(IntegralClamp::ConditionalInRange, 30.0), 90.0);
    assert_eq!(arrive(IntegralClamp::OutputRange, 30.0), 100.0);
    assert_eq!(arrive(IntegralClamp::OutputRange, 0.0), 60.0);
    assert_eq!(arrive(IntegralClamp::OutputMagnitude, 0.0), 10.0);
}

#[test]
fn p_on_the_measurement_is_clamped_with_the_integral() {
    let law = ControlLaw { weighted: true, weight_step: Some(0.5), ..ControlLaw::USUAL };
    let gains = |b| PidGains { b, ..PidGains::new(10.0, 1.0, 0.0) };
    assert_eq!(outputs(law, gains(0.0), 0.0, 80.0, &[20.0, 20.0, 30.0]), [60.0, 100.0, 50.0]);
    assert_eq!(outputs(law, gains(0.4), 0.0, 30.0, &[20.0, 22.0]), [60.0, 48.0]);
}

#[test]
fn a_trapezoid_counts_half_of_a_new_error() {
    assert_eq!(outputs(ControlLaw::SIMPLEFOC, PidGains::new(1.0, 2.0, 3.0), 0.0, 30.0, &[20.0, 22.0]), [50.0, 30.0]);
}

#[test]
fn a_moving_average_forgets_all_at_once() {
    let law = ControlLaw { filter: Filter::MovingAverage, period_s: Some(1.0), ..ControlLaw::USUAL };
    let gains = PidGains { tf: 0.9, ..PidGains::new(0.0, 1e-9, 30.0) };
    assert_eq!(law.effective(gains).tf, 1.0);
    assert_eq!(outputs(law, gains, 50.0, 20.0, &[21.0; 4]), [40.0, 40.0, 40.0, 50.0]);
}

#[test]
fn a_law_keeps_its_own_period_and_delay() {
    let law = ControlLaw { period_s: Some(2.0), delays_output: true, ..ControlLaw::USUAL };
    assert_eq!(outputs(law, PidGains::new(1.0, 1.0, 0.0), 5.0, 30.0, &[20.0; 6]), [5.0, 5.0, 5.0, 35.0, 35.0, 55.0]);
}

#[test]
fn a_bad_reading_stays_out_of_the_state() {
    let gains = PidGains::new(1.0, 1.0, 1.0);
    assert_eq!(outputs(ControlLaw::USUAL, gains, 0.0, 30.0, &[20.0, f64::NAN, 20.0]), [20.0, 20.0, 30.0]);
}
