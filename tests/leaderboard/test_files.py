"""An output replaces only what coopenv wrote under that name."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import leaderboard
from leaderboard import files

TINY = ["--policy", "random", "--seeds", "1", "--set", "max_cycles=3", "--workers", "1"]
TABLE = ["--table", "t.csv", "--agent", "lab", "--reward", "y"]
OUT = Path("out/rows.csv")


def contents():
    return {path: path.read_bytes() for path in Path().glob("*.*")}


@pytest.mark.parametrize("edited", [b"a,b\n1,3\n", b"a,b\r\n1,2\r\n", b"a,b\n1,2\n\n"])
def test_an_output_is_replaced_until_it_is_edited_and_then_only_by_force(edited):
    files.write(OUT, "first")
    files.write(OUT, "a,b\n1,2\n")
    OUT.write_bytes(edited)
    with pytest.raises(ValueError, match=r"rows\.csv was edited.*--force"):
        files.write(OUT, "new")
    assert (OUT.read_bytes(), files.free(OUT)) == (edited, Path("out/rows-again.csv"))
    files.write(OUT, "new", force=True)
    files.write(OUT, "newer")
    assert (OUT.read_text(), files.free(OUT)) == ("newer", OUT)


@pytest.mark.parametrize("copy", ["out/final.csv", "rows.csv"])
def test_a_copy_of_an_output_is_the_users(copy):
    files.write(OUT, "first")
    shutil.copy(OUT, copy)
    with pytest.raises(ValueError, match="left alone"):
        files.write(Path(copy), "second")


def test_a_folder_may_be_moved_or_checked_out_with_other_line_ends():
    files.write(OUT, "first")
    Path("out").rename("clone")
    checksums = Path("clone", files.CHECKSUMS)
    checksums.write_bytes(checksums.read_bytes().replace(b"\n", b"\r\n"))
    files.write(Path("clone/rows.csv"), "second")
    assert Path("clone/rows.csv").read_text() == "second"


def test_an_unknown_file_with_the_same_content_is_no_loss():
    Path("old.csv").write_text("same")
    files.write(Path("old.csv"), "same")
    files.write(Path("old.csv"), "other")
    assert Path("old.csv").read_text() == "other"


@pytest.mark.parametrize("mode", [0o400, 0o600, 0o775])
def test_an_output_keeps_its_mode_and_its_link(mode):
    files.write(OUT, "first")
    OUT.chmod(mode)
    Path("link.csv").symlink_to(OUT)
    files.write(Path("link.csv"), "second")
    assert (OUT.read_text(), OUT.stat().st_mode & 0o777) == ("second", mode)
    assert Path("link.csv").is_symlink()


def test_force_replaces_no_input_folder_or_pipe():
    files.write(OUT, "first")
    os.mkfifo("pipe")
    for path, cause in [(OUT, "an input too"), ("out", "a folder"), ("pipe", "not an ordinary")]:
        with pytest.raises(ValueError, match=cause):
            files.check(Path(path), [3, "x" * 999, "./out/../out/rows.csv"], force=True)
    assert files.free(OUT, [OUT]) == Path("out/rows-again.csv")


def test_a_full_disk_leaves_the_old_output_whole_and_replaceable(monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    files.write(OUT, "first")
    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*rows\.csv"):
        patch.setattr(os, "fsync", full)
        files.write(OUT, "second")
    assert (OUT.read_text(), set(os.listdir("out"))) == ("first", {files.CHECKSUMS, "rows.csv"})  # noqa: PTH208
    files.write(OUT, "third")


def test_writers_in_one_folder_do_not_refuse_one_another():
    def write(i):
        files.write(Path(f"out/{i % 2}.csv"), "x" * i)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, range(1, 101)))
    assert [files.free(Path(f"out/{i}.csv")).stem for i in range(2)] == ["0", "1"]


@pytest.mark.parametrize("flags", [["--csv"], ["--latex"], ["--force", "--csv"]])
@pytest.mark.parametrize(
    "path", ["t.csv", "z.csv", "g.edges", "fixed.py", "a.toml", "soft", "hard", "d/../t.csv"]
)
def test_no_output_replaces_an_input(flags, path, fixed, write, command):
    write("t.csv", "lab,dose,y\nA,0.5,1\nA,1.5,2\nB,0.5,3\nB,1.5,5\n")
    write("z.csv", "lab,height\nA,1\nB,2\n")
    write("g.edges", "A B\n")
    write("a.toml", "seeds = 1")
    Path("d").mkdir()
    Path("soft").symlink_to("t.csv")
    os.link("t.csv", "hard")
    before = contents()
    inputs = ["--contexts", "z.csv", "--graph", "g.edges", "--policy", fixed, "--config", "a.toml"]
    result = command("run", *TABLE, *inputs, *TINY, *flags, path)
    assert (result.exit_code, contents()) == (2, before)
    assert "left alone" in result.stderr and "to do" not in result.stderr


@pytest.mark.parametrize("name", ["p.png", "p.svg", "p.pdf"])
def test_the_users_own_figure_is_kept(name):
    Figure().savefig(name, dpi=130)
    with pytest.raises(ValueError, match="left alone"):
        leaderboard.run("opposites-v0", "random", plot=name)


@pytest.mark.full
def test_an_experiments_file_is_kept_once_it_is_edited_or_copied(command, write):
    def again(*words):
        return command("run", *words).stdout.split()[-1]

    path = Path(again("armed-v0", *TINY))
    assert again("armed-v0", *TINY, "--first-seed", "1") == str(path)
    written = path.read_text()
    write("paper/armed-v0.toml", written)
    write("paper/longer.toml", written.replace("max_cycles = 3", "max_cycles = 4"))
    assert again("--config", "paper/longer.toml") == "paper/longer.toml"
    assert again("--config", "paper/longer.toml", "--log") == "paper/armed-v0-again.toml"
    assert Path("paper/armed-v0.toml").read_text() == written
    path.write_text(edited := written + "# For the final figure.\n")
    assert again("armed-v0", *TINY) == "coopenv-runs/armed-v0-again.toml"
    assert path.read_text() == edited
