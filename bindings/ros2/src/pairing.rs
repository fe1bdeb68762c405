//! Pairs the two cameras' images by their stamps.

use std::collections::VecDeque;

use vergence::ros::Image;

pub struct Pairer {
    waiting: [VecDeque<Image>; 2],
    queue_size: usize,
    tolerance_ns: u64,
    /// For each side, its latest stamp, and how far that was from the one before.
    latest_ns: [Option<u64>; 2],
    periods_ns: [Option<u64>; 2],
    /// Images that were given up on.
    pub unpaired: u64,
}

impl Pairer {
    pub fn new(queue_size: usize, tolerance_ns: u64) -> Self {
        Self {
            waiting: Default::default(),
            queue_size,
            tolerance_ns,
            latest_ns: [None; 2],
            periods_ns: [None; 2],
            unpaired: 0,
        }
    }

    /// The tolerance, held to half a frame period. With more, one lost image would pair each later one with
    /// its partner's neighbor. Until the period is known, only equal stamps are sure to belong together.
    fn allowed_ns(&self) -> u64 {
        self.periods_ns.iter().flatten().min().map_or(0, |period_ns| self.tolerance_ns.min(period_ns / 2))
    }

    /// Takes an image of side 0 (left) or 1, and gives the pair that it completes. Only the order of
    /// arrival says what is old, so a bag that loops does no harm.
    pub fn push(&mut self, side: usize, image: Image) -> Option<[Image; 2]> {
        let stamp_ns = image.header.stamp.ns();
        if let Some(before_ns) = self.latest_ns[side].replace(stamp_ns).filter(|&before| before != stamp_ns) {
            self.periods_ns[side] = Some(before_ns.abs_diff(stamp_ns));
        }
        let allowed_ns = self.allowed_ns();
        let gaps = self.waiting[1 - side].iter().map(|other| other.header.stamp.ns().abs_diff(stamp_ns));
        let Some((_, at)) = gaps.zip(0..).filter(|&(gap, _)| gap <= allowed_ns).min() else {
            if self.waiting[side].len() == self.queue_size {
                self.waiting[side].pop_front();
                self.unpaired += 1;
            }
            self.waiting[side].push_back(image);
            return None;
        };
        self.unpaired += (at + self.waiting[side].len()) as u64;
        self.waiting[side].clear();
        let partner = self.waiting[1 - side].drain(..=at).next_back()?;
        Some(if side == 0 { [image, partner] } else { [partner, image] })
    }
}

#[cfg(test)]
mod tests {
    use vergence::ros::Header;

    use super::*;

    /// The stamps of the pairs that these sides and stamps make.
    fn pairs(pairer: &mut Pairer, arrivals: impl IntoIterator<Item = (usize, u64)>) -> Vec<[u64; 2]> {
        let push =
            |(side, ns)| pairer.push(side, Image { header: Header::new(ns, ""), ..Default::default() });
        arrivals.into_iter().filter_map(push).map(|pair| pair.map(|image| image.header.stamp.ns())).collect()
    }

    #[test]
    fn a_lost_image_and_a_jump_back_leave_later_pairs_right() {
        let mut pairer = Pairer::new(2, 3);
        let arrivals =
            [(0, 100), (0, 200), (1, 202), (1, 300), (1, 10), (0, 8), (0, 20), (0, 30), (0, 40), (1, 20)];
        assert_eq!(pairs(&mut pairer, arrivals), [[200, 202], [8, 10]]);
        assert_eq!(pairer.unpaired, 3);
    }

    #[test]
    fn a_tolerance_beyond_the_frame_period_shifts_no_pair() {
        // At 90 Hz with the usual 15 ms. The left camera's first and fourth images are lost.
        let frames = (0..6).flat_map(|frame| [(0, 11 * frame), (1, 11 * frame + 1)]);
        let arrivals = frames.filter(|arrival| ![(0, 0), (0, 33)].contains(arrival));
        assert_eq!(pairs(&mut Pairer::new(5, 15), arrivals), [[11, 12], [22, 23], [44, 45], [55, 56]]);
    }
}
