"""Configs as the Python file that defines them."""

from f3nb.language.writing.file import definitions_text

__all__ = ["definitions_text"]
