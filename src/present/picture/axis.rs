//! Ranges that are safe to draw, and ticks on round numbers.

use std::ops::Range;

use crate::text::significant;

/// Beyond this a span overflows, so a chart shows nothing larger.
const LARGEST: f64 = 1e150;

/// What runs along the bottom of a chart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Abscissa {
    /// In seconds.
    #[default]
    Time,
    /// The logarithm to base 10 of a frequency in this unit.
    Frequency(&'static str),
    /// Of a complex number.
    RealPart,
    Output,
}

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
fn ticks(range: &Range<f64>, most: usize) -> Vec<(f64, String)> {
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

/// A range that holds `range` on `rows` rows of text, and its ticks by row from the top.
/// Each tick is in the middle of its row, so that labels are true and evenly spaced.
pub fn on_rows(range: &Range<f64>, rows: u16) -> (Range<f64>, Vec<(u16, String)>) {
    let (count, least_step) = (i64::from(rows), round_up((range.end - range.start) / f64::from(rows) / 2.0));
    let fit = |step: f64, apart: i64| {
        let row = step / apart as f64;
        let (bottom, top) = ((range.start / row).round() as i64, (range.end / row).round() as i64);
        let spare = count - (top - bottom + 1);
        let tops = [spare - spare / 2, 0, spare].map(|above| top + above);
        let ticks_under = |top: i64| (0..rows).filter(move |&down| (top - i64::from(down)) % apart == 0);
        let top = tops.into_iter().find(|&top| spare >= 0 && ticks_under(top).count() >= rows.min(2).into())?;
        let ticks =
            ticks_under(top).map(|down| (down, significant(((top - i64::from(down)) / apart) as f64 * step, 12)));
        Some((((top - count) as f64 + 0.5) * row..(top as f64 + 0.5) * row, ticks.collect::<Vec<_>>()))
    };
    let steps = std::iter::successors(Some(least_step), |step| Some(round_up(1.5 * step))).take(7);
    let spacings = ((count + 5) / 5).clamp(1, 3)..=(count / 4).max(7);
    let fits = steps.flat_map(|step| spacings.clone().filter_map(move |apart| fit(step, apart)));
    let span = |range: &Range<f64>| range.end - range.start;
    fits.reduce(|best, next| if span(&next.0) < 1.001 * span(&best.0) { next } else { best })
        .unwrap_or((range.clone(), Vec::new()))
}

/// The unit in which a time axis counts: its length, and its name.
pub fn time_unit(window_s: &Range<f64>) -> (f64, &'static str) {
    match window_s.end - window_s.start {
        span_s if span_s > 36_000.0 => (3600.0, "h"),
        span_s if span_s > 3600.0 => (60.0, "min"),
        _ => (1.0, "s"),
    }
}

/// Ticks for a time axis, and the unit that they count.
fn time_ticks(window_s: &Range<f64>, most: usize) -> (Vec<(f64, String)>, &'static str) {
    let (unit_s, unit) = time_unit(window_s);
    let ticks = ticks(&(window_s.start / unit_s..window_s.end / unit_s), most);
    (ticks.into_iter().map(|(tick, label)| (tick * unit_s, label)).collect(), unit)
}

/// The ticks of a horizontal axis, each with its whole label.
pub fn labelled_ticks(abscissa: Abscissa, window: &Range<f64>, most: usize) -> Vec<(f64, String)> {
    match abscissa {
        Abscissa::Time => {
            let (ticks, unit) = time_ticks(window, most);
            ticks.into_iter().map(|(tick, label)| (tick, format!("{label} {unit}"))).collect()
        }
        Abscissa::Frequency(unit) => (window.start.ceil() as i32..=window.end.floor() as i32)
            .map(|power| (power.into(), format!("{} {unit}", significant(10f64.powi(power), 1))))
            .collect(),
        Abscissa::RealPart | Abscissa::Output => ticks(window, most),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round() {
        let labels: Vec<String> = ticks(&(-0.13..0.71), 5).into_iter().map(|tick| tick.1).collect();
        assert_eq!(labels, ["0", "0.2", "0.4", "0.6"]);
        let ticks = [(0, "60"), (4, "40"), (8, "20")].map(|(row, label)| (row, label.to_string()));
        assert_eq!(on_rows(&(19.0..61.0), 9), (17.5..62.5, ticks.into()));
    }

    #[test]
    fn any_values_give_a_range_with_ticks() {
        let cases: [&[f64]; 6] =
            [&[], &[0.0], &[50.0, 50.0 + 1e-14], &[f64::NAN, f64::INFINITY], &[f64::MIN, f64::MAX], &[0.0, 1e-320]];
        for values in cases {
            let range = padded(values.iter().copied());
            for rows in 2..60 {
                let (shown, ticks) = on_rows(&range, rows);
                let slack = 1e-9 * (range.end - range.start);
                assert!(ticks.len() >= 2, "{values:?} on {rows} rows");
                assert!(shown.start <= range.start + slack && shown.end >= range.end - slack);
            }
        }
    }
}
