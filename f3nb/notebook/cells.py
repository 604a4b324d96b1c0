"""Running the body of a `%%f3feature` cell."""

from __future__ import annotations

import ast
import inspect
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from f3nb.errors import DefinitionError
from f3nb.notebook import mistakes


def evaluate(shell: InteractiveShell, body: str, variables: dict[str, Any]) -> tuple[Any, str]:
    """The body's last expression and its description. What it assigns stays in `variables`."""
    # The blank line stands for the magic's own, so that line numbers match the cell.
    code = "\n" + body
    running = shell.execution_count - 1
    filename = shell.compile.cache(code, running, raw_code=code)
    try:
        # Compiling finds what parsing alone does not, such as a stray `return`.
        compile(code, filename, "exec", dont_inherit=True)
    except SyntaxError as error:
        # IPython would show a SyntaxError from inside a magic under all the frames that led to it.
        raise DefinitionError(f"This is not valid Python: {error.msg}.") from error
    module = ast.parse(code, filename)
    description = inspect.cleandoc(ast.get_docstring(module) or "")
    last = module.body.pop() if len(module.body) > bool(description) else None
    if not isinstance(last, ast.Expr):
        fix = 'such as log.by("user_id").window("7d").count()'
        if isinstance(last, ast.Assign):
            fix = f"so add a last line that says just {ast.unparse(last.targets[0])}"
        raise DefinitionError(f"A feature's cell must end with an expression, {fix}.")
    statements = compile(module, filename, "exec", dont_inherit=True)
    result = compile(ast.Expression(last.value), filename, "eval", dont_inherit=True)
    try:
        exec(statements, variables)
        return eval(result, variables), description
    except Exception as error:
        mistakes.shorten(error)
        raise
