"""fpcore beside its peers, in the same run. See docs/benchmarks.md."""
