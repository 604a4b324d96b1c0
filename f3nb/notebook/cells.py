"""Running the body of a `%%f3feature` cell."""

from __future__ import annotations

import ast
import inspect
from dataclasses import dataclass
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from f3nb.errors import DefinitionError
from f3nb.notebook import mistakes


@dataclass(frozen=True)
class Body:
    description: str
    statements: ast.Module
    result: ast.Expression
    filename: str

    @property
    def code(self) -> str:
        """The same for all bodies that differ only in description, comments or layout."""
        return ast.dump(self.statements) + ast.dump(self.result)

    def reads(self, name: str) -> bool:
        parts = [*ast.walk(self.statements), *ast.walk(self.result)]
        return any(isinstance(part, ast.Name) and part.id == name for part in parts)

    def evaluate(self, variables: dict[str, Any]) -> Any:
        """The last expression. What the body assigns stays in `variables`."""
        statements = compile(self.statements, self.filename, "exec", dont_inherit=True)
        result = compile(self.result, self.filename, "eval", dont_inherit=True)
        try:
            exec(statements, variables)
            return eval(result, variables)
        except Exception as error:
            mistakes.shorten(error)
            raise


def parse(shell: InteractiveShell, body: str) -> Body:
    # The blank line stands for the magic's own, so that line numbers match the cell.
    code = "\n" + body
    # Whether the shell's own count already includes the running cell depends on IPython's version.
    running = getattr(shell.displayhook.exec_result, "execution_count", None) or 0
    filename = shell.compile.cache(code, running, raw_code=code)
    try:
        # Compiling finds what parsing alone does not, such as a stray `return`.
        compile(code, filename, "exec", dont_inherit=True)
    except SyntaxError as error:
        # IPython would show a SyntaxError from inside a magic under all the frames that led to it.
        raise DefinitionError(f"This is not valid Python: {error.msg}.") from error
    module = ast.parse(code, filename)
    if (description := ast.get_docstring(module)) is not None:
        del module.body[0]
    last = module.body.pop() if module.body else None
    if not isinstance(last, ast.Expr):
        fix = 'such as log.by("user_id").window("7d").count()'
        if isinstance(last, ast.Assign):
            fix = f"so add a last line that says just {ast.unparse(last.targets[0])}"
        raise DefinitionError(f"A feature's cell must end with an expression, {fix}.")
    return Body(inspect.cleandoc(description or ""), module, ast.Expression(last.value), filename)
