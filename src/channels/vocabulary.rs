//! What the words of a label suggest about its column.

use super::choice::Role;
use super::label::{Label, seconds_in};

const TIME: &str = "time timestamp stamp elapsed uptime runtime datetime millis micros clock epoch timems \
    tiempo tempo temps zeit zeitstempel tijd tid czas";
const DATE: &str = "date created fecha datum hora uhrzeit";
const SETPOINT: &str = "setpoint set sp target tgt ref reference desired goal demand tsp tset tref settemp setp \
    soll sollwert solltemperatur consigna consigne referencia referência objetivo";
const COMMAND: &str = "cmd command commanded requested";
const MEASUREMENT: &str = "measurement measured meas pv process actual feedback ist istwert medida medicion mesure";
const QUANTITY: &str = "temp temperature temperatura temperatur température tempc isttemperatur speed velocity vel \
    velocidad velocidade vitesse drehzahl rpm omega position pos posicion posición posição angle angulo ángulo winkel \
    theta pitch roll yaw level nivel height altitude distance pressure presion druck flow caudal humidity latency";
const READING: &str = "value val reading sensor response encoder thermocouple adc valor wert";
const OUTPUT: &str = "pwm duty dutycycle cv co mv op control ctrl effort actuator actuation manipulated throttle \
    stellwert stellgröße stellgroesse stellgrad";
const GENERIC_OUTPUT: &str = "output out salida saida saída sortie ausgang";
const INPUT: &str = "input entrada entrée eingang";
const ACTUATOR: &str = "heater heat heating valve drive ssr relay heizung";
const SUPPLY: &str = "voltage volt volts voltaje tension tensão spannung power potencia leistung torque dac";
/// Columns that sit beside a loop's signals and are none of them.
const BYSTANDER: &str = "error err fehler ambient amb room outside term pterm iterm dterm integral derivative \
    proportional kp ki kd gain fhat load id limit max dt period delta mode state status battery supply";

/// How firmly a label claims a role. The firmest claim wins, and a tie is an ambiguity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    Hint,
    Likely,
    Named,
}

fn listed(list: &str, word: &str) -> bool {
    // A long entry may end a compound, as in Heizleistung.
    list.split(' ').any(|entry| entry == word || entry.len() >= 8 && word.ends_with(entry))
}

fn has(label: &Label, list: &str) -> bool {
    label.words.iter().any(|word| listed(list, word))
}

fn is_only(label: &Label, list: &str) -> bool {
    matches!(label.words.as_slice(), [word] if listed(list, word))
}

/// A bare `input`: the controller's input to some, the plant's to others.
pub fn is_input(label: &Label) -> bool {
    is_only(label, INPUT)
}

/// A bare `output`, which is as two-sided as `input`.
pub fn is_output(label: &Label) -> bool {
    is_only(label, GENERIC_OUTPUT)
}

pub fn is_bystander(label: &Label) -> bool {
    has(label, BYSTANDER) || is_only(label, "e p i d")
}

/// Whether a label is one that control logs commonly use.
pub fn is_known(text: &str) -> bool {
    let label = Label::parse(text);
    claim(&label).is_some() || is_only(&label, "error err e p i d kp ki kd")
}

/// The role that a label suggests when read alone.
pub fn claim(label: &Label) -> Option<(Role, Strength)> {
    use Role::{Measurement, Output, Setpoint, Time};
    use Strength::{Hint, Likely, Named};

    if is_bystander(label) {
        return None;
    }
    let first = label.words.first()?.as_str();
    let letter = if label.words.len() == 1 || !label.unit.is_empty() && label.words.len() == 2 { first } else { "" };
    let sensed = matches!(label.unit.as_str(), "°C" | "°F" | "K" | "rpm" | "rad/s" | "°" | "rad" | "bar" | "psi");
    // In `output_speed` and `speed_pwm` alike, the last word says what the column is.
    let head = label.words.iter().rev().find_map(|word| match word {
        word if listed(QUANTITY, word) => Some(Measurement),
        word if listed(OUTPUT, word) || listed(GENERIC_OUTPUT, word) => Some(Output),
        _ => None,
    });
    Some(match letter {
        _ if has(label, TIME) && !sensed => (Time, Named),
        _ if has(label, SETPOINT) && head != Some(Output) => (Setpoint, Named),
        _ if has(label, COMMAND) && head == Some(Measurement) => (Setpoint, Likely),
        _ if head == Some(Output) => (Output, Named),
        _ if has(label, MEASUREMENT) => (Measurement, Named),
        _ if has(label, "valve") => (Output, Likely),
        _ if head == Some(Measurement) || is_input(label) => (Measurement, Likely),
        "t" | "ts" if label.seconds().is_some() => (Time, Named),
        "t" if sensed || label.index.is_some() || label.name == "T" => (Measurement, Likely),
        "t" | "ts" if !sensed => (Time, Likely),
        "r" => (Setpoint, Likely),
        "y" => (Measurement, Named),
        "u" => (Output, Named),
        "q" => (Output, Likely),
        _ if label.words.len() == 1 && first != "h" && seconds_in(first).is_some() => (Time, Likely),
        _ if sensed => (Measurement, Likely),
        _ if has(label, ACTUATOR) => (Output, Likely),
        _ if has(label, READING) => (Measurement, Hint),
        _ if has(label, SUPPLY) || has(label, COMMAND) || has(label, INPUT) => (Output, Hint),
        _ if has(label, DATE) => (Time, Hint),
        _ => return None,
    })
}
