//! CUDA tensors through DLPack. A capsule is only looked into, so its owner still frees it.
#![allow(unsafe_code)]

use std::ffi::c_void;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use vergence::{Config, DeviceBuffer, Engine, Error, ImageView, Output, Result};

const DEVICE_CUDA: i32 = 2;

/// `DLTensor` of dlpack.h, with which a "dltensor" capsule starts.
#[repr(C)]
struct Header {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    dimensions: i32,
    type_code: u8,
    type_bits: u8,
    type_lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// A tensor as rows of bytes.
pub(crate) struct Tensor {
    address: u64,
    gpu: usize,
    rows: usize,
    row_bytes: usize,
    pitch_bytes: usize,
}

impl Tensor {
    pub fn read(capsule: &Bound<'_, PyCapsule>) -> PyResult<Self> {
        // SAFETY: a capsule of this name holds a `DLManagedTensor` that nobody has consumed.
        let header = unsafe { capsule.pointer_checked(Some(c"dltensor"))?.cast::<Header>().as_ref() };
        if header.device_type != DEVICE_CUDA || !(2..=3).contains(&header.dimensions) {
            return Err(PyValueError::new_err(
                "a tensor must be on a CUDA device, with two or three dimensions",
            ));
        }
        // SAFETY: each list has `dimensions` entries, and the strides may be null.
        let (shape, strides) = unsafe {
            let list = |start| std::slice::from_raw_parts(start, header.dimensions as usize);
            (list(header.shape), (!header.strides.is_null()).then(|| list(header.strides)))
        };
        let packed = |axis: usize| shape[axis + 1..].iter().product::<i64>();
        let stride = |axis: usize| strides.map_or(packed(axis), |strides| strides[axis]);
        if stride(0) < packed(0)
            || (1..shape.len()).any(|axis| shape[axis] > 1 && stride(axis) != packed(axis))
        {
            return Err(PyValueError::new_err(
                "a tensor's rows must each be contiguous, with channels last; make a contiguous copy",
            ));
        }
        let bytes = |elements: i64| {
            elements as usize * usize::from(header.type_bits / 8) * usize::from(header.type_lanes)
        };
        Ok(Self {
            address: header.data.addr() as u64 + header.byte_offset,
            gpu: header.device_id as usize,
            rows: shape[0] as usize,
            row_bytes: bytes(packed(0)),
            pitch_bytes: bytes(stride(0)),
        })
    }

    /// The tensor as a buffer, if it is on the engine's card and has `span_bytes` in rows of `row_bytes`.
    fn buffer(&self, config: &Config, row_bytes: usize, span_bytes: usize) -> Result<DeviceBuffer> {
        if self.gpu != config.settings.gpu {
            return Err(Error::Frame(format!(
                "a tensor is on GPU {}, and the engine on GPU {}; move it",
                self.gpu, config.settings.gpu
            )));
        }
        if (self.row_bytes, self.rows * self.row_bytes) != (row_bytes, span_bytes) {
            return Err(Error::Frame(format!(
                "a tensor has {} rows of {} bytes, which does not fit the engine",
                self.rows, self.row_bytes
            )));
        }
        Ok(DeviceBuffer::new(self.address, self.pitch_bytes))
    }
}

pub(crate) fn process(
    engine: &mut Engine,
    [left, right]: &[Tensor; 2],
    outputs: &[(Output, Tensor)],
    stream: usize,
) -> Result<()> {
    let config = engine.config();
    let row_bytes = config.size.width * config.format.pixel_bytes();
    let span_bytes = ImageView::span_bytes(config.size, config.format, row_bytes)?;
    let (left, right) =
        (left.buffer(config, row_bytes, span_bytes)?, right.buffer(config, row_bytes, span_bytes)?);
    let target = |(output, tensor): &(Output, Tensor)| {
        let (size, pixel_bytes) = engine
            .output_layout(*output)
            .ok_or_else(|| Error::Settings(format!("there is no {output:?} output")))?;
        Ok((*output, tensor.buffer(config, size.width * pixel_bytes, size.pixels() * pixel_bytes)?))
    };
    let targets: Vec<_> = outputs.iter().map(target).collect::<Result<_>>()?;
    // SAFETY: each tensor's card and shape were checked. The package passes the current stream of the
    // library that owns them, whose allocator reuses memory only in that stream's order.
    unsafe { engine.process_on_device(left, right, &targets, stream) }
}
