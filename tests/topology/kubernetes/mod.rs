//! What the charts of docs/install.md#kubernetes do to their pods, on loopback, while clients hold and take locks.

mod bitnami;
mod clients;
mod pod;
mod sentinel_chart;
mod valkey;
