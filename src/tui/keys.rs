//! The tables of keys. They drive dispatch, the footer and the help.

use crossterm::event::{KeyCode, KeyCode::Char, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Stop,
    Quit,
    Help,
    Open,
    Channels,
    Arm,
    Manual,
    Step,
    SwitchController,
    Select(isize),
    Nudge(f64),
    Type,
    Load,
    Pause,
    Speed(isize),
    Record,
    Save(&'static str),
    Freeze,
    /// By this many hundredths of the window.
    Cursor(f64),
    Jump(isize),
    Zoom(f64),
    Fit,
    Ghost,
    Diagnose,
    NextPlot,
    Mark,
    Model,
    ModelOfAll,
    NextKind,
    Scroll(isize),
    CloseFit,
    SavePlant,
    SaveFit(&'static str),
    TryModel,
    Back,
    Tune,
    ScrollResult(isize),
    CloseResult,
    SaveResult(&'static str),
    Release,
    Design,
    Slide(f64),
    /// This many to the right, and round again.
    Column(usize),
    NextGoal,
    NextTarget(usize),
    Derivative,
    Apply,
    SaveDesign(&'static str),
    CloseDesign,
    Export,
    Recall,
    NextRound,
    RollBack,
    StartOver,
    Rounds,
    ChooseRound(isize),
    PinRound,
    TakeRound,
    SaveRounds(&'static str),
    CloseRounds,
    Event(isize),
}

/// What fills the screen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Page {
    #[default]
    Charts,
    Fit,
    Tuning,
    Tuned,
    Design,
    Rounds,
}

/// What decides which keys apply.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context {
    pub replay: bool,
    pub simulated: bool,
    pub frozen: bool,
    pub armed: bool,
    pub page: Page,
    /// The fit on the page is usable, or the tuning is done.
    pub usable: bool,
    /// The device could go on with its own PID.
    pub releasable: bool,
    /// Gains are remembered for this device.
    pub remembers: bool,
    /// A fitted model is being simulated.
    pub trial: bool,
    /// A replay has a trace.
    pub traced: bool,
    /// The device takes no command.
    pub read_only: bool,
}

impl Context {
    fn live(self) -> bool {
        !self.replay
    }

    fn drives(self) -> bool {
        self.live() && !self.read_only
    }

    fn has_cursor(self) -> bool {
        self.replay || self.frozen
    }

    fn has_pace(self) -> bool {
        self.replay || self.simulated
    }
}

pub struct Binding {
    pub label: &'static str,
    /// The footer's word, or empty to leave the key to the help.
    pub word: &'static str,
    pub help: &'static str,
    keys: &'static [(KeyCode, Action)],
    pub applies: fn(Context) -> bool,
}

const fn bind(
    label: &'static str,
    word: &'static str,
    help: &'static str,
    applies: fn(Context) -> bool,
    keys: &'static [(KeyCode, Action)],
) -> Binding {
    Binding { label, word, help, keys, applies }
}

/// The first that applies wins, and the footer shows as many as fit, in this order.
#[rustfmt::skip]
const BINDINGS: &[Binding] = {
    use {Action::*, KeyCode::{Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up}};
    &[
        bind("Space", "stop", "stop the output, at any time", Context::live, &[(Char(' '), Stop)]),
        bind("Space", "", "stop playing", |c| c.replay, &[(Char(' '), Stop)]),
        bind("a", "arm", "arm: close the loop", |c| c.drives() && !c.armed, &[(Char('a'), Arm)]),
        bind("a", "", "(needs a profile's [commands])", |c| c.read_only, &[(Char('a'), Arm), (Char('t'), Tune), (Char('m'), Arm), (Char('c'), Arm)]),
        bind("t", "tune", "tune: measure, design, verify", Context::drives, &[(Char('t'), Tune)]),
        bind("R", "recall", "load the remembered gains", |c| c.remembers, &[(Char('R'), Recall)]),
        bind("p", "play", "play or pause", |c| c.replay, &[(Char('p'), Pause)]),
        bind("d", "diagnose", "symptoms, and the law that ran", |c| c.replay, &[(Char('d'), Diagnose)]),
        bind("f", "resume", "follow the newest data", |c| c.frozen, &[(Char('f'), Freeze), (Esc, Freeze)]),
        bind("F", "fit model", "fit a model to what is in view", |c| c.has_cursor() || c.read_only, &[(Char('F'), Model)]),
        bind("←→", "cursor", "move the cursor", Context::has_cursor, &[(Left, Cursor(-1.0)), (Right, Cursor(1.0))]),
        bind("k", "mark", "mark an end of a stretch to fit", Context::has_cursor, &[(Char('k'), Mark)]),
        bind("PgUp PgDn", "", "move it by half a chart", Context::has_cursor, &[(PageUp, Cursor(-50.0)), (PageDown, Cursor(50.0))]),
        bind("Home End", "", "to the start, the end", Context::has_cursor, &[(Home, Cursor(f64::MIN)), (End, Cursor(f64::MAX))]),
        bind("z x", "zoom", "zoom in, out", Context::has_cursor, &[(Char('z'), Zoom(0.5)), (Char('x'), Zoom(2.0))]),
        bind("n b", "steps", "next step, previous step", Context::has_cursor, &[(Char('n'), Jump(1)), (Char('b'), Jump(-1))]),
        bind("s", "step", "step, and back next time", |c| c.live() && c.armed, &[(Char('s'), Step)]),
        bind("u", "back", "back to the model's source", |c| c.trial, &[(Char('u'), Back)]),
        bind("d", "design", "design gains on the model", Context::live, &[(Char('d'), Design)]),
        bind("↑↓", "select", "select a value", Context::live, &[(Up, Select(-1)), (Down, Select(1))]),
        bind("←→", "nudge", "nudge it down, up", |c| !c.has_cursor(), &[(Left, Nudge(-1.0)), (Right, Nudge(1.0))]),
        bind("F", "fit model", "fit a model to what is in view", |c| !c.has_cursor() && !c.read_only, &[(Char('F'), Model)]),
        bind("o", "open", "open a port, profile or plant", Context::live, &[(Char('o'), Open)]),
        bind("Enter", "type", "type it (or just start typing)", Context::live, &[(Enter, Type)]),
        bind("c", "PID/ADRC", "switch between PID and ADRC", Context::drives, &[(Char('c'), SwitchController)]),
        bind("m", "manual", "take over by hand, hand back", Context::drives, &[(Char('m'), Manual)]),
        bind("i", "channels", "say which column is which", |c| c.live() && !c.simulated && !c.armed, &[(Char('i'), Channels)]),
        bind("l", "load", "add or remove a load", |c| c.simulated, &[(Char('l'), Load)]),
        bind("p", "pause", "pause the simulation", |c| c.simulated, &[(Char('p'), Pause)]),
        bind("[ ]", "speed", "slower, faster", Context::has_pace, &[(Char('['), Speed(-1)), (Char(']'), Speed(1))]),
        bind("f", "freeze", "freeze the chart, with a cursor", |c| !c.has_cursor(), &[(Char('f'), Freeze)]),
        bind("r", "record", "start or end a recording", Context::live, &[(Char('r'), Record)]),
        bind("z x", "zoom", "zoom in, out", |c| !c.has_cursor(), &[(Char('z'), Zoom(0.5)), (Char('x'), Zoom(2.0))]),
        bind("w", "whole", "whole run, or the current step", |_| true, &[(Char('w'), Fit)]),
        bind("v", "plots", "next plot: output, fhat, terms", |_| true, &[(Char('v'), NextPlot)]),
        bind("g", "ghost", "show or hide the previous step", |_| true, &[(Char('g'), Ghost)]),
        bind("y", "round", "follow the advice: next round", |c| c.live() && c.armed, &[(Char('y'), NextRound)]),
        bind("B", "", "back to the best round's gains", Context::drives, &[(Char('B'), RollBack)]),
        bind("S", "", "start over from a low P alone", Context::drives, &[(Char('S'), StartOver)]),
        bind("Tab", "rounds", "list and compare the rounds", |_| true, &[(Tab, Rounds)]),
        bind("< >", "events", "previous, next event in trace", |c| c.traced, &[(Char('<'), Event(-1)), (Char('>'), Event(1))]),
        bind("e E", "save", "save the chart as PNG, SVG", |_| true, &[(Char('e'), Save("png")), (Char('E'), Save("svg"))]),
        bind("X", "export", "export the gains for a firmware", |_| true, &[(Char('X'), Export)]),
        bind("?", "help", "this list", |_| true, &[(Char('?'), Help)]),
        bind("q", "quit", "stop and quit (also Ctrl-C)", |_| true, &[(Char('q'), Quit)]),
    ]
};

/// Those of the fit's page. A key with no word still answers, to say why it cannot be used.
#[rustfmt::skip]
const FIT_BINDINGS: &[Binding] = {
    use {Action::*, KeyCode::{Down, Enter, Esc, Tab, Up}};
    const SAVE: &[(KeyCode, Action)] = &[(Char('e'), SaveFit("png")), (Char('E'), SaveFit("svg"))];
    &[
        bind("Space", "stop", "stop the output, at any time", Context::live, &[(Char(' '), Stop)]),
        bind("Esc", "close", "close, or cancel the fit", |_| true, &[(Esc, CloseFit)]),
        bind("Enter", "simulate", "try gains on the model", |c| c.usable, &[(Enter, TryModel)]),
        bind("Enter", "", "(needs a usable model)", |c| !c.usable, &[(Enter, TryModel)]),
        bind("d", "design", "design gains on the model", |c| c.usable, &[(Char('d'), Design)]),
        bind("Tab", "kind", "fit the next kind of model", |_| true, &[(Tab, NextKind)]),
        bind("s", "save", "save it as a plant file", |c| c.usable, &[(Char('s'), SavePlant)]),
        bind("s", "", "(needs a usable model)", |c| !c.usable, &[(Char('s'), SavePlant)]),
        bind("e E", "picture", "save the chart as PNG, SVG", |c| c.usable, SAVE),
        bind("e E", "", "(needs a usable model)", |c| !c.usable, SAVE),
        bind("w", "whole run", "fit the whole run", |_| true, &[(Char('w'), ModelOfAll)]),
        bind("↑↓", "", "scroll the verdict", |_| true, &[(Up, Scroll(-1)), (Down, Scroll(1))]),
        bind("?", "help", "this list", |_| true, &[(Char('?'), Help)]),
        bind("q", "quit", "stop and quit (also Ctrl-C)", |_| true, &[(Char('q'), Quit)]),
    ]
};

/// While the tuner has the loop, every other key is refused.
#[rustfmt::skip]
const TUNING_BINDINGS: &[Binding] = {
    use Action::*;
    &[
        bind("Space", "stop", "stop the output and the tuning", |_| true, &[(Char(' '), Stop)]),
        bind("p", "pause", "pause the simulation", |c| c.simulated, &[(Char('p'), Pause)]),
        bind("r", "record", "start or end a recording", |_| true, &[(Char('r'), Record)]),
        bind("?", "help", "this list", |_| true, &[(Char('?'), Help)]),
        bind("q", "quit", "stop and quit (also Ctrl-C)", |_| true, &[(Char('q'), Quit)]),
    ]
};

const EXPORT: &[(KeyCode, Action)] = &[(Char('x'), Action::Export), (Char('X'), Action::Export)];

#[rustfmt::skip]
const TUNED_BINDINGS: &[Binding] = {
    use {Action::*, KeyCode::{Down, Esc, Up}};
    &[
        bind("Space", "stop", "stop the output, at any time", |_| true, &[(Char(' '), Stop)]),
        bind("Esc", "close", "back to the charts", |_| true, &[(Esc, CloseResult)]),
        bind("a", "run", "arm with the new gains", |c| c.usable && !c.armed, &[(Char('a'), Arm)]),
        bind("a", "arm", "arm: close the loop", |c| !c.usable && !c.armed, &[(Char('a'), Arm)]),
        bind("t", "try again", "tune again", |c| !c.usable, &[(Char('t'), Tune)]),
        bind("L", "leave on", "leave the device's PID running", |c| c.usable && c.releasable, &[(Char('L'), Release)]),
        bind("d", "design", "design gains on the model", |_| true, &[(Char('d'), Design)]),
        bind("x", "export", "export the gains for a firmware", |c| c.usable, EXPORT),
        bind("e E", "picture", "save the chart as PNG, SVG", |_| true, &[(Char('e'), SaveResult("png")), (Char('E'), SaveResult("svg"))]),
        bind("t", "tune again", "tune again", |c| c.usable, &[(Char('t'), Tune)]),
        bind("↑↓", "", "scroll the verdict", |_| true, &[(Up, ScrollResult(-1)), (Down, ScrollResult(1))]),
        bind("?", "help", "this list", |_| true, &[(Char('?'), Help)]),
        bind("q", "quit", "stop and quit (also Ctrl-C)", |_| true, &[(Char('q'), Quit)]),
    ]
};

#[rustfmt::skip]
const DESIGN_BINDINGS: &[Binding] = {
    use {Action::*, KeyCode::{BackTab, Enter, Esc, Left, Right, Tab}};
    &[
        bind("Space", "stop", "stop the output, at any time", Context::live, &[(Char(' '), Stop)]),
        bind("Esc", "close", "leave the design screen", |_| true, &[(Esc, CloseDesign)]),
        bind("←→", "Ms", "gentler, more aggressive", |_| true, &[(Left, Slide(-1.0)), (Right, Slide(1.0))]),
        bind("Tab", "pick", "choose the next column", |_| true, &[(Tab, Column(1)), (BackTab, Column(2))]),
        bind("Enter", "apply", "apply the chosen gains", Context::drives, &[(Enter, Apply)]),
        bind("Enter", "simulate", "try them on the model", |c| !c.drives(), &[(Enter, Apply)]),
        bind("x", "export", "export them for a firmware", |_| true, EXPORT),
        bind("f F", "for", "design for the next, last firmware", |_| true, &[(Char('f'), NextTarget(1)), (Char('F'), NextTarget(crate::design::export::Target::ALL.len()))]),
        bind("g", "", "balanced, load or setpoint", |_| true, &[(Char('g'), NextGoal)]),
        bind("c", "", "switch between PI and PID", |_| true, &[(Char('c'), Derivative)]),
        bind("e E", "picture", "save the chart as PNG, SVG", |_| true, &[(Char('e'), SaveDesign("png")), (Char('E'), SaveDesign("svg"))]),
        bind("?", "help", "this list", |_| true, &[(Char('?'), Help)]),
        bind("q", "quit", "stop and quit (also Ctrl-C)", |_| true, &[(Char('q'), Quit)]),
    ]
};

#[rustfmt::skip]
const ROUNDS_BINDINGS: &[Binding] = {
    use {Action::*, KeyCode::{Down, Enter, Esc, Tab, Up}};
    &[
        bind("Space", "stop", "stop the output, at any time", Context::live, &[(Char(' '), Stop)]),
        bind("Esc", "close", "back to the charts (also Tab)", |_| true, &[(Esc, CloseRounds), (Tab, CloseRounds)]),
        bind("↑↓", "choose", "choose a round", |_| true, &[(Up, ChooseRound(-1)), (Down, ChooseRound(1))]),
        bind("k", "compare", "keep it, to compare with others", |_| true, &[(Char('k'), PinRound)]),
        bind("Enter", "apply", "apply its gains", Context::live, &[(Enter, TakeRound)]),
        bind("Enter", "go to it", "move the cursor to it", |c| c.replay, &[(Enter, TakeRound)]),
        bind("e E", "picture", "save the chart as PNG, SVG", |_| true, &[(Char('e'), SaveRounds("png")), (Char('E'), SaveRounds("svg"))]),
        bind("?", "help", "this list", |_| true, &[(Char('?'), Help)]),
        bind("q", "quit", "stop and quit (also Ctrl-C)", |_| true, &[(Char('q'), Quit)]),
    ]
};

/// The keys of the page that is shown.
pub fn table(context: Context) -> &'static [Binding] {
    match context.page {
        Page::Charts => BINDINGS,
        Page::Fit => FIT_BINDINGS,
        Page::Tuning => TUNING_BINDINGS,
        Page::Tuned => TUNED_BINDINGS,
        Page::Design => DESIGN_BINDINGS,
        Page::Rounds => ROUNDS_BINDINGS,
    }
}

/// The keys that work on every screen and in every dialog, whatever Shift or Caps Lock say.
pub fn urgent(key: KeyEvent) -> Option<Action> {
    match key.code {
        Char(' ') => Some(Action::Stop),
        Char('c' | 'C') if key.modifiers.contains(KeyModifiers::CONTROL) => Some(Action::Quit),
        Char('q' | 'Q') => Some(Action::Quit),
        _ => None,
    }
}

pub fn action(key: KeyEvent, context: Context) -> Option<Action> {
    let chord = key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
    let keys = applying(context).flat_map(|binding| binding.keys);
    keys.filter(|_| !chord).find(|(code, _)| *code == key.code).map(|(_, action)| *action)
}

pub fn applying(context: Context) -> impl Iterator<Item = &'static Binding> {
    table(context).iter().filter(move |binding| (binding.applies)(context))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGES: [Page; 6] = [Page::Charts, Page::Fit, Page::Tuning, Page::Tuned, Page::Design, Page::Rounds];

    #[test]
    fn no_key_has_two_meanings_at_once() {
        let live = (0..64 * PAGES.len()).map(|n| Context {
            replay: false,
            simulated: n & 1 > 0,
            frozen: n & 2 > 0,
            armed: n & 4 > 0,
            page: PAGES[n / 64],
            releasable: n & 8 > 0,
            remembers: n & 8 > 0,
            usable: n & 16 > 0,
            trial: n & 32 > 0,
            traced: false,
            read_only: n & 61 == 32,
        });
        for context in live.chain([Context { replay: true, traced: true, ..Context::default() }]) {
            for (code, meant) in applying(context).flat_map(|binding| binding.keys) {
                assert_eq!(action((*code).into(), context), Some(*meant), "{code} in {context:?}");
            }
        }
    }

    #[test]
    fn the_manual_lists_every_key() {
        for Binding { label, .. } in PAGES.into_iter().flat_map(|page| table(Context { page, ..Context::default() })) {
            assert!(include_str!("../../docs/screen.md").contains(&format!("`{label}`")), "{label}");
        }
    }
}
