//! Turns Java's exceptions and the library's errors into POSIX's kinds and a user's words.

use std::io::{self, ErrorKind};

use hdfs_native::HdfsError;
use rustix::io::Errno;

use super::conf::Service;
use crate::hadoop;

pub const STANDBY: &str = "StandbyException";

/// The class of the server's exception, without its package.
pub fn exception(error: &HdfsError) -> Option<&str> {
    match error {
        HdfsError::RPCError(class, _) | HdfsError::FatalRPCError(class, _) => {
            class.rsplit('.').next()
        }
        HdfsError::FileNotFound(_) => Some("FileNotFoundException"),
        HdfsError::AlreadyExists(_) => Some("FileAlreadyExistsException"),
        HdfsError::PermissionDenied(_) => Some("AccessControlException"),
        _ => None,
    }
}

/// For a call to the NameNode.
pub fn explain(error: HdfsError, service: &Service) -> io::Error {
    let (said, addresses) = (first_line(&error), service.addresses.join(" or "));
    let (kind, message) = match exception(&error).unwrap_or_default() {
        _ if is_failed_login(&error) => (
            ErrorKind::PermissionDenied,
            format!(
                "cannot log in to the NameNode at {addresses}: {said}\nhelp: {}",
                hadoop::LOGIN_HELP
            ),
        ),
        "FileNotFoundException" if said.starts_with("Path is not a file") => {
            return Errno::ISDIR.into();
        }
        "FileNotFoundException" => return Errno::NOENT.into(),
        "FileAlreadyExistsException" if !said.starts_with("Failed to") => {
            return Errno::EXIST.into();
        }
        "ParentNotDirectoryException" => return Errno::NOTDIR.into(),
        "AccessControlException" if said.contains("is not a directory") => {
            return Errno::NOTDIR.into();
        }
        "PathIsNotEmptyDirectoryException" => return Errno::NOTEMPTY.into(),
        "AccessControlException" | "AuthorizationException" => (
            ErrorKind::PermissionDenied,
            format!("{said}\nhelp: grant that user access, or name another in HADOOP_USER_NAME"),
        ),
        // While it starts, a NameNode with a standby wraps the exception in another.
        "SafeModeException" | "RetriableException" if said.contains("safe mode") => (
            ErrorKind::ReadOnlyFilesystem,
            format!(
                "the NameNode of hdfs://{} is in safe mode\n\
                 help: wait until it has started, or run `hdfs dfsadmin -safemode leave`",
                service.name
            ),
        ),
        STANDBY => (
            ErrorKind::ConnectionRefused,
            format!(
                "no NameNode is active at {addresses}\n\
                 help: use the name service from HADOOP_CONF_DIR, and see \
                 `hdfs haadmin -getAllServiceState`"
            ),
        ),
        class if class.ends_with("QuotaExceededException") => (ErrorKind::QuotaExceeded, said),
        "InvalidPathException" => (ErrorKind::InvalidFilename, said),
        _ if matches!(error, HdfsError::IOError(_)) => (
            ErrorKind::ConnectionRefused,
            format!(
                "cannot reach the NameNode at {addresses}: {said}\n\
                 help: check that HDFS is running, and the address in the URI or in HADOOP_CONF_DIR"
            ),
        ),
        _ => (ErrorKind::Other, said),
    };
    io::Error::new(kind, message)
}

/// For a step that moves a file's bytes, and so may have failed at a DataNode.
pub fn explain_transfer(error: HdfsError, service: &Service) -> io::Error {
    if exception(&error).is_some() {
        return explain(error, service);
    }
    let message = format!(
        "the transfer of a block failed: {}\n\
         help: `hdfs fsck` shows lost blocks, and `hdfs dfsadmin -report` dead DataNodes",
        // The library goes on to dump all that it knows of each node.
        first_line(&error).split(": [").next().unwrap_or_default()
    );
    io::Error::new(ErrorKind::ConnectionAborted, message)
}

fn is_failed_login(error: &HdfsError) -> bool {
    use HdfsError::{GSSAPIError, NoSASLMechanism, SASLError};
    matches!(error, SASLError(_) | GSSAPIError(..) | NoSASLMechanism)
        || hadoop::is_login_refusal(&first_line(error))
}

/// A Java stack trace follows it.
fn first_line(error: &HdfsError) -> String {
    let text = match error {
        HdfsError::RPCError(_, text)
        | HdfsError::FatalRPCError(_, text)
        | HdfsError::FileNotFound(text)
        | HdfsError::AlreadyExists(text)
        | HdfsError::PermissionDenied(text)
        | HdfsError::DataTransferError(text) => text.clone(),
        HdfsError::IOError(cause) => cause.to_string(),
        other => other.to_string(),
    };
    text.lines().next().unwrap_or_default().into()
}
