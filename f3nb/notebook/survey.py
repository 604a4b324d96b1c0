"""Many features tried on the sample at once: each one's null share, power and cost, and which say the same."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from f3nb.errors import F3Error
from f3nb.ir.config import Config
from f3nb.notebook import lists, statistics
from f3nb.notebook.power import Power
from f3nb.notebook.requests import Requests, thinned
from f3nb.notebook.sample_run import Trial
from f3nb.notebook.state import State
from f3nb.release.checks.metrics import ranks
from f3nb.release.checks.prices import Prices

ALIKE = 0.99
_COMPARED_AT_ONCE = 256


@dataclass
class Member:
    config: Config
    # Why it does not run. It then has no figures.
    problem: str = ""
    null_share: float | None = None
    power: Power | None = None
    # What the power is of, if not of the values themselves.
    measure: str = ""
    is_constant: bool = False
    # An earlier member that it adds next to nothing to, and their rank correlation unless they have one ID.
    repeats: str = ""
    correlation: float | None = None
    prices: Prices | None = None

    def added_cost(self, live: Container[str]) -> int | None:
        return self.prices.cost([node for node in self.config.nodes if node.id not in live]) if self.prices else None


class Survey:
    def __init__(self, state: State, configs: Sequence[Config]) -> None:
        self.members = {config.name: Member(config) for config in configs}
        # For each set of requests, the ranks of the members that were tried on it.
        self._ranked: dict[Requests, dict[str, NDArray[np.float32]]] = defaultdict(dict)
        groups: dict[Hashable, list[Trial]] = defaultdict(list)
        state.sources()
        for config in configs:
            try:
                trial = state.one_of_many(config)
                groups[trial.asks].append(trial)
            except F3Error as error:
                self.members[config.name].problem = str(error)
        for first, *others in groups.values():
            self._try(first, [first.config, *[trial.config for trial in others]])
        self.requests = list(self._ranked)
        self._mark_repeats()

    def added_cost(self, live: Container[str]) -> int:
        """Of all together, so that what they share counts once."""
        seen: set[str] = set()
        new = defaultdict(list)
        for member in self.members.values():
            for node in member.config.nodes if member.prices else ():
                if node.id not in live and node.id not in seen:
                    seen.add(node.id)
                    new[member.prices].append(node)
        return sum(prices.cost(nodes) for prices, nodes in new.items() if prices)

    def _try(self, trial: Trial, configs: Sequence[Config]) -> None:
        members = [self.members[config.name] for config in configs]
        ranked, compared = self._ranked[trial.given], thinned(len(trial.given.frame))
        try:
            for config, values in trial.beside(configs):
                if isinstance(values, str):
                    self.members[config.name].problem = values
                elif (found := _measure(self.members[config.name], values, trial)) is not None:
                    ranked[config.name] = _unit(found[compared])
            running = [member for member in members if not member.problem]
            prices = trial.prices([member.config for member in running])
        except F3Error as error:
            for member in members:
                member.problem = member.problem or str(error)
            return
        for member in running:
            member.prices = prices

    def _mark_repeats(self) -> None:
        firsts: dict[str, str] = {}
        for name, member in self.members.items():
            if (first := firsts.setdefault(member.config.id, name)) != name:
                member.repeats = first
        while self._ranked:
            ranked = self._ranked.popitem()[1]
            names = [name for name, member in self.members.items() if name in ranked and not member.repeats]
            matrix, is_kept = np.array([ranked.pop(name) for name in names]), np.ones(len(names), bool)
            for start in range(0, len(names), _COMPARED_AT_ONCE):
                end = start + _COMPARED_AT_ONCE
                for at, row in enumerate(matrix[start:end] @ matrix[:end].T, start):
                    alike = np.abs(row[:at]) * is_kept[:at]
                    if at and alike[best := int(alike.argmax())] >= ALIKE:
                        member, is_kept[at] = self.members[names[at]], False
                        member.repeats, member.correlation = names[best], float(row[best].clip(-1, 1))


def _measure(member: Member, values: pd.Series, trial: Trial) -> NDArray[np.float64] | None:
    """Gives its ranks about their middle, where the nulls are put, unless it is not to be compared."""
    numbers, member.measure = statistics.as_numbers(values), statistics.measure(values)
    comparable = _in_order_of_appearance(values) if numbers is None else numbers
    has_value = ~np.isnan(comparable)
    ranked = ranks(comparable[has_value])
    member.null_share = float(values.isna().mean()) if member.measure else 1 - len(ranked) / len(values)
    if numbers is not None and trial.labels:
        member.power = trial.labels.power(numbers, ranked)
    # Lists of one length may well differ.
    if lists.is_list(values):
        return None
    if not len(ranked) or ranked.min() == ranked.max():
        member.is_constant = len(ranked) == len(values) > 1
        return None
    centred = np.zeros(len(values))
    centred[has_value] = ranked - (len(ranked) + 1) / 2
    return centred


def _in_order_of_appearance(values: pd.Series) -> NDArray[np.float64]:
    """Texts that split the rows alike then get the same numbers. Times keep their own order."""
    codes = pd.factorize(values, sort=values.dtype.kind == "M")[0]
    return np.where(codes < 0, np.nan, codes)


def _unit(vector: NDArray[np.float64]) -> NDArray[np.float32]:
    return (vector / (np.linalg.norm(vector) or 1)).astype(np.float32)
