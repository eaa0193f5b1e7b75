fn main() -> anyhow::Result<()> {
    holdfast_bench::run()
}
