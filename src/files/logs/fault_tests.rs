//! Logs with a fault in them, which must give what the clean log gives.

use super::tests::parse_at_most;
use super::*;
use crate::identify::tests::{plant, run};
use crate::identify::{Data, Identified, Quality, identify};
use crate::model::Plant;
use crate::signal::Sample;
use crate::signal::channels::{Choice, TimeUnit};

/// A gain of 0.8, a lag of 60 rows and a dead time of 6.
fn heater() -> Vec<Sample> {
    run(&plant(&[0.8], &[60.0, 1.0], 6.0, 0.05), 600, 1, |t, _| [0.0, 60.0, 60.0, 20.0, 20.0, 90.0][t as usize / 100])
}

/// An integrator with a lag of 8 rows, which goes there and back.
fn shaft(gain: f64, offset: f64, noise: f64) -> Vec<Sample> {
    let plant = Plant { offset, ..plant(&[gain], &[8.0, 1.0, 0.0], 1.0, noise) };
    run(&plant, 600, 1, |t, _| [0.0, 60.0, 20.0, -70.0, -70.0, 30.0][t as usize / 100])
}

fn text(header: &str, samples: &[Sample], line: impl Fn(usize, f64, f64) -> String) -> String {
    let lines = samples.iter().enumerate().map(|(k, sample)| line(k, sample.measurement, sample.output) + "\n");
    lines.fold(format!("{header}\n"), |text, line| text + &line)
}

fn table(header: &str, samples: &[Sample], reading: impl Fn(usize, f64) -> f64) -> String {
    text(header, samples, |k, y, u| format!("{k},{:.2},{u}", reading(k, y)))
}

fn read_as(text: &str, period_s: Option<f64>, time_unit: Option<TimeUnit>) -> Result<Run, LogError> {
    parse(text, &Options { period_s, columns: Choice { time_unit, ..Choice::default() }, ..Options::default() })
}

fn log(text: &str) -> Run {
    read_as(text, None, None).unwrap()
}

fn model(log: &Run) -> Identified {
    identify(Data { breaks: &log.breaks, ..Data::of(&log.samples) }, None, &log.units)
}

#[track_caller]
fn assert_gives(name: &str, log: &Run, gain: f64, lag_s: f64) {
    let found = model(log);
    let figures = found.system_info.as_ref().map(|info| (info.figures.gain, info.figures.tau_s));
    let is_near =
        figures.is_some_and(|found| (found.0 / gain - 1.0).abs() < 0.01 && (found.1 / lag_s - 1.0).abs() < 0.03);
    assert!(is_near && found.quality == Quality::Good, "{name}: {figures:?} {:?} {:?}", found.warnings, log.warnings);
}

#[test]
fn a_small_step_of_time_is_seconds_only_where_it_cannot_be_milliseconds() {
    let timed = |header, first, step| text(header, &heater(), |k, y, u| format!("{},{y:.2},{u}", first + step * k));
    for (header, first, step) in
        [("time,rpm,pwm", 1480, 2), ("t,angle,u", 0, 1), ("time,y,u", 1480, 1), ("t,y,u", 0, 2)]
    {
        let text = timed(header, first, step);
        assert!(matches!(read_as(&text, None, None), Err(LogError::TimeUnitUnknown { .. })), "{header}");
        assert_gives(header, &read_as(&text, None, Some(TimeUnit::Ms)).unwrap(), 0.8, 0.06 * step as f64);
    }
    for (header, first, step) in [("time,temp,pwm", 1480, 2), ("time,pv,heater", 7, 4), ("t,y,u", 0, 1)] {
        assert_gives(header, &log(&timed(header, first, step)), 0.8, 60.0 * step as f64);
    }
    // The monitor stamps 47 rows alike.
    let bursts = |k: usize, y, u| format!("10:00:00.{:03} -> {},{y:.2},{u}", k / 47 * 47, 900 + k);
    assert_gives("bursts", &log(&text("time,rpm,pwm", &heater(), bursts)), 0.8, 0.06);
}

#[test]
fn two_fields_are_read_by_the_label_or_the_wrap_or_asked_about() {
    let clocked = |label: &str, first: usize, modulus: usize| {
        let line = |k, y, u| format!("{:02}:{:02},{y:.2},{u}", (first + k) % modulus / 60, (first + k) % 60);
        text(&format!("{label},temp,pwm"), &heater(), line)
    };
    for (label, first, modulus, unit_s) in [
        ("Time (hh:mm)", 480, 1440, 60.0),
        ("hh:mm", 0, 1440, 60.0),
        ("Time [mm:ss]", 480, 3600, 1.0),
        ("Time", 1200, 1440, 60.0),
        ("Time", 3300, 3600, 1.0),
    ] {
        assert_gives(label, &log(&clocked(label, first, modulus)), 0.8, 60.0 * unit_s);
    }
    let bare = clocked("Time", 480, 1440);
    assert!(read_as(&bare, None, None).unwrap_err().to_string().contains("--time-unit min"));
    assert_gives("min", &read_as(&bare, None, Some(TimeUnit::Min)).unwrap(), 0.8, 3600.0);
    assert_gives("s", &read_as(&bare, None, Some(TimeUnit::S)).unwrap(), 0.8, 60.0);
    assert!(matches!(read_as(&bare, None, Some(TimeUnit::Ms)), Err(LogError::BadOption { .. })));
}

#[test]
fn what_comes_and_goes_shifts_no_column_and_no_row() {
    fn only(is_there: bool, text: &str) -> &str {
        if is_there { text } else { "" }
    }
    type Case = (&'static str, fn(usize, f64, f64) -> String);
    let cases: [Case; 10] = [
        ("", |k, y, u| format!("temp:{y:.2},pwm:{u}{}", only(k % 4 == 3, ",ambient:21.1"))),
        ("", |k, y, u| format!("{}temp:{y:.2},pwm:{u}", only(k % 2 == 0, "ambient:21.1,"))),
        ("", |_, y, u| format!("temp:{y:.2} {}pwm:{u}", only(u < 30.0, "idle:1 "))),
        ("", |k, y, u| format!("temp:{y:.2}{}", only(k % 100 == 0, &format!(",pwm:{u}")))),
        ("", |k, y, u| format!("pwm:{u},fan:1{}", only(k % 4 == 0, &format!(",temp:{y:.2}")))),
        ("", |k, y, u| format!("temp:{y:.2}\n{}pwm:{u}", only(k % 2 == 1, "ambient:21.1\n"))),
        ("", |k, y, u| format!("temp:{y:.2},pwm:{u}\npwm:{u}{}", only(k % 7 == 0, "\nretries: 3"))),
        ("temp,pwm", |k, y, u| format!("{y:.2},{}{u}", only(k % 4 == 3, "3.3,"))),
        ("temp,battery,pwm", |k, y, u| format!("{y:.2},{}{u}", only(k % 4 == 3, "3.3,"))),
        ("temp,pwm", |k, y, u| if k % 5 == 3 { format!("ERR,{u}") } else { format!("{y:.2},{u}") }),
    ];
    for (case, (header, line)) in cases.into_iter().enumerate() {
        let log = read_as(&text(header, &heater(), line), Some(1.0), None).unwrap();
        assert_gives(&case.to_string(), &log, 0.8, 60.0);
        assert!((model(&log).system_info.unwrap().figures.dead_time_s - 6.0).abs() < 0.3, "{case}");
    }
}

#[test]
fn an_output_that_is_printed_only_while_on_is_not_held() {
    let line = |k: usize| format!("millis:{k}000,temp:20.5{}\n", if k / 1100 == 1 { ",pwm:60" } else { "" });
    let outputs: Vec<f64> = log(&(1..3000).map(line).collect::<String>()).samples.iter().map(|s| s.output).collect();
    assert_eq!((outputs.len(), outputs.iter().filter(|output| output.is_finite()).count()), (2999, 1100));
}

#[test]
fn angles_and_counters_are_carried_through_their_wraps() {
    type Case = (f64, f64, f64, fn(f64) -> f64);
    let cases: [Case; 9] = [
        (0.09, 300.0, 0.05, |y| y.rem_euclid(360.0)),
        (0.09, 0.0, 0.05, |y| y.rem_euclid(360.0)),
        (3.5, 10.0, 0.05, |y| (y + 180.0).rem_euclid(360.0) - 180.0),
        (0.004, 1.0, 0.0, |y| y.rem_euclid(std::f64::consts::TAU)),
        (2.1, 31_000.0, 0.0, |y| f64::from(y as i32 as i16)),
        (2.1, 100.0, 0.0, |y| f64::from(y as i32 as u32)),
        (12.0, -20_000.0, 0.0, |y| y.round() % 32_767.0),
        (2.1, 100.0, 0.0, |y| y.round().rem_euclid(4000.0)),
        (-0.2, 100.0, 0.3, |y| y.round().rem_euclid(600.0)),
    ];
    for (case, (gain, offset, noise, wrap)) in cases.into_iter().enumerate() {
        let log = log(&table("time_s,position,pwm", &shaft(gain, offset, noise), |_, y| wrap(y)));
        assert_gives(&case.to_string(), &log, gain, 8.0);
    }
    let turning =
        text("time_s,angle,setpoint", &shaft(0.01, 330.0, 0.0)[..300], |k, y, _| format!("{k},{},50", y % 360.0));
    assert!(log(&turning).samples.iter().all(|sample| sample.setpoint == 410.0));
}

#[test]
fn a_counter_that_is_zeroed_gives_no_model() {
    let samples = shaft(2.1, 20_000.0, 0.0);
    let zeroed = |k, y| if k < 450 { y } else { y - samples[450].measurement };
    let found = model(&log(&table("time_s,position,pwm", &samples, zeroed)));
    assert!(found.quality == Quality::Unusable && found.warnings.concat().contains("leaps by"), "{:?}", found.warnings);
}

#[test]
fn runs_of_error_codes_are_left_out() {
    let runs: [fn(usize) -> bool; 4] =
        [|k| (140..144).contains(&k), |k| k < 12 || k % 90 > 65, |k| k > 380, |k| k % 6 == 0];
    for code in [-127.0, 85.0, 0.0, -196.6, 65_535.0] {
        for (case, is_out) in runs.into_iter().enumerate() {
            let log = log(&table("time_s,temp,pwm", &heater(), |k, y| if is_out(k) { code } else { y }));
            assert_gives(&format!("{code} {case}"), &log, 0.8, 60.0);
            assert!(log.samples.iter().all(|sample| sample.measurement != code), "{code} {case}");
        }
    }
    let clean = heater();
    let noisy_rail = |k: usize, y| if k % 200 > 150 { -196.6 + (k % 3) as f64 / 10.0 } else { y };
    let two_codes = |k: usize, y| {
        [(150..170, -127.0), (170..175, 85.0)].into_iter().find(|run| run.0.contains(&k)).map_or(y, |run| run.1)
    };
    let frozen = |k, y| if (130..220).contains(&k) { clean[130].measurement } else { y };
    for reading in [&noisy_rail as &dyn Fn(usize, f64) -> f64, &two_codes, &frozen] {
        assert_gives("other faults", &log(&table("time_s,temp,pwm", &clean, reading)), 0.8, 60.0);
    }
}

#[test]
fn a_plants_own_leaps_and_zeros_are_kept() {
    let square = |t: f64, _| 100.0 * f64::from(t % 100.0 >= 20.0);
    let fast =
        |lag_s, delay_s| run(&Plant { offset: 0.0, ..plant(&[10.0], &[lag_s, 1.0], delay_s, 4.0) }, 600, 1, square);
    let still: fn(f64) -> f64 = |y| if y < 150.0 { 0.0 } else { y.round() };
    for (case, (samples, reading)) in [
        (fast(0.01, 0.0), still),
        (fast(0.5, 7.0), still),
        (fast(4.0, 1.0), still),
        (heater(), |y| (y / 5.0).round() * 5.0),
        (heater(), |y| y + 30.0),
    ]
    .into_iter()
    .enumerate()
    {
        let log = log(&table("time_s,y,u", &samples, |_, y| reading(y)));
        assert!(
            log.warnings.is_empty() && crate::identify::dropouts(&log.samples, &[]).is_empty(),
            "{case}: {:?}",
            log.warnings
        );
    }
}

#[test]
fn a_reset_near_a_counters_top_is_no_wrap() {
    let warnings = |stamp: fn(usize) -> usize| {
        let log = log(&text("millis,temp,pwm", &heater()[..100], |k, y, u| format!("{},{y:.2},{u}", stamp(k))));
        (log.breaks, log.warnings.concat().contains("wraps"))
    };
    assert_eq!(warnings(|k| 1480 + k % 62 * 1000), (vec![62], false));
    assert_eq!(warnings(|k| k % 66 * 1000), (vec![66], false));
    assert_eq!(warnings(|k| (1480 + k * 1000) % 65_536), (vec![], true));
}

#[test]
fn row_numbers_do_not_hide_or_shift_the_header() {
    for (header, numbers) in [(",Unnamed: 0,", 2), ("Unnamed: 0,", 1), (",Unnamed: 0.1,Unnamed: 0,", 3), ("", 1)] {
        let line = |k, y, u| format!("{}{},{y:.2},{u}", format!("{k},").repeat(numbers), 2 * k);
        assert_gives(header, &log(&text(&format!("{header}time_s,temp,pwm"), &heater(), line)), 0.8, 120.0);
    }
}

#[test]
fn a_comma_that_reads_two_ways_is_asked_about() {
    let text = "time_s\trpm\n0\t1,250\n1\t1,375\n";
    assert!(matches!(read_as(text, None, None), Err(LogError::DecimalMarkUnknown { .. })));
    let last = |log: Run| log.samples[1].measurement;
    let marked = |mark| parse(text, &Options { decimal_mark: Some(mark), ..Options::default() }).unwrap();
    assert_eq!([DecimalMark::Point, DecimalMark::Comma].map(marked).map(last), [1375.0, 1.375]);
    assert_eq!([text.replace("1,250", "980"), text.replace('\t', ";")].map(|text| last(log(&text))), [1375.0, 1.375]);
}

#[test]
fn a_long_log_is_thinned_and_keeps_its_model() {
    // The relay's period is the stride, so any one row in 20 would see it always on or always off.
    let relay = |t: f64, _| 100.0 * f64::from(t % 20.0 < [0.0, 15.0, 5.0][t as usize / 20_000]);
    let text = table("time_s,temp,pwm", &run(&plant(&[0.8], &[4000.0, 1.0], 0.0, 0.05), 60_000, 1, relay), |_, y| y);
    for period_s in [None, Some(1.0)] {
        let log = parse_at_most(&text, &Options { period_s, ..Options::default() }, 3000).unwrap();
        assert_eq!((log.rows, log.samples.len()), (60_000, 3000));
        assert_gives("thinned", &log, 0.8, 4000.0);
    }
}

#[test]
fn wide_rows_are_read_across_blocks_and_an_endless_line_is_passed_over() {
    let labels: String = (0..9997).map(|column| format!(",c{column}")).collect();
    let line = |k, y, u| format!("{k},{y:.2},{u}{}", ",1.25".repeat(9997));
    let wide = log(&text(&format!("time_s,temp,pwm{labels}"), &heater()[..50], line));
    assert_eq!((wide.rows, wide.warnings.len(), wide.samples[49].time_s), (50, 0, 49.0));

    let endless = "1,".repeat(3 << 19);
    let log = log(&format!("time_s,y\n0,1\n1,2\n{endless}\n2,3\n3,x\n4,5\n"));
    assert!(log.rows == 4 && log.warnings.concat().contains("line 6 "), "{:?}", log.warnings);
    assert_eq!(read_as(&endless, None, None).unwrap_err(), LogError::TooWide);
}
