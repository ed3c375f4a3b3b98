//! A design in words, and the table that compares it with others.

use clap::ValueEnum;

use crate::cli::round::flags;
use crate::control::Gains;
use crate::design::{ControllerKind, Design, DesignSpec, Problem, Rule, assess, design};
use crate::signal::Units;
use crate::text::{duration, number, significant};

fn short(value: f64) -> String {
    if value.is_finite() { significant(value, 3) } else { "–".into() }
}

fn overshoot(design: &Design) -> String {
    design.predicted.overshoot.map_or("–".into(), |percent| format!("{percent:.1} %"))
}

fn settling(design: &Design) -> String {
    duration(design.predicted.settling_time_s.unwrap_or(f64::NAN))
}

fn title(spec: &DesignSpec) -> String {
    format!("{} {}", spec.rule, ["PI", "PID", "ADRC"][spec.controller as usize])
}

pub fn describe(problem: &Problem, spec: &DesignSpec, design: &Design, units: &Units) -> Vec<String> {
    let [y, u] = units.or_symbols();
    let row = |name: &str, value: f64, unit: String| format!("  {name:<4}{:<11}{unit}", number(value));
    let goal = ["load rejection with little overshoot", "load rejection", "setpoint tracking"][spec.goal as usize];
    let mut lines = vec![match spec.rule {
        Rule::Optimal => format!("{} for {goal}, with Ms and Mt at most {}", title(spec), number(spec.ms)),
        _ => title(spec),
    }];
    lines.extend(spec.to.map(|target| format!("  as {target} runs it")));
    match design.gains {
        Gains::Pid(pid) => {
            lines.push(row("P", pid.p, format!("{u} per {y}")));
            lines.push(row("I", pid.i, format!("{u} per {y}·s   (Ti {})", duration(pid.p / pid.i))));
            if pid.d != 0.0 {
                lines.push(row("D", pid.d, format!("{u}·s per {y}   (Td {})", duration(pid.d / pid.p))));
                lines.push(row("tf", pid.tf, "s, the derivative's filter".into()));
            }
            lines.extend((pid.b != 1.0).then(|| row("b", pid.b, "the setpoint's weight in P".into())));
        }
        Gains::Adrc(adrc) => {
            let (order, per) = (u8::from(adrc.order), ["s", "s²"][adrc.order as usize]);
            lines.push(row("b0", adrc.b0, format!("{y}/{per} per {u}, order {order}")));
            lines.push(row("wc", adrc.wc, "rad/s".into()));
            lines.push(row("wo", adrc.wo, format!("rad/s, observer delay {}", duration(adrc.observer_delay_s))));
        }
    }
    lines.push(format!("Flags:     {}", flags(design.gains)));
    let margins = design.margins;
    if margins.stable {
        let [ms, mt, gain, phase] = [margins.ms, margins.mt, margins.gain_margin, margins.phase_margin_deg].map(short);
        let delay = duration(margins.delay_margin_s);
        lines.push(format!("Margins:   Ms {ms}, Mt {mt}, gain ×{gain}, phase {phase}°, delay {delay}"));
        let step = problem.step.filter(|(from, to)| from != to);
        let step = step.map_or("a small step".into(), |(from, to)| format!("{} to {} {y}", number(from), number(to)));
        lines.push(format!("Predicted: {step} overshoots {} and settles in {}", overshoot(design), settling(design)));
        if problem.step.is_some_and(|(from, to)| from != to) {
            let small = assess(&Problem { step: None, ..problem.clone() }, design.gains);
            lines.push(format!(
                "           a small step overshoots {} and settles in {}",
                overshoot(&small),
                settling(&small)
            ));
        }
    }
    if problem.noise > 0.0 {
        lines.push(format!(
            "Noise:     moves the output by about {} {u}",
            significant(problem.noise * design.noise_gain, 2)
        ));
    }
    lines
}

/// The optimal controllers under the same bounds, and the named rules.
pub fn compare(problem: &Problem, spec: &DesignSpec, chosen: &Design) -> Vec<String> {
    let form = if spec.controller == ControllerKind::Pi { ControllerKind::Pi } else { ControllerKind::Pid };
    let optimal = ControllerKind::value_variants().iter().map(|&controller| DesignSpec {
        controller,
        rule: Rule::Optimal,
        ..*spec
    });
    let named = Rule::value_variants()[1..].iter().map(|&rule| DesignSpec { controller: form, rule, ..*spec });
    // Only some targets can run an ADRC.
    let optimal = optimal.filter(|other| other.to.is_none() || other.conflict().is_none());
    let row = |mark: &str, [name, ms, load, overshoot, settling, noise]: [String; 6]| {
        format!("{mark} {name:<21}{ms:>9}{load:>11}{overshoot:>11}{settling:>10}{noise:>12}")
    };
    let mut lines =
        vec![String::new(), row(" ", ["", "Ms", "load IAE", "overshoot", "settles", "noise gain"].map(String::from))];
    for other in optimal.chain(named) {
        let found = if other == *spec { Ok(chosen.clone()) } else { design(problem, &other) };
        let mark = if other == *spec { ">" } else { " " };
        lines.push(match found {
            Ok(found) if found.margins.stable => {
                let [ms, load, noise] =
                    [found.margins.ms, found.load_iae.unwrap_or(f64::NAN), found.noise_gain].map(short);
                row(mark, [title(&other), ms, load, overshoot(&found), settling(&found), noise])
            }
            Ok(_) => format!("{mark} {:<21}{:>9}", title(&other), "unstable"),
            Err(_) => format!("{mark} {:<21}{:>9}", title(&other), "none"),
        });
    }
    lines.push(String::new());
    lines
}
