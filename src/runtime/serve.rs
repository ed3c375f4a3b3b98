//! Plays a virtual device on a pseudo-terminal, in real time.

use std::io;

use crate::device::{Fault, VirtualDevice};

/// Tells `opened` the port's path, and plays for `duration_s`. `fault` is timed from the output's first move.
#[cfg(unix)]
pub fn serve(
    mut device: VirtualDevice,
    mut fault: Option<(Fault, f64)>,
    duration_s: Option<f64>,
    opened: impl FnOnce(&str),
) -> io::Result<()> {
    use std::time::Duration;

    use rustix::fs::{Mode, OFlags};
    use tokio::io::AsyncReadExt;
    use tokio_serial::{SerialPort, SerialStream};

    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (mut master, slave) = SerialStream::pair()?;
        let path = slave.name().ok_or_else(|| io::Error::other("the pseudo-terminal has no path"))?;
        // Holding the far end open keeps the port alive between hosts.
        let held = rustix::fs::open(&path, OFlags::RDONLY | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        drop(slave);
        opened(&path);
        let mut samples = tokio::time::interval(Duration::from_secs_f64(device.plant.period_s()));
        let (mut received, mut said, idle) = (vec![0; 4096], Vec::new(), device.output());
        let mut moved_s = None;
        while duration_s.is_none_or(|duration_s| device.plant.time_s() < duration_s) {
            tokio::select! {
                count = master.read(&mut received) => device.receive(&received[..count?], &mut said),
                _ = samples.tick() => {
                    let now_s = device.plant.time_s();
                    moved_s = moved_s.or((device.output() != idle).then_some(now_s));
                    if let Some((due, _)) = fault.take_if(|(_, after_s)| moved_s.is_some_and(|moved_s| now_s >= moved_s + *after_s)) {
                        device.fault = Some(due);
                    }
                    device.step(&mut said);
                    // A host that was killed leaves the port marked as exclusive.
                    rustix::termios::ioctl_tiocnxcl(&held)?;
                }
            }
            // With nobody reading, the bytes are lost, as on a wire.
            let _ = master.try_write(&said);
            said.clear();
        }
        Ok(())
    })
}

#[cfg(not(unix))]
pub fn serve(_: VirtualDevice, _: Option<(Fault, f64)>, _: Option<f64>, _: impl FnOnce(&str)) -> io::Result<()> {
    Err(io::Error::other("this system has no pseudo-terminals; use `loopbench --plant` to simulate"))
}
