from ._one_file import predict_frames
from ._predict import COUNTS_NAME, SKIPPED_NAME, TABLE_NAME, Report, output_paths, predict_files
from ._resume import InTheWayError

__all__ = [
    "COUNTS_NAME",
    "SKIPPED_NAME",
    "TABLE_NAME",
    "InTheWayError",
    "Report",
    "output_paths",
    "predict_files",
    "predict_frames",
]
