"""Paints each style of picture with Matplotlib. `views/plot.py` chooses the style and the segment, and saves it."""
