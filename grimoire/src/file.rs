//! Opening a grimoire without ever harming a file that is something else.

use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use duckdb::{AccessMode, Config, Connection};

use crate::{GrimoireError, SCHEMA_VERSION, quote, schema, turns};

/// Another command's quick query is worth waiting out; its whole run is not.
const LOCK_TRIES: u32 = 20;
const LOCK_PAUSE: Duration = Duration::from_millis(100);

/// Never downloads an extension.
pub(crate) fn config() -> duckdb::Result<Config> {
    Config::default().with("autoinstall_known_extensions", "false")
}

/// It counts only for a file that is being made. 1.2 is the first DuckDB with Zstandard. Each checkpoint leaves some
/// forty blocks part empty, so they are a quarter of the usual size.
fn with_new_format(config: Config) -> duckdb::Result<Config> {
    config.with("storage_compatibility_version", "v1.2.0")?.with("default_block_size", "65536")
}

/// An older grimoire stays as it is, so that the release that wrote it can still open it.
pub(crate) fn open_to_read(path: &Path) -> Result<Connection, GrimoireError> {
    let (db, version) = inspect(path)?;
    schema::stand_in(&db, version)?;
    Ok(db)
}

/// Makes the grimoire if there is none, and migrates an older one.
pub(crate) fn open_to_write(path: &Path) -> Result<Connection, GrimoireError> {
    match inspect(path) {
        Err(GrimoireError::Missing(_)) => create(path)?,
        inspected => drop(inspected?),
    }
    let mut db = connect(path, AccessMode::ReadWrite)?;
    let version = schema::version(&db)?;
    if version < SCHEMA_VERSION {
        schema::migrate(&mut db, version)?;
    }
    Ok(db)
}

/// Looks at a file read-only, which cannot change a byte of it.
pub(crate) fn inspect(path: &Path) -> Result<(Connection, usize), GrimoireError> {
    let foreign = |why: &str| GrimoireError::Foreign { path: path.to_owned(), why: why.to_owned() };
    let mut start = Vec::new();
    match std::fs::File::open(path).and_then(|file| file.take(12).read_to_end(&mut start)) {
        // An empty file, as `mktemp` makes, has nothing to lose. A device only looks empty.
        Ok(0) if path.is_file() => return Err(GrimoireError::Missing(path.to_owned())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(GrimoireError::Missing(path.to_owned()));
        }
        Err(source) => return Err(GrimoireError::File { path: path.to_owned(), source }),
        Ok(_) if start.get(8..) != Some(b"DUCK") => return Err(foreign("it is not a DuckDB file")),
        Ok(_) => {}
    }
    let db = connect(path, AccessMode::ReadOnly).map_err(|error| match error {
        GrimoireError::Database(error) => foreign(&format!("DuckDB cannot open it: {error}")),
        other => other,
    })?;
    match schema::version(&db) {
        Ok(version) if version > SCHEMA_VERSION => {
            Err(GrimoireError::Newer { path: path.to_owned(), version })
        }
        Ok(version) if version > 0 => Ok((db, version)),
        _ => Err(foreign("it is some other DuckDB database")),
    }
}

/// Builds the file aside and then moves it into place, so that a kill leaves no half-made grimoire.
fn create(path: &Path) -> Result<(), GrimoireError> {
    let failed = |source| GrimoireError::File { path: path.to_owned(), source };
    let folder = std::path::absolute(path).map_err(failed)?.parent().map(Path::to_owned).unwrap_or_default();
    let scratch =
        std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempdir_in(&folder)).map_err(failed)?;
    let new = scratch.path().join("grimoire.duckdb");
    let mut db = connect(&new, AccessMode::ReadWrite)?;
    schema::migrate(&mut db, 0)?;
    db.execute_batch("CHECKPOINT")?;
    drop(db);
    // A link, unlike a rename, does not replace a grimoire that another process has just made.
    let taken = || path.metadata().is_ok_and(|metadata| metadata.len() > 0);
    match std::fs::hard_link(&new, path) {
        Err(_) if !taken() => std::fs::rename(&new, path).map_err(failed),
        _ => Ok(()),
    }
}

fn connect(path: &Path, mode: AccessMode) -> Result<Connection, GrimoireError> {
    // Absolute, so that DuckDB takes no name for one of its own, such as `:memory:`.
    let absolute =
        std::path::absolute(path).map_err(|source| GrimoireError::File { path: path.to_owned(), source })?;
    let writes = matches!(mode, AccessMode::ReadWrite);
    let (mut tries, mut _turn) = (0, None);
    loop {
        let mode = if writes { AccessMode::ReadWrite } else { AccessMode::ReadOnly };
        // The writer only appends, and the cores are the episodes'.
        let config = if writes { with_new_format(config()?)?.threads(1)? } else { config()? };
        let error = match open(&absolute, config, mode) {
            Ok(db) => return Ok(db),
            Err(error) => error,
        };
        let message = error.to_string();
        if !message.contains("Could not set lock") {
            return Err(error.into());
        }
        if writes && tries == 0 {
            _turn = turns::as_writer(path);
        }
        tries += 1;
        if tries == LOCK_TRIES {
            let process = message.split_once("(PID ").and_then(|(_, rest)| rest.split_once(')'));
            let holder = process.map(|(id, _)| format!(" (process {id})")).unwrap_or_default();
            return Err(GrimoireError::Locked { path: path.to_owned(), holder });
        }
        std::thread::sleep(LOCK_PAUSE);
    }
}

/// DuckDB names a database after its file, and could not tell one named as a schema is from that schema. Such a file
/// is attached under another name.
fn open(path: &Path, config: Config, mode: AccessMode) -> duckdb::Result<Connection> {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = file_name.split('.').find(|part| !part.is_empty()).unwrap_or_default();
    if !["store", "information_schema", "pg_catalog"].contains(&name) {
        return Connection::open_with_flags(path, config.access_mode(mode)?);
    }
    let db = Connection::open_in_memory_with_flags(config)?;
    let read_only = if matches!(mode, AccessMode::ReadOnly) { "(READ_ONLY)" } else { "" };
    db.execute_batch(&format!(
        "ATTACH {} AS grimoire {read_only}; USE grimoire",
        quote(&path.to_string_lossy())
    ))?;
    Ok(db)
}

/// Another connection to the same grimoire.
pub(crate) fn clone_connection(db: &Connection) -> duckdb::Result<Connection> {
    let name: String = db.query_row("SELECT current_database()", [], |row| row.get(0))?;
    let clone = db.try_clone()?;
    clone.execute_batch(&format!("USE \"{}\"", name.replace('"', "\"\""))).map(|()| clone)
}

/// Whether a file is a DuckDB database, be it a grimoire or not.
pub fn is_database(path: &Path) -> bool {
    let mut start = [0; 12];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start[8..] == *b"DUCK"
}
