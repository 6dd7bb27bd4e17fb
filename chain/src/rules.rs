//! Base's calendar: which rules hold when, and how fast blocks come.

use alloy_primitives::{Address, B256, address};
use op_revm::OpSpecId;
use serde::{Deserialize, Serialize};

pub const BASE: u64 = 8453;
pub const BASE_SEPOLIA: u64 = 84532;
const OP_SEPOLIA: u64 = 11_155_420;

/// The time of Base's block 0.
pub(crate) const GENESIS_TIME: u64 = 1_686_789_347;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Hardfork {
    Regolith,
    Canyon,
    Ecotone,
    Fjord,
    Granite,
    Holocene,
    Isthmus,
    Jovian,
    Azul,
    Beryl,
    Cobalt,
    Denim,
}

const NOT_KNOWN: u64 = u64::MAX;

/// Each upgrade, with its first second on Base and on Base Sepolia.
const CALENDAR: [(Hardfork, u64, u64); 11] = [
    (Hardfork::Canyon, 1_704_992_401, 1_699_981_200),
    (Hardfork::Ecotone, 1_710_374_401, 1_708_534_800),
    (Hardfork::Fjord, 1_720_627_201, 1_716_998_400),
    (Hardfork::Granite, 1_726_070_401, 1_723_478_400),
    (Hardfork::Holocene, 1_736_445_601, 1_732_633_200),
    (Hardfork::Isthmus, 1_746_806_401, 1_744_905_600),
    (Hardfork::Jovian, 1_764_691_201, 1_763_568_001),
    (Hardfork::Azul, 1_779_991_200, 1_776_708_000),
    (Hardfork::Beryl, 1_782_410_400, 1_781_805_600),
    (Hardfork::Cobalt, 1_790_791_200, NOT_KNOWN),
    (Hardfork::Denim, 1_793_901_600, NOT_KNOWN),
];

impl Hardfork {
    /// The rules at a time. A chain that is not one of the Sepolia testnets is given Base's calendar.
    pub fn at(chain_id: u64, time: u64) -> Self {
        let testnet = matches!(chain_id, BASE_SEPOLIA | OP_SEPOLIA);
        let active =
            CALENDAR.iter().rfind(|(_, base, sepolia)| time >= if testnet { *sepolia } else { *base });
        active.map_or(Self::Regolith, |(fork, ..)| *fork)
    }

    /// Base has run its own stack since Azul, to which op-revm's Karst is the nearest.
    pub fn spec(self) -> OpSpecId {
        match self {
            Self::Regolith => OpSpecId::REGOLITH,
            Self::Canyon => OpSpecId::CANYON,
            Self::Ecotone => OpSpecId::ECOTONE,
            Self::Fjord => OpSpecId::FJORD,
            Self::Granite => OpSpecId::GRANITE,
            Self::Holocene => OpSpecId::HOLOCENE,
            Self::Isthmus => OpSpecId::ISTHMUS,
            Self::Jovian => OpSpecId::JOVIAN,
            Self::Azul | Self::Beryl | Self::Cobalt | Self::Denim => OpSpecId::KARST,
        }
    }

    /// How many blocks Base makes in so many seconds.
    pub fn blocks_in(self, seconds: u64) -> u64 {
        if self >= Self::Denim { seconds * 5 } else { seconds / 2 }
    }

    /// Fails for an address that Base serves with native code, which would otherwise look empty.
    pub(crate) fn refuse_native(self, address: Address) -> Result<(), crate::ChainError> {
        const TOKEN_PREFIX: [u8; 10] = [0xb2, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        const FACTORY: Address = address!("0xB20f000000000000000000000000000000000000");
        const ACTIVATION: Address = address!("0x8453000000000000000000000000000000000001");
        const POLICY: Address = address!("0x8453000000000000000000000000000000000002");
        let name = match address {
            _ if self < Self::Beryl => return Ok(()),
            FACTORY => "the B20 factory",
            ACTIVATION => "the B20 activation registry",
            POLICY => "the B20 policy registry",
            _ if address.starts_with(&TOKEN_PREFIX) => "a B20 token",
            _ => return Ok(()),
        };
        Err(crate::ChainError::NativePrecompile { address, name })
    }
}

/// What a contract can learn about the block that it runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub number: u64,
    pub time: u64,
    pub base_fee: u64,
    pub gas_limit: u64,
    pub coinbase: Address,
    pub prevrandao: B256,
}

impl Block {
    /// The block so many seconds later. Numbers follow Base's cadence; nothing is mined.
    #[must_use]
    pub fn after(self, seconds: u64, hardfork: Hardfork) -> Self {
        Self { number: self.number + hardfork.blocks_in(seconds), time: self.time + seconds, ..self }
    }
}
