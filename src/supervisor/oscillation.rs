//! Notices swings that grow, or that throw the output from end to end.

use super::history::{History, TELLING_SHARE};
use super::{Limits, Trip};

const GROWING_SWINGS: u32 = 5;
const RAILED_SWINGS: u32 = 10;
/// A plant that rings by itself also swells now and then, under a disturbance. It is the loop that rings only if
/// the output swings too, and the swings have grown this many times past any that came and went before.
const GROWTH: f64 = 2.0;

#[derive(Clone, Debug, Default)]
pub struct OscillationWatch {
    /// The last peak or trough, and the extreme since.
    turn: Option<(f64, f64)>,
    /// The two newest swings, newest first.
    swings: [f64; 2],
    growing: u32,
    /// The largest whole cycle before the swings last began to grow.
    usual: f64,
    /// The output's extremes in this swing.
    outputs: Option<(f64, f64)>,
    railed: u32,
    /// The end of its range at which the output last stood, and whether it changed in this swing.
    end: Option<i8>,
    crossed: bool,
}

impl OscillationWatch {
    /// `reach` is the size of the move that was asked of the plant; small swings beside it are harmless.
    pub fn check(&mut self, history: &History, reach: f64, limits: &Limits) -> Result<(), Trip> {
        let sample = history.last;
        if let Some(end) = limits.end_at(sample.output) {
            self.crossed |= self.end.replace(end) == Some(-end);
        }
        let (y, u) = (sample.measurement, sample.output);
        let (low, high) = *self.outputs.insert(self.outputs.map_or((u, u), |(low, high)| (low.min(u), high.max(u))));
        let (turn, extreme) = self.turn.get_or_insert((y, y));
        if (y - *extreme) * (*extreme - *turn) >= 0.0 {
            *extreme = y;
            return Ok(());
        }
        if (y - *extreme).abs() <= (0.02 * reach).max(history.visible()) {
            return Ok(());
        }
        let swing = (*extreme - *turn).abs();
        (*turn, *extreme) = (*extreme, y);
        // A swing is compared with the last one in the same direction, since heating and cooling differ.
        self.growing = if swing > 1.05 * self.swings[1] && self.swings[1] > 0.0 { self.growing + 1 } else { 0 };
        if self.growing == 0 {
            self.usual = self.usual.max(swing.min(self.swings[0]));
        }
        self.outputs = None;
        // An output that is not reported may be swinging.
        let is_driven = (high - low).is_nan() || high - low > TELLING_SHARE * history.room(limits);
        let grows = self.growing >= GROWING_SWINGS && swing > (0.1 * reach).max(GROWTH * self.usual) && is_driven;
        let thrown = std::mem::take(&mut self.crossed) && swing > 0.2 * reach;
        self.railed = if thrown { self.railed + 1 } else { 0 };
        self.swings = [swing, self.swings[0]];
        if grows || self.railed >= RAILED_SWINGS {
            return Err(Trip::Oscillation(swing));
        }
        Ok(())
    }
}
