"""Files that are fetched once into a cache, however many processes ask at the same moment."""

import hashlib
import io
import os
import re
import time
import zipfile
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from platformdirs import user_cache_dir

from tsgen_lightning.atomic import replacing
from tsgen_lightning.errors import InputError

TIMEOUT_SECONDS, RETRIES, PAUSE_SECONDS = 30, 2, 1
_HEAD_BYTES = 4096
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*(<|$)")


class NotPublishedError(InputError):
    """The server answers that it has no such file."""


class UnreachableError(InputError):
    """No server answers."""


def cache_folder() -> Path:
    """$TSGEN_CACHE, or the user's cache folder."""
    return Path(os.environ.get("TSGEN_CACHE") or user_cache_dir("tsgen-lightning")).expanduser()


@dataclass(frozen=True)
class Download:
    """A published file. Only one that is whole, and has its checksum, enters the cache."""

    url: str
    name: str
    """Its path inside the cache."""
    sha256: str | None = None
    """None for a file that its publisher rewrites."""
    zipped: bool = False
    """The address gives a zip archive that holds the file."""
    heading: str = ""
    """Text near the start of the file, by which one without a checksum is recognised."""

    @property
    def target(self) -> Path:
        return cache_folder() / self.name

    def is_cached(self) -> bool:
        if self.sha256 is not None or not self.target.exists():
            return self.target.exists()
        with self.target.open("rb") as file:
            return self._is_table(file.read(_HEAD_BYTES))

    def fetch(self, refresh: bool = False) -> Path:
        """The cached file. With `refresh`, it is first replaced if the publisher's has changed."""
        from filelock import FileLock

        target = self.target
        if refresh or not self.is_cached():
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                with FileLock(self.beside("lock")):
                    if refresh or not self.is_cached():
                        self._download()
            except OSError as error:
                raise InputError(
                    f"Cannot write {target}: {error.strerror}. Set TSGEN_CACHE to another folder."
                ) from error
        elif self.sha256 not in (None, hashlib.sha256(target.read_bytes()).hexdigest()):
            raise InputError(
                f"{target} has the wrong checksum: it is not the file from {self.url}.\n"
                "Delete it to download it again, or give it as --data.path to use it as it is."
            )
        return target

    def beside(self, kind: str) -> Path:
        """A hidden file about this one."""
        return self.target.with_name(f".{self.target.name}.{kind}")

    def _is_table(self, head: bytes) -> bool:
        """Proxies and maintenance pages answer with status 200 too."""
        return not _MARKUP.match(head) and self.heading.encode() in head

    def _download(self) -> None:
        import requests

        what = f"the {self.target.name} inside it" if self.zipped else "it"
        remedy = f"Get the file another way and save {what} as {self.target}, or give --data.path."
        for attempt in range(RETRIES + 1):
            time.sleep(attempt * PAUSE_SECONDS)
            try:
                return self._transfer()
            except (requests.RequestException, zipfile.BadZipFile, KeyError, ValueError) as error:
                message = f"Could not download {self.url}: {' '.join(str(error).split())}\n{remedy}"
                status = getattr(getattr(error, "response", None), "status_code", None)
                if status == HTTPStatus.NOT_FOUND:
                    raise NotPublishedError(message) from error
                if attempt == RETRIES:
                    silent = isinstance(error, requests.ConnectionError | requests.Timeout)
                    raise (UnreachableError if silent else InputError)(message) from error

    def _transfer(self) -> None:
        import requests

        version = self.beside("etag")
        known = version.read_text("latin-1") if version.exists() and self.is_cached() else ""
        headers = {"If-None-Match": known} if known else {}
        answer = requests.get(self.url, headers=headers, timeout=TIMEOUT_SECONDS)
        answer.raise_for_status()
        if answer.status_code == HTTPStatus.NOT_MODIFIED:
            return
        content = answer.content
        if self.zipped:
            content = zipfile.ZipFile(io.BytesIO(content)).read(self.target.name)
        if not self._is_table(content[:_HEAD_BYTES]):
            raise ValueError("the server sent a web page or a message instead of the table")
        if self.sha256 not in (None, hashlib.sha256(content).hexdigest()):
            raise ValueError("its checksum does not match")
        with replacing(self.target) as draft:
            draft.write_bytes(content)
        if self.sha256 is None:
            version.write_text(answer.headers.get("ETag", ""), "latin-1")
