use crate::common::Home;

#[test]
fn a_sketch_that_leaves_out_its_period_is_found_out() {
    let (home, mut text) = (Home::new(), String::from("time_s,setpoint,input,output,kp,ki,kd\n"));
    let (mut lags, mut sum) = ([0.0; 2], 0.0);
    for row in 0..900 {
        let setpoint = [10.0, 14.0, 9.0][row / 300];
        let error: f64 = setpoint - lags[1];
        sum += error;
        let output = 2.0 * error + 0.05 * sum;
        text += &format!("{:.2},{setpoint},{:.4},{output:.4},2,0.05,0\n", row as f64 * 0.05, lags[1]);
        lags = [lags[0] + (output - lags[0]) / 40.0, lags[1] + (lags[0] - lags[1]) / 6.0];
    }
    home.write("run.csv", text);
    let (code, found) = home.run("analyze run.csv");
    assert_eq!((code, found["rows"].as_u64(), found["metrics"]["step"].as_f64()), (0, Some(900), Some(-5.0)));
    assert_eq!(found["controller"]["notes"][0], "I acts per sample, so it is 20 times what is printed.");
}

#[test]
fn a_missing_file_is_an_error_that_names_it() {
    let (code, answer) = Home::new().run("analyze absent.csv");
    assert_eq!(code, 1);
    assert!(answer["error"].as_str().unwrap().contains("absent.csv"));
}
