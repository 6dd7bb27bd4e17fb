"""The tests run the binary that GAUNTLET_BINARY names. `cargo test --release python::` sees to that."""

import pytest
from helpers import PACKAGE


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE))
    monkeypatch.delenv("GAUNTLET_FORK_URL", raising=False)
