//! Reading ROS 1 and ROS 2 bags, and writing MCAP files.

mod calibration;
mod changes;
mod export;
mod frames;
mod infos;
mod open;
mod poses;
mod recorder;
mod sink;
mod storage;
#[cfg(test)]
mod tests;
mod topics;
mod transforms;
mod wire;

pub use export::calibration_of_bag;
pub use open::{Bag, Topics};
pub use recorder::{Change, Provenance, Recorder};
pub use sink::{Packet, Sink};
pub use storage::files_of_bag;
pub(crate) use storage::is_bag;
pub use transforms::pose_of;
pub use wire::{from_cdr, to_cdr};

/// Treats `bytes` as a bag file, and reads all that a run would.
#[cfg(any(fuzzing, test))]
pub fn fuzz(bytes: &[u8]) {
    let Ok(file) = tempfile::NamedTempFile::new() else { return };
    if std::fs::write(&file, bytes).is_err() {
        return;
    }
    let Ok(bag) = Bag::open(file.path(), &Topics::default()) else { return };
    let no_frames = crate::evidence::Evidence::new(bag.size, &Default::default(), Vec::new);
    drop(bag.calibration(&Default::default(), &no_frames, &mut Default::default()));
    for mut source in bag.sources() {
        while let Ok(Some(frame)) = source.read() {
            drop(frame.decode());
        }
    }
}
