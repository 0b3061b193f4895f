"""Every case, and choosing among them by name."""

import re

import flaggems
import flashinfer
import kinds
import liger
import scatters
import segments
import vllm

PAIRS = [*liger.PAIRS, *flaggems.PAIRS, *vllm.PAIRS, *flashinfer.PAIRS]
CASES = [*kinds.CASES, *scatters.CASES, *segments.CASES, *PAIRS]

assert len({case.name for case in CASES}) == len(CASES), "results and folders go by a case's name"


def matching(cases, patterns):
    """All of them if there is no pattern. A pair also answers to its source."""
    pattern = re.compile("|".join(patterns), re.IGNORECASE)
    chosen = [c for c in cases if pattern.search(c.name) or pattern.search(getattr(c, "source", c.name))]
    if not chosen:
        raise SystemExit(f"no case matches {pattern.pattern}")
    return chosen
