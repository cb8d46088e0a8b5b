"""What Windows lacks, or does otherwise."""

import re
from pathlib import Path
from types import SimpleNamespace

from helpers import ROOT

from fewlabel.core import files

POSIX_ONLY = re.compile(
    r"\bsignal\.(SIG(KILL|HUP|USR\d|ALRM|QUIT|CHLD|STOP|CONT|PIPE)|alarm|pause)\b"
    r"|\bos\.(fork|killpg|setsid|get[pe]?[ug]id|sched_\w+|nice|sysconf|statvfs|mkfifo|uname)\b"
    r"|\b(import|from) (fcntl|resource|pwd|grp|termios)\b|[\"']/(tmp|dev|proc)\b|[\"']fork"
)


def test_the_source_names_nothing_that_windows_lacks():
    assert POSIX_ONLY.search("os.kill(pid, signal.SIGKILL)")
    found = {str(path): POSIX_ONLY.findall(path.read_text("utf-8")) for path in (ROOT / "src").rglob("*.py")}
    assert len(found) > 100 and not any(found.values()), {name: one for name, one in found.items() if one}


def test_a_file_that_is_being_read_is_replaced_once_it_is_closed(monkeypatch):
    refusals, replace = [PermissionError()] * 2, Path.replace

    def as_on_windows(draft, path):
        if refusals:
            raise refusals.pop()
        replace(draft, path)

    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(Path, "replace", as_on_windows)
    with files.replacing(Path("a.txt")) as draft:
        draft.write_text("new")
    assert [path.read_text() for path in Path().iterdir()] == ["new"]
