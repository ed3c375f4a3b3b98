//! Feeding a measured disturbance forward.

use super::{Loop, LoopLocation};
use crate::model::DisturbanceFeedforward;
use crate::text::printable;

impl Loop {
    /// Whether there is a disturbance to feed forward, and a path for it.
    pub(super) fn can_feed_disturbance(&self) -> bool {
        self.facts.disturbance.is_some()
            && self.model.as_ref().is_some_and(|model| model.disturbance.is_some())
            && self.settings.host_role.law().is_none()
    }

    /// What becomes of the disturbance, in words.
    pub(super) fn disturbance_term(&self) -> Option<String> {
        let name = printable(self.facts.disturbance.as_deref()?);
        Some(match (self.can_feed_disturbance(), self.location) {
            (true, LoopLocation::Host) => format!("`{name}` is fed forward to the output."),
            (true, LoopLocation::Device) => format!("`{name}` is not fed forward, since the device closes the loop."),
            (false, _) => format!("`{name}` is measured, and is not fed forward until a model has its path."),
        })
    }

    pub(super) fn disturbance_objection(&self) -> Option<String> {
        let name = printable(self.facts.disturbance.as_deref().filter(|_| self.disturbance.newest.is_none())?);
        let labels: Vec<String> = self.labels.iter().map(|label| format!("`{}`", printable(label))).collect();
        let others = if labels.is_empty() { "none".into() } else { labels.join(", ") };
        Some(format!(
            "the device gives no number for `{name}`; give --disturbance-col the label of one of its other channels: {others}"
        ))
    }

    /// What cancels the disturbance in this sample. A false reading cannot make that more than the output's range.
    pub(super) fn disturbance_feedforward(&mut self, setpoint: f64, dt_s: f64) -> Option<f64> {
        let value = self.disturbance.newest.filter(|_| self.can_feed_disturbance())?;
        let period_s = self.period_s().unwrap_or(dt_s);
        let model = self.model.as_ref()?;
        let path = model.disturbance?;
        let start = || DisturbanceFeedforward::new(path, model.delay_s, value, period_s);
        let input = self.disturbance.feedforward.get_or_insert_with(start).update(value, dt_s);
        let span = self.supervisor.limits.output.span();
        Some((input / model.input_per_output(setpoint)).clamp(-span, span))
    }
}
