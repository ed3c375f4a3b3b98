//! A plant as the data shows it.

use serde::{Deserialize, Serialize};

use super::Fit;
use crate::model::{Plant, Transfer};
use crate::text::{duration, round_to, significant};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ModelKind {
    /// One lag and a dead time
    Fopdt,
    /// Two lags and a dead time
    Sopdt,
    /// A resonance and a dead time
    Underdamped,
    /// An integrator, one lag and a dead time
    Integrating,
}

impl std::fmt::Display for ModelKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Fopdt => "one lag",
            Self::Sopdt => "two lags",
            Self::Underdamped => "underdamped",
            Self::Integrating => "integrating",
        })
    }
}

/// y = offset + drift_per_s·t + transfer·(u − holding_output − friction·sign u)
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub kind: ModelKind,
    pub transfer: Transfer,
    pub offset: f64,
    /// The output at which an integrating plant stands still.
    pub holding_output: f64,
    pub drift_per_s: f64,
    pub friction: f64,
}

impl Model {
    /// The main lag and the second, or a resonance's 1/ω twice.
    fn lags_s(&self) -> (f64, f64) {
        let den = &self.transfer.den[..self.transfer.den.len() - usize::from(self.transfer.is_integrating())];
        match *den {
            [.., a2, _, _] if self.kind == ModelKind::Underdamped => (a2.sqrt(), a2.sqrt()),
            [.., a2, a1, _] => {
                let main_s = (a1 + (a1 * a1 - 4.0 * a2).max(0.0).sqrt()) / 2.0;
                (main_s, a1 - main_s)
            }
            [a1, _] => (a1, 0.0),
            _ => (0.0, 0.0),
        }
    }

    fn damping(&self) -> f64 {
        match self.transfer.den[..] {
            [.., a2, a1, _] => a1 / (2.0 * a2.sqrt()),
            _ => f64::NAN,
        }
    }

    /// The output that holds the measurement at `level`, at the time `time_s`.
    pub fn output_for(&self, level: f64, time_s: f64) -> f64 {
        let drive = match self.transfer.is_integrating() {
            true => self.holding_output,
            false => (level - self.offset - self.drift_per_s * time_s) / self.transfer.gain(),
        };
        drive + self.friction * super::solve::sign(drive)
    }

    /// As a plant file. Drift is left out, since it belongs to the day and not to the plant.
    pub fn spec(&self) -> Plant {
        let short = |values: &[f64]| values.iter().map(|&value| round_to(value, 6)).collect::<Vec<_>>();
        let Transfer { num, den, delay_s } = &self.transfer;
        let transfer = Transfer::new(&short(num), &short(den), round_to(*delay_s, 6));
        let holding_output = round_to(self.holding_output, 6);
        Plant {
            holding_output,
            initial_output: holding_output,
            friction: round_to(self.friction.max(0.0), 4),
            ..Plant::of(&transfer, round_to(self.offset, 7))
        }
    }
}

/// The figures of a model, each in its own unit; those that its kind lacks are left out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Figures {
    /// Measurement units per output unit, and per second if integrating.
    pub gain: f64,
    /// The main lag; of a resonance, 1/ω.
    pub tau_s: f64,
    pub dead_time_s: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tau2_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub damping: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub natural_frequency_rad_s: Option<f64>,
    /// The measurement with no output; if integrating, at the start.
    pub offset: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holding_output: Option<f64>,
}

impl Figures {
    fn by(kind: ModelKind, value: impl Fn(fn(&Model) -> f64) -> f64) -> Self {
        let only = |wanted, figure| (kind == wanted).then(|| value(figure));
        Self {
            gain: value(|model| model.transfer.gain()),
            tau_s: value(|model| model.lags_s().0),
            dead_time_s: value(|model| model.transfer.delay_s),
            tau2_s: only(ModelKind::Sopdt, |model| model.lags_s().1),
            damping: only(ModelKind::Underdamped, Model::damping),
            natural_frequency_rad_s: only(ModelKind::Underdamped, |model| model.lags_s().0.recip()),
            offset: value(|model| model.offset),
            holding_output: only(ModelKind::Integrating, |model| model.holding_output),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SystemInfo {
    pub kind: ModelKind,
    #[serde(flatten)]
    pub figures: Figures,
    /// One standard deviation of each figure, allowing for correlated errors.
    pub uncertainty: Figures,
    /// The whole transfer function, as a plant file has it.
    pub num: Vec<f64>,
    pub den: Vec<f64>,
}

impl SystemInfo {
    pub fn of(fit: &Fit) -> Self {
        let (kind, Plant { num, den, .. }) = (fit.model.kind, fit.model.spec());
        let figures = Figures::by(kind, |figure| round_to(figure(&fit.model), 6));
        Self { kind, figures, uncertainty: Figures::by(kind, |figure| round_to(fit.sigma(figure), 2)), num, den }
    }

    /// The figures of its dynamics, in a line.
    pub fn summary(&self, units: &crate::signal::Units) -> String {
        let rows = self.rows(units).into_iter().filter(|row| row.0 != "offset");
        rows.map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>().join(", ")
    }

    /// Each figure's name, and its value with its uncertainty and unit.
    pub fn rows(&self, units: &crate::signal::Units) -> Vec<(&'static str, String)> {
        let (value, sigma) = (&self.figures, &self.uncertainty);
        let plain = |value: f64, sigma: f64, unit: &str| {
            format!("{} ± {} {unit}", significant(value, 4), significant(sigma, 2)).trim_end().to_owned()
        };
        let time = |value_s: f64, sigma_s: f64| format!("{} ± {}", duration(value_s), duration(sigma_s));
        let [y, u] = units.or_symbols();
        let per_s = if self.kind == ModelKind::Integrating { "/s" } else { "" };
        let gain_unit = format!("{y}{per_s} per {u}");
        let mut rows = vec![("gain", plain(value.gain, sigma.gain, &gain_unit))];
        match value.natural_frequency_rad_s.zip(sigma.natural_frequency_rad_s) {
            Some((value, sigma)) => rows.push(("resonance", plain(value, sigma, "rad/s"))),
            None => rows.push(("lag", time(value.tau_s, sigma.tau_s))),
        }
        rows.extend(value.damping.zip(sigma.damping).map(|(value, sigma)| ("damping", plain(value, sigma, ""))));
        rows.extend(value.tau2_s.zip(sigma.tau2_s).map(|(value_s, sigma_s)| ("second lag", time(value_s, sigma_s))));
        // A tuning's model may have more in it than its kind says.
        if let [slope, level] = self.num[..] {
            rows.push(("lead", duration(slope / level)));
        }
        if let [cubic, square, _, _] = self.den[..] {
            rows.push(("further lag", format!("about {}", duration(round_to(cubic / square, 2)))));
        }
        rows.push(("dead time", time(value.dead_time_s, sigma.dead_time_s)));
        rows.push(("offset", plain(value.offset, sigma.offset, &units.measurement)));
        let holding = value.holding_output.zip(sigma.holding_output).filter(|(value, _)| *value != 0.0);
        rows.extend(holding.map(|(value, sigma)| ("holds at", plain(value, sigma, &units.output))));
        rows
    }
}
