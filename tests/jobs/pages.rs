//! Two jobs that hand typed records on in a compressed SequenceFile.

use millrun::input::{SequenceFiles, XmlRecords};
use millrun::{Codec, Emitter, Job, OutputFormat, Ready, Writable, bail};

/// Counts the `<page>` elements of each length.
pub fn lengths() -> Ready {
    let measure = Job::new("measure")
        .read(XmlRecords::new("<page>", "</page>"))
        .map_only(|page, out| {
            out.write(page.len() as i64, page);
            Ok(())
        })
        .write(OutputFormat::SequenceFile)
        .compress(Codec::Snappy);
    let count = Job::new("count")
        .read(SequenceFiles::AsWritables)
        .map(|(key, _), out: &mut Emitter<i64, u64>| {
            let Writable::Long(len) = key else { bail!("{key:?} is not a length") };
            out.emit(len, 1);
            Ok(())
        })
        .reduce(|len, pages, out| {
            out.emit(len, pages.sum::<u64>());
            Ok(())
        });
    measure.then(count).compress(Codec::Gzip)
}
