use super::*;

/// Asserts that each lane of a vector equals an expression of that lane's number.
macro_rules! lanes {
    ($lane:ty, $vector:expr, |$index:ident| $expected:expr) => {{
        let (mut found, count) = ([0; WIDEST], Vector::<S, $lane>::LANES);
        $vector.store(&mut found);
        let expected: Vec<$lane> = (0..count).map(|$index| $expected).collect();
        assert_eq!(found[..count], expected, "{} on {:?}", stringify!($vector), S::LEVEL);
    }};
}

fn check_bytes<S: Simd>(simd: S, [x, y]: [&[u8]; 2]) {
    let (a, b) = (Vector::load(simd, x), Vector::load(simd, y));
    lanes!(u8, a + b - Vector::<S, u8>::splat(simd, 200), |i| x[i].wrapping_add(y[i]).wrapping_sub(200));
    lanes!(u8, (a & b) ^ (a >> 2), |i| (x[i] & y[i]) ^ (x[i] >> 2));
    lanes!(u8, a.max(b) - a.min(b), |i| x[i].abs_diff(y[i]));
    lanes!(u8, a.saturating_sub(b), |i| x[i].saturating_sub(y[i]));
    lanes!(u8, a.mean_rounded_up(b), |i| (u16::from(x[i]) + u16::from(y[i])).div_ceil(2) as u8);
    lanes!(u8, a.magnitude(), |i| (x[i] as i8).unsigned_abs());
    lanes!(u8, a.count_ones(), |i| x[i].count_ones() as u8);
    lanes!(u16, a.widen()[0], |i| x[i].into());
    lanes!(u16, a.widen()[1], |i| x[S::BYTES / 2 + i].into());
}

fn check_words<S: Simd>(simd: S, [x, y]: [&[u16]; 2]) {
    let (a, b) = (Vector::load(simd, x), Vector::load(simd, y));
    lanes!(u16, a * b + Vector::<S, u16>::splat(simd, 40_000), |i| x[i]
        .wrapping_mul(y[i])
        .wrapping_add(40_000));
    lanes!(u16, (a << 6) | (b >> 10), |i| x[i] << 6 | y[i] >> 10);
    lanes!(u16, a.max(b) - a.min(b), |i| x[i].abs_diff(y[i]));
    lanes!(u16, a.magnitude(), |i| (x[i] as i16).unsigned_abs());
    lanes!(u16, a.less_signed(b).select(a, b), |i| (x[i] as i16).min(y[i] as i16) as u16);
    lanes!(u16, (a >> 12).within(b >> 12, 3) >> 15, |i| ((x[i] >> 12).abs_diff(y[i] >> 12) <= 3).into());
    let x = &x[..Vector::<S, u16>::LANES];
    assert_eq!(Some(&a.least()), x.iter().min());
    assert_eq!(Some((a >> 13).position(x[5] >> 13)), x.iter().position(|lane| lane >> 13 == x[5] >> 13));
}

fn check_longs<S: Simd>(simd: S, [x, y]: [&[u32]; 2]) {
    let (a, b) = (Vector::load(simd, x), Vector::load(simd, y));
    lanes!(u32, a.max(b) - a.min(b) + Vector::<S, u32>::splat(simd, 7), |i| x[i]
        .abs_diff(y[i])
        .wrapping_add(7));
    let product =
        |i: usize, shift: u32| i64::from((x[i] >> shift) as i16) * i64::from((y[i] >> shift) as i16);
    lanes!(u32, a.dot_halves(b), |i| (product(i, 0) + product(i, 16)) as u32);
    let small = (a.cast::<u8>() >> 1).cast();
    let of_bytes =
        |i: usize, shift: u32| i32::from((x[i] >> shift) as u8 / 2) * i32::from((y[i] >> shift) as i8);
    lanes!(u32, b.add_products(small, b), |i| y[i]
        .wrapping_add_signed((0..4).map(|byte| of_bytes(i, 8 * byte)).sum()));
    let both = [x, y].map(|lanes| &lanes[..Vector::<S, u32>::LANES]).concat();
    for hand in 0..2 {
        lanes!(u32, a.deal_pairs(b)[hand], |i| both[i / 2 * 4 + 2 * hand + i % 2]);
    }
}

fn check_signed<S: Simd>(simd: S, [x, y]: [&[i32]; 2]) {
    let (a, b) = (Vector::load(simd, x), Vector::load(simd, y));
    lanes!(i32, a * b + (a & 77) - 3, |i| x[i].wrapping_mul(y[i]).wrapping_add(x[i] & 77).wrapping_sub(3));
    lanes!(i32, a.abs_diff(b), |i| x[i].abs_diff(y[i]) as i32);
    lanes!(i32, a.is_negative().select(b, a.clamp(9, 1 << 30)), |i| if x[i] < 0 {
        y[i]
    } else {
        x[i].clamp(9, 1 << 30)
    });
    lanes!(i32, (a >> 8) / ((b & 255) + 1), |i| (x[i] >> 8) / ((y[i] & 255) + 1));
    let bytes: &[u8] = bytemuck::cast_slice(y);
    lanes!(i32, (a >> 24).gather(bytes), |i| bytemuck::pod_read_unaligned(
        &bytes[((x[i] >> 24) as usize).min(bytes.len() - 4)..][..4]
    ));
}

#[test]
fn every_instruction_set_computes_as_scalars_do() {
    let mut random = fastrand::Rng::with_seed(1);
    for chosen in Chosen::supported() {
        for _ in 0..100 {
            let pair: [[u32; 16]; 2] = std::array::from_fn(|_| std::array::from_fn(|_| random.u32(..)));
            vectorized!(chosen, |simd| {
                check_bytes(simd, pair.each_ref().map(|values| bytemuck::cast_slice(values)));
                check_words(simd, pair.each_ref().map(|values| bytemuck::cast_slice(values)));
                check_longs(simd, [&pair[0], &pair[1]]);
                check_signed(simd, pair.each_ref().map(|values| bytemuck::cast_slice(values)));
            });
        }
    }
}

#[test]
fn a_border_repeats_wherever_the_row_lies() {
    let mut sheet = Sheet::<u32>::new(16, 1);
    for first in [-40, -15, -2, 0, 1, 3, 50] {
        sheet.repeat_border(0, &[0, 1, 2], first);
        assert!((first..).zip(sheet.row(0)).all(|(column, value)| column.clamp(0, 2) == *value as isize));
    }
}
