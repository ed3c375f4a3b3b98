use crate::common::Home;

#[test]
fn the_simulator_bears_out_the_prediction() {
    let home = Home::new();
    for (kind, names) in
        [("pid", &["p", "i", "d", "tf", "b"][..]), ("adrc", &["order", "b0", "wc", "wo", "observer_delay_s"])]
    {
        let (code, design) = home.run(&format!("design --plant peltier --controller {kind}"));
        assert!(code == 0 && design["margins"]["ms"].as_f64().unwrap() <= 1.6, "{design}");
        let flag = |name: &str| name.replace("order", "adrc").replace("_delay_s", "-delay");
        let flags: String = names.iter().map(|name| format!(" --{} {}", flag(name), design[kind][name])).collect();
        let (_, round) = home.run(&format!("sim --plant peltier --duration 200{flags}"));
        let [predicted, measured] =
            [&design["predicted"], &round["metrics"]].map(|m| m["settling_time_s"].as_f64().unwrap());
        assert!(
            (measured / predicted - 1.0).abs() < 0.1 && round["metrics"]["overshoot"].as_f64().unwrap() < 1.0,
            "{round}"
        );
    }
}

#[test]
fn design_and_report_agree_on_a_recording_with_its_trace_and_without() {
    let home = Home::new();
    home.run("sim --plant heater --p 2.5 --i 0.06 --duration 200 --out run.csv");
    home.write("bare.csv", home.read("run.csv"));
    let designed = |name: &str, law: &str| {
        let (code, design) = home.run(&format!("design {name}.csv"));
        assert!(code == 0 && design["warnings"].to_string().contains(law), "{design}");
        home.run(&format!("report {name}.csv --out {name}.html"));
        let [p, i] = ["p", "i"].map(|gain| design["pid"][gain].as_f64().unwrap());
        assert!(home.read(&format!("{name}.html")).contains(&format!("not yet run: P {p}  I {i} ")), "{design}");
        p
    };
    let best = home.run("design --plant heater").1["pid"]["p"].as_f64().unwrap();
    assert!((designed("run", "the recording ran under") / best - 1.0).abs() < 0.05);
    designed("bare", "law found in the log");
}

#[test]
fn a_tunings_recording_gives_the_tuners_gains() {
    let home = Home::new();
    let (_, tuned) = home.run("tune --plant heater --out run.csv");
    let (_, design) = home.run("design run.csv");
    for gain in ["p", "i", "d"] {
        let ratio = design["pid"][gain].as_f64().unwrap() / tuned["pid"][gain].as_f64().unwrap();
        assert!((ratio - 1.0).abs() < 0.1, "{design}");
    }
}

#[test]
fn only_a_step_beyond_the_data_is_said_to_be() {
    let home = Home::new();
    home.run("sim --plant heater --p 2.5 --i 0.06 --setpoint 35 --duration 200 --out run.csv");
    for (flag, is_beyond) in [("", false), (" --setpoint 36", false), (" --setpoint 120", true)] {
        let (_, design) = home.run(&format!("design run.csv{flag}"));
        assert_eq!(design["warnings"][0].to_string().contains("far outside the data"), is_beyond, "{design}");
    }
}

#[test]
fn a_design_for_a_target_carries_what_export_answers_for_its_gains() {
    let home = Home::new();
    for target in ["arduino", "quickpid", "marlin", "klipper", "esphome", "simplefoc", "cmsis", "isa", "c"] {
        let (code, design) = home.run(&format!("design --plant heater --to {target}"));
        // With no setpoint weight, up to 4 % is the price of an I that still rejects a load.
        let most_percent = if design["pid"]["b"] == 1.0 { 4.1 } else { 1.0 };
        assert!(code == 0 && design["predicted"]["overshoot"].as_f64().unwrap() < most_percent, "{design}");
        let flags: String =
            ["p", "i", "d", "tf", "b"].map(|name| format!(" --{name} {}", design["pid"][name])).concat();
        let period = if ["marlin", "klipper"].contains(&target) { "" } else { " --period 0.1" };
        let words = format!("export --to {target}{flags}{period} --output-min 0 --output-max 100");
        let exported = home.run(&words).1;
        assert_eq!(design["export"]["numbers"], exported["numbers"], "{exported}");
        assert_eq!(design["export"]["warnings"], exported["warnings"]);
    }
}

#[test]
fn the_next_line_runs_and_keeps_the_range_and_the_period() {
    let home = Home::new();
    let words = ["design", "--plant", "heater", "--dialect", "marlin"];
    let printed = home.program(env!("CARGO_BIN_EXE_loopbench")).args(words).output().unwrap().stdout;
    let printed = String::from_utf8(printed).unwrap();
    let next = printed.lines().find_map(|line| line.strip_prefix("Next: loopbench ")).unwrap();
    assert!(next.ends_with("--output-min 0 --output-max 100 --period 0.164 --to marlin"), "{next}");
    assert_eq!(home.run(next).1["numbers"]["scale"], 2.55);
}

#[test]
fn a_dialect_fixes_the_filter_and_the_weight() {
    let (_, design) = Home::new().run("design --plant heater --dialect marlin");
    assert_eq!((design["pid"]["tf"].as_f64(), design["pid"]["b"].as_f64()), (Some(3.1), Some(1.0)), "{design}");
}

#[test]
fn what_cannot_be_designed_says_why() {
    let home = Home::new();
    home.write(
        "flat.csv",
        (0..100).fold("time_s,output,measurement\n".to_owned(), |text, k| text + &format!("{k},0,20\n")),
    );
    home.write("runaway.toml", "num = [1]\nden = [1, -1]\ndelay_s = 2");
    for (words, exit, cause) in [
        ("design --plant heater --setpoint 500", 4, "no further than 141"),
        ("design flat.csv", 4, "no trustworthy model"),
        ("design --plant runaway.toml", 4, "no gains"),
        ("design --plant heater --ms 1", 2, "1.05"),
        ("design --plant heater --controller adrc --rule simc", 2, "--rule"),
        ("design --plant heater --controller adrc --no-weight", 2, "--no-weight"),
        ("design --plant heater --controller adrc --to arduino", 2, "no ADRC"),
        ("design --plant heater --controller adrc --dialect marlin", 2, "cannot run an ADRC"),
        ("design --plant heater --rule simc --ms 1.3", 2, "--ms"),
        ("design --plant heater --time-col 1", 2, "no columns"),
        ("design --plant heater --to marlin --period 1", 2, "--period"),
        ("design --plant heater --to arduino --output-rate 5", 2, "--output-rate"),
        ("design --plant heater --to c --dialect marlin", 2, "--dialect"),
        ("design --plant heater --to esphome --output-max 50", 2, "whole range"),
        ("design --plant latency --to marlin", 4, "fully on or off"),
        ("design --plant peltier --to klipper", 2, "only heats"),
        ("design", 2, "--plant"),
    ] {
        let (code, answer) = home.run(words);
        assert!(code == exit && answer["error"].as_str().unwrap().contains(cause), "{words}: {code} {answer}");
    }
}

#[test]
fn a_logs_saturation_is_not_taken_for_full_power() {
    let home = Home::new();
    let log = |full: f64| {
        let mut text = String::from("time_s,target,temp,pwm\n");
        let mut lags = [0.0; 2];
        let mut integral = 0.0;
        for time_s in 0..900 {
            let target = if time_s < 20 { 22.0 } else { 70.0 };
            let error: f64 = target - 22.0 - lags[1];
            let wanted = 0.06 * error + integral;
            let duty = wanted.clamp(0.0, 0.6);
            integral += if duty == wanted { 0.001 * error } else { 0.0 };
            text += &format!("{time_s},{target},{:.2},{:.4}\n", 22.0 + lags[1], full * duty);
            lags = [lags[0] + (160.0 * duty - lags[0]) / 200.0, lags[1] + (lags[0] - lags[1]) / 8.0];
        }
        text
    };
    let scale = |words: &str| home.run(words).1["export"]["numbers"]["scale"].as_f64();
    home.write("duty.csv", log(1.0));
    assert_eq!(scale("design duty.csv --to klipper"), Some(255.0));
    assert_eq!(scale("design duty.csv --to klipper --output-max 0.5"), Some(255.0));
    home.write("counts.csv", log(255.0));
    assert!(home.run("design counts.csv --to marlin").1["error"].as_str().unwrap().contains("give --output-max"));
    assert_eq!(scale("design counts.csv --to marlin --output-max 255"), Some(1.0));
}
