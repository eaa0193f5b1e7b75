//! The `redis` crate's blocking connection, for TLS and for tools.

use std::time::Duration;

use redis::{Connection, ConnectionInfo, Pipeline, RedisResult, Value};

/// Each read and write may take `timeout`.
pub fn connect(info: ConnectionInfo, timeout: Duration) -> RedisResult<Connection> {
    let connection = redis::Client::open(info)?.get_connection_with_timeout(timeout)?;
    connection.set_read_timeout(Some(timeout))?;
    connection.set_write_timeout(Some(timeout))?;
    Ok(connection)
}

/// A reply for each command, even if it is an error.
pub fn exchange(
    connection: &mut Connection,
    commands: &Pipeline,
    timeout: Duration,
) -> RedisResult<Vec<Value>> {
    connection.set_read_timeout(Some(timeout))?;
    connection.send_packed_command(&commands.get_packed_pipeline())?;
    (0..commands.len())
        .map(|_| connection.recv_response())
        .collect()
}
