//! Cuts a web server's log into visits, with a secondary sort by time, and files them by day.

use jiff::Timestamp;
use millrun::{Context, Emitter, Job, Output, Ready, Result, TextLines};

pub fn job(gap_minutes: u32, sets_aside: bool) -> Ready {
    let gap_seconds = i64::from(gap_minutes) * 60;
    Job::new("sessions")
        .read(TextLines)
        .map(move |line, out: &mut Emitter<(&[u8], i64), &[u8]>| {
            match parse(line) {
                Some((visitor, second, page)) => out.emit((visitor, second), page),
                None if line.trim_ascii().is_empty() => {}
                None => {
                    sets_aside.then_some(()).context(NOT_A_REQUEST)?;
                    out.task().counter("Sessions", "Malformed lines").add(1);
                    out.named("_malformed")?.line(line);
                }
            }
            Ok(())
        })
        .reduce_sorted(move |visitor, mut requests, out| {
            let mut session = Session::default();
            while let Some((second, page)) = requests.next() {
                if session.requests > 0 && second - session.end > gap_seconds {
                    std::mem::take(&mut session).write(visitor, out)?;
                }
                session.add(second, page);
            }
            session.write(visitor, out)
        })
}

const NOT_A_REQUEST: &str = "it is not in the common or the combined log format\n\
                             help: to set such lines aside, pass --set-aside";

/// Reads `HOST IDENT USER [10/Oct/2000:13:55:36 -0700] "GET /page HTTP/1.0" ...`.
fn parse(line: &[u8]) -> Option<(&[u8], i64, &[u8])> {
    let (visitor, rest) = cut(line, b' ')?;
    let (time, rest) = cut(cut(rest, b'[')?.1, b']')?;
    let time = Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", time).ok()?;
    let (request, _) = cut(rest.strip_prefix(b" \"")?, b'"')?;
    // Servers log `"-"` for a connection that asked for nothing.
    let page = millrun::words(request).nth(1).unwrap_or(b"-");
    Some((visitor, time.as_second(), page))
}

fn cut(text: &[u8], byte: u8) -> Option<(&[u8], &[u8])> {
    millrun::positions(byte, text).next().map(|at| (&text[..at], &text[at + 1..]))
}

#[derive(Default)]
struct Session {
    start: i64,
    end: i64,
    requests: u64,
    first_page: Vec<u8>,
    last_page: Vec<u8>,
}

impl Session {
    fn add(&mut self, second: i64, page: &[u8]) {
        if self.requests == 0 {
            (self.start, self.first_page) = (second, page.into());
        }
        (self.end, self.requests) = (second, self.requests + 1);
        page.clone_into(&mut self.last_page);
    }

    fn write(self, visitor: &[u8], out: &mut Output) -> Result<()> {
        let start = Timestamp::from_second(self.start)?.to_string();
        let (day, _) = start.split_once('T').context("a time has no date")?;
        let seconds = self.end - self.start;
        out.by_key("day", day).line((
            visitor,
            &start,
            seconds,
            self.requests,
            self.first_page,
            self.last_page,
        ));
        Ok(())
    }
}
