//! The poles and zeros of a plant.

use num_complex::Complex64;

/// The roots away from the origin, by the Durand-Kerner iteration, which always ends.
pub fn roots(poly: &[f64]) -> Vec<Complex64> {
    let poly = &poly[..poly.len() - at_origin(poly)];
    let [first, .., last] = *poly else { return Vec::new() };
    let count = poly.len() - 1;
    let radius = (last / first).abs().powf(1.0 / count as f64);
    let mut roots: Vec<_> = (0..count).map(|k| radius * Complex64::new(0.4, 0.9).powi(k as i32 + 1)).collect();
    for _ in 0..300 {
        let mut moved = 0.0f64;
        for k in 0..count {
            let root = roots[k];
            let value = poly.iter().fold(Complex64::ZERO, |sum, c| sum * root + c / first);
            let others: Complex64 = (0..count).filter(|&j| j != k).map(|j| root - roots[j]).product();
            let step = value.fdiv(others);
            if step.is_finite() {
                roots[k] -= step;
                moved = moved.max(step.norm() / root.norm());
            }
        }
        if moved < 1e-12 {
            break;
        }
    }
    roots
}

pub fn at_origin(poly: &[f64]) -> usize {
    poly.iter().rev().take_while(|&&c| c == 0.0).count()
}

/// 1 for a plain lag, 0 for a swing that never dies, and negative for one that grows.
pub fn damping(root: Complex64) -> f64 {
    -root.re / root.norm()
}

pub fn product(a: &[f64], b: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; a.len() + b.len() - 1];
    for (i, a) in a.iter().enumerate() {
        b.iter().enumerate().for_each(|(j, b)| product[i + j] += a * b);
    }
    product
}

pub fn sum(a: &[f64], b: &[f64]) -> Vec<f64> {
    let (longer, shorter) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut sum = longer.to_vec();
    for (sum, term) in sum.iter_mut().rev().zip(shorter.iter().rev()) {
        *sum += term;
    }
    sum
}
