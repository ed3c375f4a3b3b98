//! The `loopbench` command.

fn main() {}
