import collections
import gc
import importlib
import os
import random
import shutil
import subprocess

import pytest

import phi
from tests.helpers import RARE_COLLECTIONS

DEVICES = ("cpu", "cuda", "opencl")
SEEDS, SEEDS_IN_A_SLICE = 40, 3
TURNS_IN_A_SLICE = 1


def pytest_addoption(parser):
    parser.addoption(
        "--require",
        default="",
        help="devices, packages and programs, by commas, whose absence is a failure and not a skip",
    )
    parser.addoption(
        "--exhaustive",
        action="store_true",
        help="every case of the tests that otherwise run a slice; it compiles for long",
    )
    parser.addoption("--slice", help="any word that seeds the slice; by default the commit's hash")
    parser.addoption(
        "--huge",
        action="store_true",
        help="also arrays of over 2**31 elements; it needs 8 GiB or more",
    )


def pytest_configure(config):
    gc.set_threshold(*RARE_COLLECTIONS)
    if not config.option.slice:
        head = subprocess.run("git rev-parse --short=8 HEAD", shell=True, capture_output=True)
        config.option.slice = head.stdout.decode().strip() or "0"
    if not config.option.exhaustive:  # PoCL's optimiser takes far longer than the tests' kernels
        os.environ.setdefault("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable")


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(SEEDS))


def pytest_collection_modifyitems(config, items):
    if not config.option.huge:
        for item in (item for item in items if item.get_closest_marker("huge")):
            item.add_marker(pytest.mark.skip("needs --huge"))
    sliced, left_out = collections.defaultdict(list), set()
    for item in () if config.option.exhaustive else items:
        if marker := item.get_closest_marker("slice"):
            sliced[item.nodeid.partition("[")[0], marker.args[0]].append(item)
        elif "seed" in item.fixturenames:  # then each other case runs, with a few of the seeds
            others = sorted(case for case in case_of(item) if case[0] != "seed")
            sliced[f"{item.nodeid.partition('[')[0]} {others}", SEEDS_IN_A_SLICE].append(item)
    for (name, count), group in sliced.items():
        kept = varied(list(dict.fromkeys(map(case_of, group))), count, config.option.slice + name)
        left_out.update(item for item in group if case_of(item) not in kept)
    slow = (
        [] if config.option.exhaustive else [i for i in items if i.get_closest_marker("by_turns")]
    )
    names = sorted({item.originalname for item in slow})
    random.Random(config.option.slice).shuffle(names)
    left_out.update(item for item in slow if item.originalname in names[TURNS_IN_A_SLICE:])
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def case_of(item):
    """Its parameters, but for its device: a case that is chosen runs on all of them."""
    values = item.callspec.params.items()
    return frozenset((name, repr(value)) for name, value in values if value not in DEVICES)


def varied(cases, count, seed):
    """Some of the cases, drawn so that they have as many different values as they can."""
    random.Random(seed).shuffle(cases)
    kept, seen = [], set()
    while cases and len(kept) < count:
        kept.append(max(cases, key=lambda case: len(case - seen)))
        cases.remove(kept[-1])
        seen |= kept[-1]
    return kept


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip, and not one for each test."""
    if not (options := terminalreporter.config.option).exhaustive:
        terminalreporter.line(f"To run these same cases again: --slice={options.slice}")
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
