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
fn a_log_gives_gains_for_the_law_that_made_it() {
    let home = Home::new();
    home.run("sim --plant heater --p 2 --i 0.06 --duration 200 --out run.csv");
    let (code, design) = home.run("design run.csv --output-max 100");
    assert!(code == 0 && design["pid"]["p"].as_f64().unwrap() > 0.0, "{design}");
    assert!(design["warnings"].to_string().contains("law found in the log"), "{design}");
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
    home.write("runaway.toml", "num = [1]\nden = [1, -1]");
    for (words, exit, cause) in [
        ("design --plant heater --setpoint 500", 4, "no further than 141"),
        ("design flat.csv", 4, "no trustworthy model"),
        ("design --plant runaway.toml", 4, "unstable"),
        ("design --plant heater --ms 1", 2, "1.05"),
        ("design --plant heater --controller adrc --rule simc", 2, "--rule"),
        ("design", 2, "--plant"),
    ] {
        let (code, answer) = home.run(words);
        assert!(code == exit && answer["error"].as_str().unwrap().contains(cause), "{words}: {code} {answer}");
    }
}
