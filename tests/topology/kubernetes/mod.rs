//! What the charts of docs/kubernetes.md do to their pods, on loopback, while clients hold and take locks.

mod bitnami;
mod clients;
mod pod;
mod sentinel_chart;
mod valkey;
