import collections
import importlib
import shutil

import pytest

import phi

DEVICES = ("cpu", "cuda", "opencl")


def pytest_addoption(parser):
    parser.addoption(
        "--require",
        default="",
        help="devices, packages and programs, by commas, whose absence is a failure and not a skip",
    )
    parser.addoption(
        "--exhaustive",
        action="store_true",
        help="every sample in every kind, dtype and order, and more seeds; it compiles for long",
    )
    parser.addoption(
        "--huge", action="store_true", help="also arrays of over 2**31 elements; it needs 16 GiB"
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("huge"):
        for item in (item for item in items if item.get_closest_marker("huge")):
            item.add_marker(pytest.mark.skip("needs --huge"))


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(40 if metafunc.config.getoption("exhaustive") else 8))


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip, and not one for each test."""
    skipped = terminalreporter.stats.get("skipped", [])
    for reason, count in collections.Counter(report.longrepr[2] for report in skipped).items():
        terminalreporter.line(f"{count} x {reason}", yellow=True)


@pytest.fixture(scope="session")
def need(pytestconfig):
    """Skip the test, or fail it under --require, unless a device, program or module is there."""
    required = pytestconfig.getoption("require").split(",")

    def need(name):
        if name in DEVICES:
            reason = next(d.reason for d in phi.registry.list_devices() if d.name == name)
        elif name == "oclgrind":
            reason = None if shutil.which(name) else "it is not on the PATH"
        elif importlib.util.find_spec(name):
            return importlib.import_module(name)
        else:
            reason = "it is not installed"
        if reason:
            (pytest.fail if name in required else pytest.skip)(f"needs {name}: {reason}")
        return name

    return need


@pytest.fixture(params=DEVICES)
def device(request, need):
    return need(request.param)


@pytest.fixture(params=DEVICES[1:])
def gpu(request, need):
    return need(request.param)


@pytest.fixture
def scope():
    """Registrations are undone after the test, and no plan is cached before it or kept after it."""
    with phi.registry.scope():
        pass
    with phi.registry.scope():
        yield
