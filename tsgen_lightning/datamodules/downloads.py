"""Files that are fetched once into a cache, however many processes ask at the same moment."""

import hashlib
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path

from tsgen_lightning.errors import InputError

TIMEOUT_SECONDS, RETRIES = 30, 2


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
        elif self.sha256 not in (None, hashlib.sha256(target.read_bytes()).hexdigest()):
            raise InputError(
                f"{target} has the wrong checksum: it is not the file from {self.url}.\n"
                "Delete it to download it again, or give it as --data.path to use it as it is."
            )
        return target

    def _download(self, target: Path) -> None:
        import pooch
        import requests

        def download(url: str, draft: str, _: object) -> None:
            pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, draft, None)
            if self.zipped:
                with zipfile.ZipFile(draft) as archive:
                    content = archive.read(target.name)
                Path(draft).write_bytes(content)

        known = {target.name: self.sha256}
        cache = pooch.Pooch(target.parent, "", known, {target.name: self.url}, RETRIES)
        try:
            cache.fetch(target.name, downloader=download)
        except (requests.RequestException, zipfile.BadZipFile, KeyError, ValueError) as error:
            what = f"the {target.name} inside it" if self.zipped else "it"
            raise InputError(
                f"Could not download {self.url}: {' '.join(str(error).split())}\n"
                f"Get the file another way and save {what} as {target}, or give --data.path."
            ) from error
