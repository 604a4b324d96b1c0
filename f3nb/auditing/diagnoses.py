"""Puts mismatches down to a source or a column, and says what to do about them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Final, NamedTuple

from f3nb.auditing import blame
from f3nb.auditing.changes import GROSS_FACTOR
from f3nb.auditing.mismatches import LATE, RETENTION, ROUNDING, UNEXPLAINED, Example, Mismatches, Tally
from f3nb.auditing.offline import Offline
from f3nb.auditing.words import factor_in_words, moment, span
from f3nb.ir.config import Config
from f3nb.ir.reads import SourceReads
from f3nb.release.lineage import Input

_UNEXPLAINED: Final = "The data cannot account for it. Check that the log is unedited, and the server's f3nb version."
# So many rows with one ratio are no chance.
_ALIKE_RATIOS: Final = 3


class Mismatch(NamedTuple):
    """The rows in which one version of a feature differs for one cause."""

    config: Config
    cause: str
    # The source or column that it is put down to.
    input: str | None
    rows: int
    compared: int
    detail: str
    examples: list[Example]


def diagnosed(found: Mismatches, offline: Offline, stalled: Collection[str]) -> list[Mismatch]:
    """Worst first."""
    versions = {config.digest: config for config in found.compared}
    readers = blame.readers_of({digest: offline.reads(config) for digest, config in versions.items()})

    def traced(cause: str, tallies: Mapping[Config, Tally]) -> Iterator[tuple[Config, str | None, str]]:
        if cause == UNEXPLAINED:
            yield from ((config, None, _UNEXPLAINED) for config in tallies)
            return
        sources = {LATE: set(found.lateness.delays), RETENTION: set(found.horizons)}.get(cause)

        def counts(input_: Input) -> bool:
            return bool(input_.source) if sources is None else not input_.column and input_.source in sources

        for input_, digests, _ in blame.suspects((config.digest for config in tallies), readers, counts):
            source, configs = str(input_.source), list(map(versions.__getitem__, digests))
            reads = [offline.reads(config).sources[source] for config in configs]
            if cause == LATE:
                detail = found.lateness.advice(source, has_stalled=source in stalled)
            elif cause == RETENTION:
                detail = _of_retention(source, reads, found.horizons[source])
            elif source in found.offline_ends:
                detail = (
                    f"The offline data of {source!r} ends at {moment(found.offline_ends[source])}, and the server had "
                    "newer rows. Bring it up to date, or audit only until then."
                )
            else:
                detail = _of_difference(input_, reads[0], [it for config in configs for it in tallies[config].examples])
            yield from ((config, blame.label(input_), detail) for config in configs)

    mismatches = [
        Mismatch(config, cause, input_, tallies[config].rows, found.compared[config], detail, tallies[config].examples)
        for cause, tallies in found.by_cause().items()
        for config, input_, detail in traced(cause, tallies)
    ]
    return sorted(mismatches, key=lambda it: (-it.rows / it.compared, it.config.name, it.cause))


def _of_retention(source: str, reads: Sequence[SourceReads], horizon: int) -> str:
    reach = max(read.reach or 0 for read in reads)
    return (
        f"The server had dropped the rows of {source!r} from before {moment(horizon)}, but features read "
        f"{'all history' if reach == math.inf else f'up to {span(reach)} back'}. "
        "Raise --retention, or shorten their windows."
    )


def _of_difference(input_: Input, read: SourceReads, examples: Sequence[Example]) -> str:
    pairs = [(served, offline) for _, served, offline in examples if type(served) is type(offline) is float]
    if sum(math.isclose(*pair, rel_tol=ROUNDING) for pair in pairs) == len(examples):
        return f"They differ only by rounding, as when rows of {input_.source!r} with one time come in another order."
    what = f"other values in column {input_.column!r}" if input_.column else "other rows"
    ratios = Counter(float(f"{abs(served / offline):.4g}") for served, offline in pairs if served and offline)
    ratio, count = max(ratios.items(), key=lambda it: it[1], default=(1, 0))
    if input_.column and count >= _ALIKE_RATIOS and not 1 / GROSS_FACTOR < ratio < GROSS_FACTOR:
        fix = f"Served values are often {factor_in_words(ratio)}, as in another unit."
    elif any(input_.column == it.known_at != it.time for it in read.layouts):
        fix = "A row that is posted without it gets the server's clock, so post it with the time that is kept offline."
    elif read.time:
        fix = "Compare what feeds the two."
    else:
        fix = "If the table changes, declare it with time= and keep its history."
    return f"The server's {input_.source!r} held {what} than the offline data does. {fix}"
