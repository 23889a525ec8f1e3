//! Copies a job to its staging directory on the JobTracker.

use anyhow::{Context, Result, anyhow};
use millrun_protocol::data::{DataConnection, Receipt, StagingRequest, TransferError};
use millrun_protocol::job::JobSpec;
use millrun_protocol::net::Endpoint;

use super::package::Parcel;

/// The outer error is the connection's, and worth another try.
pub async fn stage(
    endpoint: &Endpoint,
    spec: JobSpec,
    parcels: &[&Parcel],
) -> std::io::Result<Result<()>> {
    match send(endpoint, spec, parcels).await {
        Ok(receipt) => Ok(receipt.map_err(|refusal| anyhow!(refusal))),
        Err(TransferError::Network(cause)) => Err(cause),
        Err(TransferError::File(cause)) => Ok(Err(cause).context("cannot read a file to ship")),
    }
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
