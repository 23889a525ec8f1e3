//! Numbers, times and ids as people read them. Methods, which templates call on values and on
//! references alike.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use millrun::model::AttemptId;
use millrun_protocol::report::TaskCounts;

use crate::source::kind_name;

pub trait Figure: Copy {
    fn wide(self) -> i128;

    /// With commas between thousands.
    fn grouped(self) -> String {
        let mut text = self.wide().unsigned_abs().to_string();
        for place in (1..text.len()).rev().skip(2).step_by(3) {
            text.insert(place, ',');
        }
        if self.wide() < 0 { format!("-{text}") } else { text }
    }

    /// With its noun, which takes an s.
    fn counted(self, noun: &str) -> String {
        format!("{} {noun}{}", self.grouped(), if self.wide() == 1 { "" } else { "s" })
    }

    fn size(self) -> String {
        let (mut amount, mut unit) = (self.wide() as f64, "B");
        for larger in ["KiB", "MiB", "GiB", "TiB", "PiB"] {
            if amount >= 1_000.0 {
                (amount, unit) = (amount / 1_024.0, larger);
            }
        }
        format!("{amount:.*} {unit}", usize::from(unit != "B" && amount < 100.0))
    }

    fn mebibytes(self) -> String {
        ((self.wide() as u64) << 20).size()
    }

    /// Of milliseconds.
    fn duration(self) -> String {
        let (ms, seconds) = (self.wide(), self.wide() / 1_000);
        let pair = |large, unit, small, small_unit| match small {
            0 => format!("{large} {unit}"),
            _ => format!("{large} {unit} {small} {small_unit}"),
        };
        match seconds {
            ..1 => format!("{ms} ms"),
            1..60 => format!("{} s", (ms / 100) as f64 / 10.0),
            60..3_600 => pair(seconds / 60, "min", seconds % 60, "s"),
            3_600..86_400 => pair(seconds / 3_600, "h", seconds / 60 % 60, "min"),
            _ => pair(seconds / 86_400, "d", seconds / 3_600 % 24, "h"),
        }
    }

    /// Of milliseconds since 1970, in this machine's time zone.
    fn moment(self) -> String {
        let moment = Timestamp::from_millisecond(self.wide() as i64).unwrap_or_default();
        moment.to_zoned_datetime(TimeZone::system()).strftime("%b %-d, %H:%M:%S %Z").to_string()
    }

    /// For a style: from 0 to 100.
    fn percent_of(self, whole: impl Figure) -> String {
        let share = self.wide() as f64 / whole.wide().max(1) as f64;
        format!("{:.2}", 100.0 * share.min(1.0))
    }
}

macro_rules! figures {
    ($($number:ty),*) => {$(
        impl Figure for $number {
            fn wide(self) -> i128 {
                self as i128
            }
        }
    )*};
}

figures!(u32, u64, usize, i64);

impl<T: Figure> Figure for &T {
    fn wide(self) -> i128 {
        (*self).wide()
    }
}

pub trait Label {
    fn label(&self) -> String;
}

/// Within its job.
impl Label for AttemptId {
    fn label(&self) -> String {
        let task = format!("{} {}", kind_name(self.task.kind), self.task.index);
        if self.number == 0 { task } else { format!("{task}, try {}", self.number + 1) }
    }
}

impl Label for TaskCounts {
    fn label(&self) -> String {
        format!("{} / {}", self.done.grouped(), self.total.grouped())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_well_at_their_edges() {
        let grouped = [0, 999, 1_000, -123_456, i64::MIN].map(Figure::grouped);
        assert_eq!(grouped, ["0", "999", "1,000", "-123,456", "-9,223,372,036,854,775,808"]);
        let sizes = [999_u64, 1_000, 1_536, 200 << 20].map(Figure::size);
        assert_eq!(sizes, ["999 B", "1.0 KiB", "1.5 KiB", "200 MiB"]);
        let durations = [999_u64, 1_000, 59_999, 60_000, 3_660_000].map(Figure::duration);
        assert_eq!(durations, ["999 ms", "1 s", "59.9 s", "1 min", "1 h 1 min"]);
    }
}
