//! Numbers as devices print and parse them. These give `None` for `nan`, so a measurement, whose failure must trip,
//! is read with `signal::channels::number`.

use crate::control::PidGains;

/// A number as the device printed it, and how far its rounding may have moved it.
pub fn parse_rounded(text: &str) -> Option<(f64, f64)> {
    let value: f64 = text.trim().parse().ok().filter(|value: &f64| value.is_finite())?;
    let (digits, exponent) = text.trim().split_once(['e', 'E']).unwrap_or((text.trim(), "0"));
    let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len().min(300)) as i32;
    // A device holds 32-bit floats, however many digits it prints.
    Some((value, 0.51 * 10f64.powi(exponent.parse::<i32>().ok()?.saturating_sub(decimals)) + 1e-5 * value.abs()))
}

/// As [`parse_rounded`], without the rounding.
pub fn parse(text: &str) -> Option<f64> {
    parse_rounded(text).map(|(value, _)| value)
}

/// The number that follows `key` at the start of a word, as in `P=1.5` or `P:1.5`.
pub fn keyed(line: &str, key: &str) -> Option<f64> {
    keyed_rounded(line, key).map(|(value, _)| value)
}

fn keyed_rounded(line: &str, key: &str) -> Option<(f64, f64)> {
    line.split([' ', ',']).find_map(|word| parse_rounded(word.strip_prefix(key)?))
}

/// Gains printed after the three `keys`.
pub fn keyed_gains(line: &str, keys: [&str; 3]) -> Option<(PidGains, [f64; 3])> {
    let [p, i, d] = keys.map(|key| keyed_rounded(line, key));
    Some((PidGains::new(p?.0, i?.0, d?.0), [p?.1, i?.1, d?.1]))
}

/// A short plain decimal, since none of these parsers may be sent an exponent.
pub fn decimal(value: f64, decimals: i32) -> String {
    let scale = 10f64.powi(decimals);
    // Adding zero turns −0 into 0.
    ((value * scale).round() / scale + 0.0).to_string()
}
