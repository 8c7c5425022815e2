fn main() -> std::process::ExitCode {
    pipeline::pipeline()
}
