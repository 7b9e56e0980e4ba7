"""Damaged files give a consistent object or one of our own errors, and harmless changes nothing."""

import gzip
import os
import random

import numpy as np
import pytest

from ppc_bio import GeneSets, read_cross_layer, read_gene_sets, read_network

ROUNDS = int(os.environ.get("PPC_BIO_FUZZ_ROUNDS", "40"))
SAMPLES = {
    "sets.gmt": b"P\tna\ta\tb\nQ\t\tb\tc\t\n",
    "weighted.txt": b"P\t\ta,1.0\tb,0.5\nQ\t\tb,-1\n",
    "sets.gmx": b"P\tQ\nna\tna\na\tb\nc\t\n",
    "long.csv": b"source;target;weight;flag\nP;a;0,5;true\nP;b;-1;false\nP;b;2;true\n",
    "net.sif": b"A pp B C\nD\nB -1 C\n",
    "string.txt": b"protein1 protein2 combined_score\nA B 900\nB A 900\nB C 150\n",
    "trrust.tsv": b"R\ta\tActivation\t1\nR\ta\tRepression\t2\nS\tb\tUnknown\t3\n",
    "mirna.csv": b"miRNA,Species (miRNA),Target Gene,Species (Target Gene),Support Type\n"
    b"m,Human,a,Human,Functional MTI\nm,Mouse,a,Mouse,Non-Functional MTI\n",
    "links.gz": gzip.compress(b"source,target\nA,B\n", mtime=0),
}
CONTENT = {
    "sets.gmt": (read_gene_sets, "P a, P b, Q b, Q c"),
    "weighted.txt": (read_gene_sets, "P a, P b, Q b"),
    "sets.gmx": (read_gene_sets, "P a, P c, Q b"),
    "long.csv": (read_gene_sets, "P a, P b"),
    "net.sif": (read_network, "A B, A C, B C"),
    "string.txt": (read_network, "A B, B C"),
    "trrust.tsv": (read_cross_layer, "R a, S b"),
    "mirna.csv": (read_cross_layer, "m a"),
    "links.gz": (read_network, "A B"),
}
PIECES = [*(bytes([byte]) for byte in b'\t\n\r ,;"#.-1a\xff\0'), b"\xc2\xa0", b"nan", b"source"]
READERS = [
    read_gene_sets,
    read_network,
    read_cross_layer,
    lambda path: read_network(path, min_score=0.4),
]


def mutated(data, rng):
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        piece = rng.choice([b"", rng.choice(PIECES), rng.choice(PIECES), data[at:][:12]])
        data = data[:at] + piece + data[at + rng.choice([0, 0, 1, 5, 40]) :]
    return data


def assert_consistent(read):
    if isinstance(read, GeneSets):
        names = read.genes
        assert read.membership.shape == (len(read), len(names))
        assert set(read.membership.data) == {1}
        assert np.array_equal(read.sizes, read.membership.sum(axis=1))
    else:
        names = getattr(read, "nodes", None) or getattr(read, "targets", [])
        assert [names[at] for at in read.target_index] == read["target"].tolist()
        assert not read.edges.duplicated(["source", "target"]).any()
    assert len(set(names)) == len(names)
    assert all(name and name == name.strip() and "\ufffd" not in name for name in names)


def content(read):
    if isinstance(read, GeneSets):
        return sorted(f"{name} {gene}" for name, genes in read.items() for gene in genes)
    return sorted(f"{a} {b}" for a, b in zip(read["source"], read["target"], strict=True))


def resaved(data, rng):
    """The same rows, with other line ends, empty lines, comments and a byte-order mark."""
    if data.startswith(b"\x1f\x8b"):
        return gzip.compress(resaved(gzip.decompress(data), rng))
    end = rng.choice([b"\n", b"\r\n", b"\r"])
    lines = [line + rng.choice([b"", b" ", end]) for line in data.splitlines()]
    top = rng.choice([b"", b"\xef\xbb\xbf"]) + rng.choice([b"", end, b"#saved" + end])
    return top + end.join(lines) + rng.choice([b"", end])


@pytest.mark.parametrize("name", SAMPLES)
def test_harmless_changes_leave_the_content(write, name):
    rng, (read, expected) = random.Random(name), CONTENT[name]
    for data in [SAMPLES[name], *(resaved(SAMPLES[name], rng) for _ in range(ROUNDS // 4))]:
        assert content(read(write(data, name))) == expected.split(", "), data


@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_files(write, name):
    rng, accepted = random.Random(name), 0
    for _ in range(ROUNDS):
        data = mutated(SAMPLES[name], rng)
        for read in READERS:
            try:
                assert_consistent(read(write(data, name)))
                accepted += read is CONTENT[name][0]
            except Exception as error:
                # Our messages are sentences, and those of the libraries underneath are not.
                if type(error) is not ValueError or not str(error).endswith("."):
                    error.add_note(f"While reading {data!r}")
                    raise
    # Gzip's checksum refuses nearly every change, but much damage to text leaves a valid file.
    assert accepted < ROUNDS
    assert accepted >= ROUNDS // 10 or name.endswith(".gz")
