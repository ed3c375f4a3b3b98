//! One request in flight at a time, with its time-out, under every dialect that polls.

use std::collections::VecDeque;

use super::Wire;

/// How long a board that resets on opening is left alone. Early bytes can hold it in its bootloader.
pub const BOOT_S: f64 = 2.0;
/// A reply counts as lost, and no longer as late, after this many time-outs.
const LOST_AFTER_TIMEOUTS: f64 = 20.0;

#[derive(Debug)]
struct Request<T> {
    tag: T,
    due_s: f64,
    lost_s: f64,
}

/// Requests, each with a tag `T` that says what its reply means.
#[derive(Debug)]
pub struct Exchange<T> {
    queue: VecDeque<(T, Vec<u8>)>,
    in_flight: Option<Request<T>>,
    /// Those that were given up and may still be answered, oldest first.
    unanswered: Vec<Request<T>>,
}

impl<T: Clone> Exchange<T> {
    pub fn new() -> Self {
        Self { queue: VecDeque::new(), in_flight: None, unanswered: Vec::new() }
    }

    pub fn push(&mut self, tag: T, line: impl Into<String>) {
        self.push_bytes(tag, (line.into() + "\n").into_bytes());
    }

    pub fn push_bytes(&mut self, tag: T, bytes: Vec<u8>) {
        self.queue.push_back((tag, bytes));
    }

    /// Sends the next request, if none is in flight.
    pub fn send_next(&mut self, timeout_s: f64, wire: &mut Wire) {
        let now_s = wire.now_s;
        self.unanswered.retain(|request| now_s < request.lost_s);
        if self.in_flight.is_none()
            && let Some((tag, bytes)) = self.queue.pop_front()
        {
            wire.out.extend(bytes);
            let lost_s = now_s + LOST_AFTER_TIMEOUTS * timeout_s;
            self.in_flight = Some(Request { tag, due_s: now_s + timeout_s, lost_s });
        }
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_none() && self.queue.is_empty()
    }

    pub fn awaited(&self) -> Option<T> {
        self.in_flight.as_ref().map(|request| request.tag.clone())
    }

    /// To change what the reply in flight will be taken for.
    pub fn awaited_mut(&mut self) -> Option<&mut T> {
        self.in_flight.as_mut().map(|request| &mut request.tag)
    }

    /// Every request that may yet be answered, oldest first. The one in flight is the last.
    pub fn outstanding(&self) -> impl Iterator<Item = &T> {
        self.unanswered.iter().chain(&self.in_flight).map(|request| &request.tag)
    }

    /// The request in flight has had its reply. A device answers in order, so the earlier ones never will.
    pub fn finish(&mut self) -> Option<T> {
        self.unanswered.clear();
        self.in_flight.take().map(|request| request.tag)
    }

    /// Takes a late reply to the request at this place among the `outstanding`. `None` if that one is in flight.
    pub fn discard_late(&mut self, place: usize) -> Option<T> {
        (place < self.unanswered.len()).then(|| self.unanswered.drain(..=place).next_back())?.map(|late| late.tag)
    }

    /// The device says that it is still at work.
    pub fn extend(&mut self, until_s: f64) {
        if let Some(request) = &mut self.in_flight {
            request.due_s = until_s;
        }
    }

    /// Stops waiting for the request in flight.
    pub fn give_up(&mut self) -> Option<T> {
        let tag = self.awaited();
        self.unanswered.extend(self.in_flight.take());
        tag
    }

    /// The same, if it is overdue.
    pub fn expire(&mut self, now_s: f64) -> Option<T> {
        self.in_flight.as_ref().filter(|request| now_s > request.due_s)?;
        self.give_up()
    }

    pub fn clear(&mut self) {
        *self = Self::new();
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
