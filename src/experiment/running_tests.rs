//! Tunings of loops that are running, and must stay closed.

use super::tests::{built_in, config, request, watch};
use super::*;
use crate::control::{Gains, PidGains};
use crate::design::{self, tests::own};
use crate::engine::{Command, Status};
use crate::model::Plant;
use crate::run::{ReasonCode, TuneStatus};
use crate::signal::{Sample, range};

/// `plant` at rest on its setpoint, under `pid`.
fn holding(plant: Plant, pid: PidGains) -> Plant {
    Plant { initial_output: plant.output_for(plant.setpoint.unwrap()), pid: Some(pid), ..plant }
}

fn tuned(plant: &Plant, dialect: &str, max_rounds: u32) -> (TuneResult, Status, Vec<Sample>) {
    let config = config(plant, dialect).with_location(None).with_gains(plant.pid.map(Gains::Pid));
    let request = TuneRequest { afterwards: Afterwards::Hold, max_rounds, ..request(plant, &config) };
    let found = watch(plant, config, &request, |bench| {
        bench.send(Command::Arm).unwrap();
        (0..300).for_each(|_| _ = bench.sample().unwrap());
    });
    assert!(found.2.iter().all(|sample| sample.setpoint.is_finite()), "the loop was opened");
    found
}

#[test]
fn a_pendulum_stays_up_and_gets_better_gains() {
    let plant = Plant { setpoint: Some(2.0), ..Plant::built_in("pendulum").unwrap() };
    let (result, status, samples) = tuned(&plant, "loopbench", 30);
    assert!(result.status == TuneStatus::Done && status.is_armed(), "{}", result.reason);
    assert!(samples.iter().all(|sample| sample.measurement.abs() < 3.0));
    let [old, new] =
        [Gains::Pid(plant.pid.unwrap()), result.gains.unwrap()].map(|gains| design::assess(&own(&plant), gains));
    assert!(new.margins.peak() < 1.9 && new.load_iae.unwrap() < 0.3 * old.load_iae.unwrap(), "{new:?}");
}

#[test]
fn a_loop_that_is_holding_stays_near_its_setpoint() {
    let two_way = Plant { num: vec![0.5], output_min: Some(-100.0), setpoint: Some(60.0), ..built_in("peltier") };
    let bed = Plant {
        num: vec![0.5],
        den: vec![600.0, 155.0, 1.0],
        output_max: Some(255.0),
        sample_s: Some(0.16),
        ..built_in("heater")
    };
    for (name, plant, dialect) in [
        ("peltier", holding(two_way, PidGains::new(4.0, 0.15, 0.0)), "loopbench"),
        ("bed", holding(bed, PidGains::new(20.0, 0.3, 40.0)), "marlin"),
        (
            "coarse tclab",
            holding(Plant { resolution: 0.3223, ..built_in("tclab") }, PidGains::new(4.0, 0.03, 0.0)),
            "loopbench",
        ),
    ] {
        let (result, _, samples) = tuned(&plant, dialect, 30);
        assert_eq!(result.status, TuneStatus::Done, "{name}: {}", result.reason);
        let ((low, high), setpoint) = (range(samples.iter().map(|sample| sample.measurement)), plant.setpoint.unwrap());
        assert!(low > 0.85 * setpoint && high < 1.03 * setpoint, "{name}: {low} to {high}");
        let ms = design::margins(&own(&plant), result.gains.unwrap()).ms;
        assert!(ms < 1.85, "{name}: Ms is {ms}");
    }
}

#[test]
fn a_running_loop_that_is_not_tuned_goes_on_as_it_was() {
    let plant = Plant { setpoint: Some(2.0), ..Plant::built_in("pendulum").unwrap() };
    let (result, status, _) = tuned(&plant, "loopbench", 1);
    assert_eq!(result.reason_code, Some(ReasonCode::Budget));
    assert!(
        status.is_in_sync
            && status.device_gains == plant.pid.map(crate::control::Gains::Pid)
            && status.setpoint == Some(2.0),
        "{status:?}"
    );
}
