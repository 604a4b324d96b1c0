"""Rewrites a file so that one bad definition leaves the others standing.

Only a call of `f3.compile` is guarded, with its arguments: if it raises, `FAILED` takes the place of its one config.
Any other error stops the file, since what follows could read a list that is too short or a setting that was never set.
"""

from __future__ import annotations

import ast
from typing import NoReturn

# The names under which a file finds `guard(function, call)` and `UsesFailure`.
GUARD, USES_FAILURE = "__f3nb_guard__", "__f3nb_uses_failure__"
# In the guard's lambda these would see another scope, or later lines count on their having run.
_UNGUARDED_NAMES = frozenset({"dir", "eval", "exec", "locals", "vars", "next", "pop", "popitem", "popleft"})


class UsesFailure(BaseException):
    """The file cannot catch it, or its fallback would define something else."""


class _Failed:
    def _refuse(self, *_: object) -> NoReturn:
        raise UsesFailure

    __getattribute__ = __eq__ = __hash__ = __repr__ = _refuse


FAILED = _Failed()


class Guarding(ast.NodeTransformer):
    def __init__(self) -> None:
        # While one of these runs, the file may handle an error itself, so the guard must let it through.
        self.handling_lines: set[int] = set()

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        """A lambda would not see the variables of a class."""
        self.handling_lines.update(_lines(node))
        return node

    def visit_With(self, node: ast.With) -> ast.AST:
        self.handling_lines.update(_lines(node))
        return self.generic_visit(node)

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.handling_lines.update(_lines(node))
        node.handlers.insert(0, ast.ExceptHandler(ast.Name(USES_FAILURE, ast.Load()), None, [ast.Raise()]))
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node.func:
            case ast.Name("compile") | ast.Attribute(ast.Name(), "compile") if all(map(_can_wait, ast.walk(node))):
                call = ast.copy_location(ast.Lambda(ast.arguments([], [], None, [], [], None, []), node), node)
                return ast.copy_location(ast.Call(ast.Name(GUARD, ast.Load()), [node.func, call], []), node)
        return self.generic_visit(node)


def _lines(node: ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _can_wait(node: ast.AST) -> bool:
    name = node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else None
    return name not in _UNGUARDED_NAMES and not isinstance(node, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await)
