//! Fetching, checking and unpacking one npm package.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use base64::Engine;
use flate2::read::GzDecoder;
use sha2::{Digest, Sha512};

/// Why something could not be installed.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("{package} is fetched with npm, which could not be started ({source}); install Node.js")]
    NoNpm { package: String, source: io::Error },
    #[error("`npm pack {package}` failed: {output}")]
    Npm { package: String, output: String },
    #[error("{package} is not the pinned package: its SHA-512 is {found}, not {expected}")]
    Hash { package: String, found: String, expected: &'static str },
    #[error("there is no prebuilt {what} for {platform}; {remedy}")]
    Platform { what: &'static str, platform: String, remedy: &'static str },
    #[error("the Solidity compiler could not run: {0}")]
    Compiler(String),
    #[error("there is no home folder; set {variable}")]
    NoHome { variable: &'static str },
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

impl SetupError {
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}

/// One exact npm package. None of its install scripts ever runs.
#[derive(Clone, Copy, Debug)]
pub struct Package {
    pub name: &'static str,
    pub version: &'static str,
    /// Base64, as in the registry's `dist.integrity`.
    pub sha512: &'static str,
    /// Only paths that start with one of these are unpacked.
    pub keep: &'static [&'static str],
}

impl Package {
    /// Where [`Package::install`] puts the package's files.
    pub fn folder(&self, root: &Path) -> PathBuf {
        // `keep` is in the name so that a release that needs more of a package unpacks it afresh.
        let contents = Sha512::digest(self.keep.join("\n"));
        let name = self.name.trim_start_matches('@').replace('/', "-");
        root.join("packages").join(format!("{name}-{}-{:02x}{:02x}", self.version, contents[0], contents[1]))
    }

    /// Fetches and unpacks the package under `root`, unless it is there already.
    pub fn install(&self, root: &Path) -> Result<PathBuf, SetupError> {
        let folder = self.folder(root);
        if folder.is_dir() {
            return Ok(folder);
        }
        let packages = root.join("packages");
        fs::create_dir_all(&packages).map_err(SetupError::at(&packages))?;
        let scratch = tempfile::tempdir_in(&packages).map_err(SetupError::at(&packages))?;
        let tarball = self.download(scratch.path())?;
        let unpacked = self.unpack(&tarball, scratch.path())?;
        match fs::rename(unpacked, &folder) {
            // Another process may have finished first.
            Err(error) if !folder.is_dir() => Err(SetupError::at(&folder)(error)),
            _ => Ok(folder),
        }
    }

    /// Checks a tarball against the pin, unpacks it under `into` and returns the package's folder.
    pub fn unpack(&self, tarball: &[u8], into: &Path) -> Result<PathBuf, SetupError> {
        let found = base64::engine::general_purpose::STANDARD.encode(Sha512::digest(tarball));
        if found != self.sha512 {
            return Err(SetupError::Hash { package: self.id(), found, expected: self.sha512 });
        }
        let failed = SetupError::at(into);
        for entry in tar::Archive::new(GzDecoder::new(tarball)).entries().map_err(&failed)? {
            let mut entry = entry.map_err(&failed)?;
            let path = entry.path().map_err(&failed)?.to_string_lossy().into_owned();
            let inner = path.strip_prefix("package/").unwrap_or_default();
            if self.keep.iter().any(|prefix| inner.starts_with(prefix)) {
                entry.unpack_in(into).map_err(&failed)?;
            }
        }
        Ok(into.join("package"))
    }

    fn download(&self, scratch: &Path) -> Result<Vec<u8>, SetupError> {
        let package = self.id();
        let output = Command::new("npm")
            .args(["pack", "--ignore-scripts", "--prefer-offline", "--loglevel=error", &package])
            .current_dir(scratch)
            .stdin(Stdio::null())
            .output()
            .map_err(|source| SetupError::NoNpm { package: package.clone(), source })?;
        if !output.status.success() {
            let output = String::from_utf8_lossy(&output.stderr).trim().to_owned();
            return Err(SetupError::Npm { package, output });
        }
        let printed = String::from_utf8_lossy(&output.stdout);
        let tarball = scratch.join(printed.lines().last().unwrap_or_default().trim());
        fs::read(&tarball).map_err(SetupError::at(&tarball))
    }

    fn id(&self) -> String {
        format!("{}@{}", self.name, self.version)
    }
}
