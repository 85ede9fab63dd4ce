"""Studies of how often verdicts and limits are wrong. Tests run a few seeds, and scripts many."""
