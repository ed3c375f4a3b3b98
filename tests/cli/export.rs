//! `loopbench export`, and its C against the library's controllers.

use crate::common::Home;

#[test]
fn stdout_is_only_what_to_paste_and_no_file_is_written_over() {
    let home = Home::new();
    let words = "export --to marlin --p 4 --i 0.2 --output-min 0 --output-max 100";
    let plain = home.program(env!("CARGO_BIN_EXE_loopbench")).args(words.split(' ')).output().expect("it runs");
    let (code, json) = home.run(&format!("{words} --output gains.gcode"));
    assert_eq!((code, json["numbers"]["kp"].as_f64()), (0, Some(10.2)));
    assert_eq!(plain.stdout, home.read("gains.gcode").as_bytes());
    assert_eq!(home.run("export --to isa --p 1 --output gains.gcode").0, 1);
    assert!(home.read("gains.gcode").contains("M301 P10.2"));
}

#[test]
fn what_is_missing_is_named() {
    let home = Home::new();
    for (words, named) in [
        ("--to cmsis-dsp --p 1 --i 1", "--period"),
        ("--to c --adrc 1 --b0 1 --wc 1 --wo 4 --observer-delay 1", "--period"),
        ("--to pid_v1", "--p"),
        ("--p 1", "--to"),
        ("--to marlin --p 1 --b 0.5", "design --to marlin"),
        ("--to arduino --plant heater --p 12 --i 0.9 --d 32", "in Arduino PID_v1"),
        ("--to arduino --p 1 --name left", "--name"),
        ("--to c --p 1 --name 1;", "--name"),
        ("--to esphome --adrc 1 --b0 1 --wc 1 --wo 4 --tracking 1 --output-max 1", "--tracking"),
        ("--history [] --period 1", "--period"),
        (r#"--history [{"round":1,"pid":{"p":"x","i":0,"d":0},"metrics":{"status":"STABLE"}}]"#, "pid.p"),
        (r#"--history [{"round":1,"pid":{"p":1,"i":0,"d":0},"metrics":{"status":"=1"}}]"#, "metrics.status"),
    ] {
        let (code, json) = home.run(&format!("export {words}"));
        assert!(code != 0 && json["error"].to_string().contains(named), "{words}: {json}");
    }
    assert_eq!(home.run("export --to cmsis --plant heater").1["numbers"]["period_s"], 0.1);
    assert_eq!(home.run("export --to c --plant heater --p 3").1["numbers"]["i"], 0.06);
}

#[test]
fn rounds_become_rows() {
    let home = Home::new();
    home.write(
        "rounds.json",
        r#"[{"round": 1, "pid": {"p": -2, "i": 0, "d": 0}, "metrics": {"status": "STABLE", "iae": 7.5}},
            {"round": 2, "adrc": {"order": 1, "b0": 1, "wc": 3, "wo": 9}, "metrics": {"status": "STABLE"},
             "tuning_action": "=1+1"}]"#,
    );
    assert_eq!(home.run("export --history @rounds.json --output r.csv").1["rows"], 2);
    assert_eq!(["p", "iae", "wc"].map(|label| home.column("r.csv", label)), [[-2.0], [7.5], [3.0]]);
    assert!(home.read("r.csv").ends_with(",'=1+1\n"));
}

#[cfg(unix)]
mod compiled {
    use loopbench::{Adrc, AdrcGains, AdrcOrder, Fal, OutputLimits, Pid, PidGains};
    use rand_chacha::ChaCha8Rng;
    use rand_chacha::rand_core::{Rng, SeedableRng};

    use crate::common::Home;

    const LIMITS: &str = "--output-min -3 --output-max 4 --output-rate 20 --period 0.05";
    const HARNESS: &str = r#"#include <stdio.h>
#include "loop.c"
int main(void) {
    loop_state state;
    double r, y, dt_s;
    loop_start(&state, 0.5, 0.25, 1.0);
    while (scanf("%lf %lf %lf", &r, &y, &dt_s) == 3) printf("%.17g\n", loop_update(&state, r, y, dt_s));
    return 0;
}
"#;

    fn limits() -> OutputLimits {
        OutputLimits::new(-3.0, 4.0).and_then(|range| range.with_rates(20.0, 20.0)).expect("they are in order")
    }

    /// Closes a noisy loop with `update`, and gives the C the same samples.
    fn assert_matches(flags: &str, mut update: impl FnMut(f64, f64, f64) -> f64) {
        let mut random = ChaCha8Rng::seed_from_u64(5);
        let mut uniform = || f64::from(random.next_u32()) / f64::from(u32::MAX);
        let (mut level, mut input, mut ours) = (0.25, String::new(), Vec::new());
        for k in 0..400 {
            let (r, dt_s) = ([1.0, 6.0, -5.0, 0.0][k / 100], 0.04 + 0.02 * uniform());
            let y = if k == 50 { f64::NAN } else { level + 0.05 * uniform() };
            input += &format!("{r} {y} {dt_s}\n");
            ours.push(update(r, y, dt_s));
            level += dt_s * (ours[k] - level);
        }
        let home = Home::new();
        assert_eq!(home.run(&format!("export --to c {flags} --output loop.c")).0, 0);
        home.write("main.c", HARNESS);
        home.write("input", input);
        let mut cc = home.program("cc");
        cc.args("-std=c99 -pedantic -Wall -Wextra -Werror -o main main.c -lm".split(' '));
        assert!(cc.stderr(std::process::Stdio::inherit()).status().expect("cc is installed").success());
        let input = std::fs::File::open(home.path("input")).expect("it was just written");
        let printed = home.program(&home.path("main").to_string_lossy()).stdin(input).output().expect("it runs").stdout;
        let theirs: Vec<f64> = String::from_utf8_lossy(&printed).lines().flat_map(str::parse).collect();
        assert_eq!(theirs.len(), ours.len());
        for (k, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
            assert!((ours - theirs).abs() < 1e-9, "{flags}, sample {k}: {theirs}, not {ours}");
        }
    }

    /// What `cc` makes of `files` prints this.
    fn printed(home: &Home, files: &str) -> String {
        let mut cc = home.program("cc");
        cc.args(format!("-std=c99 -pedantic -Wall -Wextra -Werror -o main {files} -lm").split(' '));
        assert!(cc.stderr(std::process::Stdio::inherit()).status().expect("cc is installed").success());
        let printed = home.program(&home.path("main").to_string_lossy()).output().expect("it runs").stdout;
        String::from_utf8_lossy(&printed).into()
    }

    #[test]
    fn loops_share_a_program_and_start_with_their_p_term() {
        let home = Home::new();
        for flags in ["--p 2 --output a.c", "--p 3 --name b --output b.c", "--p 4 --output c.c"] {
            home.run(&format!("export --to c --i 1 {flags}"));
        }
        let first = |function: &str, name: &str| {
            let run = format!("{name}_start(&s, 30, 20, 5); return {name}_update(&s, 30, 20, 0.1);");
            format!("double {function}(void) {{ {name}_state s; {run} }}\n")
        };
        home.write("other.c", format!("#include \"c.c\"\n{}", first("c", "loop")));
        let main = r#"double c(void); int main(void) { printf("%g %g %g", a(), b(), c()); return 0; }"#;
        let includes = "#include <stdio.h>\n#include \"a.c\"\n#include \"b.c\"";
        home.write("main.c", format!("{includes}\n{}{}{main}\n", first("a", "loop"), first("b", "b")));
        assert_eq!(printed(&home, "main.c other.c"), "26 36 46");
        // The Arduino IDE declares every function at the top of a sketch, above any typedef.
        assert!(!home.read("a.c").contains("(loop_state"));
    }

    #[test]
    fn a_shaped_step_gives_the_outputs_that_sim_did() {
        let home = Home::new();
        let flags = "--plant heater --p 1 --i 0.02 --d 0 --shaper 0.1 --shaper-damping 0.05";
        assert_eq!(home.run(&format!("sim {flags} --setpoint 40 --duration 30 --out run.csv")).0, 0);
        assert_eq!(home.run(&format!("export --to c {flags} --output loop.c")).0, 0);
        let [r, y, u] = ["setpoint", "measurement", "output"].map(|label| home.column("run.csv", label));
        let closed = home.read("run.csv").lines().skip(1).take_while(|row| row.contains(",,2")).count();
        let list =
            |values: &[f64]| values[..200].iter().map(|value| format!("{value:?}")).collect::<Vec<_>>().join(",");
        home.write(
            "main.c",
            format!(
                "#include <stdio.h>\n#include \"loop.c\"\nconst double R[] = {{{}}}, Y[] = {{{}}};\n\
                 int main(void) {{ loop_state s; loop_shaper_state h; loop_start(&s, R[0], Y[0], 0.0);\n\
                 loop_shaper_start(&h, R[0]);\n\
                 for (int k = 0; k < 200; k++) printf(\"%g \", loop_update(&s, loop_shape(&h, R[k]), Y[k], 0.1));\n\
                 return 0; }}\n",
                list(&r),
                list(&y[closed..])
            ),
        );
        let theirs: Vec<f64> = printed(&home, "main.c").split(' ').flat_map(str::parse).collect();
        for row in [20, 70, 120, 199] {
            assert!((theirs[row] - u[closed + row]).abs() < 0.3, "{row}: {}, not {}", theirs[row], u[closed + row]);
        }
        assert!(theirs[70] > 2.0 * theirs[20]);
    }

    #[test]
    fn a_tuned_cascade_is_saved_run_and_exported_with_both_loops() {
        let home = Home::new();
        let (code, tuned) = home.run("tune --plant vessel --save tuned.toml");
        assert_eq!(code, 0, "{tuned}");
        let (code, json) = home.run("export --plant tuned.toml --to c --output loop.c");
        assert_eq!((code, &json["inner"]["numbers"]["p"]), (0, &tuned["inner"]["pid"]["p"]));
        home.write(
            "main.c",
            "#include <stdio.h>\n#include \"loop.c\"\nint main(void) { printf(\"%g %g\", OUTER_MAX, INNER_MAX); return 0; }\n",
        );
        assert_eq!(printed(&home, "main.c"), "90 100");

        let (_device, port) = home.device("--plant vessel --dialect lines");
        home.write("rig.toml", "[commands]\noutput = \"pwm {value}\\n\"\n[limits]\noutput_min = 0\noutput_max = 100\n");
        let words = format!(
            "hw --port {port} --profile rig.toml --plant tuned.toml --setpoint 60 --duration 2 --yes --out run.csv"
        );
        let (code, ran) = home.run(&words);
        assert!(code == 0 && ran["pid"] == tuned["pid"], "{ran}");
        assert!(home.column("run.csv", "inner_output").iter().any(|&output| output > 50.0));
    }

    #[test]
    fn feedforward_a_schedule_and_filters_give_the_outputs_that_sim_did() {
        let plant = "num = [1.2]\nden = [200.0, 45.0, 1.0]\noffset = 21.0\noutput_min = 0.0\noutput_max = 100.0\nsample_s = 0.1\nnoise = 0.02\n\
   setpoint = 70.0\nadrc = { order = 2, b0 = 0.008, wc = 0.1, wo = 0.9, observer_delay_s = 0.3 }\n\
   schedule = [{ setpoint = 30, pid = { p = 2, i = 0.1, d = 3, b = 0.5 } }, { setpoint = 60, pid = { p = 5, i = 0.2, d = 9 } }]";
        for (flags, level) in [("", "y"), ("--adrc 2 --low-pass 2 --notch 1", "loop_filter(&f, y)")] {
            let home = Home::new();
            home.write("plant.toml", plant);
            home.write("ramp.csv", "time_s,setpoint\n0,21\n20,21\n120,71\n");
            assert_eq!(home.run(&format!("sim --plant plant.toml {flags} --program ramp.csv --out run.csv")).0, 0);
            let (code, json) =
                home.run(&format!("export --to c --plant plant.toml {flags} --feedforward --output loop.c"));
            assert!(code == 0 && json["numbers"]["model"][0][2] == 37.5, "{json}");
            let [r, y, u, ff] =
                ["setpoint", "measurement", "output", "ff_term"].map(|label| home.column("run.csv", label));
            let rows = |values: &[f64], after: usize| values[values.len() - after - 1201..][..1100].to_vec();
            let after = u.iter().rev().take_while(|&&output| output == 0.0).count();
            let (r, y, u) =
                (rows(&r, r.len() - 1 - r.iter().rposition(|&r| r == 71.0).unwrap()), rows(&y, after), rows(&u, after));
            let filter = if flags.is_empty() { "" } else { "loop_filter_state f; loop_filter_start(&f, Y[0]);" };
            let list = |values: &[f64]| values.iter().map(|value| format!("{value:?}")).collect::<Vec<_>>().join(",");
            home.write(
                "main.c",
                format!(
                    "#include <stdio.h>\n#include \"loop.c\"\nconst double R[] = {{{}}}, Y[] = {{{}}}, F[] = {{{}}};\n\
    int main(void) {{ loop_state s; {filter} loop_start(&s, R[0], Y[0], 0.0); double u = 0.0;\n\
    for (int k = 0; k < 1100; k++) {{ double y = Y[k]; u = loop_follow(&s, R[k], {level}, F[k], 0.1); }}\n\
    printf(\"%g %g\", u, loop_feedforward(R[1099] + 0.5 * LOOP_LOOK_AHEAD_S, 0.5, 0.0)); return 0; }}\n",
                    list(&r),
                    list(&y),
                    list(&ff[..1100])
                ),
            );
            let theirs: Vec<f64> = printed(&home, "main.c").split(' ').flat_map(str::parse).collect();
            assert!(
                (theirs[0] - u[1099]).abs() < 0.5 && (theirs[1] - ff[1099]).abs() < 1e-3,
                "{flags}: {theirs:?}, not {} and {}",
                u[1099],
                ff[1099]
            );
        }
    }

    /// The header has only the recurrence that CMSIS-DSP documents.
    #[test]
    fn cmsis_keeps_p_and_loses_no_derivative_at_a_limit() {
        let home = Home::new();
        home.write(
            "arm_math.h",
            "typedef float float32_t;
typedef struct { float Kp, Ki, Kd, state[3]; } arm_pid_instance_f32;
static void arm_pid_init_f32(arm_pid_instance_f32 *c, int reset) { (void)c; (void)reset; }
static float arm_pid_f32(arm_pid_instance_f32 *c, float e) {
    float *x = c->state;
    x[2] += c->Kp * (e - x[0]) + c->Ki * e + c->Kd * (e - 2 * x[0] + x[1]);
    x[1] = x[0], x[0] = e;
    return x[2];
}
",
        );
        home.run("export --to cmsis --p 2 --i 1 --d 5 --period 0.1 --output-min -100 --output-max 100 --output pid.c");
        let main = r#"int main(void) { pid_setup(); for (int k = 0; k < 3; k++) printf("%.1f ", pid_update(10, 0)); }"#;
        home.write("main.c", format!("#include <stdio.h>\n#include \"pid.c\"\n{main}\n"));
        assert_eq!(printed(&home, "main.c"), "100.0 21.0 22.0 ");
    }

    #[test]
    fn the_pid_matches_ours() {
        for (flags, limits) in [(LIMITS, limits()), ("--period 1", OutputLimits::NONE)] {
            let mut gains = PidGains::new(3.0, 2.0, 0.2);
            gains.b = 0.6;
            let mut pid = Pid::new(gains, limits).expect("the gains are sound");
            pid.hand_over(0.25, 0.25, 1.0);
            assert_matches(&format!("--p 3 --i 2 --d 0.2 --b 0.6 {flags}"), |r, y, dt_s| pid.update(r, y, dt_s));
        }
    }

    #[test]
    fn the_adrc_matches_ours() {
        for (order, extras) in [(1, false), (1, true), (2, false), (2, true)] {
            let mut gains = AdrcGains::new(AdrcOrder::try_from(order).expect("it is 1 or 2"), 2.0, 1.5, 6.0);
            let mut flags = format!("--adrc {order} --b0 2 --wc 1.5 --wo 6 {LIMITS}");
            if extras {
                (gains.observer_delay_s, gains.tracking_per_s2, gains.fal) =
                    (0.15, Some(8.0), Some(Fal::new(0.5, 0.3)));
                flags += " --observer-delay 0.15 --tracking 8 --fal 0.5 0.3";
            }
            let mut adrc = Adrc::new(gains, limits(), 0.05).expect("the gains are sound");
            adrc.hand_over(0.25, 0.25, 1.0);
            assert_matches(&flags, |r, y, dt_s| adrc.update(r, y, dt_s));
        }
    }
}

/// The recording's outputs are those of PID_v1 with P on the measurement, and of no other law.
#[test]
fn a_tuning_for_a_target_verifies_that_targets_law() {
    let home = Home::new();
    let (code, tuned) = home.run("tune --plant heater --to arduino --out run.csv");
    let [p, i, d, b] = ["p", "i", "d", "b"].map(|name| tuned["pid"][name].as_f64().unwrap());
    assert!(code == 0 && b == 0.0 && tuned["export"]["numbers"]["kp"] == p, "{tuned}");
    assert!(tuned["export"]["text"].as_str().unwrap().contains("SetSampleTime(100)"));
    let [y, u] = ["measurement", "output"].map(|label| home.column("run.csv", label));
    let slope = |k: usize| (y[y.len() - k] - y[y.len() - k - 1]) / 0.1;
    for k in 10..50 {
        let change = i * 0.1 * (60.0 - y[y.len() - k]) - p * 0.1 * slope(k) - d * (slope(k) - slope(k + 1));
        assert!((u[u.len() - k] - u[u.len() - k - 1] - change).abs() < 1e-3, "{k} rows from the end");
    }
}

#[test]
fn every_target_is_tuned_for_as_predicted() {
    let home = Home::new();
    for target in ["quickpid", "marlin", "klipper", "esphome", "simplefoc", "cmsis", "isa", "c"] {
        let (code, tuned) = home.run(&format!("tune --plant heater --to {target}"));
        assert!(code == 0 && tuned["export"]["target"] == target, "{target}: {}", tuned["reason"]);
        let ratio = tuned["metrics"]["iae"].as_f64().unwrap() / tuned["predicted"]["iae"].as_f64().unwrap();
        // The prediction starts at rest, and the proof, a sixth of the whole step, while the heater still coasts.
        let is_near = (ratio - 1.0).abs() < 0.4 && !tuned["warnings"].to_string().contains("from its prediction");
        assert!(is_near, "{target}: {ratio}, {}", tuned["warnings"]);
    }
}

#[test]
fn a_target_whose_law_cannot_be_run_is_refused() {
    let home = Home::new();
    for (words, cause) in [
        ("--plant heater --dialect marlin --to arduino", "only its own PID"),
        ("--plant heater --to arduino --loop device", "--loop device"),
        ("--plant heater --to esphome --output-max 50", "whole range"),
        ("--plant motor --to marlin", "range"),
        ("--plant peltier --to klipper", "only heats"),
    ] {
        let (code, answer) = home.run(&format!("tune {words}"));
        assert!(code != 0 && answer["error"].to_string().contains(cause), "{words}: {}", answer["error"]);
    }
    assert_eq!(home.run("tune --plant heater --dialect marlin --to marlin").1["export"]["numbers"]["scale"], 1.0);
}
