//! Each device's last model and verified gains, kept from one run to the next. See docs/reference/files.md.

mod entry;
mod file;
mod renew;

pub use entry::Remembered;
pub use file::{DeviceKey, recall};
pub use renew::{Renewal, renew};
