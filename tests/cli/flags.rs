//! A flag that could do nothing is refused before any work.

use crate::common::Home;

#[test]
fn a_flag_with_no_use_is_refused_by_name() {
    let home = Home::new();
    home.write("log.csv", "time_s,output,measurement\n0,0,20\n1,1,20\n");
    for (words, flag) in [
        ("sim --plant heater --p 2", "--wo 3"),
        ("sim --plant heater --p 2", "--tracking 0.01"),
        ("export --to c --p 2", "--fal 0.5 1"),
        ("sim --plant heater --adrc 1 --b0 1 --wc 1 --wo 4 --tracking 1", "--loop device"),
        ("sim --plant heater", "--setpoint 60,5"),
        ("sim --plant heater --notch 1", "--loop device"),
        ("sim --plant heater --program log.csv", "--duration 5"),
        ("sim --plant heater", "--measurement-col 2"),
        ("sim --plant heater --dialect tuner --p 2", "--b 0.5"),
        ("sim --plant heater --dialect marlin --p 2 --d 5", "--tf 3"),
        ("sim --plant heater --loop device", "--output-rate 5"),
        ("record --port nowhere --out new.csv --dialect tclab", "--output-col 2"),
        ("identify log.csv", "--trip-above 80"),
        ("identify log.csv", "--max-time 80"),
        ("identify --plant heater", "--period 2"),
        ("identify --plant heater", "--decimal-mark comma"),
        ("identify --plant heater", "--start 2"),
        ("tune --plant heater", "--baud 9600"),
        ("tune --plant heater", "--sensor nowhere"),
        ("tune --plant heater", "--inner-max 80"),
        ("sim --plant heater", "--wait 3"),
        ("identify --plant heater", "--inner-col jacket"),
        ("tune --port nowhere", "--seed 2"),
        ("tune --plant heater", "--advisor-timeout 2"),
        ("tune --plant heater --strategy staged", "--ms 1.3"),
        ("tune --plant heater --rule simc", "--goal load"),
        ("tune --plant heater --controller adrc", "--no-weight"),
        ("tune --plant heater", "--leave-running"),
    ] {
        let (code, json) = home.run(&format!("{words} {flag}"));
        let name = flag.split(' ').next().unwrap();
        assert!([1, 2].contains(&code) && json["error"].as_str().unwrap().contains(name), "{words} {flag}: {json}");
    }
}

#[test]
fn every_command_that_reads_a_log_takes_the_flags_that_its_errors_ask_for() {
    let home = Home::new();
    let row = |k: i32| {
        let rise = 1.0 - (-f64::from((k - 20).max(0)) / 15.0).exp();
        format!("{k}\t{:.3}\t{}\t0\n", 2.0 + 6.0 * rise, if k < 20 { 0 } else { 3 }).replace('.', ",")
    };
    home.write("log.txt", "time_s\ttemp\tpwm\tfan\n".to_owned() + &(0..150).map(row).collect::<String>());
    for command in ["analyze", "identify", "design", "report --out report.html"] {
        let (_, refusal) = home.run(&format!("{command} log.txt"));
        assert!(refusal["error"].as_str().unwrap().contains("--decimal-mark comma"), "{command}: {refusal}");
        let (code, json) =
            home.run(&format!("{command} log.txt --decimal-mark comma --start 5 --end 124 --disturbance-col fan"));
        assert!(code == 0 && json.get("rows").is_none_or(|rows| rows == 120), "{command}: {json}");
    }
}
