//! What a job can write as text.

use std::fmt;
use std::io::Write;

use super::Buffer;

/// Something that an [`Output`](crate::Output) can print: bytes, strings, numbers, tuples (with
/// tabs between their fields), and anything else through `format_args!`.
pub trait Text {
    #[doc(hidden)]
    fn write_text(&self, out: &mut Buffer);
}

impl<T: Text + ?Sized> Text for &T {
    #[inline(always)]
    fn write_text(&self, out: &mut Buffer) {
        (**self).write_text(out);
    }
}

impl<const N: usize> Text for [u8; N] {
    fn write_text(&self, out: &mut Buffer) {
        out.put_array(*self);
    }
}

macro_rules! text {
    ([$($ty:ty),*] |$item:ident, $out:ident| $write:expr) => {$(
        impl Text for $ty {
            #[inline(always)]
            fn write_text(&self, $out: &mut Buffer) {
                let $item = self;
                $write;
            }
        }
    )*};
}

text! { [[u8], Vec<u8>, str, String] |bytes, out| out.put(bytes.as_ref()) }
text! {
    [u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128]
    |number, out| out.put(itoa::Buffer::new().format(*number).as_bytes())
}
text! {
    [f32, f64, bool, char, fmt::Arguments<'_>]
    |item, out| write!(out, "{item}").expect("a Display implementation returned an error")
}

macro_rules! tuple_text {
    ($($($field:ident $at:tt)*;)*) => {$(
        impl<A: Text, $($field: Text),*> Text for (A, $($field),*) {
            #[inline(always)]
            fn write_text(&self, out: &mut Buffer) {
                self.0.write_text(out);
                $(
                    out.put_array([b'\t']);
                    self.$at.write_text(out);
                )*
            }
        }
    )*};
}

tuple_text! {
    B 1;
    B 1 C 2;
    B 1 C 2 D 3;
    B 1 C 2 D 3 E 4;
    B 1 C 2 D 3 E 4 F 5;
}
