"""Mining on Spark, in the manner of parallel FP-growth. Spark moves the data, and fpcore's kernels mine it."""

from fpcore.errors import require

require("pyspark", "spark")

from fpcore.spark.baskets import SparkBaskets, from_frame  # noqa: E402

__all__ = ["SparkBaskets", "from_frame"]
