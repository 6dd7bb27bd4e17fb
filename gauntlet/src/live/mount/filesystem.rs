//! The tree of a mount, served through FUSE.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use fuser::{
    BsdFileFlags, Errno, FileAttr, FileHandle, FileType, Filesystem, FopenFlags, Generation, INodeNo,
    LockOwner, MountOption, OpenAccMode, OpenFlags, ReplyAttr, ReplyData, ReplyDirectory, ReplyEmpty,
    ReplyEntry, ReplyOpen, ReplyWrite, Request, TimeOrNow, WriteFlags,
};
use gauntlet_agents::llm::calls::exact_json;
use gauntlet_model::text::{decode, printable};
use gauntlet_node::MAX_BODY_BYTES;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Mounted;
use super::tree::{Content, Tree};
use crate::Error;
use crate::live::{on_interrupt, registry};

/// Until Ctrl-C, until it is unmounted, or until the session ends.
pub(crate) fn mount(mounted: &Mounted) -> Result<(), Error> {
    let tree = Tree::new(mounted)?;
    let place = &mounted.mountpoint;
    let beneath = place.metadata().map_err(Error::file(place))?;
    let files = Files {
        tree,
        owner: [beneath.uid(), beneath.gid()],
        since: SystemTime::now(),
        open: Mutex::default(),
    };
    let (sender, ended) = mpsc::channel();
    let interrupted = sender.clone();
    on_interrupt(move || _ = interrupted.send(()))?;
    let _listed = registry::claim(mounted.clone())?;
    let mut config = fuser::Config::default();
    config.mount_options.extend([
        MountOption::FSName("gauntlet".to_owned()),
        MountOption::Exec,
        MountOption::DefaultPermissions,
    ]);
    let failed = |error| {
        Error::CouldNotRun(format!(
            "could not mount {}: {error}; this needs /dev/fuse, and fuse3 unless run as root",
            place.display()
        ))
    };
    let mut session = fuser::Session::new(files, place, &config).map_err(failed)?;
    let mut unmounter = session.unmount_callable();
    std::thread::spawn(move || (session.run(), sender.send(())));
    eprintln!("Mounted at {}. Ctrl-C unmounts it.", place.display());
    let is_served = || {
        let sessions = registry::alive::<registry::Served>().unwrap_or_default();
        sessions
            .iter()
            .flat_map(|session| &session.about.agents)
            .any(|served| mounted.agents.iter().any(|agent| agent.rpc_url == served.rpc_url))
    };
    while ended.recv_timeout(Duration::from_millis(300)).is_err() && is_served() {}
    unmounter.unmount().map_err(failed)
}

struct Files {
    tree: Tree,
    owner: [u32; 2],
    since: SystemTime,
    /// By handle: what it reads as, and what has been written to it and not yet run.
    open: Mutex<BTreeMap<u64, [Vec<u8>; 2]>>,
}

/// Inodes count from 1.
fn index_of(inode: INodeNo) -> usize {
    u64::from(inode) as usize - 1
}

impl Files {
    fn attributes(&self, index: usize) -> FileAttr {
        let content = &self.tree.0[index].content;
        let (kind, perm) = match content {
            Content::Folder(_) => (FileType::Directory, 0o555),
            Content::Callable { tool, .. } => {
                (FileType::RegularFile, if tool.writes { 0o755 } else { 0o555 })
            }
            _ => (FileType::RegularFile, 0o444),
        };
        let (size, time, [uid, gid]) =
            (content.read().map_or(0, |bytes| bytes.len() as u64), self.since, self.owner);
        FileAttr {
            ino: INodeNo(index as u64 + 1),
            size,
            blocks: 1,
            atime: time,
            mtime: time,
            ctime: time,
            crtime: time,
            kind,
            perm,
            nlink: 1,
            uid,
            gid,
            rdev: 0,
            flags: 0,
            blksize: 4_096,
        }
    }

    /// Runs a handler once what was written is whole JSON, so that the write itself can fail.
    fn invoke(&self, index: usize, written: &mut Vec<u8>) -> Result<(), Errno> {
        let Content::Callable { client, tool, .. } = &self.tree.0[index].content else {
            return Err(Errno::EACCES);
        };
        let args = match exact_json(&decode(written)) {
            Err(error) if error.is_eof() && written.len() <= MAX_BODY_BYTES => return Ok(()),
            args => args,
        };
        written.clear();
        let told: Value = client
            .get("gauntlet_call", json!([tool.declared.name, args.map_err(|_| Errno::EINVAL)?]))
            .map_err(|_| Errno::EIO)?;
        let errno = match told["status"].as_str() {
            Some("ok") => return Ok(()),
            Some("denied") => Errno::EACCES,
            Some("invalid") => Errno::EINVAL,
            _ => Errno::EIO,
        };
        // A write can fail only with a number.
        eprintln!("{}", printable(&format!("{}: {told}", tool.declared.name)));
        Err(errno)
    }
}

impl Filesystem for Files {
    fn lookup(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        match self.tree.find(index_of(parent), &name.to_string_lossy()) {
            Some(index) => reply.entry(&Duration::ZERO, &self.attributes(index), Generation(0)),
            None => reply.error(Errno::ENOENT),
        }
    }

    fn getattr(&self, _: &Request, inode: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        reply.attr(&Duration::ZERO, &self.attributes(index_of(inode)));
    }

    /// A shell's `>` truncates first, which changes nothing here.
    fn setattr(
        &self,
        request: &Request,
        inode: INodeNo,
        _: Option<u32>,
        _: Option<u32>,
        _: Option<u32>,
        _: Option<u64>,
        _: Option<TimeOrNow>,
        _: Option<TimeOrNow>,
        _: Option<SystemTime>,
        _: Option<FileHandle>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<BsdFileFlags>,
        _: bool,
        reply: ReplyAttr,
    ) {
        self.getattr(request, inode, None, reply);
    }

    fn readdir(&self, _: &Request, inode: INodeNo, _: FileHandle, offset: u64, mut reply: ReplyDirectory) {
        for (next, child) in (1..).zip(self.tree.children(index_of(inode))).skip(offset as usize) {
            let node = &self.tree.0[*child];
            let kind = if matches!(node.content, Content::Folder(_)) {
                FileType::Directory
            } else {
                FileType::RegularFile
            };
            if reply.add(INodeNo(*child as u64 + 1), next, kind, &node.name) {
                break;
            }
        }
        reply.ok();
    }

    fn open(&self, _: &Request, inode: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let content = &self.tree.0[index_of(inode)].content;
        if flags.acc_mode() != OpenAccMode::O_RDONLY
            && !matches!(content, Content::Callable { tool, .. } if tool.writes)
        {
            return reply.error(Errno::EACCES);
        }
        let Ok(bytes) = content.read() else { return reply.error(Errno::EIO) };
        let mut open = self.open.lock();
        let handle = open.last_key_value().map_or(0, |(last, _)| last + 1);
        open.insert(handle, [bytes, Vec::new()]);
        reply.opened(FileHandle(handle), FopenFlags::FOPEN_DIRECT_IO);
    }

    fn read(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let open = self.open.lock();
        let rest =
            open.get(&handle.0).and_then(|[bytes, _]| bytes.get(offset as usize..)).unwrap_or_default();
        reply.data(&rest[..rest.len().min(size as usize)]);
    }

    fn write(
        &self,
        _: &Request,
        inode: INodeNo,
        handle: FileHandle,
        _: u64,
        data: &[u8],
        _: WriteFlags,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        let mut open = self.open.lock();
        let [_, written] = open.entry(handle.0).or_default();
        written.extend(data);
        match self.invoke(index_of(inode), written) {
            Ok(()) => reply.written(data.len() as u32),
            Err(errno) => reply.error(errno),
        }
    }

    /// Fails if the JSON never ended.
    fn flush(&self, _: &Request, _: INodeNo, handle: FileHandle, _: LockOwner, reply: ReplyEmpty) {
        let is_cut_short =
            self.open.lock().get(&handle.0).is_some_and(|[_, written]| !written.trim_ascii().is_empty());
        if is_cut_short { reply.error(Errno::EINVAL) } else { reply.ok() }
    }

    fn release(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.open.lock().remove(&handle.0);
        reply.ok();
    }
}
