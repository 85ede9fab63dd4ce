"""Tables of text: one type, the ways to write it, and the layouts that fill it."""
