//! Groups of real servers: what they confirm, whom they count, and what they keep through each fault.

mod admin;
mod clocks;
mod confirming;
mod counted;
mod fixed_size;
mod gate;
mod grace;
mod history;
mod interruptions;
mod joining;
mod lost_disk;
mod managed;
mod members;
mod opting_out;
mod pair;
mod power_loss;
mod rig;
mod settings;
mod shards;
mod slot_moves;
mod status;
mod stream;
mod tls;
mod trio;
mod witness;
