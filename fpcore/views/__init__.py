"""Shows a mined table to people: aligned text, HTML and pictures."""
