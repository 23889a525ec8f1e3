//! Large blocks of memory, kept from one task to the next to spare the page faults.

use std::sync::Mutex;

use crate::sys;
use crate::task::lock;

static SPARE: Mutex<Vec<Vec<u128>>> = Mutex::new(Vec::new());

/// Memory with arbitrary contents. Pages cost nothing until they are first written.
pub struct Arena(Vec<u128>);

impl Arena {
    pub fn new(bytes: usize) -> Self {
        let len = bytes / size_of::<u128>();
        let mut spare = lock(&SPARE);
        Self(match spare.iter().position(|words| words.len() == len) {
            Some(found) => spare.swap_remove(found),
            None => {
                let words = vec![0; len];
                sys::prefer_huge_pages(&words);
                words
            }
        })
    }

    #[inline(always)]
    pub fn words(&self) -> &[u128] {
        &self.0
    }

    #[inline(always)]
    pub fn words_mut(&mut self) -> &mut [u128] {
        &mut self.0
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        lock(&SPARE).push(std::mem::take(&mut self.0));
    }
}

/// Gives the maps' arenas back to the system, and keeps the small ones through which output goes.
pub fn release_large_arenas() {
    lock(&SPARE).retain(|words| size_of_val(&words[..]) <= 8 << 20);
}
