"""Files and folders that appear whole or not at all, and replace only what s2cfcm can show that it wrote."""

from s2cfcm_common.storage.archives import Archive
from s2cfcm_common.storage.files import append_line, whole_file, whole_files, write_private
from s2cfcm_common.storage.folders import (
    CHECKPOINTS,
    claim_work_folder,
    is_unfinished,
    resumable_folder,
    whole_folder,
)
from s2cfcm_common.storage.locking import locked
from s2cfcm_common.storage.ownership import foreign_files, in_the_way, require_not_inputs, require_own_reports

__all__ = [
    "CHECKPOINTS",
    "Archive",
    "append_line",
    "claim_work_folder",
    "foreign_files",
    "in_the_way",
    "is_unfinished",
    "locked",
    "require_not_inputs",
    "require_own_reports",
    "resumable_folder",
    "whole_file",
    "whole_files",
    "whole_folder",
    "write_private",
]
