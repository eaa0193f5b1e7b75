//! A server and a disk in memory. The tests here share them with the model and the fuzzers.
#![allow(dead_code, reason = "no one program uses all of it")]

pub mod disk;
pub mod fake;
pub mod folder;
pub mod lone;
