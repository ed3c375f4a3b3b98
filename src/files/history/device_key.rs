//! What tells one loop of one device from every other.

use serde::{Deserialize, Serialize};
use serialport::UsbPortInfo;

use crate::device::{Capabilities, LoopChannels};
use crate::text::printable;

/// One loop of one device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeviceKey {
    device: String,
    dialect: String,
    target: Option<String>,
    /// Version 1 of `memory.json` has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub channels: Option<LoopChannels>,
}

impl DeviceKey {
    /// `usb` is the identity of the port, if it has one. `target` is `None` for the dialect's default.
    pub fn new(usb: Option<UsbPortInfo>, port_path: &str, found: &Capabilities, target: Option<&str>) -> Self {
        let device = match usb {
            None => port_path.into(),
            Some(UsbPortInfo { vid, pid, serial_number, .. }) => match serial_number.filter(|text| !text.is_empty()) {
                Some(serial) => format!("usb {vid:04x}:{pid:04x} serial {}", printable(&serial)),
                // Boards without serial numbers differ only in where they are plugged in.
                None => format!("usb {vid:04x}:{pid:04x} at {port_path}"),
            },
        };
        let target = target.map(Into::into);
        Self { device, dialect: found.name.into(), target, channels: found.channels.clone() }
    }

    pub(super) fn without_channels(&self) -> Self {
        Self { channels: None, ..self.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_board_with_a_serial_number_is_known_on_any_port() {
        let at = |path, serial: Option<&str>| {
            let usb = UsbPortInfo {
                vid: 1,
                pid: 2,
                serial_number: serial.map(Into::into),
                manufacturer: None,
                product: None,
            };
            DeviceKey::new(Some(usb), path, &Capabilities::listening("tuner"), None)
        };
        assert_eq!(at("a", Some("7")), at("b", Some("7")));
        assert_ne!(at("a", Some("7")), at("a", Some("8")));
        assert_ne!(at("a", None), at("b", None));
    }
}
