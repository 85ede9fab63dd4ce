"""From stored estimates to measures and verdicts. It reads only the store."""
