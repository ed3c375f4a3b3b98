//! Finds where a sensor gave an error code, sat at a rail or froze. No value is a code in itself, since 0 and 85 are
//! real readings too. A dropout is a flat stretch that the measurement leaps to or from faster than it ever moves.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::analysis::median;
use crate::signal::{Sample, range};

/// A leap is this many times the median step, which is over five standard deviations of a step in white noise,
const NOISE_RATIO: f64 = 8.0;
/// and this many times the steps beside it that go the same way, or any pace that is kept up for three steps.
const PACE_RATIO: f64 = 4.0;
/// A stretch is flat if it moves by less than this share of the leap to it.
const FLAT: f64 = 0.1;
/// Fewer rows than this show neither motion nor its absence.
const TELLING_ROWS: usize = 4;
/// A leap of less than this share of the measurement's range may be stick-slip.
const TELLING_SHARE: f64 = 0.1;
/// A plant that needs this many of its largest steps to cross its range cannot leap: if it only drifts, and if it
/// keeps up a pace clear of its noise.
const GRADUAL_STEPS: [f64; 2] = [10.0, 2.5];
/// A leap that answers the output may be spread over this many rows.
const ANSWER_ROWS: usize = 6;
/// A plant that leaves its rest at more than this share of its first step is under way, and did not leap.
const UNDER_WAY: f64 = 0.05;
/// On a plant that might leap, flat stretches that fill more than this share of the rows are its own levels:
/// where the output never steps, and where its steps bring no leaps.
const MAX_DROPPED: [f64; 2] = [0.25, 0.5];
/// A plant answers in leaps if this share of the output's largest steps bring one, and this share of the leaps come
/// so. Frequent glitches follow any step by chance.
const ANSWERED: f64 = 0.6;
const ANSWERING: f64 = 0.2;
/// How many rows after the output's steps a fast plant's leaps are looked for, and after how many of the steps.
const MAX_DELAY_ROWS: usize = 100;
const TRIED_STEPS: usize = 1000;
/// Enough steps to take a median of.
const SURVEYED_STEPS: usize = 20_000;

/// The rows of each dropout, in order.
pub fn dropouts(samples: &[Sample], breaks: &[usize]) -> Vec<Range<usize>> {
    let Some(readings) = Readings::with_leaps(samples, breaks) else { return Vec::new() };
    let pieces = &readings.pieces;
    let livelier = |a: &usize, b: &usize| readings.span(&pieces[*a]).total_cmp(&readings.span(&pieces[*b]));
    let Some(surest) = (0..pieces.len()).max_by(livelier).filter(|at| readings.span(&pieces[*at]) > 0.0) else {
        return Vec::new();
    };
    let mut found = readings.walk(pieces[surest..].iter(), false);
    found.extend(readings.walk(pieces[..=surest].iter().rev(), true));
    found.sort_by_key(|dropout| dropout.at.start);
    readings
        .confirm(found, &pieces[surest])
        .into_iter()
        .map(|at| readings.rows[at.start]..readings.rows[at.end - 1] + 1)
        .collect()
}

/// `at` counts readings, not rows.
struct Dropout {
    at: Range<usize>,
    leap: f64,
}

/// The samples that have a measurement.
struct Readings<'a> {
    samples: &'a [Sample],
    breaks: &'a [usize],
    rows: Vec<usize>,
    values: Vec<f64>,
    /// The readings between one leap and the next.
    pieces: Vec<Range<usize>>,
    pace: f64,
    /// The largest step that noise explains, and the largest that the plant's pace does.
    noise_step: f64,
    plant_step: f64,
}

impl<'a> Readings<'a> {
    /// `None` if the measurement never leaps.
    fn with_leaps(samples: &'a [Sample], breaks: &'a [usize]) -> Option<Self> {
        let values: Vec<f64> = samples.iter().map(|sample| sample.measurement).filter(|y| y.is_finite()).collect();
        // A sensor that is slower than the log repeats itself, so only the changes count as steps.
        let changes = || (1..values.len()).filter(|at| values[*at] != values[at - 1]);
        let steps: Vec<f64> = changes().map(|at| values[at] - values[at - 1]).collect();
        let usual = median(steps.iter().step_by(1 + steps.len() / SURVEYED_STEPS).map(|step| step.abs()).collect())?;
        let kept_up = |s: &[f64]| s[0].min(s[1]).min(s[2]).max(-s[0].max(s[1]).max(s[2]));
        let pace = steps.windows(3).map(kept_up).fold(usual, f64::max);
        let noise_step = NOISE_RATIO * usual;
        let plant_step = noise_step.max(PACE_RATIO * pace);
        let is_leap = |&(k, _): &(usize, usize)| {
            let stands_alone = |other: usize| steps.get(other).is_none_or(|step| PACE_RATIO * step / steps[k] < 1.0);
            let size = steps[k].abs();
            size > plant_step || size > noise_step && stands_alone(k.wrapping_sub(1)) && stands_alone(k + 1)
        };
        let ends = changes().enumerate().filter(is_leap).map(|(_, at)| at).chain([values.len()]);
        let pieces: Vec<_> = ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end)).collect();
        if pieces.len() == 1 {
            return None;
        }
        let rows = (0..samples.len()).filter(|row| samples[*row].measurement.is_finite()).collect();
        Some(Self { samples, breaks, rows, values, pieces, pace, noise_step, plant_step })
    }

    fn span(&self, at: &Range<usize>) -> f64 {
        let (low, high) = range(self.values[at.clone()].iter().copied());
        high - low
    }

    /// Whether these readings hardly ever repeat, so that a run of equal ones would be no true reading.
    fn is_noisy(&self, at: &Range<usize>) -> bool {
        let longest = self.values[at.clone()].chunk_by(|a, b| a == b).map(<[f64]>::len).max();
        let turns = self.values[at.clone()].windows(3).filter(|y| (y[1] - y[0]) * (y[2] - y[1]) < 0.0).count();
        longest.is_some_and(|longest| longest < TELLING_ROWS) && turns >= TELLING_ROWS
    }

    /// The rows from one reading to another. After a break the measurement may be anywhere.
    fn distance(&self, from: usize, to: usize) -> f64 {
        let [a, b] = [from, to].map(|at| self.rows[at]);
        let stretch = |row: usize| self.breaks.partition_point(|at| *at <= row);
        if stretch(a) == stretch(b) { a.abs_diff(b) as f64 } else { f64::INFINITY }
    }

    /// The equal readings at the start of `piece`, or at its end.
    fn held(&self, piece: &Range<usize>, at_end: bool) -> Range<usize> {
        let mut runs = self.values[piece.clone()].chunk_by(|a, b| a == b).map(<[f64]>::len);
        match at_end {
            true => piece.end - runs.next_back().unwrap_or(0)..piece.end,
            false => piece.start..piece.start + runs.next().unwrap_or(0),
        }
    }

    /// Goes on from a true piece, and picks out what does not continue the truth so far.
    fn walk<'p>(&self, mut pieces: impl Iterator<Item = &'p Range<usize>>, backwards: bool) -> Vec<Dropout> {
        let edge = |piece: &Range<usize>, at_end: bool| if at_end { piece.end - 1 } else { piece.start };
        let (mut found, mut false_level, mut codes) = (Vec::new(), f64::NAN, BTreeSet::new());
        let Some(mut truth) = pieces.next() else { return found };
        let is_noisy = self.is_noisy(truth);
        for piece in pieces {
            let (from, to) = (edge(truth, !backwards), edge(piece, backwards));
            let (leap, span) = ((self.values[to] - self.values[from]).abs(), self.span(piece));
            let distance = self.distance(from, to);
            let is_moving = piece.len() >= TELLING_ROWS && span > FLAT * leap;
            let is_at_false_level = (self.values[to] - false_level).abs() <= self.noise_step
                || span == 0.0 && codes.contains(&self.values[to].to_bits());
            let is_stuck = is_noisy && span == 0.0 && piece.len() >= TELLING_ROWS;
            let resumes =
                distance > 1.0 && leap <= self.plant_step + self.pace * distance && !is_at_false_level && !is_stuck;
            if !(is_moving || resumes || leap <= self.noise_step) {
                false_level = self.values[to];
                codes.insert(false_level.to_bits());
                found.push(Dropout { at: piece.clone(), leap });
                continue;
            }
            // A frozen reading, or a code that the true value crosses, shows by a leap at one end only.
            let mut sides = [self.held(truth, !backwards), self.held(piece, backwards)];
            sides.sort_by_key(Range::len);
            if let [moving, frozen] = sides
                && distance == 1.0
                && frozen.len() >= TELLING_ROWS * moving.len()
                && !self.is_rest(&frozen)
            {
                found.push(Dropout { at: frozen, leap });
            }
            truth = piece;
        }
        found
    }

    /// Whether the measurement leaves these readings at speed, as a motor leaves its standstill.
    fn is_rest(&self, at: &Range<usize>) -> bool {
        let onwards = self.values.get(at.end - 1..at.end + 2).filter(|_| at.len() >= TELLING_ROWS);
        onwards.is_some_and(|y| (y[2] - y[1]) / (y[1] - y[0]) > UNDER_WAY && (y[2] - y[1]).abs() > self.pace / 2.0)
    }

    /// Keeps those that the plant itself could not have made.
    fn confirm(&self, mut found: Vec<Dropout>, surest: &Range<usize>) -> Vec<Range<usize>> {
        let level = |dropout: &Dropout| self.values[dropout.at.start];
        if let Some(rest) = found.first().filter(|first| first.at.start == 0 && self.is_rest(&first.at)).map(level) {
            found.retain(|dropout| level(dropout) != rest);
        }
        let mut truth = self.values.clone();
        found.iter().for_each(|dropout| truth[dropout.at.clone()].fill(f64::NAN));
        let (low, high) = range(truth.iter().copied());
        let sizes = || truth.windows(2).map(|pair| (pair[1] - pair[0]).abs()).filter(|size| size.is_finite());

        let is_far = |dropout: &&Dropout| dropout.leap > TELLING_SHARE * (high - low);
        let mut codes: Vec<f64> = found.iter().filter(is_far).map(level).collect();
        codes.sort_by(f64::total_cmp);
        let is_restless = 2 * sizes().filter(|size| *size > 0.0).count() > sizes().count();
        found.retain(|dropout| {
            let is_frozen = is_restless && dropout.at.len() >= TELLING_ROWS && self.span(&dropout.at) == 0.0;
            is_frozen || codes.binary_search_by(|code| code.total_cmp(&level(dropout))).is_ok()
        });

        let gradual_steps = GRADUAL_STEPS[usize::from(self.pace > self.noise_step / 2.0)];
        if self.span(surest) < gradual_steps * sizes().fold(0.0, f64::max) {
            let answers = self.answers();
            let most_dropped = MAX_DROPPED[usize::from(answers.as_ref().is_some_and(Vec::is_empty))];
            let answers = answers.unwrap_or_default();
            let is_answer = |at: usize| self.rows.get(at).is_some_and(|row| answers.binary_search(row).is_ok());
            let is_exact = |dropout: &Dropout| answers.is_empty() || self.span(&dropout.at) == 0.0;
            found.retain(|dropout| is_exact(dropout) && !is_answer(dropout.at.start) && !is_answer(dropout.at.end));
            let dropped: usize = found.iter().map(|dropout| dropout.at.len()).sum();
            if dropped as f64 > most_dropped * truth.len() as f64 {
                found.clear();
            }
        }
        found.into_iter().map(|dropout| dropout.at).collect()
    }

    /// The rows in which the output's steps arrive, if they bring leaps after one and the same delay.
    /// `None` if the output never steps.
    fn answers(&self) -> Option<Vec<usize>> {
        let size = |row: usize| (self.samples[row].output - self.samples[row - 1].output).abs();
        let largest = (1..self.samples.len()).map(size).fold(0.0, f64::max);
        let steps = |share: f64| (1..self.samples.len()).filter(move |row| size(*row) > share * largest);
        let tried: Vec<usize> = steps(0.5).take(TRIED_STEPS).collect();
        let leaps: Vec<usize> = self.pieces[1..].iter().map(|piece| self.rows[piece.start]).collect();
        let answered = |delay: &usize| {
            let is_answered = |row: &&usize| (0..2).any(|late| leaps.binary_search(&(*row + delay + late)).is_ok());
            tried.iter().filter(is_answered).count()
        };
        let delay = (0..MAX_DELAY_ROWS).rev().max_by_key(answered).filter(|_| !tried.is_empty())?;
        let mut rows = Vec::new();
        let in_time = tried.iter().filter(|row| *row + delay + 1 < self.samples.len()).count().max(1);
        if answered(&delay) as f64 >= ANSWERED * in_time as f64 {
            rows.extend(steps(TELLING_SHARE).flat_map(|row| row + delay - 1..row + delay + ANSWER_ROWS));
            rows.sort_unstable();
        }
        let answering = leaps.iter().filter(|row| rows.binary_search(row).is_ok()).count();
        Some(if answering as f64 >= ANSWERING * leaps.len() as f64 { rows } else { Vec::new() })
    }
}
