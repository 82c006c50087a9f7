"""Object stores, through fsspec. Credentials and endpoints come from the store's usual environment variables."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .errors import VpdmError

SCHEMES = {"s3": "s3fs, which the extra `s3` of vpdm brings", "gs": "gcsfs", "az": "adlfs", "abfs": "adlfs", "file": ""}


def scheme_of(address: str) -> str | None:
    """Also of an address that has been through `Path`, which leaves one slash. A single letter is a drive."""
    return found[1].lower() if (found := re.match(r"([A-Za-z][A-Za-z0-9+.-]+):[/\\]", address)) else None


def check_store(url: str) -> None:
    import fsspec

    if (scheme := scheme_of(url)) not in SCHEMES or "://" not in url:
        stores = ", ".join(f"{name}://" for name in SCHEMES)
        raise VpdmError(f"{url} is neither a path nor the address of a store. Those begin with {stores}.")
    try:
        fsspec.get_filesystem_class(scheme)
    except ImportError:
        raise VpdmError(f"{url} needs the package {SCHEMES[scheme]}. Install it beside vpdm.") from None


@contextmanager
def opened(url: str, action: str) -> Iterator[tuple[Any, str]]:
    """The file system and the path within it. Each library has errors of its own, so any is put in our words."""
    import fsspec

    check_store(url)
    try:
        yield fsspec.url_to_fs(url, skip_instance_cache=True)
    except VpdmError:
        raise
    except Exception as error:
        raise VpdmError(
            f"{url} could not be {action} ({type(error).__name__}: {error}). Check the address and the credentials."
        ) from None
