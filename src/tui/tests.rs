//! The whole screen, drawn to text.

use std::time::Duration;

use crossterm::event::KeyCode;
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use super::tuning::Findings;
use super::{App, Opening, Recorded, layout};
use crate::control::{Gains, PidGains};
use crate::design::DesignSpec;
use crate::design::staged::Rules;
use crate::engine::{Command, Config, Link, Simulation, Update, blind, informed};
use crate::experiment::{Activity, Afterwards, SimulatedBench, TuneRequest};
use crate::files::logs::{self, Options};
use crate::model::Plant;
use crate::runtime::{Outputs, Pace, Session};
use crate::supervisor::{State, Trip};

pub fn screen(app: &App, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| layout::draw(app, frame)).unwrap();
    if width == 0 { String::new() } else { terminal.backend().to_string() }
}

pub fn press(app: &mut App, keys: &str) {
    for key in keys.chars() {
        let code = match key {
            '↓' => KeyCode::Down,
            '↑' => KeyCode::Up,
            '→' => KeyCode::Right,
            '\t' => KeyCode::Tab,
            '␛' => KeyCode::Esc,
            '⇟' => KeyCode::PageDown,
            '\n' => KeyCode::Enter,
            key => KeyCode::Char(key),
        };
        app.key(code.into());
    }
}

pub fn finish_jobs(app: &mut App) {
    app.advance(Duration::ZERO);
    app.jobs.wait().into_iter().for_each(|change| change(app));
}

pub const OVEN: &str = "num = [2.0]\nden = [8.0, 1.0]\ndelay_s = 1.0\noffset = 20.0\noutput_min = 0.0\noutput_max = 50.0\n\
    sample_s = 0.1\nsetpoint = 50.0\npid = { p = 2.2, i = 0.3, d = 0.0 }\nunits = { measurement = '°C', output = 'W' }";

/// A plant after two steps in virtual time, on a paused session, so that nothing depends on the clock.
fn after_two_steps(samples: usize) -> (App, Session) {
    let model = Plant::parse(OVEN).unwrap();
    let mut simulation = Simulation::new(&model, informed(Config::default(), &model), 0).unwrap();
    while simulation.engine.status().link != Link::Ready {
        simulation.step();
    }
    for command in [Command::Arm, Command::Setpoint(70.0)] {
        simulation.command(command).unwrap();
        (0..samples).for_each(|_| simulation.step());
    }
    let (sender, events) = std::sync::mpsc::channel::<Update>();
    simulation.engine.events().for_each(|event| sender.send(event).unwrap());
    let session = Session::pace(simulation, Pace { speed: 1.0, paused: true }, Outputs::default()).unwrap();
    let (name, handle, rules) = ("oven".into(), session.handle(), Rules::default());
    let mut app = App::on_session(Opening { name, handle, events, rules, plant: Some(model), consented: false });
    finish_jobs(&mut app);
    (app, session)
}

pub fn replaying(text: &str) -> App {
    let log = logs::parse(text, &Options::default()).unwrap();
    let mut app = App::on_log(Recorded { name: "run.csv".into(), log, ..Recorded::default() }, Rules::default());
    finish_jobs(&mut app);
    app
}

fn open_loop_log() -> String {
    let row = |t: i32| match f64::from(t - 20) {
        ..0.0 => format!("{t},20,0\n"),
        since_s => format!("{t},{:.2},40\n", 50.0 - 30.0 * (-since_s / 25.0).exp()),
    };
    std::iter::once("time_s,measurement,output\n".into()).chain((0..150).map(row)).collect()
}

#[test]
fn a_step_over_its_ghost() {
    let (app, _session) = after_two_steps(700);
    insta::assert_snapshot!("step_80x24", screen(&app, 80, 24));
    insta::assert_snapshot!("step_160x48", screen(&app, 160, 48));
}

#[test]
fn a_trip_says_why_and_what_to_do() {
    let (mut app, _session) = after_two_steps(100);
    app.live_mut().unwrap().status.engine.state = State::Tripped(Trip::Above { value: 81.5, limit: 80.0 });
    insta::assert_snapshot!("trip_80x24", screen(&app, 80, 24));
}

#[test]
fn an_open_loop_log_jumps_to_its_output_step() {
    let mut app = replaying(&open_loop_log());
    press(&mut app, "n");
    assert_eq!(app.now_s(), 20.0);
    insta::assert_snapshot!("replay_80x24", screen(&app, 80, 24));
}

#[test]
fn keys_build_on_each_other_and_bad_input_changes_nothing() {
    let (mut app, _session) = after_two_steps(100);
    press(&mut app, "↓↓↓3\n→→↓-1\n");
    assert_eq!(app.gains(), Some(Gains::Pid(PidGains::new(3.6, 0.3, 0.0))));
    assert!(screen(&app, 80, 24).contains("sign"));
    press(&mut app, "1,5\n");
    assert!(screen(&app, 80, 24).contains("`1,5` is not a number"));
    press(&mut app, " ");
    assert!(app.dialog.is_none());
}

#[test]
fn every_key_at_every_size_draws() {
    let (live, _session) = after_two_steps(100);
    let extreme = replaying("time_s,setpoint,measurement,output\n0,1e300,-1e300,0\n1e-9,0,1e-300,0\n1e9,5,5,0\n");
    for mut app in [live, extreme, replaying(&open_loop_log())] {
        for key in "F\t?x↓w␛xcvvwzzzzzzzzzzfnkbkzxxwgm↓↓↓↓↓↓↓↓→\n9 ".chars() {
            press(&mut app, &key.to_string());
            for (width, height) in [(0, 0), (1, 1), (20, 50), (200, 3), (64, 18), (80, 24), (139, 29)] {
                assert_eq!(screen(&app, width, height).contains("q quit"), width >= 20, "{key} at {width}x{height}");
            }
        }
    }
}

#[test]
fn a_fit_shows_the_model_over_the_data() {
    let mut app = replaying(&open_loop_log());
    press(&mut app, "F");
    assert!(screen(&app, 80, 24).contains("Esc cancels"));
    finish_jobs(&mut app);
    let plant = app.model.as_ref().unwrap().transfer();
    assert!((plant.gain() - 0.75).abs() < 0.01 && (plant.den[0] - 25.0).abs() < 0.5, "{plant:?}");
    insta::assert_snapshot!("fit_80x24", screen(&app, 80, 24));
    insta::assert_snapshot!("fit_160x48", screen(&app, 160, 48));
    press(&mut app, "\t\t\t\t");
    finish_jobs(&mut app);
    assert!(screen(&app, 80, 24).contains("Model: integrating"));
}

#[test]
fn a_marked_stretch_with_no_step_in_it_offers_nothing() {
    let mut app = replaying(&open_loop_log());
    press(&mut app, "n→→→→→k⇟k");
    insta::assert_snapshot!("marked_80x24", screen(&app, 80, 24));
    press(&mut app, "F");
    finish_jobs(&mut app);
    insta::assert_snapshot!("unusable_80x24", screen(&app, 80, 24));
    for key in ["\n", "s", "e"] {
        press(&mut app, key);
        assert!(screen(&app, 80, 24).contains("This model is unusable") && app.model.is_none());
    }
}

#[test]
fn a_cancelled_fit_leaves_nothing_and_a_stop_leaves_the_fit() {
    let (mut app, _session) = after_two_steps(300);
    press(&mut app, "F␛");
    finish_jobs(&mut app);
    assert!(app.study.is_none() && app.model.is_none());
    press(&mut app, "F");
    assert!(screen(&app, 80, 24).contains(" ARMED"));
    press(&mut app, " ");
    finish_jobs(&mut app);
    assert!(app.study.is_some() && (app.model.unwrap().transfer().gain() - 2.0).abs() < 0.05);
}

pub fn draws_at_every_size(app: &App) {
    for (width, height) in [(0, 0), (1, 1), (20, 50), (200, 3), (64, 18), (139, 29), (64, 40)] {
        assert_eq!(screen(app, width, height).contains("q quit"), width >= 20, "at {width}x{height}");
    }
}

#[test]
fn the_plan_of_a_tuning_changes_nothing_until_it_is_accepted() {
    let (mut app, session) = after_two_steps(100);
    press(&mut app, "t60↓→");
    insta::assert_snapshot!("plan_80x24", screen(&app, 80, 24));
    draws_at_every_size(&app);
    press(&mut app, "-\n");
    assert!(screen(&app, 80, 24).contains("Type the setpoint"));
    press(&mut app, "␛");
    let last = session.close();
    assert_eq!((app.tuning.is_none(), last.manual, last.setpoint), (true, None, Some(70.0)));
}

#[test]
fn a_running_tuning_shows_its_headway_and_refuses_other_keys() {
    let (mut app, _session) = after_two_steps(100);
    let gains = app.gains();
    *app.begin_watching().lock().unwrap() =
        Activity { doing: "Measuring a step".into(), elapsed_s: 20.0, left_s: Some(40.0) };
    app.tuning.as_mut().unwrap().start_s = 0.0;
    press(&mut app, "↓↓↓→cm5");
    assert_eq!((app.gains(), app.status().unwrap().manual, app.dialog.is_none()), (gains, None, true));
    insta::assert_snapshot!("tuning_80x24", screen(&app, 80, 24));
    draws_at_every_size(&app);
}

/// The figures follow the tuner, so this looks for what must be there and takes no snapshot.
#[test]
fn a_result_sets_the_measured_step_beside_its_prediction() {
    let (mut app, _session) = after_two_steps(10);
    let model = Plant { pid: None, noise: 0.05, ..Plant::parse(OVEN).unwrap() };
    let simulation = Simulation::new(&model, blind(Config::default(), &model), 0).unwrap();
    let mut bench = SimulatedBench::new(simulation, |_: &Update| Ok(())).unwrap();
    let (spec, rules) = (DesignSpec::default(), Rules::default());
    let request = TuneRequest { spec, rules, setpoint: Some(50.0), max_rounds: 30, afterwards: Afterwards::Hold };
    app.begin_watching();
    app.take_findings(Findings::gather(&mut bench, &request, None, &mut |_| {}));
    for word in ["DONE", "✓ verified", "W/°C/s", "Ti", "Td", "measured", "overshoot", "Ms", "dead time", "x export"]
    {
        assert!(screen(&app, 80, 24).contains(word), "{word}:\n{}", screen(&app, 80, 24));
    }
    draws_at_every_size(&app);
    let outcome = app.outcome().unwrap();
    let ratio = outcome.tuned.metrics.unwrap().iae.unwrap() / outcome.tuned.predicted.unwrap().iae.unwrap();
    assert!((ratio - 1.0).abs() < 0.15, "{ratio}");
    assert!((app.model.unwrap().transfer().gain() - 2.0).abs() < 0.1);
}

#[test]
fn the_design_screen_moves_from_gentle_to_aggressive_and_applies_a_column() {
    let (mut app, _session) = after_two_steps(100);
    let mut proposed = |keys: &str| {
        press(&mut app, keys);
        finish_jobs(&mut app);
        app.chosen_design().unwrap()
    };
    let (bold, usual) = (proposed("d→→→→→→"), proposed("␛d"));
    assert!(usual.margins.ms < 1.62 && usual.load_iae > bold.load_iae);
    insta::assert_snapshot!("design_80x24", screen(&app, 80, 24));
    insta::assert_snapshot!("design_160x48", screen(&app, 160, 48));
    draws_at_every_size(&app);
    press(&mut app, "x→→→r");
    insta::assert_snapshot!("export_80x24", screen(&app, 80, 24));
    draws_at_every_size(&app);
    press(&mut app, "␛␛25\nd");
    finish_jobs(&mut app);
    press(&mut app, "x→");
    assert!(screen(&app, 160, 48).contains("Press r to design"));
    press(&mut app, "r");
    let text = screen(&app, 160, 48);
    assert!(text.contains("Designed for Arduino PID_v1") && text.contains("setupPid"), "{text}");
    press(&mut app, "␛\t\n");
    assert!(app.gains().unwrap().adrc().is_some());
}

#[test]
fn a_design_for_another_firmware_is_exported_and_not_applied() {
    let (mut app, _session) = after_two_steps(100);
    let before = app.gains();
    press(&mut app, "dffffff");
    finish_jobs(&mut app);
    let there = crate::design::Problem::of(&Plant { setpoint: Some(70.0), ..Plant::parse(OVEN).unwrap() });
    let expected = crate::design::design(
        &there.on_target(crate::design::export::Target::Esphome).unwrap(),
        &DesignSpec::default(),
    );
    assert_eq!(app.chosen_design().unwrap().gains, expected.unwrap().gains);
    press(&mut app, "\n");
    assert!(app.gains() == before && screen(&app, 80, 24).contains("For esphome"));
    press(&mut app, "x");
    assert!(screen(&app, 160, 48).contains("max_integral: 1"));
}

#[test]
fn a_replay_designs_for_the_problem_that_the_commands_pose() {
    let mut app = replaying(&open_loop_log());
    for key in ["F", "d", ""] {
        press(&mut app, key);
        finish_jobs(&mut app);
    }
    let samples = app.store.samples(app.store.rows(), usize::MAX);
    let log = logs::Log { samples, ..logs::Log::default() };
    let model = crate::run::Model::fitted(&crate::run::fit(&log)).unwrap();
    let evidence = crate::run::Evidence { samples: &log.samples, notes: &[], recovered: None };
    assert_eq!(*app.draft.unwrap().problem, evidence.pose(&model, Default::default()).problem);
}

#[test]
fn the_design_screen_reaches_a_setpoint_that_the_loop_holds() {
    let (mut app, _session) = after_two_steps(600);
    let cold = Plant { offset: -60.0, ..Plant::parse(OVEN).unwrap() };
    (app.model, app.model_source) = (Some(cold), Some("fitted"));
    press(&mut app, "d");
    finish_jobs(&mut app);
    assert!(app.chosen_design().is_some(), "{}", screen(&app, 80, 24));
}

#[test]
fn a_design_without_a_model_says_how_to_get_one() {
    let (mut app, _session) = after_two_steps(10);
    app.live_mut().unwrap().plant = None;
    press(&mut app, "d");
    assert!(app.draft.is_none() && screen(&app, 80, 24).contains("press t to tune"));
}
