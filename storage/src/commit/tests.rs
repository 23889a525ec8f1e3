use millrun::model::TaskKind;
use tempfile::TempDir;

use std::fs;

use walkdir::WalkDir;

use super::*;

/// A job that epoch 1 has set up, in which two attempts at each of two reduces have written.
fn written() -> (TempDir, Box<dyn Committer>) {
    let dir = TempDir::new().unwrap();
    let committer = destination(&dir).committer().unwrap();
    committer.claim().and_then(|()| committer.set_up(1)).unwrap();
    for number in [0, 1] {
        for AttemptFiles { attempt, files } in manifest(number) {
            let path = destination(&dir).attempt_dir(attempt).join(&files[0].name);
            fs::create_dir_all(path.path().parent().unwrap()).unwrap();
            fs::write(path.path(), number.to_string()).unwrap();
        }
    }
    (dir, committer)
}

fn destination(dir: &TempDir) -> Destination {
    Destination { output: Location::parse(dir.path().join("out")).unwrap(), job: JobId::default() }
}

fn manifest(number: u32) -> Manifest {
    let files = ["part", "side/file"].into_iter().zip(0..).map(|(name, index)| AttemptFiles {
        attempt: JobId::default().task(TaskKind::Reduce, index).attempt(number),
        files: vec![OutputFile { name: name.into(), len: 1 }],
    });
    files.collect()
}

/// Every file under `dir`, as `PATH=CONTENTS`.
fn tree(dir: &TempDir) -> Vec<String> {
    let files = WalkDir::new(dir).sort_by_file_name().into_iter().flatten();
    let line = |path: &Path| {
        let contents = fs::read_to_string(path).ok()?;
        Some(format!("{}={contents}", path.strip_prefix(dir).ok()?.display()))
    };
    files.filter_map(|entry| line(entry.path())).collect()
}

const COMMITTED: [&str; 3] = ["out/_SUCCESS=", "out/part=1", "out/side/file=1"];

#[test]
fn only_the_winners_files_are_committed_however_often() {
    let (dir, committer) = written();
    for epoch in [1, 1, 2] {
        committer.commit(epoch, &manifest(1)).unwrap();
        assert_eq!(tree(&dir), COMMITTED);
    }
}

#[test]
fn a_master_that_has_been_replaced_can_neither_commit_nor_abort() {
    let (dir, committer) = written();
    committer.set_up(2).unwrap();
    assert!(committer.commit(1, &manifest(0)).is_err() && committer.abort(1).is_err());
    committer.commit(2, &manifest(1)).unwrap();
    assert_eq!(tree(&dir), COMMITTED);
}

#[test]
fn a_commit_that_fails_halfway_shows_nothing() {
    let (dir, committer) = written();
    fs::remove_dir_all(destination(&dir).attempt_dir(manifest(1)[1].attempt).path()).unwrap();
    assert!(committer.commit(1, &manifest(1)).is_err());
    assert!(!dir.path().join("out").exists());
    committer.abort(1).unwrap();
    assert!(committer.commit(1, &manifest(0)).is_err());
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
}

#[test]
fn two_tasks_may_not_write_one_name() {
    let (_dir, committer) = written();
    let error = committer.commit(1, &[manifest(0), manifest(1)].concat()).unwrap_err();
    assert!(error.to_string().contains("both wrote"), "{error}");
}

/// Each of 500 maps has written a file. Every other one is empty.
fn write_many(dir: &TempDir) -> Manifest {
    let write = |index: u32| {
        let attempt = JobId::default().task(TaskKind::Map, index).attempt(0);
        let (name, len) = (format!("part-{index:03}"), u64::from(index % 2));
        fs::create_dir(destination(dir).attempt_dir(attempt).path()).unwrap();
        let path = destination(dir).attempt_dir(attempt).join(&name);
        fs::write(path.path(), &"x"[..len as usize]).unwrap();
        AttemptFiles { attempt, files: vec![OutputFile { name, len }] }
    };
    (0..500).map(write).collect()
}

#[test]
fn many_files_are_committed_even_if_a_power_cut_took_an_empty_one() {
    let (dir, committer) = written();
    let manifest = write_many(&dir);
    fs::remove_dir_all(destination(&dir).attempt_dir(manifest[400].attempt).path()).unwrap();
    committer.commit(1, &manifest).unwrap();
    let parts = (0..500).map(|index| format!("out/part-{index:03}={}", &"x"[..index % 2]));
    assert_eq!(tree(&dir), Vec::from_iter(["out/_SUCCESS=".into()].into_iter().chain(parts)));
}

#[test]
fn one_missing_file_among_many_fails_the_commit() {
    let (dir, committer) = written();
    let manifest = write_many(&dir);
    fs::remove_dir_all(destination(&dir).attempt_dir(manifest[401].attempt).path()).unwrap();
    let error = committer.commit(1, &manifest).unwrap_err();
    assert!(error.to_string().contains("part-401 has gone"), "{error}");
    assert!(!dir.path().join("out").exists());
}
