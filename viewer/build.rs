//! Bundles the page into one script and one style sheet, with the packages that its lock file pins.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

const MANIFESTS: [&str; 2] = ["package.json", "package-lock.json"];

fn main() {
    for source in MANIFESTS.iter().chain(&["src", "tsconfig.json"]) {
        println!("cargo::rerun-if-changed=page/{source}");
    }
    if let Err(error) = bundle() {
        println!("cargo::error=could not build the viewer's page: {}", error.to_string().replace('\n', " "));
    }
}

fn bundle() -> Result<(), Box<dyn Error>> {
    let (page, out) = (std::path::absolute("page")?, PathBuf::from(env::var("OUT_DIR")?));
    install(&page, &out)?;
    let flags = "src/main.tsx --bundle --minify --target=es2022 --legal-comments=eof --log-level=warning";
    run(Command::new(out.join("node_modules/.bin/esbuild"))
        .args(flags.split(' '))
        .arg(format!("--outdir={}", out.display()))
        .env("NODE_PATH", out.join("node_modules"))
        .current_dir(page))
}

/// Under `out`, since a build must not write to its source.
fn install(page: &Path, out: &Path) -> Result<(), Box<dyn Error>> {
    let (lock, installed) = (fs::read(page.join(MANIFESTS[1]))?, out.join("installed"));
    if fs::read(&installed).is_ok_and(|was| was == lock) {
        return Ok(());
    }
    for name in MANIFESTS {
        fs::write(out.join(name), fs::read(page.join(name))?)?;
    }
    let flags = "ci --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error";
    run(Command::new("npm").args(flags.split(' ')).current_dir(out))?;
    Ok(fs::write(installed, lock)?)
}

fn run(command: &mut Command) -> Result<(), Box<dyn Error>> {
    let name = command.get_program().display().to_string();
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("{name} could not be started ({error}); install Node.js"))?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}
