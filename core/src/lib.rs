//! Every decision that Holdfast makes.
