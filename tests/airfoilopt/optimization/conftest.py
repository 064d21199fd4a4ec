import pytest

from tests.support.solvers import use_formula


@pytest.fixture
def formula_solver(tmp_path, monkeypatch):
    return use_formula(tmp_path, monkeypatch)
