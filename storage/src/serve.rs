//! Serves file systems to another process, whose side is [`Proxy`](millrun::store::Proxy).

use std::io::{self, Read};
use std::sync::Arc;

use millrun::store::wire::{self, Channel, FRAME_BYTES, Reply, Request, Verb};
use millrun::store::{FileSystem, Upload};
use serde::Serialize;

/// Gives the file system for a request, or refuses the request.
pub type Gatekeeper = dyn Fn(&Request) -> io::Result<Arc<dyn FileSystem>> + Send + Sync;

/// Answers requests until the connection ends.
pub fn serve(channel: &mut dyn Channel, gatekeeper: &Gatekeeper) {
    // The caller sees a broken connection for itself.
    while wire::receive(channel).and_then(|it| answer(it, channel, gatekeeper)).is_ok() {}
}

fn answer(request: Request, channel: &mut dyn Channel, gatekeeper: &Gatekeeper) -> io::Result<()> {
    let system = match gatekeeper(&request) {
        Ok(system) => system,
        Err(refusal) => return reply::<()>(channel, Err(refusal)),
    };
    let path = request.location.path();
    match request.verb {
        Verb::Stat => reply(channel, system.stat(path)),
        Verb::List => reply(channel, system.list(path)),
        Verb::Open(reading) => go_on(channel, system.open(path, &reading), send_file),
        Verb::Blocks => reply(channel, system.blocks(path)),
        Verb::Create(creating) => go_on(channel, system.create(path, creating), receive_file),
        Verb::Append => go_on(channel, system.append(path), receive_file),
        Verb::Mkdir { parents } => reply(channel, system.mkdir(path, parents)),
        Verb::Rename { to, replace } => reply(channel, system.rename(path, to.path(), replace)),
        Verb::Remove { recursive } => reply(channel, system.remove(path, recursive)),
        Verb::Change(change) => reply(channel, system.change(path, change)),
        Verb::Sync => reply(channel, system.sync(path)),
        Verb::Allows { to_write } => reply(channel, system.allows(path, to_write)),
        Verb::Space => reply(channel, system.space(path)),
    }
}

fn reply<T: Serialize>(channel: &mut dyn Channel, outcome: io::Result<T>) -> io::Result<()> {
    let reply: Reply<T> = outcome.map_err(Into::into);
    wire::send(channel, &reply)
}

/// Replies and, if the file is open, transfers its bytes.
fn go_on<F>(
    channel: &mut dyn Channel,
    opened: io::Result<F>,
    transfer: fn(&mut dyn Channel, F) -> io::Result<()>,
) -> io::Result<()> {
    match opened {
        Ok(file) => reply(channel, Ok(())).and_then(|()| transfer(channel, file)),
        Err(cause) => reply::<()>(channel, Err(cause)),
    }
}

fn send_file(channel: &mut dyn Channel, mut file: Box<dyn Read + Send>) -> io::Result<()> {
    let mut frame = vec![0; FRAME_BYTES];
    let mut wanted: u64 = 0;
    loop {
        if wanted == 0 {
            wanted = wire::receive(channel)?;
        }
        match file.read(&mut frame[..wanted.min(FRAME_BYTES as u64) as usize]) {
            Ok(len @ 1..) => {
                channel.send_frame(&frame[..len])?;
                wanted -= len as u64;
            }
            end => return channel.send_frame(&[]).and_then(|()| reply(channel, end.map(drop))),
        }
    }
}

/// After a failure the rest is still taken, so that the sender gets to hear the cause.
fn receive_file(channel: &mut dyn Channel, file: Box<dyn Upload>) -> io::Result<()> {
    let (mut file, mut frame) = (Ok(file), Vec::new());
    loop {
        channel.receive_frame(&mut frame)?;
        if frame.is_empty() {
            return reply(channel, file.and_then(Upload::finish));
        }
        file = file.and_then(|mut file| file.write_all(&frame).map(|()| file));
    }
}
