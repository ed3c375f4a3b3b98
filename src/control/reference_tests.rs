//! The controllers against figures from python-control and pyadrc.

use serde::Deserialize;

use super::shaping::{TrackingDifferentiator, fhan};
use super::*;
use crate::model::Transfer;

#[derive(Deserialize)]
struct Figures {
    pid: Vec<PidCase>,
    adrc: Vec<AdrcCase>,
    fhan: Vec<[f64; 5]>,
    tracking: Vec<[f64; 2]>,
}

#[derive(Deserialize)]
struct PidCase {
    name: String,
    num: Vec<f64>,
    den: Vec<f64>,
    delay_s: f64,
    pid: PidGains,
    duration_s: f64,
    overshoot: f64,
    iae: f64,
}

#[derive(Deserialize)]
struct AdrcCase {
    name: String,
    gains: AdrcGains,
    dt_s: f64,
    min: Option<f64>,
    max: Option<f64>,
    rate: [Option<f64>; 2],
    r_y_u_fhat: Vec<[f64; 4]>,
}

fn figures() -> Figures {
    serde_json::from_str(include_str!("../../tests/fixtures/reference-figures.json")).unwrap()
}

#[test]
fn pid_steps_match_python_control() {
    for case in figures().pid {
        let dt_s = case.duration_s / 100_000.0;
        let mut plant = Transfer::new(&case.num, &case.den, case.delay_s).sampled(dt_s);
        let mut pid = Pid::new(case.pid, OutputLimits::NONE).unwrap();
        let (mut y, mut peak, mut iae) = (0.0, 1.0f64, 0.0);
        for _ in 0..100_000 {
            y = plant.step(pid.update(1.0, y, dt_s));
            (peak, iae) = (peak.max(y), iae + (1.0 - y).abs() * dt_s);
        }
        assert!((100.0 * (peak - 1.0) - case.overshoot).abs() < 0.1, "{}: peak {peak}", case.name);
        assert!((iae / case.iae - 1.0).abs() < 0.005, "{}: IAE {iae}", case.name);
    }
}

#[test]
fn adrc_matches_pyadrc_sample_by_sample() {
    for case in figures().adrc {
        let range = OutputLimits::new(case.min.unwrap_or(f64::MIN), case.max.unwrap_or(f64::MAX)).unwrap();
        let limits =
            case.rate[0].zip(case.rate[1]).map_or(range, |(fall, rise)| range.with_rates(-fall, rise).unwrap());
        let mut adrc = Adrc::new(case.gains, limits, case.dt_s).unwrap();
        for [r, y, u, fhat] in case.r_y_u_fhat {
            let ours = adrc.update(r, y, case.dt_s);
            assert!((ours - u).abs() < 1e-8 && (adrc.fhat() - fhat).abs() < 1e-8, "{}: {ours}, not {u}", case.name);
        }
    }
}

#[test]
fn the_tracking_differentiator_matches_pyadrc() {
    let figures = figures();
    for [x1, x2, r0, h0, expected] in figures.fhan {
        assert!((fhan(x1, x2, r0, h0) - expected).abs() < 1e-8);
    }
    let mut shaper = TrackingDifferentiator::default();
    for [value, slope_per_s] in figures.tracking {
        shaper.update(1.0, 4.0, 0.1);
        assert!((shaper.value - value).abs() < 1e-8 && (shaper.slope_per_s - slope_per_s).abs() < 1e-8);
    }
}
