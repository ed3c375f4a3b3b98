//! Which stretch of time the charts show.

use std::ops::Range;

#[derive(Default)]
pub struct Viewport {
    /// Set while frozen, and always in a replay.
    pub held: Option<Held>,
    /// The width that the user chose for a moving window; infinite for the whole run.
    pub span_s: Option<f64>,
    /// The width that a step starts with, and the one that the last round suggests for the next step.
    pub usual_span_s: Option<f64>,
    pub next_span_s: Option<f64>,
}

/// A window that stands still, with a cursor in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Held {
    pub window_s: Range<f64>,
    pub cursor_s: f64,
}

impl Held {
    /// All of `data_s`.
    pub fn whole(data_s: &Range<f64>, cursor_s: f64) -> Self {
        let end_s = if data_s.end > data_s.start { data_s.end } else { data_s.start + 1.0 };
        Self { window_s: data_s.start..end_s, cursor_s }
    }

    pub fn span_s(&self) -> f64 {
        self.window_s.end - self.window_s.start
    }

    /// Moves the cursor, and the window as far as it must.
    pub fn seek(&mut self, time_s: f64, data_s: &Range<f64>) {
        self.cursor_s = time_s.clamp(data_s.start, data_s.end);
        let shift_s = (self.cursor_s - self.window_s.end).max(0.0) + (self.cursor_s - self.window_s.start).min(0.0);
        self.window_s = self.window_s.start + shift_s..self.window_s.end + shift_s;
    }

    /// Puts the cursor at `time_s`, near the window's left edge if the data allows.
    pub fn show_from(&mut self, time_s: f64, data_s: &Range<f64>) {
        let span_s = self.span_s();
        let start_s = (time_s - LEAD_IN * span_s).min(data_s.end - span_s).max(data_s.start);
        *self = Self { window_s: start_s..start_s + span_s, cursor_s: time_s };
    }

    /// Zooms about the cursor, to no less than `least_s` and no more than the data.
    pub fn zoom(&mut self, factor: f64, least_s: f64, data_s: &Range<f64>) {
        let whole = Self::whole(data_s, self.cursor_s);
        let span_s = (self.span_s() * factor).max(least_s).min(whole.span_s());
        let start_s = self.cursor_s - (self.cursor_s - self.window_s.start) * span_s / self.span_s();
        let start_s = start_s.min(whole.window_s.end - span_s).max(data_s.start);
        self.window_s = start_s..start_s + span_s;
    }
}

/// The share of a window that shows what came before the step.
const LEAD_IN: f64 = 0.06;

/// A window that starts just before `anchor_s` and holds still while the response is drawn into it.
/// It widens in jumps from `spans_s.start` to `spans_s.end`, and from then on it scrolls.
pub fn follow(anchor_s: f64, data_s: &Range<f64>, spans_s: Range<f64>) -> Range<f64> {
    let mut span_s = spans_s.start;
    while span_s < spans_s.end && data_s.end - anchor_s > (1.0 - LEAD_IN) * span_s {
        span_s = (1.5 * span_s).min(spans_s.end);
    }
    let start_s = (anchor_s - LEAD_IN * span_s).max(data_s.start).max(data_s.end - span_s);
    start_s..start_s + span_s
}

/// A stretch with a little of what came before it.
pub fn around(times_s: &Range<f64>) -> Range<f64> {
    times_s.start - LEAD_IN * (times_s.end - times_s.start)..times_s.end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_holds_still_then_widens_then_scrolls() {
        let at = |now_s| follow(100.0, &(0.0..now_s), 50.0..100.0);
        assert_eq!([at(101.0), at(140.0), at(160.0), at(500.0)], [97.0..147.0, 97.0..147.0, 95.5..170.5, 400.0..500.0]);
    }

    #[test]
    fn zooming_and_seeking_stay_within_the_data() {
        let data_s = 0.0..100.0;
        let mut held = Held::whole(&data_s, 50.0);
        held.zoom(0.5, 1.0, &data_s);
        assert_eq!(held.window_s, 25.0..75.0);
        held.seek(f64::INFINITY, &data_s);
        assert_eq!(held, Held { window_s: 50.0..100.0, cursor_s: 100.0 });
        held.zoom(8.0, 1.0, &data_s);
        assert_eq!(held.window_s, data_s);
    }
}
