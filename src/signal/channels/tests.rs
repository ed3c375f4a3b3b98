use proptest::prelude::*;

use super::*;

fn labels(header: &str) -> Vec<String> {
    header.split(',').map(String::from).collect()
}

/// The columns of time, setpoint, measurement and output, counted from 1, with 0 for none.
fn roles(header: &str, choice: &Choice) -> Result<[usize; 4], AssignError> {
    let found = assign(&labels(header), choice)?;
    Ok(Role::ALL.map(|role| found.column(role).map_or(0, |column| column + 1)))
}

fn choose(role: Role, column: &str) -> Choice {
    let mut choice = Choice::default();
    choice.set(role, column.into());
    choice
}

#[test]
fn roles_come_from_common_headers() {
    for (header, expected) in [
        ("time_s,setpoint,measurement,output,fhat,load,p_term,i_term,d_term", [1, 2, 3, 4]),
        ("timestamp_ms,setpoint,input,pwm,error,p,i,d", [1, 2, 3, 4]),
        ("t,r,y,u", [1, 2, 3, 4]),
        ("T,U,Y", [1, 0, 3, 2]),
        ("t,T,Q", [1, 0, 2, 3]),
        ("Time,Q2,Q1,T2,T1,SP1", [1, 6, 5, 3]),
        (" \"TIME [s]\" ,Ambient Temp,heaterTemp,Heater (%),targetTemp", [1, 5, 3, 4]),
        ("millis,commanded_speed,commanded_duty,output_speed,battery_voltage", [1, 2, 4, 3]),
        ("Setpoint,Input,Output", [0, 1, 2, 3]),
        ("time,input,position", [1, 0, 3, 2]),
        ("Zeit,Sollwert,Istwert,Stellgröße", [1, 2, 3, 4]),
        ("t,pwm,lux", [1, 0, 3, 2]),
        ("", [0, 0, 1, 0]),
    ] {
        assert_eq!(roles(header, &Choice::default()), Ok(expected), "{header}");
    }
}

#[test]
fn doubt_names_the_candidates_and_the_flag() {
    let error = roles("t,speed,position,pwm", &Choice::default()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the measurement could be `speed` (2) or `position` (3); choose with --measurement-col"
    );
    assert_eq!((error.role(), error.candidates()), (Some(Role::Measurement), &[1, 2][..]));
    assert!(matches!(roles("time,input,output", &Choice::default()), Err(AssignError::Ambiguous { .. })));
    assert!(matches!(roles(",,", &Choice::default()), Err(AssignError::NoMeasurement { .. })));
    assert!(matches!(roles("t,y", &choose(Role::Output, "3")), Err(AssignError::NoSuchColumn { .. })));
    let twice = choose(Role::Output, "y").or(&choose(Role::Measurement, "2"));
    assert!(matches!(roles("t,y", &twice), Err(AssignError::Taken { .. })));
}

#[test]
fn a_familiar_word_does_not_make_a_column_the_measurement() {
    for (header, column) in [
        ("Time1,Time2,BT,ET,Event,Heater,Pressure", 3),
        ("time,pressure,thermocouple,burner", 3),
        ("time,humidity,temp,heater", 3),
        ("time,pressure,pwm", 2),
        ("time,pressure,pump", 2),
        ("time,temp,pwm,heap", 2),
    ] {
        assert_eq!(roles(header, &Choice::default()).map(|roles| roles[2]), Ok(column), "{header}");
    }
    for header in ["time,BT,Pressure,pwm", "time,Kessel,flow,pwm", "time,Kessel,fan_speed,heater"] {
        assert_eq!(roles(header, &Choice::default()).unwrap_err().candidates(), [1, 2], "{header}");
    }
}

#[test]
fn a_choice_settles_it() {
    assert_eq!(roles("t,Speed (rpm),position", &choose(Role::Measurement, "speed")), Ok([1, 0, 2, 0]));
    assert_eq!(roles("time,input,output", &choose(Role::Measurement, "output")), Ok([1, 0, 3, 2]));
    assert_eq!(roles("Time,T1,T2,Q1,Q2", &choose(Role::Measurement, "T2")), Ok([1, 0, 3, 5]));
    assert_eq!(roles("t,y", &choose(Role::Time, "none")), Ok([0, 0, 2, 0]));
    assert_eq!(roles(",,", &choose(Role::Measurement, "2")), Ok([0, 0, 2, 0]));
    assert_eq!(crate::text::from_toml("output = 3"), Ok(choose(Role::Output, "3")));
    assert!(crate::text::from_toml::<Choice>("outptu = 3").is_err());
}

#[test]
fn units_come_from_labels_or_not_at_all() {
    let found = |header| assign(&labels(header), &Choice::default()).unwrap();
    let unit_bearing = found("Time(µs),oven_c,duty [%]");
    assert_eq!(unit_bearing.time_unit, Some(TimeUnit::Us));
    assert_eq!(unit_bearing.units, crate::signal::Units::new("°C", "%"));
    assert_eq!([found("millis,y").time_unit, found("t,y").time_unit], [Some(TimeUnit::Ms), None]);
}

fn hear(boot: &str, sample: impl Fn(u32) -> String) -> Telemetry {
    let mut telemetry = Telemetry::default();
    let text = boot.to_owned() + &(1..=9).map(|k| sample(k) + "\n").collect::<String>();
    let heard: Vec<Line> = text.lines().map(|line| telemetry.push(line)).collect();
    assert_eq!(heard.last(), Some(&Line::Row), "{text}");
    telemetry
}

#[test]
fn each_format_is_learnt_through_boot_text() {
    let boot = "load:0x3f00,len:11\nload:0x4000,len:12\nload:0x4100,len:13\nHello, world\nVersion: 2\nmp:1,pwm:2\n";
    let check = |sample: fn(u32) -> String, format, header: &str, values: &[f64]| {
        let telemetry = hear(boot, sample);
        assert_eq!(telemetry.format(), Some(format));
        assert_eq!((telemetry.labels(), telemetry.values()), (&labels(header)[..], values));
    };
    check(|k| format!("t:{k},temp:2.5C mode:auto pwm: 7"), "Arduino plotter", "t,temp (C),pwm", &[9.0, 2.5, 7.0]);
    check(|k| format!("temp = {k}\npwm = 7"), "Arduino plotter", "temp,pwm", &[9.0, 7.0]);
    check(|k| format!("{k}\t-2.5"), "unlabelled numbers", ",", &[9.0, -2.5]);
    check(|k| format!("pid:{k},2,3"), "FireWater", ",,", &[9.0, 2.0, 3.0]);
    check(|k| format!(">pv,a:{k}0:2§V|np\n>m:on|t\n>u:{k}1:7"), "Teleplot", "time_ms,pv (V),u", &[90.0, 2.0, 7.0]);
    assert_eq!(hear("t,temp\nready\n", |k| format!("{k},2")).labels(), labels("t,temp"));
}

#[test]
fn teleplot_finds_a_samples_start_from_its_stamps() {
    let telemetry = hear(">pwm:0:0\n", |k| format!(">temp:{k}0:{k}\n>pwm:{k}0:{k}"));
    assert_eq!((telemetry.labels(), telemetry.values()), (&labels("time_ms,temp,pwm")[..], &[90.0, 9.0, 9.0][..]));
}

#[test]
fn damage_is_told_from_messages() {
    let mut telemetry = hear("", |k| format!("t:{k},temp:20,pwm:0"));
    for torn in ["t:1,temp:2", "0,pwm:0", "t:1,temp:2x,pwm:0", "t:1,temp:2t:2,temp:20,pwm:0", "t:1,\u{fffd}"] {
        assert_eq!(telemetry.push(torn), Line::Bad, "{torn}");
    }
    assert_eq!(["heater on", "# 1,2,3", "retries: 3"].map(|line| telemetry.push(line)), [Line::Text; 3]);
    assert_eq!(telemetry.push("t:1,temp:ovf,pwm:4"), Line::Row);
    assert!(telemetry.values()[1].is_nan() && telemetry.values()[2] == 4.0);
    assert!(["nan", "-inf", " OVF"].iter().all(|field| number(field).is_some_and(f64::is_nan)));
    assert_eq!([number("1e3"), number("1x"), number("")], [Some(1000.0), None, None]);
}

#[test]
fn a_port_keeps_its_columns_while_keys_come_and_go() {
    let mut telemetry = hear("", |k| format!("t:{k},heat:1,temp:20.5,pwm:7{}", [",ambient:21", ""][k as usize % 2]));
    assert_eq!(telemetry.labels(), labels("t,heat,temp,pwm,ambient"));
    assert_eq!(telemetry.push("t:10,heat:1,fan:3,temp:21.5,pwm:8"), Line::Row);
    assert_eq!(telemetry.row(), [Some(10.0), Some(1.0), Some(21.5), Some(8.0), None]);
    assert_eq!([0; 3].map(|_| telemetry.push("t:11,temp:22.5,pwm:0")), [Line::Bad, Line::Bad, Line::Row]);
    assert_eq!(telemetry.row(), [Some(11.0), None, Some(22.5), Some(0.0), None]);
    // A value that was cut short, or a line run into the next, is never a row.
    for torn in ["t:12,temp:2", "t:12,tet:13,temp:22.5,pwm:0"] {
        assert_eq!([0; 9].map(|_| telemetry.push(torn)), [Line::Bad; 9], "{torn}");
    }
}

#[test]
fn a_live_angle_is_carried_on_and_a_leap_is_not_hidden() {
    let shafts: [(f64, f64, f64); 3] =
        [(360.0, 300.0, 7.0), (65_536.0, 500.0, -90.0), (std::f64::consts::TAU, 6.0, 0.01)];
    for (modulus, start, step) in shafts {
        let mut turns = Turns::default();
        for truth in (0..200).map(|k| start + step * f64::from(k)) {
            assert!((turns.carry(truth.rem_euclid(modulus)) - truth).abs() < 1e-9, "{truth}");
        }
    }
    let mut turns = Turns::default();
    let readings = [200.0, 201.0, 202.0, 0.0, 0.0, 204.0];
    assert_eq!(readings.map(|reading| turns.carry(reading)), readings);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_lines_give_whole_rows(lines in prop::collection::vec(">?([ty°]{0,2}[:=]?[0-9§|.]{0,2}[,; ]?){0,3}", 0..12)) {
        let mut telemetry = Telemetry::default();
        for line in lines.iter().cycle().take(100) {
            if telemetry.push(line) == Line::Row {
                prop_assert_eq!(telemetry.values().len(), telemetry.labels().len());
            }
        }
    }

    #[test]
    fn no_column_gets_two_roles(labels in prop::collection::vec("(t|T|y|u|sp|input|output|.)[12(_]?.?", 0..6)) {
        if let Ok(found) = assign(&labels, &Choice::default()) {
            let columns: Vec<_> = Role::ALL.into_iter().filter_map(|role| found.column(role)).collect();
            prop_assert!(columns.iter().enumerate().all(|(k, c)| *c < labels.len() && !columns[..k].contains(c)));
        }
    }
}
