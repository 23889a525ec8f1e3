//! Copies a job to its staging directory on the JobTracker, or its files to the one that it names.

use std::io::Seek;

use anyhow::{Context, Result, anyhow};
use millrun::model::Location;
use millrun::store::Creating;
use millrun_protocol::data::{DataConnection, Receipt, StagingRequest, TransferError};
use millrun_protocol::job::JobSpec;
use millrun_protocol::limits;
use millrun_protocol::net::Endpoint;
use millrun_storage::stores;
use tokio::task::block_in_place;

use super::package::Parcel;

/// The outer error is the connection's, and worth another try.
pub async fn stage(
    endpoint: &Endpoint,
    spec: JobSpec,
    parcels: &[&Parcel],
) -> std::io::Result<Result<()>> {
    if let refusal @ Err(_) = limits::check_job(&spec) {
        return Ok(refusal);
    }
    let mut parcels = parcels;
    if let Some(dir) = spec.brief.staging_dir() {
        let put = block_in_place(|| put_in(&dir, std::mem::take(&mut parcels)));
        if let Err(cause) = put {
            return Ok(Err(cause).with_context(|| format!("cannot stage the job in {dir}")));
        }
    }
    match send(endpoint, spec, parcels).await {
        Ok(receipt) => Ok(receipt.map_err(|refusal| anyhow!(refusal))),
        Err(TransferError::Network(cause)) => Err(cause),
        Err(TransferError::File(cause)) => Ok(Err(cause).context("cannot read a file to ship")),
    }
}

pub fn put_in(dir: &Location, parcels: &[&Parcel]) -> std::io::Result<()> {
    let (system, creating) = (stores::open(dir)?, Creating { overwrite: true, parents: true });
    parcels.iter().try_for_each(|Parcel { file, shipment }| {
        (&*file).rewind()?;
        stores::put(&*system, dir.join(shipment.blob.to_string()).path(), creating, file)
    })
}

async fn send(
    endpoint: &Endpoint,
    spec: JobSpec,
    parcels: &[&Parcel],
) -> Result<Receipt, TransferError> {
    let mut connection = DataConnection::open(endpoint).await.map_err(std::io::Error::other)?;
    for Parcel { file, shipment } in parcels {
        let len = file.metadata().map_err(TransferError::File)?.len();
        let request = StagingRequest::PutBlob { job: spec.brief.id, blob: shipment.blob, len };
        connection.send(&request).await?;
        let is_wanted = connection.receive().await?;
        if is_wanted {
            connection.send_file(file, 0, len).await?;
        }
        if let refusal @ Err(_) = connection.receive().await? {
            return Ok(refusal);
        }
    }
    connection.send(&StagingRequest::PutSpec(spec)).await?;
    Ok(connection.receive().await?)
}
