//! Takes a job's files from its client, and hands them to trackers and to replays.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result};
use millrun::model::JobId;
use millrun_protocol::data::{DataConnection, Receipt, StagingRequest};
use millrun_protocol::job::JobSpec;
use millrun_protocol::limits;
use millrun_storage::BlobId;

use super::Shared;
use super::control::on_disk;
use super::relay::Relay;
use crate::store::{Layout, write_spec};

pub async fn serve(connection: DataConnection, shared: Arc<Shared>) {
    if let Err(error) = answer(connection, shared.layout.clone(), &shared.relay).await {
        log::debug!("a transfer ended early: {error:#}");
    }
}

async fn answer(mut connection: DataConnection, layout: Layout, relay: &Relay) -> Result<()> {
    while let Ok(request) = connection.receive().await {
        match request {
            StagingRequest::PutBlob { job, blob, len } => {
                let receipt = put_blob(job, blob, len, &mut connection, layout.clone()).await?;
                connection.send(&receipt).await?;
            }
            StagingRequest::PutSpec(spec) => {
                connection.send(&put_spec(spec, &layout).await).await?
            }
            StagingRequest::GetBlob { job, blob } => {
                get_blob(job, blob, &mut connection, &layout).await?
            }
            StagingRequest::GetSpec(job) => {
                let layout = layout.clone();
                connection.send(&on_disk(move || layout.read_case(job)).await).await?
            }
            StagingRequest::OfferFiles(job) => return Ok(relay.offer(job, connection).await?),
            StagingRequest::CallClient(job) => return Ok(relay.call(job, connection).await?),
        }
    }
    Ok(())
}

async fn put_spec(spec: JobSpec, layout: &Layout) -> Receipt {
    let dir = layout.staging_dir(spec.brief.id);
    on_disk(move || {
        limits::check_job(&spec)?;
        spec.splits.check()?;
        write_spec(&dir, spec)
    })
    .await
}

async fn get_blob(
    job: JobId,
    blob: BlobId,
    connection: &mut DataConnection,
    layout: &Layout,
) -> Result<()> {
    let path = layout.job_dir(job).join(blob.to_string());
    let opened = on_disk(move || {
        let file = File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
        Ok((file.metadata()?.len(), file))
    })
    .await;
    connection.send(&opened.as_ref().map(|(len, _)| *len)).await?;
    if let Ok((len, file)) = opened {
        connection.send_file(&file, 0, len).await?;
    }
    Ok(())
}

async fn put_blob(
    job: JobId,
    blob: BlobId,
    len: u64,
    connection: &mut DataConnection,
    layout: Layout,
) -> Result<Receipt> {
    let blobs = layout.blobs.clone();
    let incoming =
        on_disk(move || blobs.get(blob).is_none().then(|| blobs.incoming()).transpose()).await;
    connection.send(&matches!(incoming, Ok(Some(_)))).await?;
    let incoming = match incoming {
        Ok(incoming) => incoming,
        Err(message) => return Ok(Err(message)),
    };
    if let Some(file) = &incoming {
        connection.receive_file(file.as_file(), 0, len).await?;
    }
    Ok(on_disk(move || {
        incoming.map(|file| layout.blobs.insert(blob, file)).transpose()?;
        layout.stage_blob(job, blob)
    })
    .await)
}
