//! Who gets in at the daemons' own ports, and what their files and tasks give away.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use millrun_protocol::data::{DataConnection, StagingRequest};
use millrun_protocol::net::{ConnectError, Credentials, Endpoint, Purpose};
use millrun_protocol::rpc::Link;
use rand::{RngCore, SeedableRng};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, SignatureScheme};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Runtime;

use super::{JOB, column, detach, with_input};
use crate::api::INDEX_BY_AWK;
use crate::harness::{Cluster, Gates, Process, Sandbox};

/// The JobTracker's, and then each tracker's.
fn ports(cluster: &Cluster) -> Vec<String> {
    let status = cluster.json("cluster status");
    let trackers = column(&status["trackers"], "address").into_iter().map(String::from);
    [cluster.address.clone()].into_iter().chain(trackers).collect()
}

fn member(sandbox: &Sandbox, address: &str) -> Endpoint {
    let credentials = Credentials::load(&sandbox.path("master/secret")).unwrap();
    Endpoint::Remote { address: address.into(), credentials }
}

/// Lets a handshake go on, so that it is the daemon that ends it.
#[derive(Debug)]
struct Trusting;

impl ServerCertVerifier for Trusting {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_tls13_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }
}

fn stranger(has_certificate: bool) -> ClientConnection {
    #[expect(deprecated, reason = "it is the provider that the daemons use")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.unwrap().dangerous().with_custom_certificate_verifier(Arc::new(Trusting));
    let config = if has_certificate {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
        let own = rcgen::CertificateParams::new(["millrun".into()]).unwrap().self_signed(&key);
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        builder.with_client_auth_cert(vec![own.unwrap().der().clone()], key.into()).unwrap()
    } else {
        builder.with_no_client_auth()
    };
    ClientConnection::new(config.into(), "millrun".try_into().unwrap()).unwrap()
}

#[test]
fn every_port_refuses_a_peer_with_no_secret_or_the_wrong_one() {
    let sandbox = Sandbox::new();
    let (cluster, runtime) = (Cluster::start(&sandbox, &["ash"]), Runtime::new().unwrap());
    for address in ports(&cluster) {
        for has_certificate in [false, true] {
            let socket = TcpStream::connect(&address).unwrap();
            let mut stream = rustls::StreamOwned::new(stranger(has_certificate), socket);
            // A member would now be sent the protocol's version.
            let refusal = stream.read(&mut [0; 4]).unwrap_err().to_string();
            assert!(refusal.contains("received fatal alert"), "{address}: {refusal}");
        }
        let credentials = Credentials::derive(&[b'x'; 64]).unwrap();
        let wrong = Endpoint::Remote { address: address.clone(), credentials };
        let refusal = runtime.block_on(wrong.open(Purpose::Data));
        assert!(matches!(refusal, Err(ConnectError::WrongSecret { .. })));
        assert!(runtime.block_on(member(&sandbox, &address).open(Purpose::Data)).is_ok());
    }
}

#[test]
fn garbage_and_silent_callers_neither_stop_nor_starve_the_daemons() {
    const DESCRIPTORS: usize = 700;
    let sandbox = with_input();
    let cluster = Cluster::start(&sandbox, &["ash", "birch"]);
    for daemon in cluster.trackers.values().chain([&cluster.jobtracker]) {
        daemon.limit_descriptors(DESCRIPTORS as u64);
    }
    let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(1);
    for (address, out) in ports(&cluster).iter().zip(["a", "b", "c"]) {
        for len in [1, 5, 100, 70_000] {
            let mut garbage = vec![0; len];
            random.fill_bytes(&mut garbage);
            // It may be cut off.
            let _ = TcpStream::connect(address).unwrap().write_all(&garbage);
        }
        let silent = |_| TcpStream::connect(address).unwrap();
        let _silent: Vec<_> = (0..DESCRIPTORS + 50).map(silent).collect();
        let run = cluster.run(&format!("{JOB} {out} -D mapred.reduce.tasks=2")).succeeded();
        assert_eq!(run.counter("Launched map tasks"), 4);
        sandbox.assert_lines(out, INDEX_BY_AWK);
    }
    for daemon in cluster.trackers.values().chain([&cluster.jobtracker]) {
        let log = daemon.stderr();
        assert!(log.lines().count() < 100 && !log.contains("cannot accept"), "{log}");
    }
}

#[test]
fn a_member_that_sends_garbage_or_never_reads_harms_nobody_else() {
    let sandbox = with_input();
    sandbox.write("large", vec![b'x'; 32 << 20]);
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    gates.hold("r");
    let job = detach(&cluster, &format!("{JOB} out -files large"));
    let blobs = sandbox.list(format!("master/jobs/{job}")).into_iter().flat_map(|it| it.parse());
    let runtime = Runtime::new().unwrap();
    let _stalled = runtime.block_on(async {
        for address in ports(&cluster) {
            for purpose in [Purpose::Control, Purpose::Data] {
                // A message over the size limit, and one that means nothing.
                for garbage in [&b"\x20\0\0\x01"[..], b"\0\0\0\x04\xff\xff\xff\xff"] {
                    let (mut stream, _) = member(&sandbox, &address).open(purpose).await.unwrap();
                    stream.write_all(garbage).await.and(stream.flush().await).unwrap();
                    assert!(!matches!(stream.read(&mut [0]).await, Ok(1)), "it is hung up on");
                }
            }
        }
        let (jobtracker, mut stalled) = (member(&sandbox, &cluster.address), Vec::new());
        for blob in blobs.cycle().take(20) {
            let mut connection = DataConnection::open(&jobtracker).await.unwrap();
            let request = StagingRequest::GetBlob { job: job.parse().unwrap(), blob };
            connection.send(&request).await.and(connection.flush().await).unwrap();
            stalled.push(connection);
        }
        assert_eq!(stalled.len(), 20);
        stalled
    });
    gates.release("r");
    cluster.run(&format!("job wait {job}")).succeeded();
    cluster.run("example sort in next").succeeded();
}

#[test]
fn secrets_are_in_no_tasks_environment_and_are_masked_for_viewers() {
    let sandbox = with_input();
    let cluster = Cluster::start(&sandbox, &["ash"]);
    let mut submit = cluster.millrun("streaming -input in/0 -output out -D db.password=hunter2");
    let run = Process::start(submit.args(["-mapper", "sh -c 'cat > /dev/null; env'"])).wait();
    let job = run.succeeded().job_id().parse().unwrap();
    let (environment, secret) = (sandbox.text("out"), sandbox.shell("cat master/secret"));
    assert!(environment.contains("db_password=hunter2"));
    for giveaway in [str::from_utf8(&secret).unwrap().trim(), "master/secret"] {
        assert!(!environment.contains(giveaway));
    }
    let settings = Runtime::new().unwrap().block_on(async {
        let link = Link::open(&member(&sandbox, &cluster.address)).await.unwrap();
        link.call(|client, context| client.job_settings(context, job)).await.unwrap().unwrap()
    });
    assert_eq!(settings.get("db.password"), Some("********"));
}

#[test]
fn a_secret_in_a_failing_command_reaches_no_log_and_no_report() {
    let sandbox = with_input();
    let cluster = Cluster::start(&sandbox, &["ash"]);
    let mut submit = cluster.millrun("streaming -input in/0 -output out");
    let job =
        Process::start(submit.args(["-mapper", "false --db_password hunter2"])).wait().job_id();
    let history = cluster.run(&format!("job history {job}")).succeeded().stdout;
    for text in [history, cluster.jobtracker.stderr()] {
        assert!(text.contains("********") && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn state_and_work_are_private_even_in_directories_that_were_not() {
    let sandbox = with_input();
    sandbox.shell("mkdir -m 755 master ash");
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    gates.hold("r");
    detach(&cluster, &format!("{JOB} out"));
    gates.started("r0.0");
    cluster.run("cluster drain ash").succeeded();
    let open = sandbox.shell("find master ash -mindepth 1 -maxdepth 1 -perm /077 ! -empty");
    assert_eq!(String::from_utf8(open).unwrap(), "");
    assert!(!sandbox.list("ash/work").is_empty());
}
