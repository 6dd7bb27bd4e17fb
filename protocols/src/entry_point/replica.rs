//! Each EntryPoint with its `SimpleAccount` factory, and `Simple7702Account`, from eth-infinitism's packages.

use gauntlet_gate::smart::{EntryPoint, SIMPLE_7702_ACCOUNT};
use gauntlet_setup::Package;

use crate::replica::packages::{Artifacts, Form};
use crate::replica::{Builder, ReplicaError, ReplicaPart};

const fn release(version: &'static str, sha512: &'static str) -> Artifacts {
    Artifacts {
        package: Package { name: "@account-abstraction/contracts", version, sha512, keep: &["artifacts/"] },
        folder: "artifacts",
        form: Form::Flat,
    }
}

/// In the order of [`EntryPoint::ALL`].
const RELEASES: [&Artifacts; 3] = [
    &release(
        "0.6.0",
        "8ooRJuR7XzohMDM4MV34I12Ci2bmxfE9+cixakRL7lA4BAwJKQ3ahvd8FbJa9kiwkUPCUNtj+/zxDQWYYalLMQ==",
    ),
    &release(
        "0.7.0",
        "Bt/66ilu3u8I9+vFZ9fTd+cWs55fdb9J5YKfrhsrFafH1drkzwuCSL/xEot1GGyXXNJLQuXbMRztQPyelNbY1A==",
    ),
    &release(
        "0.8.0",
        "8krPx/gpnoT+5xAroagVCbeA7FbUigMZWXFKKPm+oghyr29Dksssdx5sI7xGv9212i4JPaDDUGFk58dpuwVgHA==",
    ),
];

pub(super) const PART: ReplicaPart = ReplicaPart {
    title: "the EntryPoints",
    versions: &[1, 2],
    is_optional: true,
    packages: &RELEASES,
    source: None,
    deploy,
    add_liquidity: |_| Ok(()),
};

fn deploy(builder: &mut Builder) -> Result<(), ReplicaError> {
    for (entry_point, release) in EntryPoint::ALL.into_iter().zip(RELEASES) {
        builder.deploy(entry_point.address, release, "EntryPoint", ())?;
        builder.deploy(entry_point.factory, release, "SimpleAccountFactory", (entry_point.address,))?;
    }
    builder.deploy(SIMPLE_7702_ACCOUNT, RELEASES[2], "Simple7702Account", ())
}
