//! A run as frames, for charts.

use super::{GainSource, Run};
use crate::analysis::Estimator;
use crate::control::AdrcOrder;
use crate::model::Plant;
use crate::signal::store::Store;
use crate::signal::{Channel, Frame, Sample};

impl Run {
    /// Its frames, with a gap at each break. What was recorded is kept, and the rest is estimated from the gains and
    /// from `plant`.
    pub fn store(&self, plant: Option<&Plant>) -> Store {
        let observer =
            self.gains.first().filter(|_| self.gain_source == GainSource::User).and_then(|entry| entry.1.adrc());
        let (mut estimator, period_s) = (Estimator::new(observer, plant.cloned()), self.period_s());
        let [fhat, load, p, i, d, feedforward] =
            [Channel::Fhat, Channel::Load, Channel::P, Channel::I, Channel::D, Channel::Feedforward]
                .map(|channel| self.channels.get(&channel).map_or(&[][..], Vec::as_slice));
        let (has_fhat, mut breaks) = (self.has(Channel::Fhat), self.breaks.iter().peekable());
        let (mut store, mut last) = (Store::new(self.samples.len() + self.breaks.len()), Sample::gap(0.0));
        store.others.name(&self.others.iter().map(|(label, _)| label.clone()).collect::<Vec<_>>());
        for (row, &sample) in self.samples.iter().enumerate() {
            if breaks.next_if(|&&at| at <= row).is_some() {
                last = Sample::gap(last.time_s.midpoint(sample.time_s));
                store.push(last.into());
            }
            let at = |values: &[f64]| values.get(row).copied().unwrap_or(f64::NAN);
            let mut frame = Frame {
                fhat: at(fhat),
                load: at(load),
                terms: [p, i, d].map(|term| at(term) as f32),
                feedforward: at(feedforward) as f32,
                ..sample.into()
            };
            estimator.watch(
                &mut frame,
                last.output,
                sample.time_s - last.time_s,
                period_s,
                self.gains_at(sample.time_s),
            );
            store
                .others
                .coming()
                .iter_mut()
                .zip(&self.others)
                .for_each(|(value, (_, values))| *value = values[row].into());
            // Two observers have two scales, so the holes in a recorded fhat are not filled from another.
            store.push(Frame { fhat: if has_fhat { at(fhat) } else { frame.fhat }, ..frame });
            last = sample;
        }
        store
    }

    /// The order of the observer behind fhat, where that is known. Without an ADRC, our own is of the first.
    pub fn observer_order(&self) -> Option<AdrcOrder> {
        let ran = self.gains.iter().rev().find_map(|entry| entry.1.adrc()).map(|adrc| adrc.order);
        ran.or((self.header.is_some() || !self.has(Channel::Fhat)).then_some(AdrcOrder::First))
    }
}
