//! Holdfast: native locks for Redis.
