from .ledger import InTheWayError
from .one_file import predict_frames
from .run import COUNTS_NAME, SKIPPED_NAME, TABLE_NAME, Report, output_paths, predict_files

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
