"""Files that are fetched once into a cache, however many processes ask at the same moment."""

import hashlib
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path

from tsgen_lightning.atomic import replacing
from tsgen_lightning.errors import InputError

TIMEOUT_SECONDS = 30


def cache_folder() -> Path:
    """$TSGEN_CACHE, or the user's cache folder."""
    import pooch

    return Path(os.environ.get("TSGEN_CACHE") or pooch.os_cache("tsgen-lightning")).expanduser()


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

    def fetch(self) -> Path:
        from filelock import FileLock

        target = cache_folder() / self.name
        if not target.exists():
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                with FileLock(target.with_name(f".{target.name}.lock")):
                    if not target.exists():
                        self._download(target)
            except OSError as error:
                raise InputError(
                    f"Cannot write {target}: {error.strerror}. Set TSGEN_CACHE to another folder."
                ) from error
        elif not self._is_intact(target):
            raise InputError(
                f"{target} has the wrong checksum: it is not the file from {self.url}.\n"
                "Delete it to download it again, or give it as --data.path to use it as it is."
            )
        return target

    def _download(self, target: Path) -> None:
        import pooch
        import requests

        with replacing(target) as draft:
            try:
                pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(self.url, draft, None)
                if self.zipped:
                    with zipfile.ZipFile(draft) as archive:
                        content = archive.read(target.name)
                    draft.write_bytes(content)
            except requests.HTTPError as error:
                status = getattr(error.response, "status_code", "an error")
                raise self._failure(target, f"the server answered {status}") from error
            except requests.exceptions.ChunkedEncodingError as error:
                raise self._failure(target, "the transfer was cut off") from error
            except requests.RequestException as error:
                raise self._failure(target, "the connection failed") from error
            except (zipfile.BadZipFile, KeyError) as error:
                raise self._failure(target, f"it is not a zip of {target.name}") from error
            if not self._is_intact(draft):
                raise self._failure(target, "it has the wrong checksum")

    def _is_intact(self, path: Path) -> bool:
        return self.sha256 in (None, hashlib.sha256(path.read_bytes()).hexdigest())

    def _failure(self, target: Path, reason: str) -> InputError:
        what = f"the {target.name} inside it" if self.zipped else "it"
        return InputError(
            f"Could not download {self.url}: {reason}.\n"
            f"Get the file another way and save {what} as {target}, or give --data.path."
        )
