//! A user's folder, and the binary run in it.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use gauntlet_testkit::{anvil, cache_dir};
use serde_json::Value;
use tempfile::TempDir;

pub struct Project {
    folder: TempDir,
    /// All of the binary's environment, apart from PATH.
    env: Vec<(String, String)>,
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn new() -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap(), env: Vec::new() };
        project
            .with_env("GAUNTLET_CACHE_DIR", cache_dir().display())
            .with_env("GAUNTLET_ANVIL", anvil().display())
    }

    /// With a cache of its own, in `cache`.
    pub fn uncached() -> Self {
        Self::new().with_env("GAUNTLET_CACHE_DIR", "cache")
    }

    pub fn with_env(mut self, name: &str, value: impl ToString) -> Self {
        self.env.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.write(name, contents);
        self
    }

    /// With a copy of the files in a folder of the repository, and of its folders.
    pub fn with_copy_of(self, folder: &str) -> Self {
        Ran::of(self.program("cp").arg("-R").arg(gauntlet_testkit::root().join(folder).join(".")).arg("."))
            .exits(0);
        self
    }

    /// With other people's npm packages at hand.
    pub fn with_node_modules(self) -> Self {
        self.with_modules(&gauntlet_testkit::clients::node_modules())
    }

    pub fn with_modules(self, node_modules: &std::path::Path) -> Self {
        std::os::unix::fs::symlink(node_modules, self.path("node_modules")).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Any program, in the project's folder and environment.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        // npm's own settings, for a cache that is still empty.
        command.envs(std::env::vars().filter(|(name, _)| {
            name == "HOME" || ["npm_", "proxy"].iter().any(|part| name.to_lowercase().contains(part))
        }));
        command.envs(self.env.clone());
        command
    }

    /// `args` have spaces between them.
    pub fn command(&self, args: &str) -> Command {
        let mut command = self.program(crate::BINARY);
        command.args(args.split_whitespace());
        command
    }

    /// In the background, with its stdout to be read.
    pub fn start(&self, args: &str) -> Running {
        Running(self.command(args).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap())
    }

    pub fn run(&self, args: &str) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// What a command that must succeed prints.
    #[track_caller]
    pub fn ok(&self, args: &str) -> String {
        self.run(args).exits(0).stdout
    }

    /// What a command that must succeed prints with `--json`.
    #[track_caller]
    pub fn json(&self, args: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{args} --json"))).unwrap()
    }

    #[track_caller]
    pub fn sql(&self, query: &str) -> Vec<Value> {
        serde_json::from_str(&Ran::of(self.command("sql --format json").arg(query)).exits(0).stdout).unwrap()
    }

    /// The first column of a query.
    #[track_caller]
    pub fn column(&self, query: &str) -> Vec<Value> {
        self.sql(query).iter().map(|row| row.as_object().unwrap().values().next().unwrap().clone()).collect()
    }

    #[track_caller]
    pub fn value(&self, query: &str) -> Value {
        self.column(query).remove(0)
    }

    /// A column of a table, for the episode that was run last, in the order of its rows.
    #[track_caller]
    pub fn of_last(&self, column: &str, table: &str) -> Vec<Value> {
        let last = "episode_id = (SELECT episode_id FROM episodes ORDER BY run_id DESC LIMIT 1)";
        self.column(&format!("SELECT {column} FROM {table} WHERE {last} ORDER BY rowid"))
    }

    /// Runs a batch that must pass, and gives its digests.
    #[track_caller]
    pub fn digests(&self, args: &str) -> Vec<Value> {
        self.ok(args);
        self.column("SELECT digest FROM episodes WHERE run_id = (SELECT max(run_id) FROM runs) ORDER BY scenario, variant::VARCHAR, seed")
    }

    /// Every file under the folder.
    pub fn files(&self) -> Vec<PathBuf> {
        let (mut files, mut unread) = (Vec::new(), vec![self.path("")]);
        while let Some(path) = unread.pop() {
            match std::fs::read_dir(&path) {
                Ok(_) if path.is_symlink() => {}
                Ok(entries) => unread.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => files.push(path),
            }
        }
        files
    }

    /// Fails if any file under the folder holds `secret`.
    pub fn assert_never_stores(&self, secret: &str) {
        for file in self.files() {
            assert!(
                !String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains(secret),
                "{}",
                file.display()
            );
        }
    }
}

/// A process that ends with its test.
pub struct Running(pub std::process::Child);

impl Running {
    pub fn signal(&self, name: &str) {
        Ran::of(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())])).exits(0);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.all());
        self
    }

    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

/// Polls for something that is bound to happen.
#[track_caller]
pub fn eventually<T>(mut found: impl FnMut() -> Option<T>) -> T {
    let poll = |_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        found()
    };
    (0..6_000).find_map(poll).expect("it never happened")
}
