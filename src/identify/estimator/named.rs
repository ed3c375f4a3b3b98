//! The nearest model of a kind that the user names.

use super::criterion::descend_soundly;
use super::descent::descend;
use super::linear_starts::linear_starts;
use super::parameters::Candidate;
use super::parameters::Parameter::*;
use super::predictor::{Predictor, Scored};
use super::search::{PLAIN, best_of};
use super::{Estimate, FINAL_LIMIT, SEARCH_LIMIT, SEARCH_POINTS, averaged};
use crate::identify::ModelKind;
use crate::identify::grid::Grid;
use crate::identify::stretches::Stretches;

/// Loads that leave a model without them under this share of the measurement's variance hardly bend it.
const HARMLESS_SHARE: f64 = 0.05;

impl<'a> Estimate<'a> {
    /// A model this plain cannot be right at every frequency, so it is fitted for the whole response, with no drifting
    /// load to stress the fastest part. It keeps the loads of this estimate only where they matter.
    pub fn of_kind(&self, kind: ModelKind, source: &Stretches<'a>, has_drift: bool) -> Option<Self> {
        let coarse = Grid::coarsest_block(source, SEARCH_POINTS)
            .min(self.predictor.grid.block.max(source.rows() / SEARCH_LIMIT.points));
        let coarse = averaged(source, coarse.max(1), SEARCH_LIMIT)?;
        let whole = Predictor { weights: Vec::new(), ..self.predictor.clone() };
        let fitted = |loads: &[super::LoadChange], has_drift| {
            let start = best_of_kind(&coarse.with_loads(loads.to_vec()), kind, has_drift)?;
            let predictor = whole.with_loads(loads.to_vec());
            let best = held_to(&predictor, descend(&predictor, start.model)?, kind)?;
            Some(Self { predictor, best })
        };
        let plain = fitted(&[], false);
        let is_bent = plain.as_ref().is_none_or(|plain| plain.best.cost > HARMLESS_SHARE * whole.grid.spread);
        if is_bent && (has_drift || !whole.loads.is_empty()) { fitted(&whole.loads, has_drift) } else { plain }
    }

    /// One lag and a dead time with no load: a quick test of whether the output explains the measurement.
    pub fn rough(source: &Stretches<'a>) -> Option<Self> {
        let predictor = averaged(source, Grid::coarsest_block(source, SEARCH_POINTS), FINAL_LIMIT)?;
        let best = best_of_kind(&predictor, ModelKind::Fopdt, false)?;
        Some(Self { predictor, best })
    }
}

fn best_of_kind(predictor: &Predictor, kind: ModelKind, has_drift: bool) -> Option<Scored> {
    let [lag, integrator, pair] = PLAIN;
    let structures = match kind {
        ModelKind::Fopdt => vec![lag],
        ModelKind::Integrating => vec![integrator],
        _ => vec![pair, lag],
    };
    let fitted = |model| descend_soundly(predictor, model);
    let mut found = Vec::new();
    for start in linear_starts(predictor, &structures) {
        let Some(drifting) = fitted(start.model) else { continue };
        for model in [drifting.model, start.model] {
            let model = if has_drift { model } else { model.without(LoadDrift) };
            let model = if structures.len() > model.order() { with_second_lag(model, predictor) } else { model };
            found.extend(beginnings(predictor, model).into_iter().filter_map(fitted));
        }
    }
    best_of(predictor, found)
}

fn with_second_lag(model: Candidate, predictor: &Predictor) -> Candidate {
    let lag_s = (model[Delay] + predictor.scales.step_s) / 2.0;
    model.with(K2, model[K1] * lag_s).with(K1, model[K1] + model[K0] * lag_s).with(Delay, model[Delay] / 2.0)
}

/// `model` at rest under each likely output, and moving. With one output throughout, that could be any response.
fn beginnings(predictor: &Predictor, model: Candidate) -> Vec<Candidate> {
    let mut found: Vec<Candidate> =
        predictor.scales.outputs_before.map(|before| model.without(Holding).resting(before)).into();
    found.dedup();
    found.extend(predictor.has_output_moves().then(|| model.with_holding().moving()));
    found
}

/// A pair of lags that came out as the other kind is held at the border between them.
fn held_to(predictor: &Predictor, found: Scored, kind: ModelKind) -> Option<Scored> {
    let model = found.model;
    let rings = 4.0 * model[K2] * model[K0] > model[K1].powi(2);
    if !model.has(K0) || !model.has(K2) || rings == (kind == ModelKind::Underdamped) {
        return Some(found);
    }
    let mut tied = model.without(K2);
    tied.is_critically_damped = true;
    descend(predictor, tied)
}
