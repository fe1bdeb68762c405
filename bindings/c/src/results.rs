use std::ffi::{CString, c_char, c_void};
use std::sync::OnceLock;

use vergence::Results;
use vergence::foreign::{self, named};

use crate::guard::{Failure, VergenceStatus, c_string, free, given, guard, text};

/// The outputs for one pair.
pub struct VergenceResults {
    results: Results,
    json: OnceLock<CString>,
}

impl VergenceResults {
    pub(crate) fn new(results: Results) -> Self {
        Self { results, json: OnceLock::new() }
    }
}

/// An output's image. It lasts as long as its results.
#[repr(C)]
pub struct VergenceArray {
    /// `float` for disparity, depth and depth-sigma, and three for cloud; `uint32_t` for cost; red, green,
    /// blue and a spare byte for left and right; `uint8_t` for the others.
    pub data: *const c_void,
    /// Columns.
    pub width: usize,
    /// Rows.
    pub height: usize,
    /// The distance between the starts of two rows.
    pub stride_bytes: usize,
}

pub(crate) fn not_computed(name: &str) -> Failure {
    Failure(
        VergenceStatus::Settings,
        format!("the engine has no {name} output; name it in vergence_config_set_outputs"),
    )
}

/// The image of the output called `name`. For "lines" that is the mask, and for "map" the cells.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vergence_results_array(
    results: Option<&VergenceResults>,
    name: *const c_char,
    out: Option<&mut VergenceArray>,
) -> VergenceStatus {
    guard(|| {
        // SAFETY: the caller passes a C string or null.
        let name = unsafe { text(name, "name") }?;
        let array = foreign::array(&given(results, "results")?.results, named(name)?)
            .ok_or_else(|| not_computed(name))?;
        let (width, height) = (array.size.width, array.size.height);
        *given(out, "out")? = VergenceArray {
            data: array.bytes.as_ptr().cast(),
            width,
            height,
            stride_bytes: array.bytes.len() / height,
        };
        Ok(())
    })
}

/// All that is not an image, as JSON: "warnings", "geometry", "lines", and "map" with the ground and the
/// scan. The text lasts as long as the results.
#[unsafe(no_mangle)]
pub extern "C" fn vergence_results_json(
    results: Option<&VergenceResults>,
    out: Option<&mut *const c_char>,
) -> VergenceStatus {
    guard(|| {
        let VergenceResults { results, json } = given(results, "results")?;
        *given(out, "out")? = json.get_or_init(|| c_string(&foreign::describe(results).to_string())).as_ptr();
        Ok(())
    })
}

/// Frees results, which gives their buffer back to the engine.
#[unsafe(no_mangle)]
pub extern "C" fn vergence_results_free(results: Option<Box<VergenceResults>>) {
    free(results);
}
