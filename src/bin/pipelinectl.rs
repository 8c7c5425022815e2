fn main() -> std::process::ExitCode {
    pipeline::pipelinectl()
}
