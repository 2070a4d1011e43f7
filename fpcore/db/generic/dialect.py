"""The record for every database that has no folder of its own. It is read as plain rows, and never written."""

import re

from fpcore.db.base.connection import Policy
from fpcore.db.base.dialect import Dialect
from fpcore.db.base.failures import Fault, classify_by_sqlstate
from fpcore.db.base.transaction import begun

#: The standard's classes for a lost connection, and for a transaction that lost to another.
_TRANSIENT_SQLSTATES = ("08", "40")
_REFUSED = re.compile("denied|authentication|login failed|password|does not exist|unknown", re.IGNORECASE)


def classify(error: BaseException) -> Fault:
    return classify_by_sqlstate(error, _TRANSIENT_SQLSTATES, _REFUSED)


DIALECT = Dialect(title="SQL", policy=Policy(begun), classify=classify)
