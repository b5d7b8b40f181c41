"""The text of Markdown tables."""

import math


def line(cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def header(columns):
    return line(columns) + "\n" + "|---" * len(columns) + "|"


def percent(share):
    return "" if math.isnan(share) else f"{share:.1%}"


def duration(milliseconds):
    return f"{milliseconds:,.0f} ms" if milliseconds >= 10 else f"{milliseconds:#.2g} ms".replace(". ", " ")


def score_and_time(outcome):
    return f"{outcome.score:.3f}, {duration(outcome.milliseconds)}"


def skipped(reasons):
    return "".join(f"\nSkipped: {reason}.\n" for reason in dict.fromkeys(reasons))
