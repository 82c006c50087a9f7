from contextlib import suppress
from pathlib import Path

import pytest

with suppress(ImportError):  # tests/models also runs where only torch, numpy, scipy and pytest are installed
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
    settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """Third-party data sets, which are not part of the project; docs/results.md lists them."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the third-party data sets are not in ../shared/data")
    return folder
