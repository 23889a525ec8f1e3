//! Takes a job's files from its client, and hands them to trackers.

use std::fs::File;

use anyhow::{Context, Result};
use millrun::model::JobId;
use millrun_protocol::data::{DataConnection, Receipt, StagingRequest};
use millrun_storage::BlobId;

use super::control::on_disk;
use crate::store::{Layout, RecordWriter, SPEC};

pub async fn serve(mut connection: DataConnection, layout: Layout) {
    while let Ok(request) = connection.receive().await {
        if let Err(error) = answer(request, &mut connection, layout.clone()).await {
            return log::warn!("a transfer failed: {error:#}");
        }
    }
}

async fn answer(
    request: StagingRequest,
    connection: &mut DataConnection,
    layout: Layout,
) -> Result<()> {
    match request {
        StagingRequest::PutBlob { job, blob, len } => {
            let receipt = put_blob(job, blob, len, connection, layout).await?;
            connection.send(&receipt).await?;
        }
        StagingRequest::PutSpec(spec) => {
            let path = layout.staging_dir(spec.brief.id).join(SPEC);
            let receipt: Receipt = on_disk(move || {
                (RecordWriter::open(&path).and_then(|mut file| file.append(&spec)))
                    .with_context(|| format!("cannot write {}", path.display()))
            })
            .await;
            connection.send(&receipt).await?;
        }
        StagingRequest::GetBlob { job, blob } => {
            let path = layout.job_dir(job).join(blob.to_string());
            let opened = on_disk(move || {
                let file =
                    File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
                Ok((file.metadata()?.len(), file))
            })
            .await;
            connection.send(&opened.as_ref().map(|(len, _)| *len)).await?;
            if let Ok((len, file)) = opened {
                connection.send_file(&file, 0, len).await?;
            }
        }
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
