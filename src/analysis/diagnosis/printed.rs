//! Why the gains that a log prints are not those that act.

use super::RecoveredLaw;
use crate::text::short;

/// Ratios of one output scale to another: bytes, percent, 10 bits and fractions.
const OUTPUT_SCALES: [f64; 5] = [255.0, 2.55, 100.0, 1023.0, 10.23];

fn agrees(a: f64, b: f64) -> bool {
    (a - b).abs() <= 0.1 * b.abs()
}

pub fn compare(law: &RecoveredLaw) -> Vec<String> {
    let Some(printed) = law.printed else { return Vec::new() };
    let (mut notes, dt_s) = (Vec::new(), law.period_s);
    let scale = if agrees(law.p, printed.p) || printed.p == 0.0 { 1.0 } else { law.p / printed.p };
    if !agrees(law.p, printed.p) {
        let is_scale = OUTPUT_SCALES.iter().any(|&known| agrees(scale, known) || agrees(scale, known.recip()));
        let cause = match () {
            () if agrees(scale, -1.0) => ": the loop is reverse-acting",
            () if is_scale => ": the output seems to be logged on another scale",
            () => "",
        };
        notes.push(format!("P is {}, not the printed {}{cause}.", short(law.p), short(printed.p)));
    }
    for (name, real, shown, power) in [("I", law.i, printed.i, -1), ("D", law.d, printed.d, 1)] {
        // A D far below p·dt is reported as 0, which does not contradict a tiny printed one.
        let is_unseen = |real: f64| real == 0.0 && power == 1 && shown.abs() < 0.1 * printed.p.abs() * dt_s;
        let Some(real) = real.filter(|&real| !agrees(real, shown) && !is_unseen(real)) else { continue };
        let causes = [
            (scale * shown, "is scaled as P is"),
            (scale * shown * dt_s.powi(power), "acts per sample"),
            (scale * shown * 1e-3f64.powi(power), "counts time in milliseconds"),
            (scale * shown * 60f64.powi(power), "counts time in minutes"),
            (law.p * shown.powi(power), "is a time in the standard form"),
            (law.p * shown, "is multiplied by P"),
        ];
        let fits = |cause: &(f64, &str)| real != 0.0 && cause.0.is_finite() && agrees(real, cause.0);
        let (values, fitting): (Vec<f64>, Vec<&str>) = causes.into_iter().filter(fits).unzip();
        notes.push(match values.first() {
            None => format!("{name} is {}, not the printed {}.", short(real), short(shown)),
            Some(value) => {
                format!("{name} {}, so it is {} times what is printed.", fitting.join(" or "), short(value / shown))
            }
        });
    }
    if notes.is_empty() {
        let which = if law.i.is_some() && law.d.is_some() { "The gains" } else { "The known gains" };
        notes.push(format!("{which} agree with those printed."));
    }
    notes
}
