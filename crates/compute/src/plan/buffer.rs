use std::any::Any;
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};

use bytemuck::Pod;
use vergence_core::Size;
use vergence_core::image::Plane;

use super::History;

/// Plain bytes that mean the same in Rust and in a kernel.
pub trait Element: Pod + Send + Sync {}

impl<T: Pod + Send + Sync> Element for T {}

/// A buffer's index in its plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufId(pub usize);

/// A handle to a grid of `T`: a [`Plane`] on the host, a pitched allocation on the device.
#[derive(Clone, Copy, Debug)]
pub struct Buf<T> {
    /// Its place in the plan.
    pub id: BufId,
    /// Its columns and rows of elements.
    pub size: Size,
    element: PhantomData<T>,
}

impl<T> From<Buf<T>> for BufId {
    fn from(buffer: Buf<T>) -> Self {
        buffer.id
    }
}

/// A [`Plane`] whose element type is not known.
pub(crate) trait AnyPlane: Any + Send + Sync {
    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> &mut [u8];
}

impl<T: Element> AnyPlane for Plane<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self.as_slice())
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self.as_mut_slice())
    }
}

type MakeTable = Box<dyn FnOnce() -> Arc<dyn AnyPlane> + Send>;

/// The contents of a constant buffer, computed on first use.
#[derive(Clone)]
pub struct Table(Arc<LazyLock<Arc<dyn AnyPlane>, MakeTable>>);

impl Table {
    pub(super) fn new<T: Element>(
        size: Size,
        contents: impl FnOnce() -> Arc<Plane<T>> + Send + 'static,
    ) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(move || {
            let plane = contents();
            assert_eq!(plane.size(), size);
            plane
        }))))
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }
}

/// What a backend must know to allocate a buffer.
#[derive(Clone)]
pub struct Spec {
    pub name: &'static str,
    pub size: Size,
    pub element_bytes: usize,
    pub table: Option<Table>,
    /// For a buffer that outlives a frame, what it depends on.
    pub history: Option<History>,
    pub(super) allocate: fn(Size) -> Box<dyn AnyPlane>,
}

impl Spec {
    pub(super) fn push<T: Element>(
        specs: &mut Vec<Self>,
        name: &'static str,
        size: Size,
        table: Option<Table>,
    ) -> Buf<T> {
        assert!(size.pixels() > 0, "buffer {name} is empty");
        let allocate = |size| Box::new(Plane::<T>::new(size)) as Box<dyn AnyPlane>;
        specs.push(Self { name, size, element_bytes: size_of::<T>(), table, history: None, allocate });
        Buf { id: BufId(specs.len() - 1), size, element: PhantomData }
    }

    /// Bytes per row, without padding, and the number of rows.
    pub fn storage(&self) -> Size {
        Size::new(self.size.width * self.element_bytes, self.size.height)
    }
}
