//! The files and folders of a mount.

use std::path::PathBuf;

use gauntlet_node::{Client, Offered};
use serde_json::{Value, json};

use super::Mounted;
use crate::Error;

pub(super) enum Content {
    /// The indexes of what is in it.
    Folder(Vec<usize>),
    Text(String),
    /// Read afresh each time.
    Portfolio(Client),
    Callable {
        client: Client,
        tool: Offered,
        script: String,
    },
}

pub(super) struct Node {
    pub name: String,
    pub content: Content,
}

/// The root comes first.
pub(super) struct Tree(pub Vec<Node>);

impl Tree {
    pub fn new(mounted: &Mounted) -> Result<Self, Error> {
        let mut tree = Self(vec![Node { name: String::new(), content: Content::Folder(Vec::new()) }]);
        let ([by_name, by_address], shebang) =
            (["agents", "accounts"].map(|name| tree.add(0, name, Content::Folder(Vec::new()))), shebang()?);
        for agent in &mounted.agents {
            let client = Client::to(&agent.rpc_url)?;
            let tools: Vec<Offered> = client.get("gauntlet_tools", Value::Null)?;
            let kind = |tool: &Offered| if tool.writes { "handler" } else { "tool" };
            let index: Value = tools
                .iter()
                .map(|tool| (&tool.declared.name, json!({ format!("/{}", kind(tool)): tool.declared.name })))
                .collect();
            let name = if agent.name.bytes().all(|byte| byte == b'.') {
                agent.name.replace('.', "%2E")
            } else {
                agent.name.replace('%', "%25").replace('/', "%2F")
            };
            for (parent, name) in [(by_name, name), (by_address, agent.address.to_lowercase())] {
                let folder = tree.add(parent, &name, Content::Folder(Vec::new()));
                tree.add(
                    folder,
                    "meta.json",
                    Content::Text(format!("{:#}\n", json!({ "name": agent.name, "address": agent.address }))),
                );
                tree.add(folder, "portfolio.json", Content::Portfolio(client.clone()));
                tree.add(folder, "tools.json", Content::Text(format!("{index:#}\n")));
                for tool in &tools {
                    let script = format!(
                        "{shebang}\n# {}\n# {}\n",
                        tool.declared.description.replace('\n', " "),
                        tool.declared.schema
                    );
                    tree.add(
                        folder,
                        &format!("{}.{}", tool.declared.name, kind(tool)),
                        Content::Callable { client: client.clone(), tool: tool.clone(), script },
                    );
                }
            }
        }
        Ok(tree)
    }

    fn add(&mut self, parent: usize, name: &str, content: Content) -> usize {
        let index = self.0.len();
        self.0.push(Node { name: name.to_owned(), content });
        if let Content::Folder(children) = &mut self.0[parent].content {
            children.push(index);
        }
        index
    }

    pub fn children(&self, folder: usize) -> &[usize] {
        if let Some(Node { content: Content::Folder(children), .. }) = self.0.get(folder) {
            children
        } else {
            &[]
        }
    }

    /// An address is found in any letter case.
    pub fn find(&self, folder: usize, name: &str) -> Option<usize> {
        let name = if name.starts_with("0x") { name.to_lowercase() } else { name.to_owned() };
        self.children(folder).iter().copied().find(|child| self.0[*child].name == name)
    }
}

impl Content {
    pub fn read(&self) -> Result<Vec<u8>, Error> {
        Ok(match self {
            Self::Folder(_) => Vec::new(),
            Self::Text(text) | Self::Callable { script: text, .. } => text.clone().into_bytes(),
            Self::Portfolio(client) => {
                format!("{:#}\n", client.get::<Value>("gauntlet_portfolio", Value::Null)?).into_bytes()
            }
        })
    }
}

/// Names a link to this binary, which stays at one place when the binary moves.
fn shebang() -> Result<String, Error> {
    let folder = gauntlet_setup::cache_dir()?.join("bin");
    let link = || -> std::io::Result<PathBuf> {
        std::fs::create_dir_all(&folder)?;
        let shim = folder.canonicalize()?.join("gauntlet");
        let binary = std::env::current_exe()?;
        tempfile::Builder::new()
            .make_in(&folder, |new| std::os::unix::fs::symlink(&binary, new))?
            .persist(&shim)?;
        Ok(shim)
    };
    let shim = link().map_err(Error::file(&folder))?.display().to_string();
    // The kernel would end the path at its first space.
    Ok(if shim.contains(' ') {
        format!("#!/usr/bin/env -S \"{shim}\" exec")
    } else {
        format!("#!{shim} exec")
    })
}
