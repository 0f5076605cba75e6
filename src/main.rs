fn main() -> std::process::ExitCode {
    plugyard::cli::main()
}
