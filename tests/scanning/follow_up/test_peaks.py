"""Peaks and candidates. test_targets.py measures their rates."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pymc_wf as wf
from pymc_wf.readers.blocks import Block
from pymc_wf.scanning.follow_up.linkage import linkage_of
from pymc_wf.scanning.follow_up.regions import Rereading
from tests.scanning.follow_up import haplotypes
from tests.scanning.follow_up.test_targets import QUICKLY


@pytest.fixture(scope="module")
def study():
    block = haplotypes.people(3, 3, loci=60, s=0.1, size=2000, last=80)
    return block, wf.scan([block], Ne=2000, **QUICKLY)


def test_each_sweep_is_one_peak_that_holds_its_cause(study):
    block, results = study
    peaks = wf.peaks(results, [block])
    significant = results[results["p_value"] <= 0.05 / results["p_value"].count()]
    assert sorted(peaks["chrom"]) == ["r0", "r1", "r2"] and peaks["p_value"].is_monotonic_increasing
    assert sorted(" ".join(peaks["members"]).split()) == sorted(significant["locus"])
    assert set(block.loci["locus"][block.loci["cause"]]) <= set(" ".join(peaks["candidates"]).split())
    for peak in peaks.itertuples():
        assert 0.945 < sum(map(float, peak.probabilities.split())) < 1.005
        assert peak.start <= peak.pos <= peak.end and peak.cause_start < peak.pos < peak.cause_end


def test_two_unlinked_sweeps_are_two_peaks():
    block = haplotypes.people(4, 1, loci=60, targets=2, s=0.1, size=2000, last=80, sampled=1500)
    peaks = wf.peaks(wf.scan([block], Ne=2000, **QUICKLY), [block])
    assert sorted(peaks["pos"] > 500_000) == [False, True]
    assert (peaks["p_conditional"] < 0.05 / peaks["significant_loci"].sum()).all()  # Bonferroni's bound
    assert peaks["note"].str.startswith("another peak").all()


def test_the_form_of_the_data_and_the_allele_counted_change_nothing(study, tmp_path):
    block, results = study
    expected = wf.peaks(results, [block])
    pd.testing.assert_frame_equal(wf.peaks(results, block.tidy().drop(columns="cause")), expected)
    pieces = (block.take(slice(low, low + 7)) for low in range(0, len(block.n), 7))
    pd.testing.assert_frame_equal(wf.peaks(results, pieces), expected)

    flip = np.arange(len(block.n)) % 2 == 1
    flipped = Block(
        block.loci, block.samples, block.n, np.where(flip[:, None], block.n - block.count, block.count)
    )
    results.assign(s=np.where(flip, -1, 1) * results["s"]).to_csv(tmp_path / "scan.csv", index=False)
    (tmp_path / "settings.json").write_text(json.dumps(results.attrs["settings"]))
    again = wf.peaks(pd.read_csv(tmp_path / "scan.csv"), [flipped], settings=tmp_path / "settings.json")
    assert again["candidates"].equals(expected["candidates"])


@pytest.mark.parametrize("ploidy", [1, 2])
@pytest.mark.parametrize("calls", [1, 2])
def test_linkage_is_that_of_the_haplotypes(study, ploidy, calls):
    rng = np.random.default_rng(5)
    first = rng.random((4000, ploidy)) < 0.4
    chromosomes = np.array([first, first, first ^ (rng.random(first.shape) < 0.2), rng.permutation(first)])
    read = np.take_along_axis(chromosomes, rng.integers(ploidy, size=(4, 4000, 1)), axis=2)[..., 0]
    n = min(calls, ploidy) * (rng.random(read.shape) < 0.6)
    count = (n > 0) * (read if calls == 1 else chromosomes.sum(axis=2))
    block = Block(
        pd.DataFrame({"locus": list("abcd")}), pd.DataFrame({"time": rng.integers(80, size=4000)}), n, count
    )
    settings = study[1].attrs["settings"] | {"ploidy": ploidy}
    linkage = linkage_of(Rereading([block], settings, []).samples_of(block), block)
    truth = np.corrcoef(chromosomes.reshape(4, -1))
    assert (np.abs(linkage.r - truth) <= 3 * np.sqrt(linkage.error) + 1e-9).all()
    assert linkage.error.max() < 0.07**2


def test_one_population_cannot_show_linkage_and_says_so():
    block = haplotypes.pools(6, 1, replicates=1, s=0.3, size=2000)
    peaks = wf.peaks(wf.scan([block], Ne=2000, **QUICKLY), [block])
    assert len(peaks) == 1 and "poorly known" in peaks["note"][0]


def test_no_signal_and_no_positions(study):
    block, results = study
    nothing = wf.peaks(results.assign(p_value=0.5), [block])
    assert nothing.empty and list(nothing) == list(wf.peaks(results, [block]))
    apart = wf.peaks(results.drop(columns=["chrom", "pos"]), [block])
    assert len(apart) > 3 and apart["note"].str.startswith("no position").all()


def test_refusals(study):
    block, results = study
    with pytest.raises(ValueError, match="give the data that were scanned"):
        wf.peaks(results, [block.take(slice(60))])
    with pytest.raises(ValueError, match=r"settings\.json"):
        wf.peaks(pd.DataFrame(results.to_dict()), [block])
    with pytest.raises(ValueError, match="give the table of a scan"):
        wf.peaks([block], results)
    with pytest.raises(ValueError, match="level"):
        wf.peaks(results, [block], level=95)


def test_a_region_is_drawn_with_its_linkage_and_genes(study, tmp_path):
    block, results = study
    lead = results.loc[results["p_value"].idxmin()]
    (tmp_path / "genes.gff3").write_text(f"{lead.chrom}\t.\tgene\t400000\t600000\t.\t+\t.\tName=$ab\n")
    place = f"{lead.chrom}:{lead.pos}"
    ax = wf.plot_region(results, [block], place, genes=tmp_path / "genes.gff3", ax=Figure().subplots())
    assert [text.get_text() for text in ax.texts] == [lead.locus, "$ab→"]
    points = ax.collections[0]
    assert len(points.get_array()) == results["p_value"][results["chrom"] == lead.chrom].count() - 1
    assert np.corrcoef(points.get_array(), points.get_offsets()[:, 1])[0, 1] > 0.5
    with pytest.raises(ValueError, match="`locus` is 'rs1'"):
        wf.plot_region(results, [block], "rs1")


def test_groups_that_differ_in_one_sweep():
    swept, neutral = (haplotypes.pools(7, 1, loci=40, replicates=4, s=s) for s in (0.2, 0.0))
    samples = pd.concat(
        [swept.samples.assign(heat="hot"), neutral.samples.assign(heat="cold")], ignore_index=True
    )
    block = Block(
        swept.loci, samples, np.hstack([swept.n, neutral.n]), np.hstack([swept.count, neutral.count])
    )
    table = block.tidy().drop(columns="cause")
    peaks = wf.peaks(wf.scan(table, Ne=300, by="heat", **QUICKLY), table)
    assert (
        len(peaks) == 1 and swept.loci["locus"][swept.loci["cause"]].item() in peaks["candidates"][0].split()
    )
