//! Turns a device's stamps into seconds that start at 0 and never go back. It tells a wrap from a
//! reboot, and believes a jump only when the next stamp bears it out.

use super::{Reading, Stamp};
use crate::signal::{U16_WRAP, U32_WRAP};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tick {
    At(f64, Reading),
    /// A reading whose stamp was corrupt.
    Skipped,
    Reboot,
}

#[derive(Clone, Copy, Debug)]
struct AcceptedReading {
    count: Option<f64>,
    arrival_s: f64,
    time_s: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Clock {
    last: Option<AcceptedReading>,
    /// The count before the last one.
    earlier: Option<f64>,
    suspect: Option<(Reading, Stamp, f64)>,
    period_s: Option<f64>,
    jitter_s2: f64,
    intervals: u32,
}

impl Clock {
    pub fn period_s(&self) -> Option<f64> {
        self.period_s
    }

    /// The RMS difference between the period and the intervals between arrivals.
    pub fn jitter_s(&self) -> f64 {
        self.jitter_s2.sqrt()
    }

    pub fn time_s(&self) -> f64 {
        self.last.map_or(0.0, |last| last.time_s)
    }

    pub fn last_arrival_s(&self) -> Option<f64> {
        self.last.map(|last| last.arrival_s)
    }

    /// The next stamp is unrelated to the last, as after reconnecting.
    pub fn forget(&mut self) {
        self.last = self.last.map(|last| AcceptedReading { count: None, ..last });
        (self.earlier, self.suspect) = (None, None);
    }

    pub fn push(&mut self, reading: Reading, arrival_s: f64, ticks: &mut Vec<Tick>) {
        let Some(stamp) = reading.stamp else { return self.accept(reading, arrival_s, None, ticks) };
        if let Some(step_s) = self.last.and_then(|last| self.plausible(last.count?, stamp, arrival_s - last.arrival_s))
        {
            ticks.extend(self.suspect.take().map(|_| Tick::Skipped));
            return self.accept(reading, arrival_s, Some(step_s), ticks);
        }
        let Some(last_count) = self.last.and_then(|last| last.count) else {
            return self.accept(reading, arrival_s, None, ticks);
        };
        let Some((held, held_stamp, held_arrival_s)) = self.suspect.replace((reading, stamp, arrival_s)) else {
            return;
        };
        let Some(step_s) = self.plausible(held_stamp.count, stamp, arrival_s - held_arrival_s) else {
            return ticks.push(Tick::Skipped);
        };
        self.suspect = None;
        let jump_s = (held_stamp.count - last_count) * stamp.unit_s;
        // Going back to just after the stamp before means that the last stamp was the corrupt one.
        if jump_s < 0.0 && self.earlier.is_some_and(|earlier| held_stamp.count <= earlier) {
            ticks.push(Tick::Reboot);
        }
        let waited_s = self.last.map_or(0.0, |last| held_arrival_s - last.arrival_s);
        let lost_lines = jump_s > 0.0 && jump_s < waited_s + 60.0;
        self.accept(held, held_arrival_s, lost_lines.then_some(jump_s), ticks);
        self.accept(reading, arrival_s, Some(step_s), ticks);
    }

    /// The time from the count `from` to `stamp`, if that much can have passed.
    fn plausible(&self, from: f64, stamp: Stamp, waited_s: f64) -> Option<f64> {
        let most_s = waited_s + self.period_s.map_or(1.0, |period_s| 5.0 * period_s + 2.0 * stamp.unit_s);
        let unwrapped = [U16_WRAP, U32_WRAP].into_iter().filter(|&wrap| from < wrap).map(|wrap| stamp.count + wrap);
        let mut steps_s = [stamp.count].into_iter().chain(unwrapped).map(|count| (count - from) * stamp.unit_s);
        steps_s.find(|step_s| (0.0..=most_s).contains(step_s))
    }

    /// Without `step_s` from the device's clock, the time between arrivals stands in.
    fn accept(&mut self, reading: Reading, arrival_s: f64, step_s: Option<f64>, ticks: &mut Vec<Tick>) {
        let time_s = self.last.map_or(0.0, |last| {
            let waited_s = arrival_s - last.arrival_s;
            let step_s = step_s.unwrap_or(waited_s.max(1e-6));
            self.measure(step_s, waited_s);
            last.time_s + step_s
        });
        self.earlier = self.last.and_then(|last| last.count);
        self.last = Some(AcceptedReading { count: reading.stamp.map(|stamp| stamp.count), arrival_s, time_s });
        // Whole microseconds keep binary dust out of recordings.
        ticks.push(Tick::At((time_s * 1e6).round() / 1e6, reading));
    }

    fn measure(&mut self, step_s: f64, waited_s: f64) {
        self.intervals = (self.intervals + 1).min(50);
        let period_s = self.period_s.unwrap_or(step_s);
        // A gap says little about the period.
        let cap_s = if self.intervals > 5 && period_s > 0.0 { 3.0 * period_s } else { f64::INFINITY };
        let weight = 1.0 / f64::from(self.intervals);
        self.period_s = Some(period_s + weight * (step_s.min(cap_s) - period_s)).filter(|&period_s| period_s > 0.0);
        self.jitter_s2 += weight * ((waited_s.min(cap_s) - period_s).powi(2) - self.jitter_s2);
    }
}
