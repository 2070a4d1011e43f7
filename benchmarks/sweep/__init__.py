"""Every feature through every interface, on generated order lines, small and large, beside the best peer for it.

Each part runs alone too, as `sweep.layouts` does. FPCORE_BENCH_SIZE=small or large runs only that size, and
FPCORE_BENCH_SEED chooses other data.
"""
