"""A local path or a URL, as a pyarrow file system and a path in it."""

from __future__ import annotations

import contextlib
import errno
import os
import posixpath
import re
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Final
from urllib.parse import parse_qsl
from urllib.request import url2pathname

import pyarrow as pa
from pyarrow import fs

from f3nb.concurrency import cached_property
from f3nb.data.sources.stores import STORES, Settings, client
from f3nb.errors import DataError, F3Error, did_you_mean

_UPLOAD_BYTES: Final = 80 * 2**20
_URL: Final = re.compile(
    # `Path("s3://bucket")` drops a slash. A secret key may hold one, and a pattern may hold a question mark.
    r"(?P<scheme>[a-z][a-z0-9+.-]+(?:::[a-z0-9]+)*)://?"
    r"(?P<authority>(?:[^/:@]*:(?!\d+/)[^@]*@)?[^/]*?)(?P<key>/.*?)??(?:\?(?P<query>[\w-]+=.*))?",
    re.IGNORECASE | re.DOTALL,
)
_PASSWORD: Final = re.compile(r"[^:]*:.*@", re.DOTALL)
_QUERY: Final = re.compile(r"\?[\w-]+=[^\s'\"]*")
_NO_BUCKET: Final = re.compile(r"NO_SUCH_BUCKET|ContainerNotFound|(bucket|container) does not exist", re.IGNORECASE)
_DENIED: Final = re.compile(
    r"ACCESS_DENIED|SIGNATURE_DOES|INVALID_ACCESS_KEY|ExpiredToken|PERMISSION_DENIED|UNAUTHENTICATED|OAuth2"
    r"|Authentication(Failed|Exception)|Authorization\w*(Failure|Mismatch)|\b40[13] [A-Z]"
)
_UNREACHABLE: Final = re.compile(r"NETWORK_CONNECTION|Could(n't| not) (connect|resolve)|Fail to get a new connection")


def is_url(given: str | os.PathLike[str]) -> bool:
    return _URL.fullmatch(os.fspath(given)) is not None


def without_secrets(given: str | os.PathLike[str]) -> str:
    """A path as it was given, or a URL without its password and options."""
    if not (url := _URL.fullmatch(text := os.fspath(given))):
        return text
    return f"{url['scheme']}://{_PASSWORD.sub('', url['authority'])}{url['key'] or ''}"


@dataclass(frozen=True, repr=False)
class Location:
    """Plain text, so it can be sent to a worker, which then connects with its own environment's settings."""

    scheme: str
    """Empty for a local path."""
    authority: str
    key: str
    """What follows the authority, from its slash on, or the whole of a local path."""
    query: str = ""

    @classmethod
    def of(cls, given: str | os.PathLike[str] | Location) -> Location:
        """Touches neither the disk nor the network."""
        if isinstance(given, Location):
            return given
        url = _URL.fullmatch(text := os.fspath(given))
        if url and (scheme := url["scheme"].lower()) != "file":
            return cls(scheme, url["authority"], (url["key"] or "").rstrip("/"), url["query"] or "")
        if url:
            text = url2pathname(text.partition(":")[2].removeprefix("//").removeprefix("localhost"))
        return cls("", "", Path(os.path.expanduser(text)).absolute().as_posix())  # noqa: PTH111

    @cached_property
    def local(self) -> Path | None:
        return None if self.scheme else Path(self.key)

    @property
    def filesystem(self) -> fs.FileSystem:
        if store := STORES.get(self.scheme):
            return client(store, self._bucket, **self.settings)
        return self._through_fsspec()[0] if self.scheme else fs.LocalFileSystem()

    @property
    def path(self) -> str:
        """As `filesystem` takes it."""
        if self.scheme in STORES:
            return self._bucket + self.key
        return self._through_fsspec()[1] if self.scheme else self.key

    @property
    def settings(self) -> Settings:
        """The store's endpoint, region and any explicit credentials."""
        if not (store := STORES.get(self.scheme)):
            return {}
        options = dict(parse_qsl(self.query, keep_blank_values=True))
        if unknown := [name for name in options if name not in store.options]:
            raise ValueError(
                f"the URL has the unknown option {unknown[0]!r}. {did_you_mean(unknown[0], store.options)}"
            )
        if not self._bucket:
            raise ValueError(f"it names no bucket. Write {self.scheme}://BUCKET/PATH")
        return store.settings(self.authority, options)

    @property
    def name(self) -> str:
        return posixpath.basename(self.key)

    @property
    def parent(self) -> Location:
        """A bucket is its own parent."""
        return replace(self, key=self.key.rpartition("/")[0] or ("" if self.scheme else "/"))

    def __truediv__(self, name: str) -> Location:
        return Location(self.scheme, self.authority, f"{self.key.rstrip('/')}/{name}", self.query)

    def is_within(self, other: Location) -> bool:
        """Whether this is that file, lies in that folder, or is or lies in a match of that pattern."""
        same_store = STORES.get(self.scheme, self.scheme) == STORES.get(other.scheme, other.scheme)
        return same_store and _starts_with(PurePosixPath(self.path).parts, PurePosixPath(other.path).parts)

    def info(self) -> fs.FileInfo:
        """A path that is missing has the type NotFound, but a bucket that is missing is an error."""
        info = self.filesystem.get_file_info(self.path)
        if info.type == fs.FileType.NotFound and self.scheme in STORES and self._lacks_bucket():
            raise OSError("The bucket does not exist")
        return info

    def read_bytes(self) -> bytes:
        if not self.scheme:
            with open(self.key, "rb", buffering=0) as file:  # noqa: PTH123 (An export has thousands, and Path is slow.)
                return file.read()
        try:
            with self.filesystem.open_input_stream(self.path, compression=None) as stream:
                return bytes(stream.read())
        except FileNotFoundError:
            self.info()  # It may be the bucket that is missing.
            raise

    def upload(self, content: bytes | pa.Buffer) -> None:
        """Readers see the earlier object until all of this one has arrived."""
        if self.scheme in ("s3", "s3a"):
            # S3 shows an object once its upload is closed, and cannot rename a large one. But pyarrow closes an
            # upload that an exception cuts short, so it runs in a thread, where Ctrl-C raises none.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(int).result()  # A pool does not wait for a thread whose start was interrupted.
                return thread.submit(self._write, content).result()
        if self.scheme not in STORES:
            self.filesystem.create_dir(self.parent.path)
        partial = self.parent / f".f3nb-{uuid.uuid4().hex}.partial"
        try:
            partial._write(content)
            try:
                self.filesystem.move(partial.path, self.path)
            except pa.ArrowNotImplementedError:  # As in an Azure account without a hierarchical namespace.
                self.filesystem.copy_file(partial.path, self.path)
        except FileNotFoundError:
            self.info()  # It may be the bucket that is missing.
            raise
        finally:
            with contextlib.suppress(OSError):
                self.filesystem.delete_file(partial.path)

    @contextlib.contextmanager
    def reporting(self, action: str = "read", error_type: type[F3Error] = DataError) -> Iterator[None]:
        """Turns what a file system raises into "Cannot read 'URL': cause. Fix."."""
        try:
            yield
        except (OSError, ValueError, pa.ArrowException) as error:
            raise error_type(f"Cannot {action} {str(self)!r}: {self.explain(error)}") from None

    def explain(self, error: Exception) -> str:
        """The cause of a file system's error and, if it is known, the fix. It ends a sentence."""
        said = _QUERY.sub("", " ".join(str(error).split()))
        if store := STORES.get(self.scheme):
            if _NO_BUCKET.search(said):
                return f"there is no bucket {self._bucket!r}. Check its name, or create it."
            if _DENIED.search(said):
                return f"access was denied. Check the credentials ({store.credentials}) and what they may do."
            if _UNREACHABLE.search(said):
                where = without_secrets(self.settings.get("endpoint", "the store"))
                return f"{where} cannot be reached. Check the endpoint and the network."
        if isinstance(error, FileNotFoundError):
            return f"{os.strerror(errno.ENOENT)}."
        if isinstance(error, OSError) and error.errno and not self.scheme:
            return f"{os.strerror(error.errno)}."
        return said if said.endswith((".", "?")) else f"{said}."

    def __str__(self) -> str:
        return f"{self.scheme}://{_PASSWORD.sub('', self.authority)}{self.key}" if self.scheme else self.key

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    @property
    def _bucket(self) -> str:
        return STORES[self.scheme].bucket(self.authority)

    def _write(self, content: bytes | pa.Buffer) -> None:
        with self.filesystem.open_output_stream(self.path, compression=None) as stream:
            for start in range(0, len(content), _UPLOAD_BYTES):
                stream.write(memoryview(content)[start : start + _UPLOAD_BYTES])
                stream.flush()  # Or else all that the network has yet to take would wait in memory.

    def _lacks_bucket(self) -> bool:
        try:
            return bool(self.filesystem.get_file_info(self._bucket).type == fs.FileType.NotFound)
        except OSError:  # Credentials may reach one folder, and not the bucket itself.
            return False

    def _through_fsspec(self) -> tuple[fs.FileSystem, str]:
        try:
            import fsspec

            other, path = fsspec.url_to_fs(f"{self.scheme}://{self.authority}{self.key}?{self.query}".removesuffix("?"))
        except (ImportError, ValueError) as error:
            raise ValueError(
                f"f3nb opens s3://, gs:// and abfs:// itself, and {self.scheme}:// only through fsspec ({error})"
            ) from None
        return fs.PyFileSystem(fs.FSSpecHandler(other)), path


def _starts_with(names: Sequence[str], pattern: Sequence[str]) -> bool:
    if not names or not pattern:
        return not pattern
    if pattern[0] == "**":
        return _starts_with(names, pattern[1:]) or _starts_with(names[1:], pattern)
    return (names[0] == pattern[0] or fnmatchcase(names[0], pattern[0])) and _starts_with(names[1:], pattern[1:])
