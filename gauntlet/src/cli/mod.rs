//! The command line: a file for each subcommand.

mod branch;
mod cache;
mod cluster;
mod compare;
mod completions;
mod exec;
mod export;
mod flags;
mod folder;
mod grant;
mod init;
mod list;
mod mcp;
mod merge;
mod models;
mod mount;
mod progress;
mod replay;
mod report;
mod rerun;
mod run;
mod runs;
mod schema;
mod search;
mod select;
mod serve;
mod sessions;
mod setup;
mod show;
mod shrink;
mod sql;
mod stored;
mod strict;
mod tail;
mod threshold;
mod tools;
mod tune;
mod validate;
mod verify;
mod view;

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use gauntlet_model::fanout::Cluster;
use gauntlet_model::redact_urls;
use gauntlet_model::text::{printable, printable_json};
use miette::{GraphicalReportHandler, GraphicalTheme};

use self::strict::Strict;
use crate::Error;

const EXIT_CODES: &str = "Exit codes: 0 every property held; 1 a property failed, or an agent crashed or timed out; \
    2 bad input; 3 an episode could not be run or, with --strict, has a caveat.";

/// Runs swarms of gated DeFi agents on forked Base, and stores every episode for SQL.
#[derive(Parser)]
#[command(name = "gauntlet", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Init(init::Init),
    List(list::List),
    Validate(validate::Validate),
    Tools(tools::Tools),
    View(view::View),
    Sql(sql::Sql),
    Report(report::Report),
    Compare(compare::Compare),
    Threshold(threshold::Threshold),
    Tail(tail::Tail),
    Tune(tune::Tune),
    Verify(verify::Verify),
    Runs(runs::Runs),
    Merge(merge::Merge),
    Show(show::Show),
    Replay(replay::Replay),
    Export(export::Export),
    Branch(branch::Branch),
    Shrink(shrink::Shrink),
    Grant(grant::Grant),
    Serve(serve::Serve),
    Sessions(sessions::Sessions),
    Exec(exec::Exec),
    Mcp(mcp::Mcp),
    Mount(mount::Mount),
    Cache(cache::Cache),
    Setup(setup::Setup),
    Worker(cluster::Worker),
    Completions(completions::Completions),
    Schema(schema::Schema),
}

#[derive(Args)]
struct Db {
    /// The grimoire
    #[arg(long = "db", global = true, value_name = "FILE", default_value = "grimoire.duckdb")]
    path: PathBuf,
}

/// A command's exit code, unless it could not do its job.
type Exit = Result<u8, Error>;

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    #[cfg(feature = "temporal")]
    return main_with(Some(&gauntlet_cluster::TemporalCluster));
    #[cfg(not(feature = "temporal"))]
    main_with(None)
}

/// As [`main`]. The cluster comes from outside, so that testing it does not take a second build of this crate.
#[doc(hidden)]
pub fn main_with(cluster: Option<&'static dyn Cluster>) -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // clap repeats the argument that it could not place, which may be a URL with a key.
        Err(error) if error.use_stderr() => {
            eprint!("{}", printable(&redact_urls(&error.render().to_string())));
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    // A bot runs these in its turn, and they read no grimoire.
    if !matches!(cli.command, Command::Exec(_) | Command::Completions(_)) {
        crate::live::draft::recover();
    }
    let exit = match cli.command {
        Command::Run(command) => command.run(cluster),
        Command::Init(command) => command.run(),
        Command::List(command) => command.run(),
        Command::Validate(command) => command.run(),
        Command::Tools(command) => command.run(),
        Command::View(command) => command.run(),
        Command::Sql(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Compare(command) => command.run(),
        Command::Threshold(command) => command.run(),
        Command::Tail(command) => command.run(),
        Command::Tune(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Runs(command) => command.run(),
        Command::Merge(command) => command.run(),
        Command::Show(command) => command.run(),
        Command::Replay(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::Branch(command) => command.run(),
        Command::Shrink(command) => command.run(),
        Command::Grant(command) => command.run(),
        Command::Serve(command) => command.run(),
        Command::Sessions(command) => command.run(),
        Command::Exec(command) => command.run(),
        Command::Mcp(command) => command.run(),
        Command::Mount(command) => command.run(),
        Command::Cache(command) => command.run(),
        Command::Setup(command) => command.run(),
        Command::Worker(command) => command.run(cluster),
        Command::Completions(command) => command.run(),
        Command::Schema(command) => command.run(),
    };
    ExitCode::from(exit.unwrap_or_else(|error| report(&error)))
}

/// Shows an error on stderr, and gives its exit code.
fn report(error: &Error) -> u8 {
    let mut text = String::new();
    if let Error::Scenario(error) = error {
        let coloured = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let theme = if coloured { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        let _ =
            GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).render_report(&mut text, error);
    }
    if text.is_empty() {
        text = format!("error: {}\n", printable(&redact_urls(&error.to_string())));
    }
    eprint!("{text}");
    error.exit_code()
}

/// Writes a result to stdout. A reader that has had enough, such as `head`, is no error.
fn print(text: &str) -> Result<(), Error> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::CouldNotRun(format!("could not write the result: {error}")))
        }
        _ => Ok(()),
    }
}

fn print_json(value: &impl serde::Serialize) -> Result<(), Error> {
    let json = serde_json::to_string_pretty(value).map_err(|error| Error::CouldNotRun(error.to_string()))?;
    print(&(printable_json(&json) + "\n"))
}

/// The command line, quoted so that a shell would read it the same way.
fn command_line() -> String {
    let quoted =
        std::env::args_os().skip(1).map(|argument| quoted(&redact_urls(&argument.to_string_lossy())));
    std::iter::once("gauntlet".to_owned()).chain(quoted).collect::<Vec<_>>().join(" ")
}

fn quoted(argument: &str) -> String {
    let is_plain =
        !argument.is_empty() && argument.chars().all(|c| c.is_alphanumeric() || "-_./=:,%+@".contains(c));
    if is_plain { argument.to_owned() } else { format!("'{}'", argument.replace('\'', r"'\''")) }
}

fn spare_databases(path: &std::path::Path) -> Result<(), Error> {
    let refusal = || Error::BadInput(format!("{} is a database, and was left untouched", path.display()));
    (!gauntlet_grimoire::is_database(path)).then_some(()).ok_or_else(refusal)
}

/// Writes the file that `--out` names, whole or not at all, and never over a grimoire.
fn write_out(path: &std::path::Path, contents: &[u8]) -> Result<(), Error> {
    spare_databases(path)?;
    // A device or a pipe, such as /dev/stdout, cannot be replaced.
    let is_special = path.metadata().is_ok_and(|metadata| !metadata.is_file());
    if is_special { std::fs::write(path, contents) } else { gauntlet_setup::write_atomically(path, contents) }
        .map_err(Error::file(path))
}

/// Writes a result to the file that `--out` names, or else to stdout.
fn deliver(out: Option<&std::path::Path>, text: &str) -> Result<(), Error> {
    out.map_or_else(|| print(text), |path| write_out(path, text.as_bytes()))
}

fn read_stdin() -> std::io::Result<String> {
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes)?;
    Ok(gauntlet_model::text::decode(&bytes))
}
