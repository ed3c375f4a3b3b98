use super::*;
use crate::model::{Plant, Transfer};
use crate::signal::Units;

const VERSION_1: &str = include_str!("../../../tests/fixtures/memory-v1.json");

fn key(path: &str) -> DeviceKey {
    DeviceKey::new(None, path, "loopbench", None)
}

fn scratch(text: &str) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("memory.json");
    std::fs::write(&path, text).unwrap();
    (folder, path)
}

fn entry() -> Remembered {
    let (_folder, path) = scratch(VERSION_1);
    recall_from(&path, &key("/dev/ttyS4")).unwrap().unwrap()
}

#[test]
fn version_1_opens() {
    assert_eq!(
        entry().offer(&Units::new("°C", "%")),
        "On 2026-03-14 this device was tuned at 60 °C: P 2.5  I 0.06  D 0 (0.8 % overshoot, settled in 95 s)."
    );
}

#[test]
fn writers_at_once_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("new/memory.json");
    assert_eq!(recall_from(path, &key("0")).unwrap(), None);
    let Remembered { gains, plant, metrics, .. } = entry();
    let fresh = &Remembered::now(gains, 50.0, Some(15.0), plant, metrics);
    std::thread::scope(|scope| {
        for n in 0..8 {
            scope.spawn(move || remember_in(path, &key(&(n % 6).to_string()), fresh.clone(), Duration::MAX).unwrap());
        }
    });
    assert_eq!(load(path).unwrap().len(), 6);
    assert_eq!(recall_from(path, &key("5")).unwrap().as_ref(), Some(fresh));
}

#[test]
fn the_oldest_device_makes_room() {
    let entry = entry();
    let devices = (0..MAX_ENTRIES).map(|n| Device { key: key(&n.to_string()), entry: entry.clone() }).collect();
    let (_folder, path) = scratch(&serde_json::to_string(&Contents { version: VERSION, devices }).unwrap());
    remember_in(&path, &key("new"), entry, Duration::MAX).unwrap();
    let devices = load(&path).unwrap();
    assert_eq!((devices.len(), &devices[0].key), (MAX_ENTRIES, &key("1")));
}

#[test]
fn a_damaged_or_newer_file_is_left_alone() {
    for (text, why) in [(&VERSION_1[..200], "cannot read"), (r#"{"version": 2, "rigs": {}}"#, "newer loopbench")] {
        let (_folder, path) = scratch(text);
        let error = remember_in(&path, &key("a"), entry(), Duration::MAX).unwrap_err().to_string();
        assert!(error.contains(why) && error.contains("memory.json"), "{error}");
        assert_eq!(std::fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn an_entry_that_could_not_be_read_back_is_refused() {
    let (_folder, path) = scratch(VERSION_1);
    assert!(remember_in(&path, &key("a"), Remembered { setpoint: f64::NAN, ..entry() }, Duration::MAX).is_err());
    assert_eq!(load(&path).unwrap().len(), 1);
}

#[test]
fn a_board_with_a_serial_number_is_known_on_any_port() {
    let at = |path, serial: Option<&str>| {
        let usb =
            UsbPortInfo { vid: 1, pid: 2, serial_number: serial.map(Into::into), manufacturer: None, product: None };
        DeviceKey::new(Some(usb), path, "tuner", None)
    };
    assert_eq!(at("a", Some("7")), at("b", Some("7")));
    assert_ne!(at("a", Some("7")), at("a", Some("8")));
    assert_ne!(at("a", None), at("b", None));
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

#[test]
fn a_held_lock_is_not_waited_on_for_ever() {
    let (_folder, path) = scratch(VERSION_1);
    let _held = lock(&path.with_extension("lock"), Duration::ZERO).unwrap();
    assert!(matches!(remember_in(&path, &key("a"), entry(), LOOK_EVERY), Err(MemoryError::Locked(_))));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), VERSION_1);
}
