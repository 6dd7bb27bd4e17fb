//! Time travel over stored episodes. Nothing here changes one.

mod branch;
mod evidence;
mod past;
mod replay;
mod restage;
pub(crate) mod scenario_file;
mod shrink;
pub(crate) mod smooth;
mod trace;
mod unstored;
mod world;

pub use self::past::Past;
pub use self::replay::Mismatch;
pub(crate) use self::replay::Replayed;
pub(crate) use self::restage::stand_in_notice;
pub use self::shrink::{ShrinkOptions, Shrunk};
pub(crate) use self::world::StoredWorld;
