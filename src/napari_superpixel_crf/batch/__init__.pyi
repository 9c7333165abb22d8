from ._batch import Report
from ._loop import Run, run_each
from ._outputs import COUNTS_NAME, SKIPPED_NAME, TABLE_NAME, output_paths
from ._overwrite import InTheWayError, check_outputs
from ._predict import predict_files, predict_frames
from ._tissue import map_files

__all__ = [
    "COUNTS_NAME",
    "SKIPPED_NAME",
    "TABLE_NAME",
    "InTheWayError",
    "Report",
    "Run",
    "check_outputs",
    "map_files",
    "output_paths",
    "predict_files",
    "predict_frames",
    "run_each",
]
