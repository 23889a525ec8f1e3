//! Stands between Millrun and the server, and spoils or holds up chosen requests.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use super::server;
use crate::harness::wait_until;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Throttle,
    /// Before the server has the request.
    Reset,
    /// The server acts on the request, but only the start of its answer gets through.
    Cut,
    /// As `Cut`, but the connection stays open.
    Stall,
}

#[derive(Default)]
pub struct State {
    /// What the first requests of each kind meet.
    pub faults: Vec<Fault>,
    /// The kind of request that waits.
    pub held: Option<&'static str>,
    /// How many requests of each kind have come.
    pub seen: BTreeMap<String, usize>,
    /// Offsets in objects: where ranges have started, and where they were broken off.
    pub starts: BTreeSet<usize>,
    pub breaks: BTreeSet<usize>,
}

pub struct Proxy {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || {
                    // A client may hang up at any time.
                    let _ = relay(client, &state);
                });
            }
        });
        Self { url, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

/// Such as `GET`, `GET range` or `PUT partNumber`.
fn kind_of(head: &str) -> String {
    let marks = ["partNumber", "uploadId", "uploads", "list-type", "range", "if-match", "if-none"];
    let mark = marks.into_iter().find(|mark| head.contains(mark));
    Vec::from_iter(head.split(' ').take(1).chain(mark)).join(" ")
}

fn number_after(head: &str, label: &str) -> Option<usize> {
    head.split_once(label)?.1.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

/// Handles one request, and closes the connection.
fn relay(mut client: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut start = [0; 4096];
    let len = client.peek(&mut start)?;
    let start = String::from_utf8_lossy(&start[..len]);
    let kind = kind_of(start.split("\r\n\r\n").next().unwrap());
    let fault = {
        let state = &mut *state.lock().unwrap();
        let seen = state.seen.entry(kind.clone()).or_default();
        *seen += 1;
        state.faults.get(*seen - 1).copied()
    };
    if fault == Some(Fault::Reset) {
        // Closing a socket that has unread bytes resets it.
        return Ok(());
    }

    let (mut reader, mut head) = (BufReader::new(&client), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let mut body = vec![0; number_after(&head, "content-length: ").unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let offset = number_after(&head, "range: bytes=");
    state.lock().unwrap().starts.extend(offset);
    wait_until("a held request's release", || state.lock().unwrap().held != Some(&kind));
    if fault == Some(Fault::Throttle) {
        let answer = "HTTP/1.1 503 Slow Down\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
        return client.write_all(answer.as_bytes());
    }

    let (mut server, mut answer) = (TcpStream::connect(server::address())?, Vec::new());
    server.write_all(format!("{}\r\nconnection: close\r\n\r\n", head.trim_end()).as_bytes())?;
    server.write_all(&body)?;
    server.read_to_end(&mut answer)?;
    let Some(fault) = fault else { return client.write_all(&answer) };
    let len = answer.len() / 2;
    let head_len = memchr::memmem::find(&answer[..len], b"\r\n\r\n").map(|at| at + 4);
    let broken_at = offset.zip(head_len).map(|(offset, head_len)| offset + len - head_len);
    state.lock().unwrap().breaks.extend(broken_at);
    client.write_all(&answer[..len])?;
    if fault == Fault::Stall {
        io::copy(&mut client, &mut io::sink())?;
    }
    Ok(())
}
