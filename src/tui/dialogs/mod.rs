//! The dialogs. Each is a `page::Dialog`.

mod ask;
mod channels;
mod edit;
mod export;
mod findings;
mod help;
mod load;
mod palette;
mod source;
mod tune;

pub use ask::{Ask, arm, type_line};
pub use channels::ChannelPicker;
pub use edit::Edit;
pub use export::Export;
pub use findings::Diagnoses;
pub use help::Help;
pub use load::LoadForm;
pub use palette::Palette;
pub use source::SourcePicker;
pub use tune::TunePlan;
