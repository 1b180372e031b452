"""Writers of genotype files, byte by byte from their specifications.

`copies` has shape (SNPs, people) and holds the copies of G, which is not the reference, or -1.
"""

import numpy as np

LAYOUTS = ("text", "GENO", "TGENO", "bed", "pgen", "vcf")
COLUMNS = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT"


def packed(codes, shifts):
    codes = [*codes, 0, 0, 0]
    return bytes(
        sum(code << shift for code, shift in zip(codes[i:], shifts, strict=False))
        for i in range(0, len(codes) - 3, 4)
    )


def names_hash(names):
    total = 0
    for name in names:
        own = sum(letter * 23**power for power, letter in enumerate(name.encode()[::-1]))
        total = (total * 17 ^ own) % 2**32
    return total


def write(folder, layout, copies, *, people=None, names=None, chrom="2", sexes=None):
    snps, size = copies.shape
    people, names = people or [f"s{i}" for i in range(size)], names or [f"rs{i}" for i in range(snps)]
    sexes, sites = list(zip(people, sexes or "U" * size, strict=True)), list(enumerate(names, 1))
    if layout == "vcf":
        lines = [
            "##fileformat=VCFv4.2",
            "\t".join([COLUMNS, *people]),
        ]
        calls = np.array(["0/0", "0/1", "1/1", "./."])[copies]
        lines += ["\t".join([chrom, str(pos), name, *"AG...", "GT", *calls[pos - 1]]) for pos, name in sites]
        files = {"vcf": "\n".join(lines) + "\n"}
    elif layout == "bed":
        rows = (packed(row, (0, 2, 4, 6)) for row in np.array([3, 2, 0, 1])[copies].tolist())
        files = {
            "bed": b"\x6c\x1b\x01" + b"".join(rows),
            "bim": "".join(f"{chrom}\t{name}\t0\t{pos}\tG\tA\n" for pos, name in sites),
            "fam": "".join(f"f {name} 0 0 {'UMF'.index(sex)} -9\n" for name, sex in sexes),
        }
    elif layout == "pgen":  # its simplest form: fixed-width records of two bits
        rows = (packed(row, (0, 2, 4, 6)) for row in (copies % 4).tolist())
        files = {
            "pgen": b"\x6c\x1b\x02" + np.array([snps, size], "<u4").tobytes() + b"\x40" + b"".join(rows),
            "pvar": "##source=test\n#CHROM\tPOS\tID\tREF\tALT\n"
            + "".join(f"{chrom}\t{pos}\t{name}\tA\tG\n" for pos, name in sites),
            "psam": "#IID\tSEX\n" + "".join(f"{name}\t{sex}\n" for name, sex in sexes),
        }
    else:
        header = f"{layout} {size:7} {snps:7} {names_hash(people):x} {names_hash(names):x}".encode()
        codes, width = 2 - copies, max(48, -(-size // 4))
        if layout == "text":
            geno = "".join("".join(map(str, row)) + "\n" for row in codes).replace("3", "9")
        elif layout == "GENO":
            rows = [header, *(packed(row, (6, 4, 2, 0)) for row in codes.tolist())]
            geno = b"".join(row.ljust(width, b"\0") for row in rows)
        else:
            geno = header.ljust(48, b"\0") + b"".join(packed(row, (6, 4, 2, 0)) for row in codes.T.tolist())
        files = {
            "geno": geno,
            "snp": "".join(f"{name:>12} {chrom:>3} 0.0 {pos:>9} A G\n" for pos, name in sites),
            "ind": "".join(f"{name:>12} {sex} Group\n" for name, sex in sexes),
        }
    for ending, content in files.items():
        (folder / f"a.{ending}").write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / f"a.{next(iter(files))}"
