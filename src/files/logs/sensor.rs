//! Undoes what a sensor, rather than the plant, did to the measurement.

use std::collections::BTreeMap;

use super::{Log, wraps};
use crate::identify::dropouts;
use crate::signal::channels::{Label, Sensed, sensed};
use crate::text::{number, significant};

const CODES_SHOWN: usize = 4;

/// A recording keeps its error codes, since they show why its run tripped.
pub fn mend(log: &mut Log, is_recording: bool) {
    let may_wrap = sensed(&Label::parse(&log.columns.measurement)) != Some(Sensed::Temperature);
    let is_unwrapped = may_wrap && unwrap(log);
    // Codes can hide a wrap.
    if !is_recording && blank_codes(log) && may_wrap && !is_unwrapped {
        unwrap(log);
    }
}

fn unwrap(log: &mut Log) -> bool {
    let Some((modulus, count)) = wraps::unwrap(&mut log.samples, &log.breaks) else { return false };
    let (name, modulus) = (&log.columns.measurement, significant(modulus, if modulus.fract() == 0.0 { 10 } else { 4 }));
    log.warnings.push(format!("`{name}` wraps round every {modulus}, and was carried on ({count} in all)."));
    true
}

/// A code is one exact value, given more than once. Other dropouts stay in view, and only a fit leaves them out.
fn blank_codes(log: &mut Log) -> bool {
    let mut rows_by_value = BTreeMap::<u64, Vec<usize>>::new();
    for dropout in dropouts(&log.samples, &log.breaks) {
        let value = log.samples[dropout.start].measurement;
        let rows = dropout.filter(|row| log.samples[*row].measurement.is_finite());
        if rows.clone().all(|row| log.samples[row].measurement == value) {
            rows_by_value.entry(value.to_bits()).or_default().extend(rows);
        }
    }
    rows_by_value.retain(|_, rows| rows.len() > 1);
    let rows = || rows_by_value.values().flatten();
    rows().for_each(|row| log.samples[*row].measurement = f64::NAN);
    let codes: Vec<_> = rows_by_value.keys().take(CODES_SHOWN).map(|bits| number(f64::from_bits(*bits))).collect();
    if !codes.is_empty() {
        log.warnings.push(format!(
            "`{}` leaps to or from {} faster than it ever moves. Those readings are a sensor's faults, and were \
             left out ({} in all).",
            log.columns.measurement,
            codes.join(", "),
            rows().count()
        ));
    }
    !codes.is_empty()
}
