"""Exports: a folder of configs and a manifest, which is all that production needs of a registry."""

from f3nb.export.reader import export_version, load, read_export
from f3nb.export.snapshot import Snapshot
from f3nb.export.writer import write_export

__all__ = ["Snapshot", "export_version", "load", "read_export", "write_export"]
