/// Serves as the program of a streaming job.
pub fn run(_args: Vec<std::ffi::OsString>) -> std::process::ExitCode {
    eprintln!("error: this build has no streaming");
    std::process::ExitCode::FAILURE
}
