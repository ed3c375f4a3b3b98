//! Recalling verified tunings, and those of earlier releases.

use std::path::PathBuf;

use super::tunings::{recall_from, remember_in};
use super::{DeviceKey, Remembered};
use crate::device::{Capabilities, LoopChannels};
use crate::model::{Plant, Transfer};
use crate::signal::Units;

const MEMORY_1: &str = include_str!("../../../tests/fixtures/memory-v1.json");
const MEMORY_2: &str = include_str!("../../../tests/fixtures/memory-v2.json");
const TUNING_1: &str = include_str!("../../../tests/fixtures/tuning-v1.json");

fn key(measurement: &str) -> DeviceKey {
    let channels = Some(LoopChannels { measurement: measurement.into(), output: Some("pwm".into()) });
    DeviceKey::new(None, "/dev/ttyS4", &Capabilities { channels, ..Capabilities::listening("lines") }, None)
}

/// A data folder with one file in it, and its history's folder.
fn data_folder(name: &str, text: &str) -> (tempfile::TempDir, PathBuf) {
    let data = tempfile::tempdir().unwrap();
    let path = data.path().join(name);
    std::fs::create_dir_all(path.with_file_name("")).unwrap();
    std::fs::write(path, text).unwrap();
    let runs = data.path().join("runs");
    (data, runs)
}

fn entries(memory: &str) -> Vec<(DeviceKey, Remembered)> {
    let memory: serde_json::Value = serde_json::from_str(memory).unwrap();
    let pair = |device: &serde_json::Value| serde_json::json!([device["key"], device["entry"]]);
    memory["devices"].as_array().unwrap().iter().map(|device| serde_json::from_value(pair(device)).unwrap()).collect()
}

fn entry() -> Remembered {
    entries(MEMORY_1).remove(0).1
}

#[test]
fn every_entry_of_a_memory_is_migrated_whole_and_the_memory_is_kept_aside() {
    for memory in [MEMORY_1, MEMORY_2] {
        let (data, runs) = data_folder("memory.json", memory);
        for (key, entry) in entries(memory) {
            assert_eq!(recall_from(&runs, &key).unwrap(), Some(entry));
        }
        assert_eq!(std::fs::read_to_string(data.path().join("memory.json.migrated")).unwrap(), memory);
        assert!(!data.path().join("memory.json").exists());
    }
}

#[test]
fn an_offer_has_the_day_the_gains_and_their_figures() {
    assert_eq!(
        entry().offer(&Units::new("°C", "%")),
        "On 2026-03-14 this device was tuned at 60 °C: P 2.5  I 0.06  D 0 (0.8 % overshoot, settled in 95 s)."
    );
    let (_data, runs) = data_folder("memory.json", MEMORY_2);
    let jacket = recall_from(&runs, &key("jacket")).unwrap().unwrap();
    assert_eq!((jacket.schedule.at(40.0).unwrap().p, jacket.filters.notch_hz), (3.25, Some(1.5)));
    assert!(jacket.offer(&Units::default()).contains("a schedule of 2 levels behind a notch"));
}

#[test]
fn a_tuning_of_version_1_opens_whole() {
    let (_data, runs) = data_folder("runs/20260314T092653Z-0a1b2c.tuning.json", TUNING_1);
    let (key, entry) = entries(MEMORY_2).pop().unwrap();
    assert_eq!(recall_from(&runs, &key).unwrap(), Some(entry));
}

#[test]
fn each_loop_has_its_newest_tuning() {
    let (_data, runs) = data_folder("other.txt", "");
    assert_eq!(recall_from(&runs, &key("jacket")).unwrap(), None);
    for (name, measurement, setpoint) in [("2", "jacket", 50.0), ("1", "jacket", 40.0), ("3", "batch", 70.0)] {
        remember_in(&runs, name, key(measurement), Remembered { setpoint, ..entry() }).unwrap();
    }
    assert!(remember_in(&runs, "4", key("jacket"), Remembered { setpoint: f64::NAN, ..entry() }).is_err());
    let setpoint = |measurement| recall_from(&runs, &key(measurement)).unwrap().map(|entry| entry.setpoint);
    assert_eq!(["jacket", "batch", "lid"].map(setpoint), [Some(50.0), Some(70.0), None]);
}

#[test]
fn an_entry_that_names_no_channels_is_in_doubt_where_they_matter() {
    let (_data, runs) = data_folder("memory.json", &MEMORY_1.replace("loopbench", "lines"));
    let offered = recall_from(&runs, &key("batch")).unwrap().unwrap();
    assert!(offered.offer(&Units::default()).contains("check that it was this loop"));
    remember_in(&runs, "3000", key("jacket"), entry()).unwrap();
    assert_eq!(recall_from(&runs, &key("batch")).unwrap(), None);
}

#[test]
fn a_damaged_or_newer_file_is_named_and_left_alone() {
    for name in ["memory.json", "runs/1.tuning.json"] {
        for (text, why) in [(&MEMORY_1[..200], "cannot read"), (r#"{"version": 3, "rigs": {}}"#, "newer loopbench")] {
            let (data, runs) = data_folder(name, text);
            let error = recall_from(&runs, &key("a")).unwrap_err().to_string();
            assert!(error.contains(why) && error.contains(name.trim_start_matches("runs/")), "{error}");
            assert_eq!(std::fs::read_to_string(data.path().join(name)).unwrap(), text);
        }
    }
}

#[test]
fn a_change_shows_across_kinds_of_model() {
    let change = |gain: f64, den: &[f64], delay_s| entry().change(&Plant::of(Transfer::new(&[gain], den, delay_s)));
    assert_eq!(change(2.1, &[150.0, 101.5, 1.0], 0.5), None);
    assert_eq!(change(0.02, &[1.0, 0.0], 2.0), None);
    assert!(change(0.03, &[1.0, 0.0], 2.0).unwrap().contains("50 % higher"));
    assert!(change(1.5, &[151.0, 1.0], 2.0).unwrap().contains("25 % lower and it takes 50 % longer"));
    assert!(change(-2.0, &[100.0, 1.0], 2.0).unwrap().contains("other way"));
}

#[test]
fn drift_needs_the_same_level_and_a_clear_difference() {
    assert!(entry().drift(60.0, 26.0).unwrap().contains("26, against 20"));
    assert_eq!((entry().drift(60.0, 22.0), entry().drift(80.0, 30.0)), (None, None));
    assert_eq!(Remembered { holding_output: Some(0.01), ..entry() }.drift(60.0, 0.5), None);
}
