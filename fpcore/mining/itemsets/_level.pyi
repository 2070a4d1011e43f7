# Only other kernels use this one, through _level.pxd.
