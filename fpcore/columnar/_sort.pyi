# Only other kernels use this one, through _sort.pxd.
