"""The record for every database that has no folder of its own. It is read as plain rows, and never written."""

import re

from fpcore.db.base.connection import Policy
from fpcore.db.base.dialect import Dialect
from fpcore.db.base.failures import Fault, driver_error, error_code, is_operational
from fpcore.db.base.transaction import begun

#: The standard's classes for a lost connection, and for a transaction that lost to another.
_TRANSIENT_SQLSTATES = ("08", "40")
_REFUSED = re.compile("denied|authentication|login failed|password|does not exist|unknown", re.IGNORECASE)


def classify(error: BaseException) -> Fault:
    if code := error_code(error):
        return Fault.TRANSIENT if code.startswith(_TRANSIENT_SQLSTATES) else Fault.PERMANENT
    is_unreachable = is_operational(error) and not _REFUSED.search(str(driver_error(error)))
    return Fault.TRANSIENT if is_unreachable else Fault.PERMANENT


DIALECT = Dialect(title="SQL", policy=Policy(begun), classify=classify)
