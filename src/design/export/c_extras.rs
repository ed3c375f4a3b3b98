//! The C for what goes with a controller: its feedforward, its schedule and its filters.

use super::c::{code, constant};
use super::draft::{Draft, Extras};
use crate::control::{Filters, ParameterError, PidGains, Schedule};
use crate::model::Feedforward;
use crate::text::round_to;

const FEEDFORWARD: &str = "
static inline double $_sign(double x) { return (x > 0.0) - (x < 0.0); }

// The output that makes the plant follow a setpoint. Give it the setpoint and its two derivatives as they will be in
// @_LOOK_AHEAD_S, with any corner rounded over @_ROUNDING_S to each side.
static inline double $_feedforward(double setpoint, double rate_per_s, double acceleration_per_s2) {
    int k = 1;
    while (k < {last} && @_MODEL[k][0] < setpoint) k++;
    const double *low = @_MODEL[k - 1], *high = @_MODEL[k];
    double share = (setpoint - low[0]) / (high[0] - low[0]), at[4], speed = {speed};
    for (k = 1; k < 4; k++) at[k] = low[k] + share * (high[k] - low[k]);
    double drive = at[1] + at[2] * rate_per_s + at[3] * acceleration_per_s2 + @_KS * $_sign(speed);
    return drive + {dead_zone};
}";

const FOLLOW: &str = "
// In place of $_update while the setpoint moves smoothly. The controller then sees only the error from it.
static inline double $_follow(struct $_state *s, double setpoint, double measurement, double feedforward, double dt_s) {
    if (!isfinite(setpoint + feedforward)) return s->output;
    s->feedforward = feedforward;
    s->ramped = setpoint - s->origin;
    return $_update(s, setpoint, measurement, dt_s);
}";

const SCHEDULE: &str = "
// Takes the gains for `level`, and gives how far that moves the P and D terms.
static inline double $_schedule(struct $_state *s, double level) {
    double before = s->p * (s->b * s->setpoint - s->measurement) - s->d * s->slope_per_s, at[6];
    int k = 1;
    while (k < {last} && @_GAINS[k][0] < level) k++;
    const double *low = @_GAINS[k - 1], *high = @_GAINS[k];
    double share = fmin(fmax((level - low[0]) / (high[0] - low[0]), 0.0), 1.0);
    for (k = 1; k < 6; k++) at[k] = low[k] + share * (high[k] - low[k]);
    s->p = at[1], s->i = at[2], s->d = at[3], s->tf = at[4], s->b = at[5];
    return s->p * (s->b * s->setpoint - s->measurement) - s->d * s->slope_per_s - before;
}";

const FILTER: &str = "
typedef struct $_filter_state { double z[{count}][2]; } $_filter_state;

static inline void $_filter_start(struct $_filter_state *f, double measurement) {
    for (int k = 0; k < {count}; k++) {
        f->z[k][0] = (1.0 - @_FILTER[k][0]) * measurement;
        f->z[k][1] = (@_FILTER[k][2] - @_FILTER[k][4]) * measurement;
    }
}

// Call it for each sample, and give the controller what it returns as the measurement.
static inline double $_filter(struct $_filter_state *f, double x) {
    for (int k = 0; k < {count} && isfinite(x); k++) {
        const double *c = @_FILTER[k];
        double y = c[0] * x + f->z[k][0];
        f->z[k][0] = c[1] * x - c[3] * y + f->z[k][1];
        f->z[k][1] = c[2] * x - c[4] * y;
        x = y;
    }
    return x;
}";

const SHAPER: &str = "
typedef struct $_shaper_state { double past[{samples}]; long oldest; } $_shaper_state;

static inline void $_shaper_start(struct $_shaper_state *h, double setpoint) {
    for (long k = 0; k < {samples}; k++) h->past[k] = setpoint;
    h->oldest = 0;
}

// Call it for each sample, and give the controller what it returns as the setpoint.
static inline double $_shape(struct $_shaper_state *h, double setpoint) {
    if (!isfinite(setpoint)) return setpoint;
    double whole_ago = h->past[h->oldest], half_ago = h->past[(h->oldest + {samples} / 2) % {samples}];
    h->past[h->oldest] = setpoint;
    h->oldest = (h->oldest + 1) % {samples};
    return setpoint + @_SHAPER[0][1] * (half_ago - setpoint) + @_SHAPER[0][2] * (whole_ago - setpoint);
}";

fn table<const N: usize>(draft: &mut Draft, name: &str, remark: &str, rows: &[[f64; N]]) {
    let row = |row: &[f64; N]| format!("    {{{}}},\n", row.map(|value| format!("{:?}", value + 0.0)).join(", "));
    draft.line(format!("\n// {remark}."));
    code(
        draft,
        &format!(
            "static const double @_{name}[{}][{N}] = {{\n{}}};",
            rows.len(),
            rows.iter().map(row).collect::<String>()
        ),
    );
    draft.record_rows(&name.to_lowercase(), rows.iter().map(|row| row.to_vec()).collect());
}

fn feedforward(draft: &mut Draft, model: &Feedforward) {
    let rows: Vec<_> = model.table.iter().map(|row| row.map(|value| round_to(value, 9))).collect();
    table(
        draft,
        "MODEL",
        "Feedforward: a setpoint r, the output that holds it, and kV and kA, the outputs for a unit of r' and of r''",
        &rows,
    );
    constant(draft, "KS", model.ks, "The output that dry friction takes");
    constant(draft, "DEAD_ZONE", model.dead_zone, "The output that has no effect");
    constant(draft, "LOOK_AHEAD_S", round_to(model.look_ahead_s, 4), "The dead time and the small lags");
    constant(draft, "ROUNDING_S", round_to(model.spacing_s, 4), "A sharper corner takes much more output");
    let (speed, dead_zone) = match model.standstill {
        Some(level) => {
            (format!("setpoint - {level:?}"), "(speed == 0.0 && rate_per_s == 0.0 ? 0.0 : @_DEAD_ZONE * $_sign(drive))")
        }
        None => ("rate_per_s".into(), "@_DEAD_ZONE * $_sign(drive)"),
    };
    code(
        draft,
        &FEEDFORWARD
            .replace("{last}", &(rows.len() - 1).to_string())
            .replace("{speed}", &speed)
            .replace("{dead_zone}", dead_zone),
    );
}

fn schedule(draft: &mut Draft, schedule: &Schedule) {
    let row = |level, PidGains { p, i, d, tf, b }| [level, p, i, d, tf, b];
    let rows: Vec<_> = schedule.0.iter().map(|entry| row(entry.setpoint, entry.pid)).collect();
    table(draft, "GAINS", "The schedule: a measurement, and P, I, D, TF and B there", &rows);
    code(draft, &SCHEDULE.replace("{last}", &(rows.len() - 1).to_string()));
}

fn filter(draft: &mut Draft, filters: Filters) -> Result<(), ParameterError> {
    let period_s = draft.needs_period("a filter's coefficients depend on the sample rate")?;
    filters.validate(period_s)?;
    let rows: Vec<_> = filters.sections().map(|section| section.biquad(period_s)).collect();
    if !rows.is_empty() {
        let named = Filters { shaper_hz: None, ..filters };
        table(
            draft,
            "FILTER",
            &format!("b0, b1, b2, a1 and a2 of {named}, for a period of exactly {period_s} s"),
            &rows,
        );
        code(draft, &FILTER.replace("{count}", &rows.len().to_string()));
    }
    if let Some(shaper) = filters.shaper() {
        let gap = shaper.gap_samples(period_s);
        let remark = format!("The weights of a ZVD shaper's three steps, {gap} periods of exactly {period_s} s apart");
        table(draft, "SHAPER", &remark, &[shaper.weights]);
        code(draft, &SHAPER.replace("{samples}", &(2 * gap).to_string()));
    }
    Ok(())
}

impl Extras {
    /// Those that the controller's state needs.
    pub(super) fn fields(&self) -> String {
        let fed = if self.feedforward.is_some() { "\n    double feedforward, fed, origin, ramped;" } else { "" };
        format!("{fed}{}", if self.schedule.is_empty() { "" } else { "\n    double p, i, d, tf, b, setpoint;" })
    }

    /// Writes a controller's `functions`, with the places in braces filled in, and all that goes with them.
    pub(super) fn write_around(&self, draft: &mut Draft, functions: &str) -> Result<(), ParameterError> {
        let (mut start, mut enter, mut text) = (String::new(), String::new(), functions.to_owned());
        if let Some(model) = &self.feedforward {
            feedforward(draft, model);
            start += "\n    s->fed = s->feedforward = $_feedforward(measurement, 0.0, 0.0);\n    s->origin = measurement;\n    s->ramped = 0.0;";
            enter += "\n    setpoint -= s->ramped, measurement -= s->ramped;";
        }
        if !self.schedule.is_empty() {
            schedule(draft, &self.schedule);
            start += "\n    s->p = s->b = s->d = s->slope_per_s = 0.0;\n    s->setpoint = s->measurement = measurement;\n    $_schedule(s, measurement);";
            enter = format!("\n    s->integral -= $_schedule(s, measurement);{enter}\n    s->setpoint = setpoint;");
            text = ["P", "I", "D", "TF", "B"]
                .into_iter()
                .fold(text, |text, gain| text.replace(&format!("@_{gain} "), &format!("s->{} ", gain.to_lowercase())));
        }
        let fed = |code| if self.feedforward.is_some() { code } else { "" };
        let places = [
            ("{start}", &*start),
            ("{enter}", &enter),
            ("{less_fed}", fed(" - s->fed")),
            ("{plus}", fed(" + s->feedforward")),
            ("{leave}", fed("\n    s->fed = s->feedforward;")),
        ];
        let gap = if start.is_empty() { "" } else { "\n" };
        code(draft, &places.into_iter().fold(format!("{gap}{text}"), |text, (place, code)| text.replace(place, code)));
        self.feedforward.iter().for_each(|_| code(draft, FOLLOW));
        if self.filters.is_empty() { Ok(()) } else { filter(draft, self.filters) }
    }
}
