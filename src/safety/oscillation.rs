//! Notices swings that grow, or that throw the output from end to end.

use super::history::History;
use super::{Limits, Trip};

const GROWING_SWINGS: u32 = 5;
const RAILED_SWINGS: u32 = 10;

#[derive(Clone, Debug, Default)]
pub struct OscillationWatch {
    /// The last peak or trough, and the extreme since.
    turn: Option<(f64, f64)>,
    /// The two newest swings, newest first.
    swings: [f64; 2],
    growing: u32,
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
        let y = sample.measurement;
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
        let thrown = std::mem::take(&mut self.crossed) && swing > 0.2 * reach;
        self.railed = if thrown { self.railed + 1 } else { 0 };
        self.swings = [swing, self.swings[0]];
        if (self.growing >= GROWING_SWINGS && swing > 0.1 * reach) || self.railed >= RAILED_SWINGS {
            return Err(Trip::Oscillation(swing));
        }
        Ok(())
    }
}
