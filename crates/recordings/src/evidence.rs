//! Lets the frames decide what a calibration leaves open.
//!
//! Points are matched once, anywhere in the frames. The right reading of a calibration puts them on equal
//! rows, and in front of the cameras.

use std::cell::LazyCell;

use vergence_calibration::doctor::{Doctor, Trial};
use vergence_calibration::formats::{Calibration, Doubt};
use vergence_core::camera::{Correction, RectifySettings, Rig, unusable};
use vergence_core::image::color;
use vergence_core::source::Source;
use vergence_core::{Image, Result, Size};

use super::files::Remarks;
use crate::pairing::{PairOptions, Pairs, Selection};

/// Cameras often start dark, so a recording is asked at its start and twice more, this many pairs apart.
const PAIRS_APART: u64 = 10;
const MOST_PAIRS: u64 = 3;
const ENOUGH_MATCHES: usize = 100;
/// Rows that are typically this far apart do not line up. Good calibrations stay under a third of it.
const APART_PX: f64 = 1.5;
/// Rows that are this close line up beyond doubt.
const LINED_UP_PX: f64 = 0.5 * APART_PX;
/// A reading beats a likelier one if it leaves this share of the row error, less these pixels of noise.
const CLEARLY_BETTER: (f64, f64) = (0.75, 0.03);
/// Readings whose depths differ by less than this share are as good as one.
const SAME_DEPTH: f64 = 0.01;

/// The points that match in a few pairs. They are looked for only if something asks.
pub struct Evidence<'a> {
    doctor: LazyCell<Doctor, Box<dyn FnOnce() -> Doctor + 'a>>,
    rectify: RectifySettings,
}

/// The first pairs of a recording from `start` on. They do not depend on `pairing`'s selection, so all shards of a run see
/// the same. What cannot be read is left for the run to report.
pub(crate) fn opening_pairs(
    sources: Result<Vec<Box<dyn Source>>>,
    pairing: &PairOptions,
    start: u64,
) -> impl Iterator<Item = (Image, Image)> + use<> {
    let selection = Selection { start, every: PAIRS_APART, count: Some(MOST_PAIRS), ..Selection::default() };
    let options = PairOptions { selection, realtime: false, ..pairing.clone() };
    let mut pairs = sources.and_then(|sources| Pairs::open(sources, options)).ok();
    std::iter::from_fn(move || pairs.as_mut()?.read().ok()?).filter_map(|pair| pair.images.ok())
}

impl<'a> Evidence<'a> {
    /// `pairs` is called when the first question comes.
    pub fn new<P: IntoIterator<Item = (Image, Image)>>(
        size: Size,
        rectify: &RectifySettings,
        pairs: impl FnOnce() -> P + 'a,
    ) -> Self {
        let examine = move || {
            let mut doctor = Doctor::new(size);
            for (left, right) in
                pairs().into_iter().filter(|(left, right)| [left.size(), right.size()] == [size; 2])
            {
                doctor.examine(&color::gray([left.view(), right.view()]), 0);
                if doctor.matches() >= ENOUGH_MATCHES {
                    break;
                }
            }
            doctor
        };
        Self { doctor: LazyCell::new(Box::new(examine)), rectify: rectify.clone() }
    }

    fn trial(&self, rig: Option<&Rig>) -> Option<Trial> {
        self.doctor.try_rig(rig, &self.rectify)
    }

    /// Whether this rig would put the scene behind the cameras.
    pub fn is_behind(&self, rig: &Rig) -> bool {
        self.trial(Some(rig)).is_some_and(|trial| trial.in_front == Some(false))
    }

    /// Whether this rig, beyond doubt, makes a stereo pair of the frames.
    pub(crate) fn confirms(&self, rig: &Rig) -> bool {
        self.trial(Some(rig))
            .is_some_and(|trial| trial.row_error_px < LINED_UP_PX && trial.in_front != Some(false))
    }

    /// How far apart the rows are, if they do not line up. A correction that the user has set answers for that.
    pub(crate) fn rows_apart_px(&self, rig: Option<&Rig>) -> Option<f64> {
        let trial = (self.rectify.correction == Correction::default()).then(|| self.trial(rig))??;
        (trial.row_error_px >= APART_PX).then(|| trial.row_error_px * self.doctor.reduction())
    }

    /// As [`Self::rows_apart_px`], for the frames as they come, unless they are said to be rectified.
    pub(crate) fn raw_rows_apart_px(&self) -> Option<f64> {
        if self.rectify.rectified { None } else { self.rows_apart_px(None) }
    }

    /// Warns if frames that have no calibration need one.
    pub(crate) fn check_rectified(&self, remarks: &mut Remarks) {
        if let Some(apart_px) = self.raw_rows_apart_px() {
            let message = format!(
                "the frames are not rectified: their rows are {apart_px:.1} px apart, so disparities will be missing or \
                 wrong. Pass ‹calibration›, or make one with `vergence calibrate`"
            );
            remarks.warn("not_rectified", message);
        }
    }

    /// The lens model that lines up the rows, and clearly better than the other one does.
    pub(crate) fn choose_lens(&self, mut calibration: Calibration) -> Result<Calibration> {
        let Some(open) = calibration.open_lens.take() else { return Ok(calibration) };
        let [ordinary, fisheye] = [&calibration, &open.fisheye].map(|model| {
            let trials = model.others.iter().chain([model]).filter_map(|each| self.trial(Some(&each.rig)));
            trials.min_by(|a, b| a.row_error_px.total_cmp(&b.row_error_px))
        });
        let wins = |own: &Option<Trial>, other: &Option<Trial>| {
            own.as_ref().is_some_and(|own| {
                own.row_error_px < LINED_UP_PX
                    && other.as_ref().is_none_or(|other| is_clearly_better(own, other))
            })
        };
        match open.refusal {
            _ if wins(&fisheye, &ordinary) => Ok(open.fisheye),
            Some(refusal) if !wins(&ordinary, &fisheye) => {
                Err(unusable(format!("{refusal}, since the first frames do not decide")))
            }
            _ => Ok(calibration),
        }
    }

    /// Chooses the lens and weighs the rest, but a calibration that leaves nothing open is taken at its word.
    pub fn settle(&self, calibration: Calibration, remarks: &mut Remarks) -> Result<Calibration> {
        let calibration = self.choose_lens(calibration)?;
        let is_plain = calibration.others.is_empty() && calibration.doubts.is_empty();
        Ok(if is_plain && !calibration.rig.is_vertical() {
            calibration
        } else {
            self.weigh(calibration, remarks)
        })
    }

    /// The reading that the frames bear out, or else the likeliest, with a warning of what is still open.
    pub fn weigh(&self, mut likeliest: Calibration, remarks: &mut Remarks) -> Calibration {
        let (mut doubts, others) =
            (std::mem::take(&mut likeliest.doubts), std::mem::take(&mut likeliest.others));
        let readings: Vec<_> = [likeliest.clone()].into_iter().chain(others).collect();
        let mut possible = self.possible(readings.iter().cloned());
        if possible.is_empty() && self.is_behind(&likeliest.rig) {
            possible = self.possible(readings.iter().flat_map(turned_around));
            if !doubts.contains(&Doubt::Sides) && !possible.is_empty() {
                let message = "left and right are swapped against the calibration, which would put the scene behind \
                               the cameras; they are taken as the frames show them";
                remarks.warn("swapped", message.into());
            }
            doubts.push(Doubt::Sides);
        }
        let best = possible
            .iter()
            .reduce(|best, next| if is_clearly_better(&next.1, &best.1) { next } else { best });
        if let Some((_, trial)) = best {
            let is_rival = |(_, other): &(Calibration, Trial)| {
                !is_clearly_better(trial, other) && (other.nearness / trial.nearness - 1.0).abs() > SAME_DEPTH
            };
            let has_rival = possible.iter().any(is_rival);
            doubts.retain(|&doubt| has_rival || doubt == Doubt::Sides && trial.in_front.is_none());
        }
        if let Some(&doubt) = doubts.first() {
            remarks.warn("calibration_in_doubt", in_words(doubt));
        }
        best.map_or(likeliest, |(best, _)| best.clone())
    }

    fn possible(&self, readings: impl Iterator<Item = Calibration>) -> Vec<(Calibration, Trial)> {
        let tried =
            readings.filter_map(|reading| self.trial(Some(&reading.rig)).map(|trial| (reading, trial)));
        tried.filter(|(_, trial)| trial.in_front != Some(false)).collect()
    }
}

fn is_clearly_better(trial: &Trial, other: &Trial) -> bool {
    trial.row_error_px < CLEARLY_BETTER.0 * other.row_error_px - CLEARLY_BETTER.1
}

/// The mistakes that put a scene behind its cameras, each undone.
fn turned_around(reading: &Calibration) -> [Calibration; 3] {
    let rig = &reading.rig;
    let inverted = Rig { right_from_left: rig.right_from_left.inverse(), stored: None, ..rig.clone() };
    [
        (rig.negated(), "its baseline (Tx) has the wrong sign"),
        (rig.reversed(), "it describes the right camera first"),
        (inverted, "its motion is from the right camera to the left"),
    ]
    .map(|(rig, mistake)| {
        let mut turned = reading.clone();
        turned.rig = rig;
        turned.notices.push(format!(
            "the frames contradict the calibration, and fit it if {mistake}, so it is read that way"
        ));
        turned
    })
}

fn in_words(doubt: Doubt) -> String {
    let (cause, remedy) = match doubt {
        Doubt::Sides => (
            "whether left and right are swapped, or the baseline (Tx) has the wrong sign",
            "write the calibration with `vergence rig FILE --out rig.toml`, give translation_m a negative x if the right \
             camera is on the right, and pass that to ‹calibration›",
        ),
        Doubt::Rotation => (
            "whether the right camera's R is a rectification or, as in ZED's raw topics, the camera's own turn",
            "use the rectified images, or pass the camera's own file (SN*.conf) to ‹calibration›",
        ),
        Doubt::Source => (
            "which of a camera's camera_info messages describes them",
            "save the right ones with `ros2 topic echo --once`, and pass them to ‹calibration›",
        ),
    };
    format!("the first frames do not settle {cause}. If depths are wrong, {remedy}")
}
