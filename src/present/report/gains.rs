//! The gains that ran, their margins, and gains to try.

use super::document::{Block, NOTHING, Section, Table, amount, time};
use super::steps::{Comparison, Response, overlay};
use super::study::{Study, Witness};
use crate::control::{AdrcGains, Gains, PidGains};
use crate::design::{self, Margins};
use crate::engine::EventKind;
use crate::signal::Units;
use crate::text::{duration, number, significant};

const RECOVERED: &str = "Recovered";

/// The sets of gains to show, each with its column's name.
fn columns(study: &Study) -> Vec<(&'static str, Gains)> {
    let alone = match study.witness {
        Witness::Flags => "Given",
        Witness::Trace if study.ending().is_some() => study.after(),
        Witness::Trace => "In force",
        Witness::Columns => "Printed",
    };
    let (old, last) = (study.old_gains(), study.last_gains());
    let recovered = study.findings.controller.as_ref().filter(|_| study.witness != Witness::Trace);
    let named = [
        ("Before", old),
        (if old.is_some() { study.after() } else { alone }, last),
        (RECOVERED, recovered.map(|law| Gains::Pid(law.gains()))),
    ];
    named.into_iter().filter_map(|(name, gains)| Some((name, gains?))).collect()
}

pub fn in_force(study: &Study) -> Section {
    let (columns, mut blocks) = (columns(study), Vec::new());
    if !columns.is_empty() {
        let source = study.last_gains().map(|_| match study.witness {
            Witness::Flags => "These were given for the report; the log does not confirm them.",
            Witness::Trace => "These are from the run's trace.",
            Witness::Columns => "These are from the log's own gain columns.",
        });
        let law = study.findings.controller.as_ref();
        let recovered = law.filter(|_| study.witness != Witness::Trace);
        let recovery = recovered.map(|law| match law.i.and(law.d) {
            Some(_) => "The recovered gains are worked out from how the output answers the error.",
            None => "The recovered gains are worked out from how the output answers the error; one that the data cannot tell counts as 0.",
        });
        blocks.push(Block::Text(source.into_iter().chain(recovery).collect::<Vec<_>>().join(" ")));
        blocks.extend(described(&columns, study.units()));
        blocks.extend(recovered.and_then(|law| Block::list(law.sentences().into_iter().skip(1))));
    }
    Section { id: "gains", title: "Gains", blocks }
}

/// A table of gains with their units, and the law that they belong to.
fn described(columns: &[(&str, Gains)], units: &Units) -> Vec<Block> {
    let [y, u] = units.or_symbols();
    let mut table = Table::headed([""].into_iter().chain(columns.iter().map(|column| column.0)));
    let mut pid = |name: String, value: fn(PidGains) -> Option<String>| {
        table.row(name, columns.iter().map(|column| column.1.pid().and_then(value).unwrap_or(NOTHING.into())));
    };
    pid(format!("P ({u} per {y})"), |pid| Some(number(pid.p)));
    pid(format!("I ({u} per {y}·s)"), |pid| Some(number(pid.i)));
    pid(format!("D ({u}·s per {y})"), |pid| Some(number(pid.d)));
    pid("Ti = P/I".into(), |pid| (pid.p * pid.i != 0.0).then(|| duration(pid.p / pid.i)));
    pid("Td = D/P".into(), |pid| (pid.p * pid.d != 0.0).then(|| duration(pid.d / pid.p)));
    pid("D's filter, tf (s)".into(), |pid| (pid.d * pid.tf != 0.0).then(|| number(pid.tf)));
    pid("Setpoint's weight, b".into(), |pid| Some(number(pid.b)));
    let order = columns.iter().filter_map(|column| column.1.adrc()).next_back().map_or(0, |adrc| adrc.order as usize);
    let mut adrc = |name: String, value: fn(AdrcGains) -> f64| {
        let cell = |gains: Gains| gains.adrc().map_or(NOTHING.into(), |adrc| number(value(adrc)));
        table.row(name, columns.iter().map(|column| cell(column.1)));
    };
    adrc("ADRC order".into(), |adrc| u8::from(adrc.order).into());
    adrc(format!("b0 ({y}/{} per {u})", ["s", "s²"][order]), |adrc| adrc.b0);
    adrc("Loop bandwidth, wc (rad/s)".into(), |adrc| adrc.wc);
    adrc("Observer bandwidth, wo (rad/s)".into(), |adrc| adrc.wo);
    adrc("Observer's delay (s)".into(), |adrc| adrc.observer_delay_s);
    let form = match columns.iter().any(|column| column.1.pid().is_some()) {
        true => {
            "PID gains are parallel and per second: u = P·(b·r − y) + I·∫(r − y)dt − D·dy/dt, with setpoint r, measurement y and output u."
        }
        false => "b0 is the effect of the output u on the measurement y.",
    };
    vec![Block::Figures(table), Block::Caption(form.into())]
}

/// A tuning's own margins, which allow for all that it learnt of the firmware.
fn tuned_margins(study: &Study) -> Option<Margins> {
    let found: serde_json::Value = study.result("margins").filter(|_| study.run.plant.is_none())?;
    let figure = |key: &str| found[key].as_f64().unwrap_or(f64::INFINITY);
    Some(Margins {
        stable: found["stable"].as_bool()?,
        ms: figure("ms"),
        mt: figure("mt"),
        gain_margin: figure("gain_margin"),
        phase_margin_deg: figure("phase_margin_deg"),
        crossover_rad_s: figure("crossover_rad_s"),
        delay_margin_s: figure("delay_margin_s"),
    })
}

pub fn margins(study: &Study) -> Section {
    let mut blocks = Vec::new();
    let mut columns = columns(study);
    columns.retain(|column| column.1.validate().is_ok());
    if let Some(basis) = study.basis.as_ref().filter(|_| !columns.is_empty()) {
        let of = |&(name, gains): &(&'static str, Gains)| {
            let tuned = tuned_margins(study).filter(|_| Some(gains) == study.result("gains"));
            let effective = gains.pid().map_or(gains, |pid| Gains::Pid(basis.problem.law.effective(pid)));
            (name, tuned.unwrap_or_else(|| design::margins(&basis.problem, effective)))
        };
        blocks.push(Block::Text(format!("These are computed on {}.", basis.name)));
        blocks.push(Block::Figures(margin_table(&columns.iter().map(of).collect::<Vec<_>>())));
        let caption = "Ms and Mt peak where the loop is nearest to ringing: 1.2 is gentle, 2 is aggressive. The margins say how much gain, phase lag or dead time may be added before it is unstable.";
        blocks.push(Block::Caption(caption.into()));
        let traced = study.notes(EventKind::Model).next_back().filter(|_| study.run.plant.is_none());
        blocks.extend(traced.map(|note| Block::Caption(note.text.clone())));
    }
    Section { id: "margins", title: "Margins", blocks }
}

fn margin_table(columns: &[(&str, Margins)]) -> Table {
    let mut table = Table::headed([""].into_iter().chain(columns.iter().map(|column| column.0)));
    table.row("Stable", columns.iter().map(|column| if column.1.stable { "yes" } else { "no" }.into()));
    let mut row =
        |name: &str, value: fn(&Margins) -> String| table.row(name, columns.iter().map(|column| value(&column.1)));
    row("Sensitivity peak, Ms", |margins| amount(Some(margins.ms), ""));
    row("Complementary peak, Mt", |margins| amount(Some(margins.mt), ""));
    row("Gain margin", |margins| amount(Some(margins.gain_margin), "×"));
    row("Phase margin", |margins| match margins.phase_margin_deg {
        degrees if degrees.is_finite() => format!("{}°", significant(degrees, 3)),
        _ => NOTHING.into(),
    });
    row("Delay margin", |margins| time(Some(margins.delay_margin_s)));
    row("Crossover", |margins| amount(Some(margins.crossover_rad_s), "rad/s"));
    table
}

pub fn proposed(study: &Study, comparison: &Comparison) -> Section {
    let mut blocks = Vec::new();
    match study.proposal.as_ref().zip(study.basis.as_ref()) {
        Some((Ok(design), basis)) => {
            let limits = basis.problem.limits;
            let range = match limits.span().is_finite() {
                true => format!(", for an output from {} to {}", number(limits.min), number(limits.max)),
                false => String::new(),
            };
            blocks.push(Block::Text(format!("These have not been run. They are designed on {}{range}.", basis.name)));
            blocks.extend(described(&[("Proposed", design.gains)], study.units()));
            let logged = comparison.after.as_ref();
            if let Some(predicted) = Response::predicted(study, design.gains, logged.map(|logged| logged.step)) {
                let responses = logged.map(|logged| ("As run", logged)).into_iter().chain([("Proposed", &predicted)]);
                blocks.extend(overlay(study, &responses.collect::<Vec<_>>()));
            }
            blocks.push(Block::Figures(margin_table(&[("Proposed", design.margins)])));
            blocks.extend(Block::list(design.warnings.iter().cloned()));
        }
        Some((Err(why), basis)) => blocks.push(Block::Text(format!("There are none on {}: {why}.", basis.name))),
        None => {}
    }
    Section { id: "proposal", title: "Proposed gains", blocks }
}
