from .one_file import predict_frames
from .run import TABLE_NAME, Report, output_paths, predict_files

__all__ = ["TABLE_NAME", "Report", "output_paths", "predict_files", "predict_frames"]
