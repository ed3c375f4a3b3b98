use proptest::prelude::*;

use super::numbers::parse_rounded;
use super::*;
use crate::control::PidGains;

fn frames(framing: Framing, pieces: &[&[u8]]) -> Vec<Option<Vec<u8>>> {
    let (mut framer, mut frames) = (Framer::new(), Vec::new());
    pieces.iter().for_each(|piece| framer.push(framing, piece, |frame| frames.push(frame.map(<[u8]>::to_vec))));
    frames
}

/// What a dialect makes of `text`, and what it sends back.
fn decode(name: &str, text: &[u8]) -> (Wire, Box<dyn Dialect>) {
    let (mut dialect, mut wire) = ((find(name).unwrap().host)(&Setup::default()), Wire::default());
    for frame in frames(dialect.framing(), &[text]).into_iter().flatten() {
        wire.now_s += 0.05;
        dialect.decode(&frame, &mut wire);
        dialect.tick(&mut wire);
        dialect = dialect.successor().unwrap_or(dialect);
    }
    (wire, dialect)
}

fn measurements(wire: &Wire) -> Vec<f64> {
    let measurement =
        |received: &Received| if let Received::Reading(reading) = received { Some(reading.measurement) } else { None };
    wire.received.iter().filter_map(measurement).collect()
}

fn rows(count: usize) -> String {
    (0..count).map(|k| format!("{},50.00,20.00,30.0,30.00,1.000,0.100,0.050\r\n", 50 * k)).collect()
}

fn times(counts: &[f64]) -> Vec<Option<f64>> {
    let (mut clock, mut ticks) = (Clock::default(), Vec::new());
    for (k, &count) in counts.iter().enumerate() {
        let reading =
            Reading { stamp: Some(Stamp { count, unit_s: 1e-3 }), setpoint: 0.0, measurement: 0.0, output: 0.0 };
        clock.push(reading, 0.1 * k as f64, &mut ticks);
    }
    let time = |tick| match tick {
        Tick::At(time_s, _) => Some(Some(time_s)),
        Tick::Reboot => Some(None),
        Tick::Skipped => None,
    };
    ticks.into_iter().filter_map(time).collect()
}

#[test]
fn the_clock_runs_on_through_a_wrap() {
    for wrap in [2f64.powi(32), 65_536.0] {
        assert_eq!(times(&[wrap - 150.0, wrap - 50.0, 50.0, 150.0]), [0.0, 0.1, 0.2, 0.3].map(Some));
    }
}

#[test]
fn the_clock_tells_a_reboot_from_a_garbled_stamp() {
    assert_eq!(times(&[9000.0, 9100.0, 0.0, 100.0]), [Some(0.0), Some(0.1), None, Some(0.2), Some(0.3)]);
    assert_eq!(times(&[9000.0, 9100.0, 200.0, 9300.0]), [0.0, 0.1, 0.3].map(Some));
    assert_eq!(times(&[9000.0, 9100.0, 99_200.0, 9300.0]), [0.0, 0.1, 0.3].map(Some));
    assert!(!times(&[9000.0, 9100.0, 9600.0, 9300.0, 9400.0]).contains(&None));
}

#[test]
fn boot_text_and_torn_lines_are_counted_and_never_become_samples() {
    let text =
        format!("ets Jan  8 2013\r\n1,2,3,4\r\n{}150,50.0\r\n200,50.00,ovf,30.0,nan,1.000,0.100,0.050\r\n", rows(3));
    let (wire, _) = decode("tuner", text.as_bytes());
    assert_eq!(format!("{:?}", measurements(&wire)), "[20.0, 20.0, 20.0, NaN]");
    assert_eq!(wire.received.iter().filter(|received| **received == Received::Skipped).count(), 3);
}

#[test]
fn a_garbled_digit_is_caught_by_the_error_column() {
    let (wire, _) =
        decode("tuner", format!("{}1500,50.00,920.00,30.0,30.00,1.000,0.100,0.050\r\n", rows(30)).as_bytes());
    assert_eq!(measurements(&wire), [20.0; 30]);
}

#[test]
fn auto_greets_only_our_stream_and_loses_no_row() {
    let (wire, dialect) = decode("auto", rows(40).as_bytes());
    assert_eq!((dialect.capabilities(0).name, measurements(&wire).len()), ("tuner", 40));
    assert_eq!(wire.out, b"HELLO\nHELLO\nHELLO\n");

    let hello = "# loopbench 1 period_ms=50 output_min=-5 output_max=5 watchdog_ms=1000 colour=red\n";
    let (_, dialect) = decode("auto", format!("{}{hello}", rows(4)).as_bytes());
    let capabilities = dialect.capabilities(0);
    assert_eq!(
        (capabilities.name, capabilities.range.min, capabilities.watchdog_s, dialect.is_ready()),
        ("loopbench", -5.0, Some(1.0), true)
    );

    for line in ["temp:20.5,pwm:3\n", "1,2,3,4,5,6,7,8\n"] {
        let (wire, dialect) = decode("auto", line.repeat(20).as_bytes());
        assert_eq!((dialect.capabilities(0).name, wire.out.len()), ("lines", 0));
    }
}

#[test]
fn a_lowered_setpoint_is_no_stop_while_the_output_stays_on() {
    let (mut wire, mut tuner) = decode("tuner", rows(3).as_bytes());
    tuner.stopping();
    for (line, stopped) in [
        ("# Setpoint Updated: 0.01", false),
        ("150,0.01,nan,6000,nan,1,0,0", false),
        ("200,0.01,20,0,-19.99,1,0,0", true),
    ] {
        tuner.decode(line.as_bytes(), &mut wire);
        assert_eq!(wire.received.contains(&Received::Mode(Mode::Stopped)), stopped, "{line}");
    }
}

#[test]
fn an_endless_line_costs_one_frame() {
    let endless = vec![b'7'; 1 << 20];
    assert_eq!(frames(Framing::Lines, &[&endless, b"\nok\r\n"]), [None, Some(b"ok".to_vec())]);
}

#[test]
fn rounding_follows_the_printed_digits() {
    let rounding = |text| parse_rounded(text).map(|(value, rounding)| ((rounding - 1e-5 * value) * 1e6).round() / 1e6);
    assert_eq!(["0.02", "114", "1.5e-2", "nan"].map(rounding), [Some(0.0051), Some(0.51), Some(0.00051), None]);
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn frames_do_not_depend_on_how_bytes_arrive(bytes in prop::collection::vec(prop::sample::select(b"ab\r\n\0".to_vec()), 0..200), cut in 0usize..200) {
        let (first, second) = bytes.split_at(cut.min(bytes.len()));
        for framing in [Framing::Lines, Framing::Tail(b"\0\0a")] {
            prop_assert_eq!(frames(framing, &[first, second]), frames(framing, &[&bytes]));
        }
    }

    #[test]
    fn what_a_device_prints_is_read_back_exactly(r in -1e9..1e9f64, y in -1e9..1e9f64, u in -1e3..1e3f64) {
        let mut text = Vec::new();
        (0..2).for_each(|k| stream::write_row(&mut text, f64::from(k), [r, y, u], PidGains::new(1.0, 0.0, 0.0)));
        let stamp = Some(Stamp { count: 1000.0, unit_s: 1e-3 });
        let expected = Received::Reading(Reading { stamp, setpoint: r, measurement: y, output: u });
        prop_assert!(decode("loopbench", &text).0.received.contains(&expected));
    }

    #[test]
    fn no_dialect_panics_or_passes_on_an_escape(
        lines in prop::collection::vec("(# ?|>|ok |Error:|echo:|M)?([A-Za-z@]{0,9}[:= ]?)?[-0-9.,:;e\t \u{1b}\u{9b}é§|/]{0,40}", 0..30),
        noise in prop::collection::vec(any::<u8>(), 0..200),
    ) {
        let bytes = [rows(3).as_bytes(), lines.join("\n").as_bytes(), &noise].concat();
        for entry in DIALECTS {
            for received in decode(entry.name, &bytes).0.received {
                if let Received::Message(text) | Received::Refused(text) | Received::Fault(text) = received {
                    prop_assert!(!text.contains(char::is_control));
                }
            }
        }
    }
}
