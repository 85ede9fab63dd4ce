"""What the engine writes and the analysis reads. docs/format.md describes it."""
