import pytest

from s2cfcm_site.tables import binary, delimited


@pytest.fixture
def large(monkeypatch, tmp_path):
    """Makes every file large, with pieces of this many bytes."""

    def large(piece_bytes):
        (tmp_path / "scratch").mkdir(exist_ok=True)
        monkeypatch.setenv("S2CFCM_LARGE_MB", "0")
        monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
        monkeypatch.setattr(binary, "PIECE_BYTES", piece_bytes)
        monkeypatch.setattr(delimited, "PIECE_BYTES", piece_bytes)
        return tmp_path / "scratch"

    return large
