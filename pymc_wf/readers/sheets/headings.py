"""Which column plays which role, judged by its heading."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

Roles = Mapping[str, str | None]  # for each role the heading that the user named, if any

# The usual headings of a role besides its own name, as patterns, the most telling first. The long ones are
# those of the Allen Ancient DNA Resource and of Poseidon.
ALIASES = {
    "time": (
        "date_mean_in_bp.*|average_of_95.*_date_range_in_calbp.*|date_bc_ad_median",
        r"date|(time|date|age|years?)_?\(?(years?_|cal_?)?(y?bp|bce?|ad|ce|ka)\)?|(cal_?|y)bp|year|gen"
        "|generations?|generations_ago",
    ),
    "time_oldest": ("date_bc_ad_start",),
    "time_youngest": ("date_bc_ad_stop",),
    "time_sd": ("date_sd|date_standard_deviation_in_bp.*",),
    "time_unit": ("date_unit|bc_?/?ad|ad_?/?bc|bce_?/?ce",),
    "frequency": (r"(allele_)?freq(uency)?_?(\(?(%|percent)\)?)?|af",),
    "tally": ("(n_|num_|no_|number_of_)individuals|individuals|n_ind|number|num",),
    "chrom": ("chr|chromosome|contig|scaffold",),
    "pos": ("position",),
    "replicate": ("rep|repl|replicate_id",),
    "pool_size": ("poolsize",),
    "sex": ("molecular_sex.*|genetic_sex|mol_sex|gender",),
    "id": (
        "poseidon_id|genetic_id.*|version_id|instance_id.*",
        "column",
        "sample|sample_id|sample_name",
        "individual|iid",
    ),
}
GENOTYPE_COUNTS = ("no_copies", "one_copy", "two_copies")  # the roles of the columns in `genotype_counts`
TALLY_HEADINGS = (
    "sequences",
    "reads",
    "cases",
    "counts",
)  # of how many a lineage's or a morph's row stands for
# Headings that name loci. Of two that are equally fine, the earlier names the locus.
IDENTIFIERS = (
    *("locus", "locus_id", "locus_name", "snp", "snp_id", "snpid", "snp_name", "rsid", "rs_id", "rs"),
    *("marker", "marker_id", "variant", "variant_id", "mutation", "gene", "gene_name", "gene_id"),
)


def key(heading: object) -> str:
    """A heading without its letter case and spacing."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", str(heading)).casefold().strip('# \t"'))


def find_roles(header: Sequence[str], roles: Roles) -> dict[str, list[int]]:
    """The positions in `header` of each role that it has, under the name given or else a usual one."""
    keys = [key(name) for name in header]
    taken = {key(name) for name in roles.values() if name}
    found = {}
    for role, given in roles.items():
        for pattern in [re.escape(key(given))] if given else [role, *ALIASES.get(role, ())]:
            matches = re.compile(pattern).fullmatch
            if places := [i for i, name in enumerate(keys) if matches(name) and (given or name not in taken)]:
                # A name that is given exactly wins, as AA, Aa and aa differ only in case.
                found[role] = [i for i in places if header[i] == given] or places
                break
    return found


def option_for(role: str) -> str:
    """The option that names a role's column, quoted as messages quote it."""
    if role in GENOTYPE_COUNTS:
        return "`genotype_counts`"
    return f"`{role.partition('+')[0]}_column`"


def column_names(columns: Mapping[str, str | None], roles: Collection[str]) -> dict[str, str | None]:
    """Keyword arguments such as `time_column="Date"` as a name, or None, for each role."""
    known = [f"{role}_column" for role in roles]
    for option, name in columns.items():
        if option not in known and name is not None:
            raise ValueError(f"`{option}` does not apply to this file, whose columns are {', '.join(roles)}.")
    return {role: columns.get(f"{role}_column") for role in roles}


def name_columns(header: Sequence[str], roles: Roles, exact: bool) -> list[str]:
    """A distinct name for each column: its role if it has one, and otherwise its heading.

    With `exact`, as in a DataFrame, a column called n has that role even beside one called N.
    """
    names = {}
    problems = []
    for role, places in find_roles(header, roles).items():
        places = [i for i in places if exact and header[i] == role] or places
        if len({key(header[i]) for i in places}) > 1:
            listed = " and ".join(repr(header[i]) for i in places)
            problems.append(f"{listed} could each be the {role}; choose one with {option_for(role)}.")
        elif len(places) > 1 or places[0] in names:
            problems.append(f"the column {header[places[0]]!r} is there or used twice; rename one.")
        names[places[0]] = role
    if problems:
        raise ValueError(" Also, ".join(problems))
    for i, name in enumerate(header):
        if i not in names:
            name = re.sub(r"(?i)^ancestry[\s_-]+(?=.)", "ancestry_", name)
            clash = not name or key(name) in roles or name in names.values()
            names[i] = f"{name or 'column'}_{i + 1}" if clash else name
    return [names[i] for i in range(len(header))]
