"""Knowledge readers beside plain pandas and Python, on generated files of real sizes.

Run with `python -m benchmarks.readers`. Each reading has a process of its own.
"""

import argparse
import gzip
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy import sparse

from benchmarks._timing import in_new_process, show
from ppc_bio import read_gene_sets, read_network

PROTEINS = 19_600
MIN_SCORE = 0.4


def write_string(path, rows):
    """Like STRING's human file: sorted, each pair both ways, and 14% of scores at 400 or more."""
    rng = np.random.default_rng(1)
    ends = rng.integers(PROTEINS, size=(2, rows // 2), dtype=np.int32)
    scores = np.minimum(150 + rng.exponential(126, rows // 2), 999).astype(np.int16)
    order = np.argsort(ends.ravel(), kind="stable")
    numbers = np.sort(rng.choice(500_000, PROTEINS, replace=False))
    names = pa.array([f"9606.ENSP{number:011d}" for number in numbers])
    first, second, scores = ends.ravel(), ends[::-1].ravel(), np.tile(scores, 2)
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
    with gzip.open(path, "wb", compresslevel=2) as file:
        file.write(b"protein1 protein2 combined_score\n")
        for part in np.array_split(order, 50):
            columns = [names.take(first[part]), names.take(second[part]), scores[part]]
            pyarrow.csv.write_csv(pa.table(columns, names=["a", "b", "c"]), file, options)


def write_gmt(path):
    """The size of all MSigDB's human collections: 35,000 sets and 4 million memberships."""
    rng = np.random.default_rng(2)
    genes = np.array([f"GENE{number}" for number in range(40_000)], object)
    with path.open("w") as file:
        for number, size in enumerate(rng.lognormal(4.2, 1, 35_000).clip(5, 2000).astype(int)):
            members = genes[rng.choice(len(genes), size, replace=False)]
            file.write("\t".join([f"SET_{number}", "na", *members]) + "\n")


def distinct_pairs(table):
    table = table[table["protein1"] < table["protein2"]]
    return len(table.drop_duplicates(["protein1", "protein2"]))


def string_by_pandas(path, engine="c"):
    table = pd.read_csv(path, sep=" ", engine=engine)
    return distinct_pairs(table[table["combined_score"] >= 1000 * MIN_SCORE])


def string_by_pandas_on_arrow(path):
    return string_by_pandas(path, "pyarrow")


def string_by_ppc(path):
    return len(read_network(path, min_score=MIN_SCORE))


def gmt_by_python(path):
    index, columns, starts = {}, [], [0]
    with path.open() as file:
        for line in file:
            members = dict.fromkeys(line.rstrip().split("\t")[2:])
            columns += [index.setdefault(gene, len(index)) for gene in members]
            starts.append(len(columns))
    return sparse.csr_array((np.ones(len(columns)), columns, starts)).nnz


def gmt_by_ppc(path):
    return read_gene_sets(path).membership.nnz


def timed(read, path):
    wall, cpu = time.perf_counter(), time.process_time()
    count = read(path)
    return count, time.perf_counter() - wall, time.process_time() - cpu


def compare(title, path, readers):
    """Time each reader. The first is ours, and all must find the same count."""
    rows = []
    for label, read in readers.items():
        (count, wall, cpu), peak = in_new_process(timed, read, path)
        rows.append({"reader": label, "count": count, "s": wall, "CPU s": cpu, "peak GB": peak})
        rows[-1]["time / ours"] = wall / rows[0]["s"]
    show(title, rows)
    assert len({row["count"] for row in rows}) == 1, "The readers disagree."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=14_000_000, help="of the STRING file")
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        links, sets = Path(folder, "links.txt.gz"), Path(folder, "sets.gmt")
        in_new_process(write_string, links, rows)
        write_gmt(sets)
        string_readers = {
            "ppc_bio": string_by_ppc,
            "pandas": string_by_pandas,
            "pandas, engine='pyarrow'": string_by_pandas_on_arrow,
        }
        compare(f"STRING, {rows:,} rows, gzip, min_score={MIN_SCORE}", links, string_readers)
        gmt_readers = {"ppc_bio": gmt_by_ppc, "Python loop, no checks": gmt_by_python}
        compare("GMT, 35,000 sets, to a sparse matrix", sets, gmt_readers)


if __name__ == "__main__":
    main()
