use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::Text;
use crate::testing::{awkward_bytes, seeded};

fn written(write: impl FnOnce(&mut Buffer)) -> Vec<u8> {
    let mut out = Buffer::default();
    write(&mut out);
    out.to_vec()
}

fn printed(value: Writable) -> String {
    String::from_utf8(written(|out| value.write_text(out))).unwrap()
}

/// One value in typed bytes, with containers nested in it.
fn typed_value() -> impl Strategy<Value = Vec<u8>> {
    let typed = |value: Writable| written(|out| Encoding::TypedBytes.put(value, out));
    let scalar = prop_oneof![
        awkward_bytes(5).prop_map(move |bytes| typed(Writable::Text(&bytes))),
        any::<i8>().prop_map(move |number| typed(number.into())),
        any::<i64>().prop_map(move |number| typed(number.into())),
    ];
    scalar.prop_recursive(3, 12, 4, |item| {
        (8..=10u8, vec(item, 0..4)).prop_map(|(code, items)| {
            let (count, items) = ((items.len() as u32).to_be_bytes(), items.concat());
            match code {
                8 => [&[code], &count[..], &items].concat(),
                9 => [&[code], &items[..], &[255]].concat(),
                _ => [&[code], &count[..], &items, &items].concat(),
            }
        })
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_value_is_deserialised_from_exactly_its_own_bytes(
        bits: i64,
        shift in 0..64,
        bytes in awkward_bytes(200),
        typed in typed_value(),
    ) {
        use Writable::*;
        let number = bits >> shift;
        let values = [
            Null, Text(&bytes), Bytes(&bytes), Boolean(number < 0), Byte(number as i8),
            Short(number as i16), Int(number as i32), VInt(number as i32), Long(number),
            VLong(number), Float(number as f32), Double(number as f64), TypedBytes(&typed),
        ];
        for value in values {
            let class = value.class();
            prop_assert_eq!(Class::named(class.name()), Some(class));
            let mut serialized = written(|out| value.serialize(out));
            prop_assert_eq!(class.deserialize(&serialized), Some(value));
            for len in 0..serialized.len() {
                prop_assert_eq!(class.deserialize(&serialized[..len]), None);
            }
            serialized.push(0);
            prop_assert_eq!(class.deserialize(&serialized), None);
        }
    }

    #[test]
    fn pairs_are_found_when_they_arrive_byte_by_byte(pairs in vec([typed_value(), typed_value()], 1..4)) {
        let mut cutter = PairCutter::new(Encoding::TypedBytes);
        for [key, value] in &pairs {
            let pair = [&key[..], value].concat();
            for len in 0..pair.len() {
                prop_assert_eq!(cutter.measure(&pair[..len]).unwrap(), None);
            }
            prop_assert_eq!(cutter.measure(&pair.repeat(2)).unwrap(), Some(pair.len()));
            prop_assert_eq!(cutter.open(&pair), (Writable::TypedBytes(key), Writable::TypedBytes(value)));
        }
    }
}

#[test]
fn variable_length_integers_have_hadoops_bytes() {
    let cases: [(i64, &[u8]); 5] = [
        (127, b"\x7f"),
        (128, b"\x8f\x80"),
        (-112, b"\x90"),
        (-113, b"\x87\x70"),
        (65_536, b"\x8d\x01\0\0"),
    ];
    for (number, bytes) in cases {
        assert_eq!(written(|out| vint::put(number, out)), bytes);
    }
}

#[test]
fn values_print_as_in_java() {
    let doubles = [-0.0, 0.001, 0.000_25, 9_999_999.0, 1e7, f64::NEG_INFINITY];
    let expected = ["-0.0", "0.001", "2.5E-4", "9999999.0", "1.0E7", "-Infinity"];
    assert_eq!(doubles.map(|number| printed(number.into())), expected);
    assert_eq!(printed(0.1f32.into()), "0.1");
    let map = b"\x0a\0\0\0\x02\x01\x05\x09\x02\x01\x02\0\xff\x01\xfb\x08\0\0\0\0";
    assert_eq!(printed(Writable::TypedBytes(map)), "{-5=[], 5=[true, false]}");
}

#[test]
fn endless_nesting_and_unknown_codes_are_refused() {
    let measure = |bytes: &[u8]| PairCutter::new(Encoding::TypedBytes).measure(bytes);
    assert!(matches!(measure(&[9; 10_000]), Err(Malformed::Depth)));
    assert!(matches!(measure(&[1, 0, 11]), Err(Malformed::Code(11))));
    assert!(matches!(measure(&[255]), Err(Malformed::Code(255))));
}
