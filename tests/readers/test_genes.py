import gzip
import re

import pytest

from pymc_wf.readers.genes import read_genes

ENSEMBL = """##gff-version 3
2\te\tchromosome\t1\t9000\t.\t.\t.\tID=chromosome:2
2\te\tgene\t500\t900\t.\t-\t.\tID=gene:G2;Name=a%3Bb
2\te\tmRNA\t500\t900\t.\t-\t.\tID=transcript:T2;Parent=gene:G2
###
2\te\tgene\t100\t300\t.\t+\t.\tID=gene:G1;gene_id=G1
2\te\tgene\t5000\t6000\t.\t+\t.\tID=gene:G3
12\te\tgene\t100\t300\t.\t+\t.\tID=gene:G4
##FASTA
>2
ACGT
"""
NCBI = ENSEMBL.replace("\n2\t", "\nNC_000002.11\t").replace(
    "ID=chromosome:2", "chromosome=2;genome=chromosome"
)


GTF = re.sub(r"(\w+)=([^;\n]+)", r' \1 "\2"', ENSEMBL).replace("##FASTA\n", "")


@pytest.mark.parametrize(
    "text", [ENSEMBL, NCBI, GTF, ENSEMBL.replace("\n2\t", "\nchr2\t").replace("\n", "\r\n")]
)
def test_the_genes_of_a_stretch(tmp_path, text):
    path = tmp_path / "genes.gff3.gz"
    path.write_bytes(gzip.compress(text.encode()))
    assert read_genes(path, 2, 300, 1000).to_numpy().tolist() == [
        ["G1", 100, 300, "+"],
        ["a;b", 500, 900, "-"],
    ]
    assert read_genes(path, "chr2", 1000, 2000).empty
    with pytest.raises(ValueError, match="no chromosome 2L"):
        read_genes(path, "2L", 1, 1000)


def test_another_format_is_refused(tmp_path):
    (tmp_path / "genes.bed").write_text("2\t100\t300\tG1\n")
    with pytest.raises(ValueError, match=r"line 1.*GFF3"):
        read_genes(tmp_path / "genes.bed", 2, 1, 1000)
    (tmp_path / "exons.gtf").write_text(GTF.replace("\tgene\t", "\texon\t"))
    with pytest.raises(ValueError, match="no feature of the type gene"):
        read_genes(tmp_path / "exons.gtf", 2, 1, 1000)
