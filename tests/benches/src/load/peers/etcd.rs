//! etcd's own lock service, over gRPC. Four unary calls need no code generator.

use std::net::Ipv4Addr;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use h2::client::SendRequest;
use holdfast_testkit::Port;
use prost::Message;
use tokio::net::TcpStream;

use super::{Daemon, Site, form_trio, with_version};
use crate::load::trio::{DETECTION, Trio};
use crate::load::{Deployment, Protocol, block_on, count_request};
use crate::recipe::key;

pub fn start() -> Result<Deployment> {
    let daemon = spawn(&[Port::reserve()])?.remove(0);
    daemon.ready(name()?, Protocol::Etcd)
}

pub fn start_trio() -> Result<Trio> {
    let peer_ports = [(); 3].map(|()| Port::reserve());
    form_trio(spawn(&peer_ports)?, &name()?, Protocol::Etcd, leads)
}

fn name() -> Result<String> {
    with_version("etcd", Command::new("etcd").arg("--version"))
}

/// Starts a member for each of the ports on which they talk to each other.
fn spawn(peer_ports: &[Port]) -> Result<Vec<Daemon>> {
    let url = |port: &Port| format!("http://127.0.0.1:{}", port.number());
    let members = peer_ports
        .iter()
        .map(|port| format!("{}={}", port.number(), url(port)));
    let members = Vec::from_iter(members).join(",");
    let spawn_one = |peer_port: &Port| {
        let site = Site::new()?;
        let (clients, peers) = (url(&site.port), url(peer_port));
        let mut command = Command::new("etcd");
        command
            .args(["--name", &peer_port.number().to_string()])
            .args(["--listen-client-urls", &clients])
            .args(["--advertise-client-urls", &clients])
            .args(["--listen-peer-urls", &peers])
            .args(["--initial-advertise-peer-urls", &peers])
            .args(["--initial-cluster", &members])
            .args(["--election-timeout", &DETECTION.as_millis().to_string()]);
        site.spawn(Protocol::Etcd, command)
    };
    peer_ports.iter().map(spawn_one).collect()
}

fn leads(port: u16) -> Result<bool> {
    block_on(async {
        let channel = Channel::open(port).await?;
        let status: StatusResponse = channel.call("etcdserverpb.Maintenance/Status", &()).await?;
        Ok(status
            .header
            .is_some_and(|header| header.member_id == status.leader))
    })
}

#[derive(Message)]
struct StatusResponse {
    #[prost(message, optional, tag = "1")]
    header: Option<ResponseHeader>,
    #[prost(uint64, tag = "4")]
    leader: u64,
}

#[derive(Message)]
struct ResponseHeader {
    #[prost(uint64, tag = "2")]
    member_id: u64,
}

#[derive(Message)]
struct LeaseGrantRequest {
    #[prost(int64, tag = "1")]
    ttl_seconds: i64,
}

#[derive(Message)]
struct LeaseGrantResponse {
    #[prost(int64, tag = "2")]
    id: i64,
}

#[derive(Message)]
struct LockRequest {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(int64, tag = "2")]
    lease: i64,
}

#[derive(Message)]
struct LockResponse {
    #[prost(bytes = "vec", tag = "2")]
    key: Vec<u8>,
}

#[derive(Message)]
struct UnlockRequest {
    #[prost(bytes = "vec", tag = "1")]
    key: Vec<u8>,
}

pub struct Client {
    channel: Channel,
    lock: LockRequest,
    unlock: UnlockRequest,
}

impl Client {
    pub async fn connect(port: u16, lock: usize, lease: Duration) -> Result<Self> {
        let channel = Channel::open(port).await?;
        let request = LeaseGrantRequest {
            ttl_seconds: lease.as_secs().try_into()?,
        };
        let lease: LeaseGrantResponse = channel
            .call("etcdserverpb.Lease/LeaseGrant", &request)
            .await?;
        let lock = LockRequest {
            name: key(lock),
            lease: lease.id,
        };
        Ok(Self {
            channel,
            lock,
            unlock: UnlockRequest::default(),
        })
    }

    pub async fn acquire(&mut self) -> Result<()> {
        let grant: LockResponse = self.channel.call("v3lockpb.Lock/Lock", &self.lock).await?;
        ensure!(
            grant.key.starts_with(self.lock.name.as_bytes()),
            "etcd granted {grant:?}"
        );
        self.unlock.key = grant.key;
        Ok(())
    }

    pub async fn release(&mut self) -> Result<()> {
        self.channel
            .call("v3lockpb.Lock/Unlock", &self.unlock)
            .await
    }
}

struct Channel(SendRequest<Bytes>);

impl Channel {
    async fn open(port: u16) -> Result<Self> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
        stream.set_nodelay(true)?;
        let (requests, connection) = h2::client::handshake(stream).await?;
        tokio::spawn(connection);
        Ok(Self(requests))
    }

    /// A gRPC message follows a byte that says "not compressed" and four of length.
    async fn call<R: Message + Default>(&self, method: &str, message: &impl Message) -> Result<R> {
        count_request();
        let head = http::Request::post(format!("http://127.0.0.1/{method}"))
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .body(())?;
        let length = u32::try_from(message.encoded_len())?.to_be_bytes();
        let (response, mut request) = self.0.clone().ready().await?.send_request(head, false)?;
        request.send_data(
            [&[0], &length[..], &message.encode_to_vec()]
                .concat()
                .into(),
            true,
        )?;

        let (head, mut body) = response.await?.into_parts();
        let mut reply = Vec::new();
        while let Some(chunk) = body.data().await.transpose()? {
            body.flow_control().release_capacity(chunk.len())?;
            reply.extend(chunk);
        }
        let trailers = body.trailers().await?.unwrap_or(head.headers);
        let succeeded = trailers
            .get("grpc-status")
            .is_some_and(|status| status == "0");
        ensure!(succeeded, "{method} failed: {trailers:?}");
        Ok(R::decode(
            reply.get(5..).context("the reply has no message")?,
        )?)
    }
}
