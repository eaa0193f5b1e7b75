// Not `src/main.rs`: Cargo would take `benches/*/main.rs` for a benchmark of the root package.

fn main() -> anyhow::Result<()> {
    holdfast_bench::run()
}
