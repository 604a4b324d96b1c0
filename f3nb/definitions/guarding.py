"""Rewrites a file so that one bad definition leaves the others standing.

At the top level, each assigned value and each item of a list or dict is computed under a guard. One that raises becomes
`FAILED`, and so does whatever uses it. So a value is either the one that Python would have given, or is not there.
Nothing is guarded inside `try`, `with`, functions or classes, where the file may handle the error itself.
"""

from __future__ import annotations

import ast
from typing import Literal, NoReturn

# The name under which a file finds `guard(compute, line, use)`.
GUARD = "__f3nb_guard__"
# What the file does with the value: keeps it, keeps its items, or compiles a feature and keeps nothing.
Use = Literal["kept", "spread", "dropped"]
# In the guard's lambda, these would see another scope.
_READ_THEIR_SCOPE = frozenset({"dir", "eval", "exec", "locals", "vars"})


class UsesFailure(BaseException):
    """Not an Exception, or a fallback in the file could catch it and define something else."""


class _Failed:
    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise UsesFailure


_OPERATORS = "add sub mul truediv floordiv mod pow and or xor".split()  # noqa: SIM905
_USES = "getattribute getitem call iter len contains bool repr hash index float eq lt le gt ge neg abs invert".split()  # noqa: SIM905
for _use in [*_USES, *_OPERATORS, *(f"r{name}" for name in _OPERATORS)]:
    setattr(_Failed, f"__{_use}__", _Failed._refuse)
FAILED = _Failed()


def guard_statements(statements: list[ast.stmt]) -> None:
    for statement in statements:
        match statement:
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                statement.value = _guarded(value)
            case ast.AugAssign(value=value) | ast.Expr(ast.Call(ast.Attribute(attr="update"), [value])):
                _guard_items(value)
            case ast.Expr(ast.Call(ast.Attribute(attr="append" | "extend" as method), [value]) as call):
                call.args = [_guarded(value, "spread" if method == "extend" else "kept")]
            case ast.Expr(ast.Call(ast.Attribute(attr="compile") | ast.Name("compile")) as call):
                statement.value = _guarded(call, "dropped")
            case ast.For() | ast.If():
                guard_statements(statement.body + statement.orelse)


def _guarded(value: ast.expr, use: Use = "kept") -> ast.expr:
    if isinstance(value, ast.Starred):
        value.value = _guarded(value.value, "spread")
        return value
    if isinstance(value, ast.Constant) or any(map(_needs_its_scope, ast.walk(value))):
        return value
    _guard_items(value)
    no_arguments = ast.arguments(posonlyargs=[], args=[], kwonlyargs=[], kw_defaults=[], defaults=[])
    compute = ast.copy_location(ast.Lambda(no_arguments, value), value)
    arguments = [compute, ast.Constant(value.lineno), ast.Constant(use)]
    return ast.copy_location(ast.Call(ast.Name(GUARD, ast.Load()), arguments, []), value)


def _guard_items(value: ast.expr) -> None:
    match value:
        case ast.List() | ast.Tuple():
            value.elts = list(map(_guarded, value.elts))
        case ast.Dict():
            value.values = list(map(_guarded, value.values))
        case ast.ListComp():
            value.elt = _guarded(value.elt)
        case ast.DictComp():
            value.value = _guarded(value.value)
        case ast.BinOp(op=ast.Add() | ast.BitOr()):
            _guard_items(value.left)
            _guard_items(value.right)


def _needs_its_scope(node: ast.AST) -> bool:
    return isinstance(node, ast.NamedExpr | ast.Yield) or (isinstance(node, ast.Name) and node.id in _READ_THEIR_SCOPE)
