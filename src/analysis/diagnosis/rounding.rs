//! How coarsely a log's values were printed.

/// The last decimal place that the values were printed to; 0 if they were not rounded.
pub fn last_place(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let is_whole = |value: f64| !value.is_finite() || (value - value.round()).abs() < 1e-4;
    let scale = (0..7).map(|places| 10f64.powi(places)).find(|scale| values.clone().all(|v| is_whole(v * scale)));
    scale.map_or(0.0, f64::recip)
}
