//! A cascade's two plants, as its outer loop sees them.

use super::polynomial::{product, sum};
use super::{Plant, Transfer};
use crate::control::{AdrcOrder, Gains, PidGains};

impl Plant {
    /// The inner plant, if it is apart from this one and drives it.
    pub fn driving_plant(&self) -> Option<&Plant> {
        self.inner.as_deref().filter(|_| !self.includes_inner_loop)
    }

    /// The change of the inner setpoint that moves the actuator over its whole range at once. Infinite with no inner loop.
    pub fn inner_band(&self) -> f64 {
        let Some(inner) = &self.inner else { return f64::INFINITY };
        let per_setpoint = match inner.gains() {
            Some(Gains::Pid(pid)) => pid.b * pid.p + pid.i * inner.period_s(),
            Some(Gains::Adrc(adrc)) => adrc.wc.powi(if adrc.order == AdrcOrder::First { 1 } else { 2 }) / adrc.b0,
            None => 0.0,
        };
        inner.limits().span() / per_setpoint.abs()
    }

    /// The same from the inner loop's setpoint on, with that loop closed under its own PID.
    pub fn outer_view(&self) -> Self {
        let Some((inner, pid)) = self.driving_plant().and_then(|inner| Some((inner, inner.pid?))) else {
            return self.clone();
        };
        let closed = closed_loop(&inner.transfer(), pid, inner.period_s());
        let own = self.linear_part();
        let both = Transfer::new(
            &product(&own.num, &closed.num),
            &product(&own.den, &closed.den),
            own.delay_s + closed.delay_s,
        );
        Self { includes_inner_loop: true, initial_output: inner.rest_level(), ..self.clone() }.with_transfer(both)
    }
}

/// y/r = F·G/(1 + C·G), with F = b·p + i/s and C = p + i/s + d·s/(tf·s + 1). In the denominator, the dead time θ and
/// half a period are Padé's (1 − θs/2 + θ²s²/12)/(1 + θs/2 + θ²s²/12).
fn closed_loop(plant: &Transfer, PidGains { p, i, d, tf, b }: PidGains, period_s: f64) -> Transfer {
    let delay_s = plant.delay_s + period_s / 2.0;
    let pade_num = [delay_s * delay_s / 12.0, -delay_s / 2.0, 1.0];
    let pade_den = [delay_s * delay_s / 12.0, delay_s / 2.0, 1.0];
    let filter = [tf, 1.0];
    // F and C are each over s·(tf·s + 1).
    let forward = product(&[b * p, i], &filter);
    let feedback = sum(&product(&[p, i], &filter), &[d, 0.0, 0.0]);
    let open_den = product(&product(&plant.den, &product(&filter, &[1.0, 0.0])), &pade_den);
    let open_num = product(&product(&plant.num, &feedback), &pade_num);
    let mut num = product(&product(&plant.num, &forward), &pade_den);
    let mut den = sum(&open_den, &open_num);
    // With no I, both have a root at 0.
    while num.last() == Some(&0.0) && den.last() == Some(&0.0) {
        num.pop();
        den.pop();
    }
    Transfer::new(&num, &den, plant.delay_s)
}

#[cfg(test)]
mod tests {
    use num_complex::Complex64;

    use super::*;

    #[test]
    fn the_outer_loop_sees_the_inner_one_closed() {
        let vessel = Plant::built_in("vessel").unwrap();
        let inner = vessel.inner.as_deref().unwrap();
        let PidGains { p, i, d, tf, b } = inner.pid.unwrap();
        for rad_s in [0.001, 0.01, 0.05, 0.2] {
            let s = Complex64::I * rad_s;
            let jacket = inner.transfer().response(s);
            let held = jacket * (-s * inner.period_s() / 2.0).exp();
            let closed = (b * p + i / s) * jacket / (1.0 + (p + i / s + d * s / (tf * s + 1.0)) * held);
            let ratio = vessel.outer_view().transfer().response(s) / (closed * vessel.transfer().response(s));
            assert!((ratio - 1.0).norm() < 1e-3, "{rad_s} rad/s: {ratio}");
        }
    }
}
