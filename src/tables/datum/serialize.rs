//! Puts any serde type on a tape, in the shape that its JSON would have.

use serde::Serialize;
use serde::de::value::Error;
use serde::ser::{self, Serializer};

use super::tape::{Tag, put_counted};
use crate::types::Buffer;

type Done = Result<(), Error>;

pub fn put_on_tape<T: Serialize + ?Sized>(value: &T, tape: &mut Buffer) -> Done {
    value.serialize(Recorder { tape, open: 0 })
}

struct Recorder<'a> {
    tape: &'a mut Buffer,
    /// The lists and objects that end with this value.
    open: usize,
}

impl Recorder<'_> {
    fn fixed<const N: usize>(self, tag: Tag, bytes: [u8; N]) -> Done {
        self.tape.put_array([tag as u8]);
        self.tape.put_array(bytes);
        Ok(())
    }

    fn counted(&mut self, tag: Tag, bytes: &[u8]) -> Done {
        self.tape.put_array([tag as u8]);
        put_counted(bytes, self.tape);
        Ok(())
    }

    fn integer(mut self, number: impl TryInto<i64> + itoa::Integer) -> Done {
        match number.try_into() {
            Ok(number) => self.fixed(Tag::Int, number.to_le_bytes()),
            Err(_) => self.counted(Tag::Number, itoa::Buffer::new().format(number).as_bytes()),
        }
    }

    fn begin(self, tag: Tag) -> Result<Self, Error> {
        self.tape.put_array([tag as u8]);
        Ok(Self { open: self.open + 1, ..self })
    }

    /// A variant with data is an object of one field.
    fn variant(self, name: &str) -> Result<Self, Error> {
        let mut object = self.begin(Tag::Object)?;
        object.counted(Tag::Text, name.as_bytes()).map(|()| object)
    }

    fn close(self) -> Done {
        (0..self.open).for_each(|_| self.tape.put_array([Tag::End as u8]));
        Ok(())
    }
}

macro_rules! methods {
    ($($name:ident($($arg:tt: $ty:ty),*) -> $made:ty = |$to:pat_param| $body:expr;)*) => {$(
        fn $name(self, $($arg: $ty),*) -> Result<$made, Error> {
            let $to = self;
            $body
        }
    )*};
}

macro_rules! integers {
    ($($name:ident($ty:ty))*) => {
        methods! { $($name(number: $ty) -> () = |to| to.integer(number);)* }
    };
}

impl Serializer for Recorder<'_> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    integers! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128)
    }

    methods! {
        serialize_bool(it: bool) -> () = |to| to.fixed(Tag::Bool, [it.into()]);
        serialize_f32(it: f32) -> () = |to| to.fixed(Tag::Float, it.to_le_bytes());
        serialize_f64(it: f64) -> () = |to| to.fixed(Tag::Double, it.to_le_bytes());
        serialize_char(it: char) -> () = |to| to.serialize_str(it.encode_utf8(&mut [0; 4]));
        serialize_str(it: &str) -> () = |mut to| to.counted(Tag::Text, it.as_bytes());
        serialize_bytes(it: &[u8]) -> () = |mut to| to.counted(Tag::Bytes, it);
        serialize_unit() -> () = |to| to.fixed(Tag::Null, []);
        serialize_none() -> () = |to| to.serialize_unit();
        serialize_unit_struct(_: &str) -> () = |to| to.serialize_unit();
        serialize_unit_variant(_: &str, _: u32, name: &str) -> () = |to| to.serialize_str(name);
        serialize_seq(_: Option<usize>) -> Self = |to| to.begin(Tag::List);
        serialize_tuple(_: usize) -> Self = |to| to.begin(Tag::List);
        serialize_tuple_struct(_: &str, _: usize) -> Self = |to| to.begin(Tag::List);
        serialize_map(_: Option<usize>) -> Self = |to| to.begin(Tag::Object);
        serialize_struct(_: &str, _: usize) -> Self = |to| to.begin(Tag::Object);
        serialize_tuple_variant(_: &str, _: u32, name: &str, _: usize) -> Self =
            |to| to.variant(name)?.begin(Tag::List);
        serialize_struct_variant(_: &str, _: u32, name: &str, _: usize) -> Self =
            |to| to.variant(name)?.begin(Tag::Object);
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T>(self, _: &str, _: u32, name: &str, value: &T) -> Done
    where
        T: Serialize + ?Sized,
    {
        let object = self.variant(name)?;
        put_on_tape(value, object.tape)?;
        object.close()
    }
}

/// Each method puts its arguments on the tape in turn.
macro_rules! compounds {
    ($($kind:ident: $($method:ident($($name:ident)?))* $({ $($more:tt)* })?;)*) => {$(
        impl ser::$kind for Recorder<'_> {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($name: &str,)? value: &T) -> Done {
                $(put_on_tape($name, self.tape)?;)?
                put_on_tape(value, self.tape)
            })*

            $($($more)*)?

            fn end(self) -> Done {
                self.close()
            }
        }
    )*};
}

compounds! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key() serialize_value();
    SerializeStructVariant: serialize_field(name);
    SerializeStruct: serialize_field(name) {
        /// Keeps the column, so that the first record names them all.
        fn skip_field(&mut self, name: &'static str) -> Done {
            self.serialize_field(name, &())
        }
    };
}
