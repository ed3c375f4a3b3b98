//! The firmware and forms that gains can be exported to.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Target {
    /// The Arduino PID library, PID_v1
    #[value(aliases = ["pid_v1", "pid-v1", "arduino-pid"])]
    Arduino,
    /// QuickPID 3
    Quickpid,
    /// A Marlin hotend (M301)
    Marlin,
    /// A Marlin bed (M304)
    MarlinBed,
    /// A heater in Klipper's printer.cfg
    Klipper,
    /// ESPHome's PID climate
    Esphome,
    /// SimpleFOC's velocity loop, or its angle loop if the measurement's unit is an angle
    Simplefoc,
    /// SimpleFOC's angle loop
    SimplefocAngle,
    /// CMSIS-DSP's arm_pid_f32
    #[value(alias = "cmsis-dsp")]
    Cmsis,
    /// WPILib's PIDController, with kS, kV, kA and kG
    Wpilib,
    /// Kc, Ti and Td of the ISA standard form
    #[value(alias = "standard")]
    Isa,
    /// Self-contained C for the PID or the ADRC
    C,
}

impl Target {
    /// Whose PID gains may be for: the loop's own, and then each target.
    pub fn choices() -> Vec<Option<Self>> {
        [None].into_iter().chain(Self::ALL.map(Some)).collect()
    }

    pub const ALL: [Self; 12] = [
        Self::Arduino,
        Self::Quickpid,
        Self::Marlin,
        Self::MarlinBed,
        Self::Klipper,
        Self::Esphome,
        Self::Simplefoc,
        Self::SimplefocAngle,
        Self::Cmsis,
        Self::Wpilib,
        Self::Isa,
        Self::C,
    ];

    /// Its spelling after `--to`.
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Arduino => "Arduino PID_v1",
            Self::Quickpid => "QuickPID",
            Self::Marlin => "Marlin (hotend)",
            Self::MarlinBed => "Marlin (bed)",
            Self::Klipper => "Klipper",
            Self::Esphome => "ESPHome",
            Self::Simplefoc => "SimpleFOC",
            Self::SimplefocAngle => "SimpleFOC (angle)",
            Self::Cmsis => "CMSIS-DSP",
            Self::Wpilib => "WPILib",
            Self::Isa => "ISA standard form",
            Self::C => "C",
        })
    }
}
