use std::any::Any;
use std::cell::{Ref, RefCell, RefMut};

use vergence_core::image::Plane;

use super::buffer::AnyPlane;
use super::{Buf, BufId, Element, Plan};

const UNDECLARED: &str = "a stage touched a buffer that it did not declare";

/// A plan's buffers in host memory. To share one among threads, reborrow it: `&*memory.read(buffer)`.
pub struct Memory(Vec<Option<RefCell<Box<dyn AnyPlane>>>>);

impl Memory {
    /// Zeros for each buffer that `plan` uses, and its tables.
    pub fn new(plan: &Plan) -> Self {
        let mut memory = Self(plan.buffers.iter().map(|_| None).collect());
        for (id, spec) in plan.used_buffers() {
            memory.0[id.0] = Some(RefCell::new((spec.allocate)(spec.size)));
        }
        memory.load_tables(plan);
        memory
    }

    /// Takes the constants of another plan with the same buffers.
    pub(crate) fn load_tables(&self, plan: &Plan) {
        for (id, spec) in plan.used_buffers() {
            if let Some(table) = &spec.table {
                self.bytes_mut(id).copy_from_slice(table.bytes());
            }
        }
    }

    fn cell(&self, id: BufId) -> &RefCell<Box<dyn AnyPlane>> {
        self.0[id.0].as_ref().expect(UNDECLARED)
    }

    /// Borrows a buffer.
    pub fn read<T: Element>(&self, buffer: Buf<T>) -> Ref<'_, Plane<T>> {
        Ref::map(self.cell(buffer.id).borrow(), |plane| {
            (&**plane as &dyn Any).downcast_ref().expect(UNDECLARED)
        })
    }

    /// Borrows a buffer to change it.
    pub fn write<T: Element>(&self, buffer: Buf<T>) -> RefMut<'_, Plane<T>> {
        RefMut::map(self.cell(buffer.id).borrow_mut(), |plane| {
            (&mut **plane as &mut dyn Any).downcast_mut().expect(UNDECLARED)
        })
    }

    /// Borrows a buffer's packed rows.
    pub fn bytes(&self, id: BufId) -> Ref<'_, [u8]> {
        Ref::map(self.cell(id).borrow(), |plane| plane.bytes())
    }

    /// Borrows a buffer's packed rows to change them.
    pub fn bytes_mut(&self, id: BufId) -> RefMut<'_, [u8]> {
        RefMut::map(self.cell(id).borrow_mut(), |plane| plane.bytes_mut())
    }
}
