"""The magics. Each reads its line, calls the state or an action, and shows the result."""

from __future__ import annotations

import atexit
import functools
import keyword
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from IPython.core.interactiveshell import ExecutionInfo, InteractiveShell
from IPython.core.magic import MAGIC_NO_VAR_EXPAND_ATTR

from f3nb.data.sources.locations import without_secrets
from f3nb.errors import DefinitionError, F3Error, did_you_mean
from f3nb.ir.config import check_feature_name
from f3nb.notebook import (
    actions,
    arguments,
    cells,
    definition_files,
    queuing,
    repeats,
    requests,
    sample_choice,
    search_cells,
)
from f3nb.notebook.defining import defined
from f3nb.notebook.patterns import is_pattern
from f3nb.notebook.state import State
from f3nb.notebook.traffic import Traffic
from f3nb.notebook.views.board import Board
from f3nb.notebook.views.card import Card
from f3nb.notebook.views.catalog import CatalogView
from f3nb.notebook.views.family import Family
from f3nb.notebook.views.found import Found
from f3nb.notebook.views.monitor import Monitor
from f3nb.notebook.views.overview import Overview
from f3nb.notebook.views.screen import Screen
from f3nb.notebook.views.shared_plan import SharedPlan
from f3nb.notebook.workspaces import Workspace
from f3nb.phrases import counted, some
from f3nb.release import Registry
from f3nb.release.records import UNFINISHED
from f3nb.release.registry import when_finished
from f3nb.searching import Search


class FeatureMagics:
    def __init__(self, shell: InteractiveShell) -> None:
        self.state = State(shell.user_ns)
        self.workspace = Workspace(self.state)
        self.screen = Screen(self.state, widgets=hasattr(shell, "kernel"))
        self._shell = shell
        self._running_cell = ""
        self._cell_id: str | None = None

    def install(self) -> None:
        self._shell.events.register("pre_run_cell", self._before_cell)
        atexit.register(self.close)
        for line in arguments.ALL:
            self._register(line, getattr(self, line.prog.lstrip("%")))

    def close(self) -> None:
        """Stops the background threads. A release that is being checked goes back to the queue."""
        atexit.unregister(self.close)
        self.screen.close()
        self.state.releasing.stop_worker()

    def f3feature(self, line: str, cell: str) -> None:
        options = arguments.FEATURE.read(line)
        name, text = options.name, f"%%f3feature {line.strip()}\n{cell.rstrip()}"
        check_feature_name(name)
        if keyword.iskeyword(name):
            raise DefinitionError(f"{name!r} cannot name a feature, because Python reserves it. Make it longer.")
        expect = None if options.expect is None else self._evaluate(options.expect)
        body = cells.parse(self._shell, cell)
        # A cell of Python may call this magic many times, and none of those calls is an edit of another.
        cell_id = self._cell_id if re.search(r"(?m)^\s*%%f3feature", self._running_cell) else None
        variables, metadata = self._shell.user_ns, {"owner": options.owner, "expect": expect}
        with defined(self.state, variables, name, text, cell_id, body, **metadata) as run:
            self.screen.show(Family(self.state, run) if run.is_family else Card(self.state, run.configs[name]))

    def f3drop(self, line: str) -> None:
        with self.state.lock:
            names = self.state.named(arguments.DROP.read(line).names)
            self.state.drafts.drop(names)
            live = self.state.releasing.live().configs
        staying = [name for name in names if name in live]
        stay = f" Still live until retired: {some(staying)}." if staying else ""
        print(f"Dropped {counted(len(names), 'draft')}: {some(names)}.{stay}")

    def f3sample(self, line: str) -> None:
        options = arguments.SAMPLE.read_as_typed(line)
        given = (options.time, options.label, options.rows) != ("ts", None, requests.MOST_ROWS)
        if (options.frame and options.reset) or (given and not options.frame):
            arguments.SAMPLE.error("give either a FRAME with its options, or --reset")
        if frame := " ".join(options.frame):
            time, label = (name and name.strip("\"'") for name in (options.time, options.label))
            data = frame if sample_choice.is_path(frame, self._shell.user_ns) else self._evaluate(frame)
            origin = without_secrets(frame)
            rows = sample_choice.with_time(data, origin, time)
            self.state.sample = requests.from_frame(rows, origin, time, label, options.rows)
        elif options.reset:
            self.state.sample = None
        with self.state.lock:
            print(sample_choice.describe(self.state))

    def f3test(self, line: str) -> None:
        options = arguments.TEST.read(line)
        with self.state.lock:
            configs = list(map(self.state.config, self.state.named(options.names, live=True) or self.state.drafts))
            if not configs:
                raise F3Error("There is nothing to test yet. Define a feature with %%f3feature NAME.")
            if options.row is None and len(configs) > 1:
                self.screen.show(Overview(self.state, configs))
                return
            for config in configs:
                card = Card(self.state, config, tab="test")
                if options.row is not None:
                    card.on_explain(str(options.row))
                self.screen.show(card)

    def f3plan(self, line: str) -> None:
        options = arguments.PLAN.read(line)
        with self.state.lock:
            self.screen.show(SharedPlan(self.state, self.state.named(options.names, live=True), options.find))

    def f3search(self, line: str) -> None:
        options, variables = arguments.SEARCH.read(line), self._shell.user_ns
        if options.draft and options.cell:
            arguments.SEARCH.error("give either --draft or --cell, since a cell makes its own drafts")
        code = options.search or search_cells.latest(variables)
        if not isinstance(search := self._evaluate(code), Search):
            raise F3Error(f"{code} is of type {type(search).__name__}. Name what f3.search returned.")
        drafts, in_cell = (search_cells.picked(search, rows or []) for rows in (options.draft, options.cell))
        with self.state.lock:
            # Cards and drafts need the search's sources and derived columns, which no variable may hold.
            self.state.learn([*search._origins.derived, *search.features.values()])
            if drafts:
                print(search_cells.make_drafts(self.state, search, drafts))
            elif in_cell:
                self._write_cell("%f3search", search_cells.cell(search, in_cell, variables))
            else:
                self.screen.show(Found(self.state, search, code, variables))

    def f3registry(self, line: str) -> None:
        options, releasing = arguments.REGISTRY.read(line), self.state.releasing
        with self.state.lock:
            if options.location or options.no_worker:
                chosen = Registry(options.location) if options.location else releasing.registry
                releasing.use(chosen, worker=not options.no_worker)
            print(f"Registry {releasing.location}: {counted(len(releasing.live().configs), 'live feature')}.")
            if not releasing.registry.recent(1):
                print(
                    "It is new: nothing was ever submitted to it. If you meant one that is in use, check the location."
                )

    def f3queue(self, line: str) -> None:
        options, releasing = arguments.QUEUE.read(line), self.state.releasing
        with self.state.lock:
            names, expected = self.state.named(options.names), (options.expected, options.expected_queued)
            _require_one(names, "--expected and --expected-queued name", *expected)
            wanted = dict.fromkeys(names, expected)
            how = queuing.How(options.priority, options.force, options.shadow)
            releases, notes = queuing.queue(self.state, wanted, how)
            notes = queuing.grouped(notes)
            lanes = {release.lane for release in releases if release.state in UNFINISHED}
            hints = releasing.waiting_hints(lanes)
        if options.wait:
            if lanes and not releasing.working:
                notes += [*hints, "Waiting for a worker elsewhere. An interrupt ends only the waiting."]
            _say(notes)
            _say(queuing.outcomes(when_finished(releasing.registry, releases)))
        else:
            _say([*notes, *queuing.outcomes(releases), *hints])

    def f3board(self, line: str) -> None:
        arguments.BOARD.read(line)
        with self.state.lock:
            self.state.releasing.start_worker()
            self.screen.show(Board(self.state))

    def f3catalog(self, line: str) -> None:
        options = arguments.CATALOG.read_as_typed(line)
        with self.state.lock:
            self.screen.show(
                CatalogView(self.state, " ".join(options.words), "lineage" if options.lineage else "features")
            )

    def f3monitor(self, line: str) -> None:
        options, state = arguments.MONITOR.read(line), self.state
        with state.lock:
            period = {end: when for end in ("since", "until") if (when := getattr(options, end)) is not None}
            state.traffic = Traffic(options.log, period, state.releasing.require(), state.sources())
            self.screen.show(Monitor(state, state.traffic))

    def f3rollback(self, line: str) -> None:
        options = arguments.ROLLBACK.read(line)
        with self.state.lock:
            expected = options.expected, options.expected_queued
            names = self._one_or_many(options.name)
            _require_one(names, "--to, --expected and --expected-queued name", options.to, *expected)
            asked = repeats.RollbackLine(self.state.releasing.require(), options.name, options.to, names)
            roll_back = functools.partial(actions.rollback, self.state, asked, force=options.force, expected=expected)
            if names == [options.name]:
                print(roll_back(options.name))
            else:
                _say(queuing.grouped(_said_or_refused(name, roll_back) for name in names))

    def f3edit(self, line: str) -> None:
        options = arguments.EDIT.read(line)
        with self.state.lock:
            names = self._one_or_many(options.name)
            _require_one(names, "--release names", options.release)
            (text, config), *others = dict(actions.cell_of(self.state, name, options.release) for name in names).items()
            if others:
                raise F3Error(f"{some(names)} came from {len(others) + 1:,} cells, and one fits here. Name one.")
            self.state.drafts.reopen(config)
        self._write_cell("%f3edit", arguments.with_expectations(text, config.expect))

    def f3export(self, line: str) -> None:
        folder = arguments.EXPORT.read(line).folder
        with self.state.lock:
            print(actions.export(self.state.releasing.require(), folder))

    def f3write(self, line: str) -> None:
        options = arguments.WRITE.read(line)
        with self.state.lock:
            names = self.state.named(options.names, live=True) or list(self.state.drafts)
            print(definition_files.write(self.state, options.file, names, force=options.force))

    def _write_cell(self, magic: str, text: str) -> None:
        # As with %load, the cell becomes the text, so Run All adds no second copy. Other code is never overwritten.
        running = self._running_cell.strip()
        self._shell.set_next_input(text, replace=running.startswith(magic) and len(running.splitlines()) == 1)

    def _one_or_many(self, word: str) -> list[str]:
        """A plain name is left to the registry, which also knows features that are no longer live."""
        if is_pattern(word):
            return self.state.named([word], live=True)
        members = [] if word in self.state.releasing.live().configs else self.state.drafts.of_cell(word)
        return members or [word]

    def _register(self, line: arguments.Line, method: Callable[..., None]) -> None:
        def magic(*texts: str) -> None:
            method(*texts)

        magic.__doc__ = line.format_help()
        # These two hold Python, in which {} and $ are not placeholders.
        setattr(magic, MAGIC_NO_VAR_EXPAND_ATTR, line in (arguments.FEATURE, arguments.SAMPLE))
        kind = "cell" if line.prog.startswith("%%") else "line"
        self._shell.register_magic_function(magic, kind, method.__name__)

    def _before_cell(self, info: ExecutionInfo) -> None:
        self._running_cell = info.raw_cell or ""
        self._cell_id = getattr(info, "cell_id", None)  # IPython 7 has none.
        self.screen.enter_cell(self._cell_id)

    def _evaluate(self, code: str) -> Any:
        variables = self._shell.user_ns
        if code.isidentifier() and code not in variables:
            known = [name for name in variables if not name.startswith("_") and name not in self._shell.user_ns_hidden]
            raise F3Error(f"The notebook has no variable {code!r}. {did_you_mean(code, known)}")
        try:
            return eval(code, variables)
        except F3Error:
            raise
        except Exception as error:
            raise F3Error(f"Cannot evaluate {code} ({error!r}). Name a variable, or put a path in quotes.") from None


def _require_one(names: Sequence[str], flags: str, *given: int | None) -> None:
    if len(names) > 1 and any(each is not None for each in given):
        raise F3Error(f"{flags} releases of one feature. Name it alone, on a line of its own.")


def _said_or_refused(name: str, act: Callable[[str], str]) -> str:
    """Of many features, one that refuses stops no other."""
    try:
        return act(name)
    except F3Error as error:
        return f"{name}: {error}".replace(f"Feature {name!r}", "it")


def _say(paragraphs: Iterable[str]) -> None:
    for paragraph in paragraphs:
        print(paragraph, flush=True)
