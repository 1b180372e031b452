"""The command's reading options reach the readers."""

import numpy as np
import pytest

from pymc_wf.cli.parser import make_parser
from pymc_wf.cli.reading import read_data
from tests.readers.panels import write


def read(*words):
    model = ["--ne", "100", "--time-unit", "years_bp", "--generation-time", "25", "--out", "out.csv"]
    return read_data(make_parser().parse_args(["scan", *map(str, words), *model]))


@pytest.mark.parametrize("layout", ["TGENO", "bed", "pgen", "vcf"])
def test_a_genome_file_is_known_by_its_ending(tmp_path, save, layout):
    path = write(tmp_path, layout, np.array([[0, 2, 2, 1]]))
    people = save("id,time,Place name\ns0,50 BC,New York\ns1,AD 950,Leeds\ns2,9,Hull\ns3,0,Leeds\n")
    chosen = ["--select", "place=New York", "place=Leeds", "--pseudo-haploid", "s0", "s1"]
    [block], samples = read(path, "--samples", people, "--allele", "REF", *chosen)
    assert (list(samples["time"]), block.n.tolist(), block.count.tolist()) == (
        [1999, 1000, 0],
        [[1, 1, 2]],
        [[1, 0, 1]],
    )


def test_a_named_column_of_pool_sizes_is_read_by_the_same_rules(save):
    path = save("time;n;count;Flies\n9;10;1;1.000\n0;10;4;2.000\n")
    assert list(read(path, "--pool-size", "Flies", "--decimal", ",")[0]["Flies"]) == [1000, 2000]
    with pytest.raises(ValueError, match="state `decimal`"):
        read(path, "--pool-size", "Flies")


@pytest.mark.parametrize(("name", "message"), [("a.bim", "give the .bed file"), ("a.bed", "with `samples`")])
def test_a_wrong_file_is_named_as_such(name, message):
    with pytest.raises(ValueError, match=message):
        read(name)
