//! `millrun bundle`, and bundles on workers that have never seen them.

use std::fs::{self, File};

use millrun_storage::archive::Packer;

use crate::harness::{Cluster, Sandbox, TEST_JOBS};

fn with_program_bundle() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", "1 tea 2\n1 gin 9\n1 jam 3\n1 egg 1\n");
    sandbox.write("job/banned", "gin\n");
    sandbox.write("job/.env", "PASSWORD=1");
    sandbox.write("job/target/CACHEDIR.TAG", "");
    fs::copy(&*TEST_JOBS, sandbox.path("job/target/sales")).unwrap();
    let manifest = "name = 'top'\nprogram = 'target/sales'\n[settings]\nsales.top = 2\n";
    sandbox.write("job/millrun.toml", manifest);
    sandbox.run("bundle job -o job.zip").succeeded();
    sandbox
}

fn unpack(sandbox: &Sandbox) {
    let bundle = File::open(sandbox.path("job.zip")).unwrap();
    millrun_storage::archive::unpack(&bundle, &sandbox.path("unpacked")).unwrap();
}

#[test]
fn a_program_travels_with_its_data_and_settings() {
    let sandbox = with_program_bundle();
    sandbox.run("submit job best-sales in from-dir").succeeded();
    fs::remove_dir_all(sandbox.path("job")).unwrap();
    let cluster = Cluster::of_three(&sandbox);
    cluster.run("submit job.zip best-sales in out").succeeded();
    assert_eq!(sandbox.text("out"), "shops\t0\n1\tjam\n1\ttea\nshops\t1\n");
    sandbox.assert_same_bytes("out", "from-dir");
    assert_eq!(cluster.json("job list")[0]["name"], "top");

    cluster.run("submit job.zip -D sales.top=1 best-sales in one").succeeded();
    assert_eq!(sandbox.text("one"), "shops\t0\n1\tjam\nshops\t1\n");
    cluster.assert_idle();
}

#[test]
fn hidden_files_and_build_directories_stay_out() {
    let sandbox = with_program_bundle();
    unpack(&sandbox);
    assert_eq!(sandbox.list("unpacked"), [".millrun", "banned", "millrun.toml"]);
}

#[test]
fn a_damaged_bundle_is_refused() {
    let sandbox = with_program_bundle();
    let whole = fs::read(sandbox.path("job.zip")).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for bytes in [&whole[..whole.len() / 2], &flipped, b"", b"plain text"] {
        sandbox.write("bad.zip", bytes);
        let run = sandbox.run("submit bad.zip best-sales in out");
        run.failed_saying(&["cannot use the bundle bad.zip", "help:"]);
        sandbox.assert_clean();
    }
}

#[test]
fn an_entry_that_points_outside_its_folder_is_refused() {
    let sandbox = Sandbox::new();
    let absolute = sandbox.path("escaped");
    for name in ["../../escaped", absolute.to_str().unwrap()] {
        let mut packer = Packer::new(File::create(sandbox.path("bad.zip")).unwrap());
        packer.add_bytes(name, b"x").and_then(|()| packer.finish()).unwrap();
        sandbox.run("submit bad.zip in out").failed_saying(&["points outside its folder", "help:"]);
        assert_eq!(sandbox.list(""), ["bad.zip", "tmp"]);
        sandbox.assert_clean();
    }
}

#[test]
fn a_bundle_for_another_release_or_machine_is_refused() {
    let sandbox = with_program_bundle();
    unpack(&sandbox);
    let stamp = fs::read_to_string(sandbox.path("unpacked/.millrun/stamp.json")).unwrap();
    let changes = [
        ("\"protocol\": 1", "\"protocol\": 9", "speaks version 9"),
        (std::env::consts::ARCH, "sparc", "built for linux on sparc"),
        ("\"format\": 1", "\"format\": 9", "has format 9"),
    ];
    fs::remove_dir_all(sandbox.path("unpacked/.millrun/bin")).unwrap();
    for (from, to, cause) in changes {
        sandbox.write("unpacked/.millrun/stamp.json", stamp.replace(from, to));
        let mut packer = Packer::new(File::create(sandbox.path("other.zip")).unwrap());
        packer
            .add_tree(&sandbox.path("unpacked"), |_| true)
            .and_then(|()| packer.finish())
            .unwrap();
        sandbox.run("submit other.zip best-sales in out").failed_saying(&[cause, "help:"]);
    }
}

#[test]
fn a_program_that_is_no_job_is_not_run() {
    let sandbox = Sandbox::new();
    sandbox.write_script("script", "#!/bin/sh\ntouch ran\n");
    sandbox.run("submit script in out").failed_saying(&["not a program built with", "streaming"]);
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_mistake_in_the_manifest_is_named() {
    let sandbox = Sandbox::new();
    for (manifest, cause) in
        [("maper = 'cat'", "maper"), ("", "`program`"), ("program = 'x'", "job/x")]
    {
        sandbox.write("job/millrun.toml", manifest);
        sandbox.run("bundle job -o job.zip").failed_saying(&[cause]);
        assert_eq!(sandbox.list(""), ["job", "tmp"]);
    }
}

#[test]
fn the_next_client_removes_what_a_killed_one_has_unpacked() {
    let sandbox = with_program_bundle();
    let cluster = Cluster::start(&sandbox, &[]);
    let mut killed = cluster.start_client("submit job.zip best-sales in waiting/out");
    killed.job_id();
    killed.kill();
    assert_eq!(sandbox.list("tmp").len(), 1);
    sandbox.run("submit job.zip best-sales in out").succeeded();
    sandbox.assert_no_leftover_files();
}
