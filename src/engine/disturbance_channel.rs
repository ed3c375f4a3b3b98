//! The channel in which a device reports a measured disturbance.

use crate::model::DisturbanceFeedforward;
use crate::signal::channels::columns_named;
use crate::signal::finite;

#[derive(Default)]
pub(super) struct DisturbanceChannel {
    /// Among the device's other channels.
    place: Option<usize>,
    /// It stands until the next. If none comes, the integrator takes up what is wrong in it.
    pub newest: Option<f64>,
    /// It starts afresh with each controller.
    pub feedforward: Option<DisturbanceFeedforward>,
}

impl DisturbanceChannel {
    /// Only by its label, since these are not all of the device's columns.
    pub fn find(&mut self, wanted: Option<&str>, labels: &[String]) {
        let wanted = wanted.filter(|wanted| wanted.trim().parse::<usize>().is_err());
        self.place = self.place.or_else(|| columns_named(labels, wanted?).first().copied());
    }

    pub fn hear(&mut self, place: usize, value: f64) {
        if self.place == Some(place) {
            self.newest = finite(value).or(self.newest);
        }
    }
}
