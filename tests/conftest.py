"""Lets tests share worker processes, which are replaced whenever the environment changes."""

import os

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup():
    os.environ.pop("PYTEST_CURRENT_TEST", None)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call():
    os.environ.pop("PYTEST_CURRENT_TEST", None)
