fn main() -> std::process::ExitCode {
    interlock::front::cli::main()
}
