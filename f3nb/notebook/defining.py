"""What `%%f3feature` does to the drafts and to the notebook's variables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from f3nb.notebook import families
from f3nb.notebook.cell_runs import CellRun
from f3nb.notebook.cells import Body
from f3nb.notebook.drafts import Drafts
from f3nb.notebook.state import State
from f3nb.phrases import some


@contextmanager
def defined(
    state: State, variables: dict[str, Any], name: str, cell: str, cell_id: str | None, body: Body, **metadata: Any
) -> Iterator[CellRun]:
    """Runs the body and makes its drafts. If that or the block fails, nothing has changed."""
    drafts = state.drafts
    origin, renames = drafts.origin_for(name, cell_id, body), drafts.renames(name, cell_id, body)
    former = {each.run.name: each.binding for each in renames}
    # In the notebook's own variables, since the functions that the body calls read those.
    before = _bind(variables, {name: origin.shadowed, **former})
    try:
        value = body.evaluate(own := dict(variables))
    finally:
        _bind(variables, before)
    configs = families.of_cell(name, value, description=body.description, **metadata)
    run = CellRun(name, value, configs, cell, origin)
    with state.lock, drafts.undone_on_failure():
        had = dict(drafts)
        # The body may have derived columns for itself.
        state.learn([*own.values(), *(value.values() if run.is_family else [value])])
        for each in renames:
            drafts.forget(each.run)
        taken = [each for each in configs if (old := drafts.get(each)) and old.run and old.run.name != name]
        drafts.record(run)
        for note in _notes(run, drafts, list(former), [each for each in had if each not in drafts], taken):
            print(note)
        _bind(variables, {name: {name: value}, **former})
        try:
            yield run
        except BaseException:
            _bind(variables, before)
            raise


def _notes(run: CellRun, drafts: Drafts, former: list[str], dropped: list[str], taken: list[str]) -> Iterator[str]:
    name, step = run.name, run.origin.built_on
    if step and step.origin.reads_own_name and _holds(run, step):
        yield (
            f"This builds on the {name} of another cell, which ends in {step.cell.splitlines()[-1].strip()}. "
            f"To replace that step, first run the cell that {name} began with."
        )
    for old in former:
        stays = f" {old} is as another cell defined it; %f3drop {old} removes it." if drafts.of_cell(old) else ""
        yield f"This cell was named {old}.{stays}"
    if dropped:
        yield f"Dropped from the drafts: {some(dropped)}."
    if taken:
        yield f"This replaces what a cell of another name defined: {some(taken)}."


def _holds(run: CellRun, step: CellRun) -> bool:
    results = {config.id for config in step.configs.values()}
    return any(node.id in results for config in run.configs.values() for node in config.nodes)


def _bind(variables: dict[str, Any], bindings: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """Each name becomes what its binding holds for it, or else unbound. Gives the bindings that undo this."""
    before = {name: {name: variables.pop(name)} if name in variables else {} for name in bindings}
    for binding in bindings.values():
        variables.update(binding)
    return before
