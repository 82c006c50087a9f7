"""What each learner knows, from an app's answer logs.

`__all__` is the public interface. Its names load on first use, so that importing the package is instant.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import RequestError, VpdmError

if TYPE_CHECKING:
    from .api import load
    from .diagnosis.service import Vpdm
    from .fit_frame import fit

# By default, idle threads of OpenMP and OpenBLAS spin. Beside other work, that costs many times what they compute.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

__all__ = ["RequestError", "Vpdm", "VpdmError", "fit", "load"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module(".fit_frame" if name == "fit" else ".api", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
