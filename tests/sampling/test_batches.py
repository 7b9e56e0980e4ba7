"""Seeds, threads and executors."""

import multiprocessing
import threading
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytest
from distributed import Client

import ppc_bio as ppc
from ppc_bio.sampling import Sampler, _progress, _shipping, collect, map_batches, resolve_seed
from ppc_bio.sampling._stopping import stop_if_abandoned


@pytest.fixture(scope="module")
def model():
    with pm.Model() as model:
        x = pm.Normal("x", shape=2)
        pm.Poisson("y", x[0] + 2)
        pm.CustomDist("z", x[1], random=lambda mu, rng, size: rng.normal(mu, size=size))
    return model


def assert_same(first, second):
    np.testing.assert_equal(dict(first.values), dict(second.values))
    np.testing.assert_equal(first.failures, second.failures)


def test_cores_and_var_names_change_no_draw(model):
    sampler = Sampler(model)
    expected = collect(sampler, 900, 1, cores=1)
    assert sampler.batch_size < 900
    assert_same(collect(sampler, 900, 1, cores=3), expected)
    with ThreadPoolExecutor(2) as pool:
        assert_same(collect(sampler, 900, 1, executor=pool), expected)
    np.testing.assert_array_equal(
        collect(Sampler(model, ["y"]), 900, 1).values["y"], expected.values["y"]
    )
    np.testing.assert_array_equal(collect(sampler, 300, 1).values["x"], expected.values["x"][:300])
    assert not np.array_equal(collect(sampler, 900, 2).values["x"], expected.values["x"])


def test_a_process_pool_gives_the_same_draws(model):
    sampler = Sampler(model)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same(collect(sampler, 900, 1, executor=pool), collect(sampler, 900, 1))


def test_a_dask_cluster_gives_the_same_draws(model):
    sampler = Sampler(model)
    local = {"host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=1, threads_per_worker=2, **local) as client:
        remote = collect(sampler, 900, 1, executor=client.get_executor())
        assert list(map_batches(lambda index, size: index, 70, 1, executor=client)) == [*range(70)]
    assert_same(remote, collect(sampler, 900, 1))


def test_a_large_task_travels_only_to_workers_that_lack_it():
    class Restarting(Executor):
        """Runs at once, and forgets what it was sent after the tenth message."""

        messages = tasks = 0

        def submit(self, function, token, pickled, batches):
            self.messages += 1
            self.tasks += pickled is not None
            if self.messages == 10:
                _shipping._received.clear()
            future = Future()
            future.set_result(function(token, pickled, batches))
            return future

    executor, table = Restarting(), np.arange(100_000)
    results = map_batches(lambda index, size: table[index], 500, 1, cores=1, executor=executor)
    assert list(results) == [*range(500)]
    assert executor.tasks < 6


def test_closing_stops_the_batches_in_flight():
    started, stopped = [], threading.Event()

    def task(index, size):
        started.append(index)
        try:
            while index:
                stop_if_abandoned()
                time.sleep(0.005)
        finally:
            if index:
                stopped.set()

    results = map_batches(task, 10**9, 1, cores=2)
    next(results)
    while len(started) < 2:
        time.sleep(0.005)
    results.close()
    assert stopped.wait(10)
    assert len(started) <= 5


@pytest.mark.parametrize("cores", [1, 2])
def test_an_interrupt_comes_through_after_the_finished_batches(cores):
    def task(index, size):
        if index == 3:
            raise KeyboardInterrupt
        return index

    seen = []
    with pytest.raises(KeyboardInterrupt):
        seen.extend(map_batches(task, 100, 1, cores=cores))
    assert seen == [0, 1, 2]


def test_only_long_runs_show_a_bar(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(_progress, "_DELAY_SECONDS", 1000)
    list(map_batches(max, 2000, 100))
    monkeypatch.setattr(_progress, "_DELAY_SECONDS", 0)
    list(map_batches(max, 2000, 100, progressbar=False))
    assert capsys.readouterr().err == ""
    list(map_batches(max, 2000, 100))
    assert "2,000 of 2,000 draws" in capsys.readouterr().err


def test_seeds():
    assert resolve_seed(np.int32(3)) == resolve_seed([3]) == 3
    for make in (np.random.default_rng, np.random.RandomState):
        generator = make(1)
        assert resolve_seed(make(1)) == resolve_seed(generator) != resolve_seed(generator)
    assert resolve_seed(None) != resolve_seed(None)
    for wrong in (-1, "one", 1.5):
        with pytest.raises(ValueError, match="random_seed"):
            resolve_seed(wrong)


@pytest.mark.parametrize("subjects", [1, 3])
def test_a_record_made_in_place_is_the_one_made_apart(subjects):
    with pm.Model(coords={"subject": range(subjects)}) as model:
        k = pm.Normal("k", dims="subject")
        ppc.ODE(
            "ode",
            lambda t, y, p: {"x": p.k * y.x**2},
            initial={"x": 1},
            params={"k": k},
            times=[0, 0.5, 1],
            dims="subject",
        )
        pm.Deterministic("again", model["ode@low"])
    sampler = Sampler(model)
    room = np.empty((50, *sampler.shapes["ode@high"]))
    assert np.shares_memory(sampler.draw(1, 0, 50, {"ode@high": room}).values["ode@high"], room)
    in_place = collect(sampler, 2100, 1, cores=2)
    assert np.isnan(in_place.values["again"]).any()
    with ThreadPoolExecutor(1) as pool:
        assert_same(in_place, collect(sampler, 2100, 1, executor=pool))


@pytest.mark.parametrize("draws", [1, 31, 1000, 1003])
def test_grouped_batches_come_once_each_and_in_order(draws):
    def task(index, size):
        return index, size

    expected = list(map_batches(task, draws, 2, cores=1))
    assert list(map_batches(task, draws, 2, cores=2, grouped=True)) == expected
