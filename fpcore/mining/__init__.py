"""The mining methods: each checks its arguments, drives its kernels and lays out its rows."""
