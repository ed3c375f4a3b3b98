//! Blind tunings of a cascade, held against its true plants.

use super::tests::{config, request, run, watch};
use crate::design::{self, tests::own};
use crate::device::Fault;
use crate::engine::cascade_tests::vessel;
use crate::model::Plant;
use crate::run::TuneStatus;
use crate::signal::range;

#[test]
fn both_loops_are_tuned_and_robust_on_the_true_plants() {
    let plant = vessel();
    let config = config(&plant, "auto");
    let (tuned, status, samples) = watch(&plant, config.clone(), &request(&plant, &config), |_| {});
    assert_eq!(tuned.status, TuneStatus::Done, "{}", tuned.reason);
    assert!(!status.may_be_driven() && range(samples.iter().map(|sample| sample.measurement)).1 < 62.0);

    let inner_gains = tuned.inner.unwrap().gains.unwrap();
    let jacket = Plant { pid: inner_gains.pid(), setpoint: Some(60.0), ..*plant.inner.clone().unwrap() };
    let inner_ms = design::margins(&own(&jacket), inner_gains).ms;
    let batch = Plant { inner: Some(Box::new(jacket)), ..plant }.outer_view();
    let outer_ms = design::margins(&own(&batch), tuned.gains.unwrap()).ms;
    assert!((1.2..1.75).contains(&inner_ms) && (1.2..1.75).contains(&outer_ms), "{inner_ms} and {outer_ms}");
}

#[test]
fn a_fault_in_the_inner_loop_ends_the_whole_tuning() {
    let plant = vessel();
    let config = config(&plant, "auto");
    let (tuned, status) = run(&plant, config.clone(), &request(&plant, &config), Some(Fault::Dead));
    assert!(tuned.status == TuneStatus::Tripped && tuned.reason.contains("loop inner tripped"), "{}", tuned.reason);
    assert!(tuned.gains.is_none() && !status.may_be_driven());
}
