//! Ranges that are safe to draw, and ticks on round numbers.

use std::ops::Range;

use crate::text::significant;

/// Beyond this a span overflows, so a chart shows nothing larger.
const LARGEST: f64 = 1e150;

/// `values` with a margin: always finite, and wider than rounding error.
pub fn padded(values: impl IntoIterator<Item = f64>) -> Range<f64> {
    let finite = values.into_iter().filter(|value| value.is_finite()).map(|value| value.clamp(-LARGEST, LARGEST));
    let Some((low, high)) = finite.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) else {
        return 0.0..1.0;
    };
    let size = low.abs().max(high.abs());
    let margin = match high - low {
        span if span > 1e-9 * size && span > 1e-30 => 0.04 * span,
        _ if size > 1e-30 => 0.05 * size,
        _ => 1.0,
    };
    // Ends on a coarse grid keep a live chart from breathing with every sample.
    let grid = round_up(margin);
    ((low - margin / 2.0) / grid).floor() * grid..((high + margin / 2.0) / grid).ceil() * grid
}

/// The least of 1, 2 or 5 times a power of ten that is at least `value`.
pub fn round_up(value: f64) -> f64 {
    let power = 10f64.powf(value.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&round| round >= value * 0.999).unwrap_or(10.0 * power)
}

/// Round values in `range` with their labels, about `most` of them or fewer.
pub fn ticks(range: &Range<f64>, most: usize) -> Vec<(f64, String)> {
    let at = |step: f64| (range.start / step - 1e-9).ceil() as i64..=(range.end / step + 1e-9).floor() as i64;
    let mut step = round_up((range.end - range.start) / most.max(1) as f64);
    if !step.is_normal() {
        return Vec::new();
    }
    // One tick gives no scale.
    if at(step).count() < 2 {
        step = round_up(0.3 * step);
    }
    at(step).take(4 * most + 4).map(|count| count as f64 * step).map(|tick| (tick, significant(tick, 12))).collect()
}

/// Ticks for a time axis, and the unit that they count.
pub fn time_ticks(window_s: &Range<f64>, most: usize) -> (Vec<(f64, String)>, &'static str) {
    let (unit_s, unit) = match window_s.end - window_s.start {
        span_s if span_s > 36_000.0 => (3600.0, "h"),
        span_s if span_s > 3600.0 => (60.0, "min"),
        _ => (1.0, "s"),
    };
    let ticks = ticks(&(window_s.start / unit_s..window_s.end / unit_s), most);
    (ticks.into_iter().map(|(tick, label)| (tick * unit_s, label)).collect(), unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round() {
        let labels: Vec<String> = ticks(&(-0.13..0.71), 5).into_iter().map(|tick| tick.1).collect();
        assert_eq!(labels, ["0", "0.2", "0.4", "0.6"]);
    }

    #[test]
    fn any_values_give_a_range_with_ticks() {
        let cases: [&[f64]; 6] =
            [&[], &[0.0], &[50.0, 50.0 + 1e-14], &[f64::NAN, f64::INFINITY], &[f64::MIN, f64::MAX], &[0.0, 1e-320]];
        for values in cases {
            let range = padded(values.iter().copied());
            assert!(ticks(&range, 4).len() >= 2, "{values:?} gave {range:?}");
        }
    }
}
