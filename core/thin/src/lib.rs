//! Bytes or a value, in one allocation behind one pointer.
//!
//! The server keeps one pointer for each key, and a `Box<[u8]>` is two words. The libraries that make
//! it one spend 8 or 16 bytes on the length, which would move many locks into a larger size class.
//! This is a crate of its own so that the engine can forbid unsafe code.
#![deny(clippy::undocumented_unsafe_blocks)]

use std::alloc::{self, Layout};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::slice;

/// Every allocation starts with one: the number of bytes that follow, or `VALUE`.
type Head = u16;

const VALUE: Head = Head::MAX;

#[repr(C)]
struct Boxed<T> {
    head: Head,
    value: T,
}

/// Invariant: it owns a `Box<Boxed<T>>` if the head is `VALUE`, and otherwise an allocation with
/// `layout(head)` whose bytes are all initialised.
pub struct BytesOr<T>(NonNull<Head>, PhantomData<Box<T>>);

// SAFETY: it owns its allocation, as a box does.
unsafe impl<T: Send> Send for BytesOr<T> {}

pub enum Content<B, V> {
    Bytes(B),
    Value(V),
}

#[inline]
fn layout(len: Head) -> Layout {
    let size = size_of::<Head>() + usize::from(len);
    Layout::from_size_align(size, align_of::<Head>()).expect("it is small")
}

impl<T> BytesOr<T> {
    /// The two parts, one after the other. Panics unless they come to less than 65,535 bytes.
    #[inline]
    pub fn bytes(first: &[u8], second: &[u8]) -> Self {
        let len = Head::try_from(first.len() + second.len()).ok();
        let len = len.filter(|&len| len != VALUE).expect("the bytes are few");
        // SAFETY: the layout is not empty, and has room for the head and both parts.
        unsafe {
            let head = NonNull::new(alloc::alloc(layout(len)).cast::<Head>());
            let head = head.unwrap_or_else(|| alloc::handle_alloc_error(layout(len)));
            head.write(len);
            let start = head.add(1).cast::<u8>().as_ptr();
            start.copy_from_nonoverlapping(first.as_ptr(), first.len());
            (start.add(first.len())).copy_from_nonoverlapping(second.as_ptr(), second.len());
            Self(head, PhantomData)
        }
    }

    pub fn value(value: T) -> Self {
        let boxed = Box::leak(Box::new(Boxed { head: VALUE, value }));
        Self(NonNull::from(boxed).cast(), PhantomData)
    }

    #[inline]
    pub fn get(&self) -> Content<&[u8], &T> {
        // SAFETY: see the invariant.
        unsafe {
            match self.0.read() {
                VALUE => Content::Value(&self.0.cast::<Boxed<T>>().as_ref().value),
                len => Content::Bytes(slice::from_raw_parts(self.start(), len.into())),
            }
        }
    }

    #[inline]
    pub fn get_mut(&mut self) -> Content<&mut [u8], &mut T> {
        // SAFETY: see the invariant. Neither result reaches the head.
        unsafe {
            match self.0.read() {
                VALUE => Content::Value(&mut self.0.cast::<Boxed<T>>().as_mut().value),
                len => Content::Bytes(slice::from_raw_parts_mut(self.start(), len.into())),
            }
        }
    }

    /// The size of the allocation.
    pub fn size(&self) -> usize {
        match self.get() {
            Content::Bytes(bytes) => size_of::<Head>() + bytes.len(),
            Content::Value(_) => size_of::<Boxed<T>>(),
        }
    }

    fn start(&self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }
}

impl<T> Drop for BytesOr<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: see the invariant.
        unsafe {
            match self.0.read() {
                VALUE => drop(Box::from_raw(self.0.cast::<Boxed<T>>().as_ptr())),
                len => alloc::dealloc(self.0.as_ptr().cast(), layout(len)),
            }
        }
    }
}

/// A type that is only a [`BytesOr`], and so can be handed to C as a pointer.
pub trait Thin: Sized {
    type Value;

    fn wrap(inner: BytesOr<Self::Value>) -> Self;

    fn inner(&self) -> &BytesOr<Self::Value>;
}

/// The pointer that stands for `thin`, until that is next changed or dropped.
#[inline]
pub fn address(thin: &impl Thin) -> NonNull<()> {
    thin.inner().0.cast()
}

/// # Safety
/// `address` must stand for a `T` that has not been dropped. If the result is changed or dropped,
/// every other `T` at that address must be forgotten.
#[inline]
pub unsafe fn at<T: Thin>(address: NonNull<()>) -> ManuallyDrop<T> {
    ManuallyDrop::new(T::wrap(BytesOr(address.cast(), PhantomData)))
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;

    #[test]
    fn bytes_of_any_length_come_back_and_can_be_changed() {
        for len in [0, 1, 2, 100, 65_533] {
            let mut thin = BytesOr::<()>::bytes(b"a", &vec![7; len]);
            if let Content::Bytes(bytes) = thin.get_mut() {
                bytes[0] += 1;
            }
            let expected = [&b"b"[..], &vec![7; len]].concat();
            assert!(matches!(thin.get(), Content::Bytes(bytes) if bytes == expected));
            assert_eq!(thin.size(), len + 3);
        }
    }

    #[test]
    #[should_panic = "the bytes are few"]
    fn bytes_cannot_pass_for_a_value() {
        BytesOr::<()>::bytes(&[], &vec![0; VALUE.into()]);
    }

    #[test]
    fn a_value_is_dropped_once() {
        let counted = Rc::new(5_u128);
        let thin = BytesOr::value(counted.clone());
        assert!(matches!(thin.get(), Content::Value(value) if **value == 5));
        assert_eq!(Rc::strong_count(&counted), 2);
        drop(thin);
        assert_eq!(Rc::strong_count(&counted), 1);
    }
}
