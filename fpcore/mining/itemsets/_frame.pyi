# Only other kernels use this one, through _frame.pxd.
