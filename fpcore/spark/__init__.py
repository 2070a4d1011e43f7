"""Mining on Spark, in the manner of parallel FP-growth. Spark moves the data, and fpcore's kernels mine it."""

from fpcore.errors import MissingExtra, require

#: Spark 4 is the first version that gives a DataFrame's rows as Arrow.
_OLDEST_MAJOR_VERSION = 4

_version = require("pyspark", "spark").__version__
if int(_version.partition(".")[0]) < _OLDEST_MAJOR_VERSION:
    raise MissingExtra(
        f"fpcore.spark needs Spark {_OLDEST_MAJOR_VERSION}.0 or later, and this is PySpark {_version}. On a hosted "
        "cluster, choose a newer runtime, and do not install PySpark. Elsewhere, run: pip install 'fpcore[spark]'"
    )

from fpcore.spark.baskets import SparkBaskets, from_frame  # noqa: E402

__all__ = ["SparkBaskets", "from_frame"]
