"""This package has one type for tables of text, the ways to write it, and layouts to fill it."""
