"""A replicate's label holds within its treatment or site."""

import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.readers.samples import read_design
from pymc_wf.readers.tables.tidy import as_tidy


def crossed(column):
    rows = pd.MultiIndex.from_product(
        [["hot", "cold"], [1, 2], [0, 4, 8]], names=[column, "replicate", "time"]
    )
    return rows.to_frame(index=False).assign(n=80, count=np.random.default_rng(1).binomial(80, 0.4, 12))


@pytest.mark.parametrize("column", ["treatment", "Site", "food"])
def test_labels_that_restart_are_made_unique(column):
    table = as_tidy(crossed(column), "generation", used=[column])
    assert list(table["replicate"].unique()) == ["hot:1", "hot:2", "cold:1", "cold:2"]
    assert list(table[column].unique()) == ["hot", "cold"]
    pd.testing.assert_frame_equal(as_tidy(table, "generation"), table)
    assert wf.read_table(crossed(column), ignore=column)["replicate"].nunique() == 2


def test_in_a_sample_table_and_a_design(save):
    samples = crossed("food").drop(columns="count")
    path = save("1\t5\tA" + "\t7:3:0:0:0:0" * 12 + "\n", "a.sync")
    assert wf.read_sync(path, samples.drop(columns="n"))["replicate"].nunique() == 4
    assert read_design(samples, "generation")["replicate"].nunique() == 4


def test_sites_sampled_on_different_days():
    table = crossed("site")
    assert (
        wf.read_table(table.assign(time=table["time"] + (table["site"] == "hot")))["replicate"].nunique() == 4
    )


def test_parts_of_a_sample_and_labels_that_take_turns_are_one_replicate():
    turns = crossed("environment")
    turns["time"] += 2 * (turns["environment"] == "hot")
    for table in (crossed("lane"), crossed("batch"), turns):
        assert list(wf.read_table(table)["replicate"].unique()) == [1, 2]
