"""The versioned archives that hold arrays."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from s2cfcm_common.errors import InputError
from s2cfcm_common.storage.files import whole_file


@dataclass(frozen=True)
class Archive:
    """A kind of `.npz` file. It carries a format number, and needs no pickle."""

    what: str  # such as "model", for messages
    format: int
    remedy: str  # for a file that cannot be read
    oldest: int = 1  # the oldest format that is still read

    def write(self, path: Path, **arrays: Any) -> None:
        import numpy as np  # slow to import, and `submit` needs only this package's folders

        with whole_file(path) as draft, draft.open("wb") as file:
            np.savez(file, format=self.format, **arrays)

    @contextmanager
    def reading(self, path: Path) -> Iterator[Mapping[str, Any]]:
        """Yield the arrays by name. Any failure to make sense of them is reported as a damaged file."""
        import numpy as np

        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
                if int(saved["format"]) > self.format:
                    raise InputError(f"{path}: was saved by a newer s2cfcm. Upgrade to open it.")
                if int(saved["format"]) < self.oldest:
                    raise InputError(f"{path}: was saved by an older s2cfcm, which alone can open it. {self.remedy}")
                yield saved
        except (InputError, MemoryError):
            raise
        except PermissionError as error:
            raise InputError(f"{path}: {error.strerror}. Run as the user who saved it.") from None
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
            raise InputError(f"{path}: {error.strerror}. {self.remedy}") from None
        except Exception:  # a damaged archive fails in many ways
            raise InputError(f"{path}: is damaged, or not an s2cfcm {self.what}. {self.remedy}") from None
