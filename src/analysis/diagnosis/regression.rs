//! A robust fit of u = p·e + i·∫e + d·(−ẏ) + w·r + k·ṙ + c.
//!
//! Each short block of rows has its own c, so whatever a limit did to the integrator between blocks does not
//! matter. A block may have its integrator held, and one that fits neither way is left out.

use std::ops::Range;

use nalgebra::{Matrix5, Vector5};

use super::stretch::{INTEGRAL, OUTPUT, Regressors};

/// Counts as held only if that leaves this many times less unexplained.
const HELD_ADVANTAGE: f64 = 4.0;
const STARTS: usize = 5;

type Weights = [f64; 5];

/// Sums of products of the signals, about their means.
struct BlockSums {
    sums: [[f64; 6]; 6],
    freedom: f64,
}

impl BlockSums {
    fn new(rows: &[[f64; 6]]) -> Self {
        let count = rows.len() as f64;
        let mean: [f64; 6] = std::array::from_fn(|j| rows.iter().map(|row| row[j] - rows[0][j]).sum::<f64>() / count);
        let mut sums = [[0.0; 6]; 6];
        for row in rows {
            let x: [f64; 6] = std::array::from_fn(|j| row[j] - rows[0][j] - mean[j]);
            for j in 0..6 {
                for k in 0..6 {
                    sums[j][k] += x[j] * x[k];
                }
            }
        }
        Self { sums, freedom: count - 1.0 }
    }

    /// The squares left unexplained, and whether the integrator is held.
    fn misfit(&self, weights: &Weights) -> (f64, bool) {
        let squares = |i: f64| {
            let x = [weights[0], i, weights[2], weights[3], weights[4], -1.0];
            let mut total = 0.0;
            for j in 0..6 {
                for k in 0..6 {
                    total += x[j] * x[k] * self.sums[j][k];
                }
            }
            f64::max(total, 0.0)
        };
        let (running, held) = (squares(weights[INTEGRAL]), squares(0.0));
        if HELD_ADVANTAGE * held < running { (held, true) } else { (running, false) }
    }
}

/// Weighted least squares over blocks, each with its weight and whether it is held. Also gives the variance
/// of each result for unit noise, which is huge for one that the data does not determine.
fn solve<'a>(blocks: impl Iterator<Item = (&'a BlockSums, f64, bool)>) -> Option<(Weights, Weights)> {
    let mut sums = [[0.0; 6]; 5];
    for (block, weight, held) in blocks {
        for (j, sum) in sums.iter_mut().enumerate() {
            for (k, sum) in sum.iter_mut().enumerate() {
                if !(held && (j == INTEGRAL || k == INTEGRAL)) {
                    *sum += weight * block.sums[j][k];
                }
            }
        }
    }
    let scale: Weights = std::array::from_fn(|j| sums[j][j].sqrt().max(1e-30));
    let normal = Matrix5::from_fn(|j, k| sums[j][k] / (scale[j] * scale[k]) + if j == k { 1e-12 } else { 0.0 });
    let inverse = normal.cholesky()?.inverse();
    let scaled = inverse * Vector5::from_fn(|j, _| sums[j][OUTPUT] / scale[j]);
    Some((std::array::from_fn(|j| scaled[j] / scale[j]), std::array::from_fn(|j| inverse[(j, j)] / scale[j].powi(2))))
}

pub struct Regression {
    blocks: Vec<BlockSums>,
    /// The variance of a row below which a fit is no better.
    floor: f64,
    /// What the measurement's rounding may add. Without it, quiet blocks would vote D down to 0.
    slack: f64,
}

pub struct LawFit {
    pub weights: Weights,
    /// The standard error of each weight.
    pub errors: Weights,
    /// The most that noise in each signal can have shrunk its weight, by the reverse regression.
    pub shrinkage: Weights,
    /// Of a row's residual.
    pub sigma: f64,
    /// The share of the output's movement that is unexplained, and the same beyond the output's rounding.
    pub share: f64,
    pub share_beyond_rounding: f64,
    /// For each block, whether it follows the law.
    pub follows: Vec<bool>,
    /// The rows of the blocks in which the integrator is held.
    pub held: Vec<Range<usize>>,
}

impl Regression {
    pub fn new(signals: &Regressors, quantum: f64, slack: f64) -> Self {
        let blocks: Vec<BlockSums> =
            signals.blocks.iter().map(|rows| BlockSums::new(&signals.rows[rows.clone()])).collect();
        let variance = blocks.iter().map(|b| b.sums[OUTPUT][OUTPUT] / b.freedom).sum::<f64>() / blocks.len() as f64;
        Self { blocks, floor: quantum * quantum / 12.0 + 1e-9 * variance, slack }
    }

    /// The weights with the least mean log misfit, and that cost. Reweighting finds only the nearest
    /// minimum, so it starts from the whole and from several parts.
    pub fn search(&self) -> Option<(Weights, f64)> {
        let parts = self.blocks.chunks(self.blocks.len().div_ceil(STARTS).max(1)).chain([&self.blocks[..]]);
        let starts = parts.filter_map(|part| solve(part.iter().map(|block| (block, 1.0, false))));
        starts.filter_map(|(start, _)| self.descend(start)).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    pub fn descend(&self, mut weights: Weights) -> Option<(Weights, f64)> {
        let variance = |block: &BlockSums, squares: f64| squares / block.freedom + self.floor + self.slack;
        for _ in 0..6 {
            let weighted = self.blocks.iter().map(|block| {
                let (squares, held) = block.misfit(&weights);
                (block, variance(block, squares).recip(), held)
            });
            weights = solve(weighted)?.0;
        }
        let logs = self.blocks.iter().map(|block| variance(block, block.misfit(&weights).0).ln());
        Some((weights, logs.sum::<f64>() / self.blocks.len() as f64)).filter(|(_, cost)| cost.is_finite())
    }

    /// Plain least squares over the blocks that follow `robust`.
    pub fn conclude(&self, robust: &Weights, signals: &Regressors) -> Option<LawFit> {
        let misfits: Vec<(f64, bool)> = self.blocks.iter().map(|block| block.misfit(robust)).collect();
        let mut variances: Vec<f64> = misfits.iter().zip(&self.blocks).map(|(m, block)| m.0 / block.freedom).collect();
        variances.sort_by(f64::total_cmp);
        let quartile = variances.get(variances.len() / 4)?;
        let usual = 10.0 * quartile + 4.0 * self.floor + self.slack;
        let follows: Vec<bool> = (misfits.iter().zip(&self.blocks))
            .map(|(misfit, block)| misfit.0 <= usual * block.freedom + 1e-4 * block.sums[OUTPUT][OUTPUT])
            .collect();
        let kept = || (0..follows.len()).filter(|&index| follows[index]);
        let (weights, spreads) = solve(kept().map(|index| (&self.blocks[index], 1.0, misfits[index].1)))?;
        let total = |of: &dyn Fn(&BlockSums) -> f64| kept().map(|index| of(&self.blocks[index])).sum::<f64>();
        let (squares, freedom) = (total(&|block| block.misfit(&weights).0), total(&|block| block.freedom));
        let (movement, beyond) =
            (total(&|block| block.sums[OUTPUT][OUTPUT]), (squares - freedom * self.floor).max(0.0));
        let sigma = (squares / freedom).max(self.floor).sqrt();
        Some(LawFit {
            weights,
            errors: spreads.map(|spread| sigma * spread.sqrt()),
            shrinkage: std::array::from_fn(|j| beyond * spreads[j] / weights[j].abs().max(1e-300)),
            sigma,
            share: squares / movement,
            share_beyond_rounding: beyond / movement,
            held: kept().filter(|&index| misfits[index].1).map(|index| signals.blocks[index].clone()).collect(),
            follows,
        })
    }
}
