"""The parts of an .xlsx file, which is a zip of XML documents."""

import posixpath
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

_CHUNK_BYTES = 1 << 20


def member_of(archive: zipfile.ZipFile, sheet: str) -> str:
    """Return the name of the archive's member that holds a sheet."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = next(each.attrib for each in sheets if each.get("name") == sheet)
    relation = next(value for key, value in attributes.items() if key.endswith("}id"))
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in relations if each.get("Id") == relation)
    paths = {posixpath.normpath(posixpath.join(folder, target)).lstrip("/").lower() for folder in ("xl", "")}
    return next(name for name in archive.namelist() if name.replace("\\", "/").lower() in paths)


def chunks_of(archive: zipfile.ZipFile, member: str, start: bytes) -> Iterator[bytes]:
    """Yield a member's XML in pieces that are cut just before `start`, wherever that occurs in them."""
    rest = b""
    with archive.open(member) as xml:
        while more := xml.read(_CHUNK_BYTES):
            chunk = rest + more
            cut = chunk.rfind(start)
            chunk, rest = (chunk[:cut], chunk[cut:]) if cut > 0 else (chunk, b"")
            yield chunk
    yield rest
