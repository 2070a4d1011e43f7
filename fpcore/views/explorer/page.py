"""Assembles the explorer's page."""

import base64
import hashlib
import html
from importlib.resources import files
from pathlib import Path
from string import Template

from fpcore.columnar.printable import printable
from fpcore.model.mined import MinedTable
from fpcore.model.sharing import source_name
from fpcore.views.display import as_html
from fpcore.views.explorer.payload import pack

#: The scripts are joined in this order into one module, so each can use what the others declare.
SCRIPTS = ("data.js", "format.js", "links.js", "search.js", "partners.js", "graph.js", "table.js", "main.js")
#: A viewer that runs no scripts, such as a mail program's preview, shows this many rows.
FALLBACK_ROWS = 25
#: Only the page of an empty result starts like this.
EMPTY_START = b'<!doctype html>\n<html lang="en" data-rows="0">'


def explorer_page(mined: MinedTable) -> str:
    style = _asset("style.css")
    script = "\n".join(map(_asset, SCRIPTS))
    title = f"{mined.schema.kind.row_noun.capitalize()} from {printable(source_name(mined.run))}"
    blocks = (
        f'<script type="application/octet-stream" class="block">{base64.b64encode(block).decode()}</script>'
        for block in pack(mined)
    )
    return Template(_asset("page.html")).substitute(
        rows=len(mined),
        title=html.escape(title),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        fallback=as_html(mined, FALLBACK_ROWS),
        blocks="\n".join(blocks),
    )


def page_has_rows(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(EMPTY_START)) != EMPTY_START


def _asset(name: str) -> str:
    return files("fpcore.views.explorer").joinpath(name).read_text("utf-8")
