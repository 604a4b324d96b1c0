"""Exports: a folder of configs and a manifest, which is all that production needs of a registry."""

from f3nb.export.model_files import ModelFile, ReadModel
from f3nb.export.reader import export_version, load, read_export, read_exported_model
from f3nb.export.snapshot import Snapshot
from f3nb.export.writer import write_export

__all__ = [
    "ModelFile",
    "ReadModel",
    "Snapshot",
    "export_version",
    "load",
    "read_export",
    "read_exported_model",
    "write_export",
]
