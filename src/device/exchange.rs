//! One request in flight at a time, for firmware that answers commands in order.

use std::collections::VecDeque;

use super::Wire;
use super::wire::write_line;

/// How long a board that resets on opening is left alone. Early bytes can hold it in its bootloader.
pub const BOOT_S: f64 = 2.0;

/// Lines to send, each with a tag `T` that says what its answer means.
#[derive(Debug)]
pub struct Exchange<T> {
    queue: VecDeque<(T, String)>,
    in_flight: Option<(T, f64)>,
}

impl<T: Copy + PartialEq> Exchange<T> {
    pub fn new() -> Self {
        Self { queue: VecDeque::new(), in_flight: None }
    }

    pub fn push(&mut self, tag: T, line: impl Into<String>) {
        self.queue.push_back((tag, line.into()));
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_none() && self.queue.is_empty()
    }

    pub fn awaited(&self) -> Option<T> {
        self.in_flight.map(|(tag, _)| tag)
    }

    /// The request in flight has had its answer.
    pub fn finish(&mut self) -> Option<T> {
        self.in_flight.take().map(|(tag, _)| tag)
    }

    /// The device says that it is still at work.
    pub fn extend(&mut self, until_s: f64) {
        self.in_flight = self.in_flight.map(|(tag, _)| (tag, until_s));
    }

    /// Gives up on a request that is overdue.
    pub fn expire(&mut self, now_s: f64) -> Option<T> {
        self.in_flight.take_if(|(_, due_s)| now_s > *due_s).map(|(tag, _)| tag)
    }

    /// Changes what the answer in flight will be taken for.
    pub fn retag(&mut self, from: T, to: T) {
        self.in_flight = self.in_flight.map(|(tag, due_s)| (if tag == from { to } else { tag }, due_s));
    }

    pub fn clear(&mut self) {
        *self = Self::new();
    }

    /// Sends the next request, if none is in flight.
    pub fn send_next(&mut self, timeout_s: f64, wire: &mut Wire) {
        if self.in_flight.is_none()
            && let Some((tag, line)) = self.queue.pop_front()
        {
            write_line!(wire.out, "{line}");
            self.in_flight = Some((tag, wire.now_s + timeout_s));
        }
    }
}

/// Paces polls without drift.
#[derive(Clone, Copy, Debug, Default)]
pub struct PollTimer {
    next_s: Option<f64>,
}

impl PollTimer {
    /// The first poll comes `delay_s` after the first call.
    pub fn begin(&mut self, now_s: f64, delay_s: f64) {
        self.next_s.get_or_insert(now_s + delay_s);
    }

    pub fn is_due(&mut self, now_s: f64, period_s: f64) -> bool {
        let next_s = self.next_s.unwrap_or(now_s);
        let due = now_s >= next_s - 0.1 * period_s;
        if due {
            self.next_s = Some(if now_s - next_s > period_s / 2.0 { now_s } else { next_s } + period_s);
        }
        due
    }
}
