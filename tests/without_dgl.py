"""A pytest plug-in: where DGL is not installed, a test that stops at its refusal is skipped."""

from importlib.util import find_spec

import pytest

REFUSAL = "build their graphs with DGL"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and not find_spec("dgl") and REFUSAL in report.longreprtext + report.capstderr:
        report.outcome = "skipped"
        report.longrepr = (str(item.path), 0, "needs DGL, and so Python 3.11")
    return report
