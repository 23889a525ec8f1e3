//! Saves system calls under TLS, which asks its socket for 4 KiB at a time.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// Below the size from which the allocator maps fresh pages.
const AHEAD_BYTES: usize = 120 << 10;

/// Has a buffer only while bytes arrive in bulk, since a daemon may have thousands of connections.
pub struct ReadAhead {
    socket: TcpStream,
    buffer: Vec<u8>,
    taken: usize,
    /// Whether the last read got all that it asked for.
    expects_more: bool,
}

impl ReadAhead {
    pub fn new(socket: TcpStream) -> Self {
        Self { socket, buffer: Vec::new(), taken: 0, expects_more: false }
    }
}

impl AsyncRead for ReadAhead {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        to: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { socket, buffer, taken, expects_more } = self.get_mut();
        if buffer.is_empty() && !*expects_more {
            ready!(Pin::new(socket).poll_read(context, to))?;
            *expects_more = to.remaining() == 0;
            return Poll::Ready(Ok(()));
        }
        if buffer.is_empty() {
            buffer.reserve_exact(AHEAD_BYTES);
            let Poll::Ready(len) = pin!(socket.read_buf(buffer)).poll(context)? else {
                (*buffer, *expects_more) = (Vec::new(), false);
                return Poll::Pending;
            };
            *expects_more = len == AHEAD_BYTES;
        }
        let len = to.remaining().min(buffer.len() - *taken);
        to.put_slice(&buffer[*taken..][..len]);
        *taken += len;
        if *taken == buffer.len() {
            *taken = 0;
            buffer.clear();
            buffer.shrink_to(if *expects_more { AHEAD_BYTES } else { 0 });
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for ReadAhead {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
