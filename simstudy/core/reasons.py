"""This module marks the reasons of failure that come from a fit's surroundings, not its data."""


class TransientReason(str):
    """This is the reason of a failure that a later run tries again, such as a missing import.

    If the failure is a timeout, it is tried again only once the time limit exceeds `limit`.
    """

    limit: float | None

    def __new__(cls, text: str, limit: float | None = None) -> "TransientReason":
        reason = super().__new__(cls, text)
        reason.limit = limit
        return reason


def passed_on(context: str, reason: str) -> str:
    """Return the reason of a fit that failed because another did. It is transient if that is."""
    text = f"{context}: {reason}"
    return TransientReason(text, reason.limit) if isinstance(reason, TransientReason) else text
