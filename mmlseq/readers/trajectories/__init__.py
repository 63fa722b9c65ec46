"""The trajectories of molecular simulations: dihedral angles out of them, and single frames as structures."""

from mmlseq.readers.trajectories.files import is_trajectory
from mmlseq.readers.trajectories.snapshots import write_frames
from mmlseq.readers.trajectories.table import angle_columns, iter_trajectory, read_trajectory

__all__ = ["angle_columns", "is_trajectory", "iter_trajectory", "read_trajectory", "write_frames"]
