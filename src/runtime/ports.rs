//! Finding and opening serial ports.

use std::path::Path;
use std::time::Duration;

use serialport::{ErrorKind, SerialPortInfo, SerialPortType, UsbPortInfo};
use tokio_serial::{ClearBuffer, SerialPort, SerialPortBuilderExt, SerialStream};

use super::access;
use crate::text::printable;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortSettings {
    pub path: String,
    pub baud: u32,
    /// After an unplug, wait for the same device to come back.
    pub reconnect: bool,
}

/// The system's ports, those on USB first. Pseudo-terminals are never among them.
pub fn list() -> Vec<SerialPortInfo> {
    // The crate panics in a container that has no such folder.
    if cfg!(target_os = "linux") && !Path::new("/sys/class/tty").is_dir() {
        return Vec::new();
    }
    let mut ports = serialport::available_ports().unwrap_or_default();
    ports.sort_by_key(|port| (usb(port).is_none(), port.port_name.len(), port.port_name.clone()));
    ports
}

pub fn usb(port: &SerialPortInfo) -> Option<&UsbPortInfo> {
    match &port.port_type {
        SerialPortType::UsbPort(usb) => Some(usb),
        _ => None,
    }
}

/// A port's USB identity for people, or nothing.
pub fn describe(port: &SerialPortInfo) -> String {
    let Some(usb) = usb(port) else { return String::new() };
    let serial = usb.serial_number.as_ref().map(|serial| format!("serial {serial}"));
    let parts =
        [usb.product.clone(), Some(format!("{:04x}:{:04x}", usb.vid, usb.pid)), usb.manufacturer.clone(), serial];
    printable(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// The USB device behind `path`, which may be a link.
pub fn identity(path: &str) -> Option<UsbPortInfo> {
    let real = std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
    list().into_iter().find_map(|port| match port.port_type {
        SerialPortType::UsbPort(usb) if Path::new(&port.port_name) == real => Some(usb),
        _ => None,
    })
}

/// Where the device that was at `path` is now. Twins without serial numbers are told apart by path alone.
fn relocate(path: &str, identity: &UsbPortInfo, ports: &[SerialPortInfo]) -> Option<String> {
    let same = |port: &&SerialPortInfo| matches!(&port.port_type, SerialPortType::UsbPort(usb) if usb == identity);
    let names: Vec<_> = ports.iter().filter(same).map(|port| &port.port_name).collect();
    match names[..] {
        [only] => Some(only.clone()),
        _ => names.into_iter().find(|name| *name == path).cloned(),
    }
}

pub(super) fn reopen(settings: &mut PortSettings, identity: Option<&UsbPortInfo>) -> Option<SerialStream> {
    if let Some(identity) = identity {
        settings.path = relocate(&settings.path, identity, &list())?;
    }
    open(settings).ok()
}

/// Must be called inside a tokio runtime. An error gives the cause and the fix.
pub fn open(PortSettings { path, baud, .. }: &PortSettings) -> Result<SerialStream, String> {
    let mut port = tokio_serial::new(path, *baud).open_native_async().map_err(|error| explain(path, &error))?;
    prepare(&mut port);
    Ok(port)
}

/// For use without a runtime. Reads and writes give up after `timeout`.
pub fn open_blocking(settings: &PortSettings, timeout: Duration) -> Result<Box<dyn SerialPort>, String> {
    let PortSettings { path, baud, .. } = settings;
    let mut port = serialport::new(path, *baud).timeout(timeout).open().map_err(|error| explain(path, &error))?;
    prepare(&mut *port);
    Ok(port)
}

fn prepare(port: &mut dyn SerialPort) {
    // A Leonardo is mute without DTR; a pseudo-terminal has none, and says so.
    let _ = port.write_data_terminal_ready(true);
    // What was waiting is old, and would pass for the present.
    let _ = port.clear(ClearBuffer::Input);
}

fn explain(path: &str, error: &serialport::Error) -> String {
    use std::io::ErrorKind::{NotFound, PermissionDenied};
    match error.kind() {
        ErrorKind::Io(NotFound) => {
            format!("there is no port {path}; plug the device in, and list the ports with `loopbench doctor`")
        }
        ErrorKind::Io(PermissionDenied) => access::forbidden(path).unwrap_or_else(|| {
            format!("the system refused to open {path}; close any program that has it, or leave the sandbox")
        }),
        ErrorKind::NoDevice => access::busy(path).unwrap_or_else(|| {
            format!("{path} is busy or gone; close the serial monitor or other program that has it open")
        }),
        _ => format!(
            "cannot open {path} as a serial port: {error}; list the ports with `loopbench doctor`, or use `replay` for a file"
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_found_again_by_its_usb_identity() {
        let usb = |serial: &str| UsbPortInfo {
            vid: 0x2341,
            pid: 0x43,
            serial_number: Some(serial.into()),
            manufacturer: None,
            product: None,
        };
        let port = |name: &str, serial| SerialPortInfo {
            port_name: name.into(),
            port_type: SerialPortType::UsbPort(usb(serial)),
        };
        let ports = [port("ttyACM0", "other"), port("ttyACM1", "ours")];
        assert_eq!(relocate("ttyACM0", &usb("ours"), &ports), Some("ttyACM1".into()));
        assert_eq!(relocate("ttyACM0", &usb("ours"), &ports[..1]), None);
        let twins = [port("ttyACM1", "ours"), port("ttyACM2", "ours")];
        assert_eq!(relocate("ttyACM0", &usb("ours"), &twins), None);
    }
}
