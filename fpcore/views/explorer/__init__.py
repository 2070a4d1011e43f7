"""The explorer: one offline web page in which anyone can search, sort and download a result.

`page.py` fills `page.html` with `style.css`, the scripts and the rows that `payload.py` packs.
"""
