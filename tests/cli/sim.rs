//! `sim`, plant files and recordings.

use crate::common::Home;

const LAG: &str = "num = [2.0]\nden = [8.0, 1.0]\ndelay_s = 1.0\nsample_s = 0.02\n";

#[test]
fn simc_on_a_lag_gives_the_published_figures() {
    // 4.1 % and an IAE of 2.17 per unit step (Skogestad 2003), and a little more for the sampling.
    let home = Home::new();
    home.write("lag.toml", LAG);
    let (code, result) = home.run("sim --plant lag.toml --p 2 --i 0.25 --setpoint 10 --duration 60");
    let figure = |key: &str| result["metrics"][key].as_f64().unwrap();
    assert!(code == 0 && (figure("overshoot") - 4.4).abs() < 0.3 && (figure("iae") - 21.7).abs() < 0.4, "{result}");
}

#[test]
fn fhat_is_the_total_disturbance_and_the_load_is_apart() {
    let home = Home::new();
    home.write("lag.toml", LAG);
    let (_, result) = home
        .run("sim --plant lag.toml --adrc 1 --b0 0.25 --wc 0.12 --wo 0.5 --setpoint 10 --duration 300 --load 120:3");
    let figure = |key: &str| result[key].as_f64().unwrap();
    assert!(
        (figure("fhat") + 0.25 * (5.0 - 3.0)).abs() < 1e-3 && (figure("load_estimate") - 3.0).abs() < 0.01,
        "{result}"
    );
}

#[test]
fn a_seed_fixes_the_recording_and_no_file_is_written_over() {
    let home = Home::new();
    for (name, seed) in [("a.csv", 1), ("b.csv", 1), ("c.csv", 2)] {
        assert_eq!(
            home.run(&format!("sim --plant peltier --p -7 --i -0.2 --duration 20 --seed {seed} --out {name}")).0,
            0
        );
    }
    let first = home.read("a.csv");
    assert!(
        first.starts_with("time_s,setpoint,measurement,output,fhat")
            && first == home.read("b.csv")
            && first != home.read("c.csv")
    );
    let (code, result) = home.run("sim --out a.csv");
    assert!(code == 1 && result["error"].as_str().unwrap().contains("already exists") && home.read("a.csv") == first);
}

#[test]
fn bad_input_names_the_cause_and_the_fix() {
    let home = Home::new();
    home.write("typo.toml", "num = [1.0]\nden = [1.0, 1.0]\ndelay = 2\n");
    home.write("profile.toml", "[limits]\ntrip_abve = 3\n");
    for (words, code, expected) in [
        ("sim --plant heatr", 1, "did you mean the built-in `heater`"),
        ("sim --plant typo.toml", 1, "did you mean `delay_s`"),
        ("sim --profile profile.toml", 1, "did you mean `trip_above`"),
        ("sim --p nan", 1, "finite"),
        ("sim --p 1 --i -1", 1, "sign"),
        ("sim --adrc 1 --b0 0 --wc 1 --wo 4", 1, "b0 is 0"),
        ("sim --duration 0", 2, "above 0"),
        ("sim --load 5", 2, "such as 120:-5"),
        ("sim --output-min 9 --output-max 1", 1, "below output_max"),
        ("hw --port no-such-port --yes", 1, "no-such-port"),
        ("hw", 2, "--port"),
    ] {
        let (found, result) = home.run(words);
        assert!(found == code && result["error"].as_str().unwrap().contains(expected), "{words}: {found} {result}");
    }
}

#[test]
fn a_polled_dialect_runs_on_a_plant_that_is_slower_than_its_polls() {
    let (code, result) = Home::new().run("sim --plant tclab --dialect tclab");
    assert!(code == 0 && result["metrics"]["settling_time_s"].is_number(), "{result}");
}
