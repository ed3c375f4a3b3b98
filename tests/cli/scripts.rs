//! The loop that a script drives, `validate`, advisors, schemas and the page for agents.

use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::common::{Home, Running, wait_for};

const ASSETS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets");
const PID: &str = r#"{"p":2,"i":0.1,"d":0}"#;

/// Runs `tune` with an advisor, whose command may hold spaces.
fn start_advised(home: &Home, command: &str, words: &str) -> Running {
    let mut program = home.program(env!("CARGO_BIN_EXE_loopbench"));
    program.args(["tune", "--json", "--out", "run.csv", "--advisor", command]).args(words.split(' '));
    Running(program.spawn().unwrap())
}

fn decisions(home: &Home) -> Vec<Value> {
    let trace = home.read("run.csv.events.jsonl");
    let notes = trace.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    notes.filter_map(|note| note["data"].get("decision").cloned()).collect()
}

fn gain_flags(gains: &Value) -> String {
    let (gains, keys) = match gains.get("adrc") {
        Some(adrc) => (adrc, &["order", "b0", "wc", "wo", "observer_delay_s"][..]),
        None => (gains, &["p", "i", "d", "tf", "b"][..]),
    };
    let flags: Vec<_> = keys.iter().filter_map(|key| Some(format!("--{key} {}", gains.get(key)?))).collect();
    flags.join(" ").replace("order", "adrc").replace("observer_delay_s", "observer-delay")
}

#[test]
fn a_script_reaches_done_with_either_controller() {
    let few = ["status", "overshoot", "avg_error", "steady_state_error"];
    for (first, key, whole) in [
        ("--p 0.5 --i 0 --d 0", "pid", true),
        ("--p 0.5 --i 0 --d 0", "pid", false),
        ("--adrc 2 --b0 0.008 --wc 0.03 --wo 0.3 --observer-delay 1.2", "adrc", true),
    ] {
        let home = Home::new();
        let (mut gains, mut best, mut history, mut stable) = (first.to_owned(), String::new(), Vec::new(), json!(0));
        let done = (1..=15).find(|&round| {
            home.write("history.json", json!(history).to_string());
            let (code, result) = home.run(&format!(
                "sim --plant heater {gains} --round {round} --stable-rounds {stable} --history @history.json{best}"
            ));
            assert!(code == 0 && result["round"] == round, "{result}");
            let mut metrics = result["metrics"].clone();
            metrics.as_object_mut().unwrap().retain(|name, _| whole || few.contains(&name.as_str()));
            if result["convergence"]["best_updated"] == true {
                best = format!(" --best-pid {} --best-metrics {metrics} --best-round {round}", result[key]);
            }
            history.push(json!({ "round": round, key: result[key], "metrics": metrics }));
            (gains, stable) = (gain_flags(&result["suggestion"]), result["convergence"]["stable_rounds"].clone());
            result["suggestion"]["status"] == "DONE"
        });
        assert!(done.is_some() && stable == 3, "{first}: {}", json!(history));
    }
}

#[test]
fn a_few_figures_of_the_best_are_enough_to_roll_back() {
    let best = format!(r#"--best-pid {PID} --best-metrics {{"avg_error":1,"steady_state_error":1,"overshoot":0}}"#);
    let (_, result) = Home::new().run(&format!("sim --plant heater --p 0.5 --i 0 --d 0 --round 4 {best}"));
    let convergence = &result["convergence"];
    assert!(convergence["best_updated"] == false && convergence["rollback_target_pid"]["p"] == 2.0, "{result}");
}

#[test]
fn bad_json_is_named_before_a_port_is_opened() {
    let home = Home::new();
    let refused = |words: String, start: &str| {
        let (code, result) = home.run(&words);
        assert!(code == 2 && result["error"].as_str().unwrap().starts_with(start), "{words}: {result}");
    };
    let (hw, metrics) = ("hw --port absent", r#"{"status":"STABLE","avg_error":1}"#);
    for bad in ["NaN", "Infinity", "-Infinity", "1e999", "null", "\"1\""] {
        let pid = format!(r#"{{"p":1,"i":{bad},"d":0}}"#);
        refused(format!("{hw} --best-pid {pid} --best-metrics {metrics}"), "--best-pid: i: ");
        refused(
            format!(r#"{hw} --best-pid {PID} --best-metrics {{"avg_error":{bad}}}"#),
            "--best-metrics: avg_error: ",
        );
        refused(format!(r#"{hw} --history [{{"pid":{pid},"metrics":{metrics}}}]"#), "--history: [0].pid.i: ");
        refused(format!("validate --current-pid {PID} --suggested-pid {pid}"), "--suggested-pid: i: ");
    }
    refused(format!(r#"{hw} --history [{{"pid":{PID}}}]"#), "--history: [0]: missing field `metrics`");
    refused(format!(r#"{hw} --history [{{"metrics":{metrics}}}]"#), "--history: [0]: it needs either");
    refused(format!(r#"{hw} --best-pid {{"b0":1}} --best-metrics {metrics}"#), "--best-pid: missing field `order`");
    refused(format!("{hw} --best-pid {PID} --best-metrics {{}}"), "--best-metrics: it has none of");
    refused(format!(r#"{hw} --best-pid {PID} --best-metrics {{"avg_error":-1}}"#), "--best-metrics: avg_error: ");
}

#[test]
fn a_flag_that_would_be_ignored_is_refused() {
    let home = Home::new();
    let history = format!(r#"--history [{{"round":4,"pid":{PID},"metrics":{{"status":"OSCILLATING"}}}}]"#);
    let best = format!(r#"--best-pid {PID} --best-metrics {{"avg_error":1}}"#);
    let adrc = r#"{"p":0,"i":0,"d":0,"adrc":{"order":1,"b0":1,"wc":1,"wo":4}}"#;
    for (words, flag) in [
        (format!("sim --round 2 {history}"), "--round"),
        (format!("sim --stable-rounds 1 {history}"), "--stable-rounds"),
        ("sim --round 2 --stable-rounds 2".into(), "--stable-rounds"),
        (format!("sim --round 2 {best} --best-round 5"), "--best-round"),
        (format!("sim --adrc 2 {best}"), "--best-pid"),
        ("sim --baud 9600".into(), "--baud"),
        ("sim --duration 5 --load 9:1".into(), "--load"),
        (format!("validate --current-pid {PID} --suggested-pid {adrc}"), "--suggested-pid"),
    ] {
        let (code, result) = home.run(&words);
        assert!(code == 2 && result["error"].as_str().unwrap().contains(flag), "{words}: {result}");
    }
    home.write("rig.toml", "model = \"heater\"\n");
    let gains = r#"--current-pid {"p":40,"i":0,"d":0} --suggested-pid {"p":90,"i":0,"d":0}"#;
    assert_eq!(home.run(&format!("validate {gains} --profile rig.toml")).0, 4);
}

#[test]
fn hw_says_when_gains_leap_past_the_guardrails() {
    let home = Home::new();
    let (_device, port) = home.device("--plant motor");
    let leaps = |earlier: &[f64]| {
        let past = |p| json!({ "pid": { "p": p, "i": 0, "d": 0 }, "metrics": { "status": "STABLE" } });
        let history = json!(earlier.iter().map(past).collect::<Vec<_>>());
        let gains = "--p 0.005 --i 0 --d 0 --setpoint 500 --duration 0.1";
        let (code, result) = home.run(&format!("hw --port {port} {gains} --history {history} --yes"));
        assert!(code == 0 && result["pid"]["p"] == 0.005, "{result}");
        result["guardrail_notes"].to_string().contains("P: asked 0.005, given")
    };
    assert_eq!([leaps(&[0.001]), leaps(&[0.002]), leaps(&[0.005, 0.001])], [true, false, false]);
}

#[test]
fn hw_backs_off_from_a_rig_that_is_still_at_the_setpoint() {
    let home = Home::new();
    let plant = "num = [1.0]\nden = [0.1, 1.0]\noffset = 49.0\noutput_min = -50.0\noutput_max = 50.0\nsample_s = 0.01";
    home.write("near.toml", plant);
    let (_device, port) = home.device("--plant near.toml");
    let history = r#"[{"pid":{"p":1,"i":10,"d":0},"metrics":{"status":"STABLE","step":30}}]"#;
    let (code, result) =
        home.run(&format!("hw --port {port} --p 1 --i 10 --d 0 --setpoint 50 --history {history} --yes"));
    assert!(code == 0 && (result["metrics"]["step"].as_f64().unwrap() - 12.0).abs() < 0.1, "{result}");
}

#[test]
fn a_round_too_short_to_show_anything_raises_no_gain() {
    for words in ["--plant tclab --duration 5", "--plant heater --duration 1"] {
        let (_, result) = Home::new().run(&format!("sim {words}"));
        assert_eq!((&result["suggestion"]["p"], &result["stop"]), (&result["pid"]["p"], &Value::Null), "{result}");
    }
}

#[test]
fn a_step_that_saturation_makes_look_good_is_not_done() {
    let words = "sim --plant motor --p 0.325 --i 3.95 --d 0.0811 --duration 3 --stable-rounds 2";
    let (_, result) = Home::new().run(words);
    let (metrics, suggestion) = (&result["metrics"], &result["suggestion"]);
    assert!(
        metrics["saturated_s"].as_f64() > Some(0.1) && metrics["stability_margin"].as_f64() < Some(0.5),
        "{result}"
    );
    assert!(suggestion["status"] == "TUNING" && suggestion["p"].as_f64() < Some(0.325), "{result}");
}

#[test]
fn validate_takes_its_bounds_from_what_it_is_told() {
    let home = Home::new();
    home.write("rig.toml", "[rules]\nmax_p = 4\n");
    let check = |more: &str| {
        let gains = r#"--current-pid {"p":40,"i":0,"d":0} --suggested-pid {"p":500,"i":9,"d":0}"#;
        home.run(format!("validate {gains} {more}").trim())
    };
    let safe = |more: &str| ["p", "i"].map(|key| check(more).1["safe_pid"][key].as_f64().unwrap());
    assert_eq!(safe(""), [100.0, 1.5]);
    assert_eq!(safe("--dialect tuner"), [100.0, 2.5]);
    assert_eq!(safe("--profile rig.toml"), [4.0, 1.5]);
    assert_eq!(safe(r#"--metrics {"status":"STABLE","response_time_s":20}"#), [100.0, 5.0]);
    assert_eq!(safe(r#"--metrics {"status":"OSCILLATING"}"#), [40.0, 0.0]);
    let (code, result) = check("--plant heater");
    assert!(code == 4 && result["safe_pid"].is_null() && result["margins"]["stable"] == false, "{result}");
}

#[test]
fn the_example_advisor_tunes_the_heater_and_a_torn_trace_still_opens() {
    let home = Home::new();
    let (code, result) = start_advised(&home, &format!("{ASSETS}/advisor.py"), "--plant heater").finish();
    assert!(code == 0 && result["status"] == "DONE", "{result}");
    assert!(decisions(&home).iter().filter(|decision| decision["by"] == "advisor").count() >= 2);

    let (code, whole) = home.run("audit run.csv");
    assert!(code == 0 && whole["rounds"] == result["rounds"].as_array().unwrap().len(), "{whole}");
    let trace = home.read("run.csv.events.jsonl");
    let (third, _) = trace.match_indices(r#""kind":"round""#).nth(2).unwrap();
    home.write("run.csv.events.jsonl", &trace[..third]);
    let (code, torn) = home.run("audit run.csv");
    assert!(code == 0 && torn["rounds"] == 2 && torn["warnings"][0].as_str().unwrap().contains("torn"), "{torn}");
}

#[test]
fn a_bad_advisor_is_replaced_or_clipped_and_the_trace_says_why() {
    let words = r#""tuning_action":"BOOST_RESPONSE","status":"DONE","analysis_summary":"","thought_process":"""#;
    let saying = |gains: &str| format!("echo '{{{gains},{words}}}'");
    for (command, timeout_s, by, why) in [
        ("sleep 600".to_owned(), 0.05, "built_in", "no answer"),
        ("exit 7".into(), 60.0, "built_in", "exit status: 7"),
        ("yes".into(), 60.0, "built_in", "64 KiB"),
        (r"printf '\377\033[2J'".into(), 60.0, "built_in", "malformed"),
        (saying(r#""p":1,"i":NaN,"d":0"#), 60.0, "built_in", "malformed answer (i: "),
        (saying(r#""p":1e6,"i":1e6,"d":0"#), 60.0, "advisor", "P: asked 1000000, given 1.5"),
    ] {
        let home = Home::new();
        let words = format!("--plant heater --p 0.5 --i 0 --d 0 --max-rounds 2 --advisor-timeout {timeout_s}");
        let (code, result) = start_advised(&home, &command, &words).finish();
        let first = &decisions(&home)[0];
        assert!(first["by"] == by && first["notes"].to_string().contains(why), "{command}: {first}");
        assert_eq!(result["warnings"].to_string().contains(why), by == "built_in", "{command}: {result}");
        let second = &result["rounds"][1]["pid"];
        assert!(code == 4 && second["p"].as_f64().unwrap() <= 1.5 && second["i"] == 0.0, "{command}: {result}");
    }
}

#[test]
fn a_device_is_read_and_supervised_while_an_advisor_sleeps() {
    let home = Home::new();
    let (device, port) = home.device("--plant motor");
    let sleeper = "touch asleep; while [ -e asleep ]; do sleep 0.05; done";
    let words = format!("--port {port} --p 0.002 --i 0 --d 0 --setpoint 1000 --advisor-timeout 600 --yes");
    let running = start_advised(&home, sleeper, &words);
    wait_for("the advisor", || home.path("asleep").exists());
    let rows = || home.column("run.csv", "time_s").len();
    let before = rows();
    wait_for("more rows", || rows() > before + 150);

    let has_tripped = || home.read("run.csv.events.jsonl").contains(r#""kind":"trip""#);
    assert!(!has_tripped());
    kill_process(Pid::from_raw(device.0.id() as i32).unwrap(), Signal::STOP).unwrap();
    wait_for("a trip on the silence", has_tripped);
    kill_process(Pid::from_raw(device.0.id() as i32).unwrap(), Signal::CONT).unwrap();
    let (code, result) = running.finish();
    assert!(code == 3 && result["status"] == "TRIPPED", "{result}");
}

#[test]
fn the_shipped_schemas_are_those_of_the_types() {
    let home = Home::new();
    let names = home.run("schema").1["schemas"].as_array().unwrap().clone();
    for name in names.iter().filter_map(Value::as_str) {
        let (path, made) = (format!("{ASSETS}/schemas/{name}.json"), home.run(&format!("schema {name}")).1);
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&path, format!("{made:#}\n")).unwrap();
        }
        let shipped: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        assert!(shipped == made, "{path} is stale; run `UPDATE_SCHEMAS=1 cargo test --test cli schemas`");
    }
    assert_eq!(std::fs::read_dir(format!("{ASSETS}/schemas")).unwrap().count(), names.len());
}

/// Whether `value` has the types and the required fields of `schema`, at every depth.
fn fits(value: &Value, schema: &Value, root: &Value) -> bool {
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let fields = || value.as_object().into_iter().flatten();
    schema.get("type").is_none_or(|types| types.to_string().replace("integer", "number").contains(kind))
        && schema["$ref"].as_str().is_none_or(|path| fits(value, root.pointer(&path[1..]).unwrap(), root))
        && ["anyOf", "oneOf"].iter().all(|key| schema[key].is_null() || list(key).any(|one| fits(value, one, root)))
        && (!value.is_object() || list("required").all(|name| value.get(name.as_str().unwrap()).is_some()))
        && fields().all(|(name, field)| fits(field, &schema["properties"][name], root))
        && value.as_array().into_iter().flatten().all(|item| fits(item, &schema["items"], root))
}

#[test]
fn real_outputs_fit_their_schemas() {
    let home = Home::new();
    let tuned = start_advised(&home, "cat > asked.json", "--plant heater --max-rounds 2").finish().1;
    let round = home.run("sim --plant heater --out step.csv").1;
    for (name, output) in [
        ("tune", tuned),
        ("advisor-input", serde_json::from_str(&home.read("asked.json")).unwrap()),
        ("suggestion", round["suggestion"].clone()),
        ("history", json!([round])),
        ("round", round),
        ("round", home.run("sim --plant motor --adrc 1").1),
        ("validate", home.run(&format!("validate --current-pid {PID} --suggested-pid {PID} --plant heater")).1),
        ("identify", home.run("identify step.csv").1),
        ("analyze", home.run("analyze step.csv").1),
        ("design", home.run("design --plant heater --rule simc").1),
    ] {
        let schema = home.run(&format!("schema {name}")).1;
        assert!(fits(&output, &schema, &schema) && !fits(&json!({}), &schema, &schema), "{name}: {output}");
    }
}

#[test]
fn the_commands_on_the_page_for_agents_run() {
    let home = Home::new();
    let (_device, port) = home.device("--plant motor");
    let folder = Path::new(env!("CARGO_BIN_EXE_loopbench")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let given = "SETPOINT=1000 P=0.002 OUTPUT_MIN=-12 OUTPUT_MAX=12 TRIP_ABOVE=2000 TRIP_BELOW=-500";
    let page = std::fs::read_to_string(format!("{ASSETS}/agent.md")).unwrap();
    for block in page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()) {
        let script = format!("PORT={port} {given}\n{block}");
        let output = home.program("sh").env("PATH", &path).args(["-euc", &script]).output().unwrap();
        assert!(output.status.success(), "{block}{}", String::from_utf8_lossy(&output.stdout));
    }
    assert!(home.column("device1.csv", "output").iter().any(|&output| output > 0.0));
}
