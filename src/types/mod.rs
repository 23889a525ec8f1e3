//! How Rust values become bytes: as keys, as values, and as text.

mod buffer;
mod key;
mod text;
mod value;

pub use buffer::{Buffer, PADDING, copy_padded, take_varint};
pub use key::{Key, describe_key};
pub use text::Text;
pub use value::{Serde, SerdeValue, Value};

/// Checksums guard the bytes, so this means that an encoder and its decoder disagree.
#[cold]
fn undecodable() -> anyhow::Error {
    anyhow::anyhow!("a record does not decode as the type that the job declares")
}
