fn main() -> std::process::ExitCode {
    desiredconfig::main()
}
