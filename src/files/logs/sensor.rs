//! Undoes what a sensor, rather than the plant, did to the measurement.

use std::collections::BTreeMap;

use super::wraps;
use crate::identify::dropouts;
use crate::run::Run;
use crate::signal::channels::{Label, Sensed, sensed};
use crate::text::{number, significant};

const CODES_SHOWN: usize = 4;

/// A recording keeps its error codes, since they show why its run tripped.
pub fn repair(run: &mut Run, is_recording: bool) {
    let may_wrap = sensed(&Label::parse(&run.columns.measurement)) != Some(Sensed::Temperature);
    let is_unwrapped = may_wrap && unwrap(run);
    // Codes can hide a wrap.
    if !is_recording && blank_codes(run) && may_wrap && !is_unwrapped {
        unwrap(run);
    }
}

fn unwrap(run: &mut Run) -> bool {
    let Some((modulus, count)) = wraps::unwrap(&mut run.samples, &run.breaks) else { return false };
    let (name, modulus) = (&run.columns.measurement, significant(modulus, if modulus.fract() == 0.0 { 10 } else { 4 }));
    run.warnings.push(format!("`{name}` wraps round every {modulus}, and was carried on ({count} in all)."));
    true
}

/// A code is one exact value, given more than once. Other dropouts stay in view, and only a fit leaves them out.
fn blank_codes(run: &mut Run) -> bool {
    let mut rows_by_value = BTreeMap::<u64, Vec<usize>>::new();
    for dropout in dropouts(&run.samples, &run.breaks) {
        let value = run.samples[dropout.start].measurement;
        let rows = dropout.filter(|row| run.samples[*row].measurement.is_finite());
        if rows.clone().all(|row| run.samples[row].measurement == value) {
            rows_by_value.entry(value.to_bits()).or_default().extend(rows);
        }
    }
    rows_by_value.retain(|_, rows| rows.len() > 1);
    let rows = || rows_by_value.values().flatten();
    rows().for_each(|row| run.samples[*row].measurement = f64::NAN);
    let codes: Vec<_> = rows_by_value.keys().take(CODES_SHOWN).map(|bits| number(f64::from_bits(*bits))).collect();
    if !codes.is_empty() {
        run.warnings.push(format!(
            "`{}` leaps to or from {} faster than it ever moves. Those readings are a sensor's faults, and were \
             left out ({} in all).",
            run.columns.measurement,
            codes.join(", "),
            rows().count()
        ));
    }
    !codes.is_empty()
}
