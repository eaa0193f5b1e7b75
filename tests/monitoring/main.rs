//! The files in deploy/monitoring, with real servers, a real exporter and a real Prometheus.

mod alerts;
mod dashboard;
mod scrape;
mod stack;
