//! Pairs the two cameras' images by their stamps.

use std::collections::VecDeque;

use vergence::ros::Image;

pub struct Pairer {
    waiting: [VecDeque<Image>; 2],
    queue_size: usize,
    tolerance_ns: u64,
    /// Images that were given up on.
    pub unpaired: u64,
}

impl Pairer {
    pub fn new(queue_size: usize, tolerance_ns: u64) -> Self {
        Self { waiting: Default::default(), queue_size, tolerance_ns, unpaired: 0 }
    }

    /// Takes an image of side 0 (left) or 1, and gives the pair that it completes. Only the order of
    /// arrival says what is old, so a bag that loops does no harm.
    pub fn push(&mut self, side: usize, image: Image) -> Option<[Image; 2]> {
        let stamp_ns = image.header.stamp.ns();
        let gaps = self.waiting[1 - side].iter().map(|other| other.header.stamp.ns().abs_diff(stamp_ns));
        let Some((_, at)) = gaps.zip(0..).filter(|&(gap, _)| gap <= self.tolerance_ns).min() else {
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

    #[test]
    fn a_lost_image_and_a_jump_back_leave_later_pairs_right() {
        let mut pairer = Pairer::new(2, 3);
        let arrivals =
            [(0, 100), (0, 200), (1, 202), (1, 300), (1, 10), (0, 8), (0, 20), (0, 30), (0, 40), (1, 20)];
        let pairs: Vec<_> = arrivals
            .into_iter()
            .filter_map(|(side, ns)| {
                pairer.push(side, Image { header: Header::new(ns, ""), ..Default::default() })
            })
            .map(|pair| pair.map(|image| image.header.stamp.ns()))
            .collect();
        assert_eq!(pairs, [[200, 202], [8, 10]]);
        assert_eq!(pairer.unpaired, 3);
    }
}
