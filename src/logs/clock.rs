//! Decides what unit a time column counts in.

use super::extract::Series;
use super::stamp::StampKind;
use super::timeline::usual_step;
use crate::channels::{Label, TimeUnit};
use crate::text::duration;

const UNITS: [(&str, f64); 6] = [("s", 1.0), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9), ("min", 60.0), ("h", 3600.0)];

/// The years 2000 to 2050, as a spreadsheet numbers their days.
const SERIAL_DAYS: std::ops::Range<f64> = 36_526.0..54_789.0;

fn is_calendar(label: &str) -> bool {
    Label::parse(label).words.iter().any(|word| word.starts_with("date") || word.ends_with("stamp"))
}

/// The name and the length in seconds of a time column's unit. None if only the user can say.
pub fn unit(
    label: &str,
    time: &Series,
    step: f64,
    given: Option<TimeUnit>,
    arrival: &Series,
    warnings: &mut Vec<String>,
) -> Option<(&'static str, f64)> {
    if let Some(kind) = time.stamps {
        if kind == StampKind::MinutesSeconds {
            warnings.push(format!("`{label}` was read as minutes:seconds. If it is hours:minutes, give --period."));
        }
        return Some(("clock", 1.0));
    }
    if let Some(stated_s) = given.map(TimeUnit::seconds).or_else(|| Label::parse(label).seconds()) {
        return UNITS.into_iter().find(|unit| unit.1 == stated_s);
    }
    let first = *time.values.first()?;
    let decimal_units = || UNITS.into_iter().take(4);
    let (unit, evidence) = if let Some(heard_s) = usual_step(&arrival.values) {
        // A monitor stamps rows in bursts, so its step is only a rough guide; the units are 1000 apart.
        let agrees = |unit: &(&str, f64)| (0.03..30.0).contains(&(step * unit.1 / heard_s));
        (decimal_units().find(agrees)?, "it then keeps pace with the monitor's stamps".into())
    } else if let Some(unit) =
        decimal_units().find(|unit| (1.2e9..2.1e9).contains(&(first * unit.1)) && step * unit.1 <= 600.0)
        && (unit.1 < 1.0 || step < 5.0)
    {
        (unit, "it then counts from 1970".into())
    } else if is_calendar(label) && SERIAL_DAYS.contains(&first) && step < 0.5 {
        (("d", 86_400.0), "its values are those of a spreadsheet's dates".into())
    } else if step < 5.0 {
        (UNITS[0], format!("that puts the rows {} apart", duration(step)))
    } else {
        return None;
    };
    warnings.push(format!("`{label}` gives no unit and was read in {}: {evidence}. --time-unit changes that.", unit.0));
    Some(unit)
}
