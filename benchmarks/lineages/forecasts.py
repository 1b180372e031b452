"""Forecasts of SARS-CoV-2 clades 30 days ahead, from the counts as they were known on 24 dates of 2022.

    python -m benchmarks.lineages.forecasts FOLDER [COUNTRY ...]

FOLDER is data/time_stamped of github.com/blab/ncov-forecasting-fit, whose counts are not ours to ship. As in
its scripts, the truth is the centred seven-day mean of the final frequencies, and each end of an interval is
widened by its binomial quantile at that day's final sample size.
"""

import logging
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import pymc_wf as wf

LEAD = pd.Timedelta(days=30)


def scores(folder: Path, country: str) -> pd.DataFrame:
    final = pd.read_csv(folder / "truth/seq_counts_truth.tsv", sep="\t", parse_dates=["date"])
    final = final[final["location"] == country].pivot(index="date", columns="variant", values="sequences")
    final = final.fillna(0).asfreq("D", fill_value=0)
    totals = final.sum(axis=1)
    smooth = final.div(totals, axis=0).rolling(7, min_periods=1, center=True).mean()
    rows = []
    for file in sorted(folder.glob("2022-*/seq_counts_*.tsv")):
        day = pd.Timestamp(file.parent.name) + LEAD
        if day not in totals or totals[day] == 0:
            continue
        began = time.process_time()
        result = wf.fit_lineages(
            file,
            select={"location": country},
            time_unit="year",
            generation_time="4.2 days",
            forecast=day,
            random_seed=1,
        )
        drawn = result["posterior"]["frequency"].isel(chain=0, time=-1)
        low, median, high = np.quantile(drawn, [0.025, 0.5, 0.975], axis=0)
        low, high = (
            stats.binom.ppf(q, totals[day], p) / totals[day] for q, p in ((0.025, low), (0.975, high))
        )
        truth = smooth.loc[day].reindex(drawn["lineage"].values, fill_value=0).to_numpy()
        missed = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
        found = {
            "date": file.parent.name,
            "error": np.abs(median - truth),
            "coverage": missed == 0,
            "interval_score": high - low + 2 / 0.05 * missed,
            "wander": result["posterior"].attrs["wander_probability"],
            "seconds": time.process_time() - began,
        }
        rows.append(pd.DataFrame(found))
    return pd.concat(rows)


def main(folder: str, *countries: str) -> None:
    logging.getLogger("pymc_wf").setLevel(logging.ERROR)
    for country in countries or ["United Kingdom"]:
        table = scores(Path(folder), country)
        print(table.groupby("date").mean().round(3).to_string())
        print(country, table.drop(columns="date").mean().round(3).to_dict())


if __name__ == "__main__":
    main(*sys.argv[1:])
