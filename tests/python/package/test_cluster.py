"""A two-worker cluster on loopback gives one machine's result, even when a worker is lost."""

import logging
import os
import signal

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from reference import make_random_table
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import foldwise
from foldwise import model_selection
from foldwise._runtime.cluster import DaskExecutor
from foldwise._types import FeatureArrays

TABLE = make_random_table(row_count=200, weights=True)
OPTIONS = {"target": "y", "drop": "fold", "weight": "weight", "checks": False}
MODELS = [
    "ridge:alpha=0.1..100/4",
    "forest:n_estimators=3,8",
    "knn:n_neighbors=3,500",
    (Ridge(), {"alpha": [1, 9]}),
]


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(silence_logs=logging.CRITICAL, **options) as cluster, Client(cluster) as client:
        yield client


def assert_same_result(actual, expected):
    frames = [result.to_frame().select_dtypes("number") for result in (actual, expected)]
    np.testing.assert_allclose(*frames, rtol=1e-10)
    assert (actual.winner.model, actual.winner.params) == (expected.winner.model, expected.winner.params)
    np.testing.assert_allclose(actual.winner.interval, expected.winner.interval, rtol=1e-10)


def list_remaining_plugins(client):
    return client.run(
        lambda dask_worker: [name for name in dask_worker.plugins if "foldwise" in name]
    ).values()


def test_a_cluster_gives_one_machines_result_and_gets_the_table_once(client, monkeypatch):
    sent, send = [], DaskExecutor._broadcast
    monkeypatch.setattr(
        DaskExecutor, "_broadcast", lambda self, contents: sent.append(contents) or send(self, contents)
    )
    result = foldwise.tune(TABLE, models=MODELS, client=client, **OPTIONS)
    assert_same_result(result, foldwise.tune(TABLE, models=MODELS, **OPTIONS))
    assert "Dask" in result.to_dict()["models"][0]["shortcut"]
    assert sum(isinstance(contents, FeatureArrays) for contents in sent) == 1
    assert not any(list_remaining_plugins(client))
    assert len(result.out_of_fold()) == 3 * len(TABLE)


@pytest.mark.parametrize("options", [{"folds": "loo"}, {"holdout": 0.3, "target_transform": "log"}])
def test_other_plans_and_variants_are_distributed_too(client, options):
    table = TABLE.assign(y=np.exp(TABLE["y"] / 5))
    with joblib.parallel_config(backend="dask"):
        result = foldwise.compare(table, models=MODELS[0], **OPTIONS, **options)
    assert "Dask" in result.to_dict()["models"][0]["shortcut"]
    assert_same_result(result, foldwise.compare(table, models=MODELS[0], **OPTIONS, **options))


def test_a_drop_in_follows_joblibs_backend(client):
    x = np.random.default_rng(0).normal(size=(60, 3))
    with joblib.parallel_config(backend="dask"):
        actual = model_selection.cross_val_score(Ridge(), x, x[:, 0] ** 3)
    assert "Dask" in model_selection.last_route().reason
    np.testing.assert_allclose(actual, model_selection.cross_val_score(Ridge(), x, x[:, 0] ** 3), rtol=1e-10)


@pytest.mark.parametrize("model", [MODELS[1], MODELS[3]], ids=["built-in", "external"])
def test_a_worker_killed_midway_changes_nothing(client, model, monkeypatch):
    client.wait_for_workers(2)
    worker_pid = next(iter(client.run(os.getpid).values()))
    killed, original_map = [], DaskExecutor.map

    def map_and_kill(self, *arguments):
        for item in original_map(self, *arguments):
            yield item
            if not killed:
                os.kill(worker_pid, signal.SIGKILL)
                killed.append(worker_pid)

    monkeypatch.setattr(DaskExecutor, "map", map_and_kill)
    result = foldwise.compare(TABLE, models=[model, "linear"], client=client, **OPTIONS)
    assert killed
    assert_same_result(result, foldwise.compare(TABLE, models=[model, "linear"], **OPTIONS))


def test_scikit_learns_configuration_reaches_the_workers(client):
    # The second step finds its column by name, so the first must return a frame.
    pipeline = make_pipeline(SimpleImputer(), make_column_transformer(("passthrough", ["x1"])), Ridge())
    x, y, cv = TABLE[["x0", "x1"]], TABLE["y"], model_selection.KFold(3)
    with config_context(transform_output="pandas"):
        expected = cross_val_score(pipeline, x, y, cv=cv)
        result = foldwise.compare(x, y, models=pipeline, cv=cv, metric="r2", client=client, checks=False)
    assert result.winner.score == pytest.approx(expected.mean())
