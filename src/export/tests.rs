use super::*;
use crate::control::{Adrc, AdrcGains, AdrcOrder, PidGains};

fn export(target: Target, pid: PidGains, range: Option<(f64, f64)>, period_s: Option<f64>) -> Exported {
    let limits = range.map_or(OutputLimits::NONE, |(min, max)| OutputLimits::new(min, max).unwrap());
    render(target, Gains::Pid(pid), &Context { period_s, limits, units: Units::default() }).unwrap()
}

fn warns(exported: &Exported, words: &str) -> bool {
    exported.warnings.iter().any(|warning| warning.contains(words))
}

#[test]
fn each_target_gets_its_own_scale() {
    for (target, expected) in [
        (Target::Arduino, "Kp = 4, Ki = 0.2, Kd = 10;"),
        (Target::Quickpid, "SetTunings(4.0f, 0.2f, 10.0f)"),
        (Target::Marlin, "\nM301 P10.2 I0.51 D25.5\n"),
        (Target::MarlinBed, "\nM304 P10.2 I0.51 D25.5\n"),
        (Target::Klipper, "pid_Kp: 10.2\npid_Ki: 0.51\npid_Kd: 25.5\nsmooth_time: 0.55\n"),
        (Target::Esphome, "kp: 0.04\n  ki: 0.002\n  kd: 0.1\n  min_integral: 0\n"),
        (Target::Simplefoc, "PID_velocity.I = 0.2f;"),
        (Target::Cmsis, "pid.Ki = 0.1f;\n    pid.Kd = 20.0f;"),
        (Target::Isa, "Ti = 20 s"),
    ] {
        let text = export(target, PidGains::new(4.0, 0.2, 10.0), Some((0.0, 100.0)), Some(0.5)).text;
        assert!(text.contains(expected), "{text}");
    }
    assert_eq!(Target::ALL, Target::value_variants());
}

#[test]
fn without_a_range_gains_stay_as_they_are_and_never_get_an_exponent() {
    let exported = export(Target::Marlin, PidGains::new(22.2, 2e-7, 0.0), None, None);
    assert!(exported.text.contains("M301 P22.2 I0.0000002 D0\n"));
    assert!(warns(&exported, "already in") && warns(&exported, "two decimals"));
}

#[test]
fn a_cooler_is_reversed_or_warned_of() {
    let cooler = |target| export(target, PidGains::new(-4.0, -0.2, 0.0), Some((0.0, 100.0)), Some(1.0));
    assert!(cooler(Target::Arduino).text.contains("REVERSE") && cooler(Target::Arduino).numbers["kp"] == 4.0);
    assert!(cooler(Target::Quickpid).text.contains("Action::reverse"));
    assert!(cooler(Target::Esphome).text.contains("min_integral: -1\n  max_integral: 0\n"));
    assert!(cooler(Target::Isa).text.contains("Action: direct"));
    for target in [Target::Marlin, Target::Klipper, Target::Esphome, Target::Simplefoc] {
        assert!(warns(&cooler(target), "negative"), "{target}");
    }
}

#[test]
fn only_what_is_lost_is_warned_of() {
    let full = PidGains { b: 0.5, ..PidGains::new(4.0, 0.2, 10.0) };
    let export = |target, pid| export(target, pid, Some((-12.0, 12.0)), Some(0.01));
    for words in ["b = 0.5", "tf = 250 ms", "derivative of the error"] {
        assert!(warns(&export(Target::Simplefoc, full), words), "{words}");
    }
    assert!(export(Target::C, full).warnings.is_empty());
    let on_measurement = export(Target::Arduino, PidGains { b: 0.0, ..PidGains::new(4.0, 0.2, 0.0) });
    assert!(on_measurement.warnings.is_empty() && on_measurement.text.contains("P_ON_M"));
}

/// Long after a step with the loop open, either controller's output is the ramp i·t plus a P term.
#[test]
fn the_stand_in_for_an_adrc_has_its_slow_answer() {
    for (order, observer_delay_s) in [(AdrcOrder::First, 0.0), (AdrcOrder::First, 0.3), (AdrcOrder::Second, 0.2)] {
        let gains = AdrcGains { observer_delay_s, ..AdrcGains::new(order, -2.0, 1.0, 4.0) };
        let pid = equivalent::pid(gains).unwrap();
        for (r, y, p_term) in [(0.0, -1.0, pid.p), (1.0, 0.0, pid.p * pid.b)] {
            let mut adrc = Adrc::new(gains, OutputLimits::NONE, 1e-3).unwrap();
            let outputs: Vec<_> = (0..20_000).map(|_| adrc.update(r, y, 1e-3)).collect();
            let (at_10_s, at_20_s) = (outputs[9_999], outputs[19_999]);
            assert!(((at_20_s - at_10_s) / 10.0 / pid.i - 1.0).abs() < 0.01, "{gains}");
            assert!(((2.0 * at_10_s - at_20_s) / p_term - 1.0).abs() < 0.02, "{gains}");
        }
    }
}
