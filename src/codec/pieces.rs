//! Many small streams, each whole in memory. Setting up zlib or zstd takes far longer than a record
//! does, so their state is kept from one to the next.

use std::io::{self, Read};

use super::decode::Contexts;
use super::{Codec, Compression, Decoder};

pub struct Packer {
    engine: Engine,
    packed: Vec<u8>,
}

enum Engine {
    #[cfg(feature = "gzip")]
    Gzip(flate2::Compress),
    #[cfg(feature = "gzip")]
    Deflate(flate2::Compress),
    #[cfg(feature = "zstd")]
    Zstd(zstd::bulk::Compressor<'static>),
    Fresh(Compression),
}

impl Packer {
    pub fn new(compression: Compression) -> io::Result<Self> {
        #[cfg(feature = "gzip")]
        let zlib =
            |header| flate2::Compress::new(flate2::Compression::new(compression.level), header);
        let engine = match compression.codec() {
            #[cfg(feature = "gzip")]
            Codec::Gzip => Engine::Gzip(zlib(false)),
            #[cfg(feature = "gzip")]
            Codec::Deflate => Engine::Deflate(zlib(true)),
            #[cfg(feature = "zstd")]
            Codec::Zstd => {
                let mut zstd = zstd::bulk::Compressor::new(compression.level as i32)?;
                zstd.include_checksum(true)?;
                Engine::Zstd(zstd)
            }
            _ => Engine::Fresh(compression),
        };
        Ok(Self { engine, packed: Vec::new() })
    }

    /// `plain` as a whole stream.
    pub fn pack(&mut self, plain: &[u8]) -> io::Result<&[u8]> {
        let Self { engine, packed } = self;
        packed.clear();
        match engine {
            #[cfg(feature = "gzip")]
            Engine::Gzip(zlib) => {
                // No name, time or system: zlib's own header would differ between platforms.
                packed.extend([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff]);
                deflate(zlib, plain, packed)?;
                let mut crc = flate2::Crc::new();
                crc.update(plain);
                packed.extend([crc.sum(), crc.amount()].map(u32::to_le_bytes).as_flattened());
            }
            #[cfg(feature = "gzip")]
            Engine::Deflate(zlib) => deflate(zlib, plain, packed)?,
            #[cfg(feature = "zstd")]
            Engine::Zstd(zstd) => {
                packed.reserve(zstd::zstd_safe::compress_bound(plain.len()));
                zstd.compress_to_buffer(plain, packed)?;
            }
            Engine::Fresh(compression) => compression.compress(plain, &mut *packed)?,
        }
        Ok(packed)
    }
}

#[cfg(feature = "gzip")]
fn deflate(zlib: &mut flate2::Compress, plain: &[u8], packed: &mut Vec<u8>) -> io::Result<()> {
    zlib.reset();
    let start = packed.len();
    loop {
        // The room follows from `plain` alone, since the bytes may depend on it.
        let (rest, end) = (&plain[zlib.total_in() as usize..], packed.len());
        packed.resize(end + rest.len() / 2 + 256, 0);
        let status = zlib.compress(rest, &mut packed[end..], flate2::FlushCompress::Finish)?;
        packed.truncate(start + zlib.total_out() as usize);
        if status == flate2::Status::StreamEnd {
            return Ok(());
        }
    }
}

#[derive(Default)]
pub struct Unpacker(Contexts);

impl Unpacker {
    /// Replaces `plain` with up to `most` bytes of what `packed` holds.
    pub fn unpack(
        &mut self,
        codec: Codec,
        packed: &[u8],
        most: usize,
        plain: &mut Vec<u8>,
    ) -> io::Result<()> {
        plain.clear();
        let decoder = Decoder::reusing(Some(&mut self.0), codec, packed)?;
        decoder.take(most as u64).read_to_end(plain).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::Settings;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(20))]

        #[test]
        fn no_piece_depends_on_those_before_it_even_after_damage(
            pieces in prop::collection::vec((prop::collection::vec(any::<u8>(), 0..2_000), 1..40usize), 1..5),
        ) {
            for codec in Codec::ALL.into_iter().filter(|codec| codec.check_built().is_ok()) {
                let compression = Compression::new(codec, &Settings::default()).unwrap();
                let (mut packer, mut unpacker) = (Packer::new(compression)?, Unpacker::default());
                for piece in pieces.iter().map(|(bytes, copies)| bytes.repeat(*copies)) {
                    let (packed, mut plain) = (packer.pack(&piece)?, Vec::new());
                    Decoder::new(codec, packed)?.read_to_end(&mut plain)?;
                    prop_assert_eq!(&plain, &piece);
                    if matches!(codec, Codec::Gzip | Codec::Deflate | Codec::Zstd) {
                        let cut = &packed[..packed.len() - 1];
                        prop_assert!(unpacker.unpack(codec, cut, usize::MAX, &mut plain).is_err());
                    }
                    unpacker.unpack(codec, packed, usize::MAX, &mut plain)?;
                    prop_assert_eq!(&plain, &piece);
                }
            }
        }
    }
}
