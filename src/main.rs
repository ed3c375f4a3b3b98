//! The `loopbench` program.

fn main() -> std::process::ExitCode {
    loopbench::cli_main()
}
