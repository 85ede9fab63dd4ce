"""The store holds what the engine writes and the analysis reads."""
