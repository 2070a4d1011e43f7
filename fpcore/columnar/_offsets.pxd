from libc.stdint cimport int32_t, int64_t

# Arrow's offsets have 32 bits, or 64 in its large types.
ctypedef fused offset_t:
    int32_t
    int64_t
