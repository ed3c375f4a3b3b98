//! The monitor's lines, and the search for a rate that suits the sketch's unknown loop speed.

use crate::signal::channels::number;
use crate::text::round_to;

/// About a quarter of what 115200 baud carries, so that printing does not hold up the motor's loop.
const WANTED_HZ: f64 = 100.0;
const WINDOW_S: f64 = 0.5;
const MAX_TRIES: u32 = 4;

/// Three values, whatever separator and start and end characters the sketch chose.
pub fn row(line: &str) -> Option<[f64; 3]> {
    let mut fields = line.trim().split(['\t', ' ', ',', ';', '|']).filter(|field| !field.is_empty());
    let (first, second, last) = (fields.next()?, fields.next()?, fields.next()?);
    let is_mark = |c: char| !c.is_ascii_digit() && c != '-';
    let first = number(first).or_else(|| number(first.strip_prefix(is_mark)?))?;
    let last = number(last).or_else(|| number(last.strip_suffix(is_mark)?))?;
    fields.next().is_none().then_some([first, number(second)?, last])
}

/// One trial of a downsampling factor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RateTrial {
    pub downsample: u32,
    since_s: f64,
    rows: u32,
    tries: u32,
}

pub enum RateOutcome {
    Wait,
    /// With the period of the motor's own loop, if that is shorter than the monitor's.
    Good {
        loop_period_s: Option<f64>,
    },
    Retry(RateTrial),
    Silent,
}

impl RateTrial {
    pub fn new(now_s: f64) -> Self {
        Self { downsample: 100, since_s: now_s, rows: 0, tries: 1 }
    }

    pub fn count(&mut self) {
        self.rows = self.rows.saturating_add(1);
    }

    pub fn judge(self, now_s: f64) -> RateOutcome {
        if now_s - self.since_s < WINDOW_S {
            return RateOutcome::Wait;
        }
        let ratio = f64::from(self.rows) / (now_s - self.since_s) / WANTED_HZ;
        let downsample = (f64::from(self.downsample) * ratio.max(0.05)).round().clamp(1.0, 30_000.0) as u32;
        if (0.6..1.5).contains(&ratio) || self.tries == MAX_TRIES || downsample == self.downsample {
            let calls = f64::from(self.rows) * f64::from(self.downsample);
            let loop_period_s = (self.downsample > 1).then(|| round_to((now_s - self.since_s) / calls, 2));
            return if self.rows > 0 { RateOutcome::Good { loop_period_s } } else { RateOutcome::Silent };
        }
        RateOutcome::Retry(Self { downsample, since_s: now_s, rows: 0, tries: self.tries + 1 })
    }
}
