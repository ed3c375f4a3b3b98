//! Devices behind TCP and behind a program, and a controller on Modbus.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process};

use crate::common::{Home, Running, wait_for};

const PROFILE: &str = "[commands]\noutput = \"pwm {value}\\n\"\n[limits]\noutput_min = 0\noutput_max = 255\n";
const DRIVE: &str = "--profile sketch.toml --p 5 --i 1 --d 0 --setpoint 45 --duration 100 --yes";

/// Accepts a connection, and prints readings on it until it closes.
fn accept(listener: &TcpListener) -> TcpStream {
    let stream = listener.accept().unwrap().0;
    let mut printer = stream.try_clone().unwrap();
    std::thread::spawn(move || {
        while printer.write_all(b"temp:21.5,amps:0.25\n").is_ok() {
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    stream
}

fn listen(home: &Home) -> (TcpListener, String) {
    home.write("sketch.toml", PROFILE);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = format!("tcp://{}", listener.local_addr().unwrap());
    (listener, port)
}

#[test]
fn a_connection_that_falls_silent_or_closes_trips_and_is_opened_again_for_the_stop() {
    let home = Home::new();
    let (listener, port) = listen(&home);
    let running = home.start(&format!("hw --port {port} {DRIVE}"));
    let mut stream = listener.accept().unwrap().0;
    for _ in 0..100 {
        stream.write_all(b"temp:21.5,amps:0.25\n").unwrap();
        std::thread::sleep(Duration::from_millis(10));
    }
    let heard = std::io::read_to_string(stream).unwrap();
    // It is still mute on the new connection.
    assert_eq!(std::io::read_to_string(listener.accept().unwrap().0).unwrap(), "pwm 0\n");
    let (code, answer) = running.finish();
    assert!(code == 3 && answer["trip"].as_str().unwrap().contains("no sample came"), "{answer}");
    assert!(heard.contains("pwm 1") && heard.ends_with("pwm 0\n"), "{heard}");

    let (running, stream) = (home.start(&format!("hw --port {port} {DRIVE}")), accept(&listener));
    BufReader::new(&stream).lines().next();
    stream.shutdown(Shutdown::Both).unwrap();
    assert_eq!(BufReader::new(accept(&listener)).lines().next().unwrap().unwrap(), "pwm 0");
    let (code, answer) = running.finish();
    assert!(code == 3 && answer["trip"].as_str().unwrap().contains("link was lost"), "{answer}");
}

#[test]
fn a_recording_goes_on_over_a_new_connection_with_every_channel() {
    let home = Home::new();
    let (listener, port) = listen(&home);
    let _running = home.start(&format!("record --port {port} --out run.csv --reconnect"));
    let first = accept(&listener);
    wait_for("rows", || home.column("run.csv", "amps").contains(&0.25));
    first.shutdown(Shutdown::Both).unwrap();
    let _second = accept(&listener);
    wait_for("the port's return", || home.read("run.csv.events.jsonl").matches("speaks lines").count() == 2);
}

#[test]
fn a_program_outlives_ctrl_c_for_the_stop_and_is_then_ended() {
    let home = Home::new();
    home.write("sketch.toml", PROFILE);
    // It ignores both the end of its input and the request to end.
    let script = "trap '' TERM PIPE; echo $$ > pid; exec 3<&0; cat <&3 > heard & while :; do echo temp:21.5,amps:0; sleep 0.02; done";
    let mut command = home.program(env!("CARGO_BIN_EXE_loopbench"));
    command.args(["hw", "--json", "--port", &format!("exec:{script}")]).args(DRIVE.split(' ')).process_group(0);
    let running = Running(command.spawn().unwrap());
    wait_for("output", || home.read("heard").contains("pwm 1"));
    kill_process_group(Pid::from_child(&running.0), Signal::INT).unwrap();
    assert_eq!(running.finish().0, 3);
    assert!(home.read("heard").ends_with("pwm 0\n"));
    assert!(test_kill_process(Pid::from_raw(home.read("pid").trim().parse().unwrap()).unwrap()).is_err());
}

#[test]
fn a_program_that_fails_is_quoted_and_none_is_run_from_a_profile() {
    let home = Home::new();
    let (code, answer) = home.run("doctor --port exec:no-such-bridge");
    assert!(code == 1 && answer["error"].as_str().unwrap().contains("not found"), "{answer}");
    home.write("bad.toml", "[link]\nport = \"exec:touch ran\"\n");
    let (code, answer) = home.run("record --profile bad.toml --out run.csv");
    assert!(code == 1 && answer["error"].as_str().unwrap().contains("cannot name a program"), "{answer}");
    assert!(!home.path("ran").exists());
}

#[test]
fn doctor_saves_a_profile_that_opens_the_device_again() {
    let home = Home::new();
    let (_device, port) = home.device("--dialect lines");
    let (code, answer) = home.run(&format!("doctor --port {port} --framing 8n2 --save oven"));
    let text = std::fs::read_to_string(answer["saved"].as_str().unwrap()).unwrap();
    assert!(
        code == 0 && ["framing = \"8N2\"", "output = \"pwm\"", "# [commands]"].iter().all(|line| text.contains(line)),
        "{text}"
    );
    assert_eq!(home.run("record --profile oven --out run.csv --duration 0.3").0, 0);
}

#[test]
fn a_modbus_controller_is_run_and_stopped() {
    let home = Home::new();
    home.write("panel.toml", include_str!("../../assets/virtual-modbus.toml"));
    let (_device, port) = home.device("--dialect modbus");
    let (code, answer) = home.run(&format!(
        "hw --port {port} --profile panel.toml --p 2 --i 0.05 --d 0 --setpoint 40 --duration 1 --yes --out run.csv"
    ));
    assert_eq!((code, &answer["stop_confirmed"]), (0, &true.into()), "{answer}");
    assert!(home.column("run.csv", "output").iter().any(|&output| output > 30.0));
}

#[test]
fn a_refusal_is_shown_on_the_command_line() {
    let home = Home::new();
    let (listener, port) = listen(&home);
    std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        for time_ms in (0..).step_by(50) {
            if write!(stream, "{time_ms},0.01,20,0,-19.99,1,0.1,0\n# ERROR: locked\n").is_err() {
                return;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    });
    let words = format!("hw --dialect tuner --port {port} --p 2 --i 0.1 --d 0 --setpoint 40 --duration 9 --yes");
    let mut command = home.program(env!("CARGO_BIN_EXE_loopbench"));
    let said = command.args(words.split(' ')).stderr(std::process::Stdio::piped()).output().unwrap().stderr;
    assert!(String::from_utf8_lossy(&said).contains("The device refused: locked"));
}

#[test]
fn a_signal_stops_the_output_s_port_and_leaves_the_sensor_s_alone() {
    let home = Home::new();
    let (heater, port) = listen(&home);
    let (thermometer, sensor) = listen(&home);
    let running = home.start(&format!("hw --port {port} --sensor {sensor} {DRIVE} --out run.csv"));
    let (heater, thermometer) = (accept(&heater), accept(&thermometer));
    let mut commands = BufReader::new(&heater).lines().map(Result::unwrap);
    assert!(commands.any(|line| line.starts_with("pwm 1")));
    rustix::process::kill_process(Pid::from_child(&running.0), Signal::TERM).unwrap();
    assert!(commands.any(|line| line == "pwm 0"));
    assert_eq!(running.finish().0, 3);
    assert_eq!(std::io::Read::read(&mut &thermometer, &mut [0; 16]).unwrap_or(0), 0);
    let header = home.read("run.csv").lines().next().unwrap().to_owned();
    assert_eq!(header.matches("amps").count(), 2, "{header}");
}
