"""Files keep their access, and a cache is never the reason for an error or a wrong result."""

import os
import re
import stat
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from ppc_bio._disk import read_cached, write_cached, write_whole
from ppc_bio._kernel import kernel

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and pipes")


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_file_keeps_its_mode_and_its_link(mode, tmp_path):
    (file := tmp_path / "file").touch()
    file.chmod(mode)
    (link := tmp_path / "link").symlink_to(file)
    write_whole(link, b"new ", b"text")
    assert link.is_symlink()
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("new text", mode)


@posix_only
def test_a_new_file_follows_the_umask(tmp_path):
    before = os.umask(0o027)
    try:
        write_whole(tmp_path / "file", b"text")
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "file").stat().st_mode) == 0o640


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_whole(pipe, b"text")
        assert reader.read() == b"text"
    assert pipe.is_fifo()


def test_any_damage_to_a_cached_file_shows(tmp_path):
    write_cached(path := tmp_path / "folder" / "a", b"some code")
    assert read_cached(path) == b"some code"
    whole = path.read_bytes()
    assert read_cached(path.rename(path.with_name("b"))) is None
    for at, byte in enumerate(whole):
        for content in (whole[:at], whole[:at] + bytes([byte ^ 32]) + whole[at + 1 :]):
            path.write_bytes(content)
            assert read_cached(path) is None


def triple(x):
    return 3 * x


def was_loaded(value=2):
    compiled = kernel()(triple)
    assert compiled(value) == 3 * value
    return bool(compiled.stats.cache_hits)


def test_a_damaged_kernel_is_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert [was_loaded(), was_loaded()] == [False, True]
    [file] = tmp_path.rglob("*.kernel")
    file.write_bytes(file.read_bytes().replace(b"triple", b"tripla"))
    assert [was_loaded(), was_loaded(), was_loaded(0.5)] == [False, True, False]


def test_a_kernel_needs_no_folder(monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError

    monkeypatch.setattr(os, "makedirs", refuse)
    assert [was_loaded(), was_loaded()] == [False, False]


def test_a_kernel_needs_no_room(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(Path, "replace", full)
    assert [was_loaded(), was_loaded()] == [False, False]


def test_no_kernel_uses_numbas_own_cache():
    sources = list((Path(__file__).parents[1] / "ppc_bio").rglob("*.py"))
    own_cache = re.compile(r"[(,]\s*cache=True")
    assert sources
    assert [file.name for file in sources if own_cache.search(file.read_text("utf-8"))] == []


def test_check_needs_no_cache_folder(tmp_path):
    script = """
import pymc as pm, ppc_bio as ppc
with pm.Model() as model:
    ppc.Edges("edges", ppc.Network({"source": ["a", "b"], "target": ["b", "c"]}), p=0.5)
assert ppc.check(model, [ppc.Plausible("edges.count", upper=2)], draws=100).ok
"""
    (blocked := tmp_path / "file").touch()
    environment = os.environ | {
        "PYTENSOR_FLAGS": f"base_compiledir={blocked / 'pytensor'}",
        "NUMBA_CACHE_DIR": str(blocked / "numba"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
