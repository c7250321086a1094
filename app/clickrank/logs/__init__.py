"""From files and frames to columns.

A `File` is bytes; a `Source` parses one into `RawRows`; `convert` gives those their meaning as a
`Batch`; a `Log` does so for several sources, in order, on threads.

`formats` has a source for each kind of file or frame; `sniffing` finds out what columns hold.
"""

from clickrank.logs.batch import Batch
from clickrank.logs.label_column import find_impressions, find_label
from clickrank.logs.log import Log
from clickrank.logs.opening import log_of_frame, open_log
from clickrank.logs.options import Outcome, ReadOptions, ReadSchema
from clickrank.logs.sniffing.profile import Profile
from clickrank.logs.writer import table_writer

__all__ = [
    "Batch",
    "Log",
    "Outcome",
    "Profile",
    "ReadOptions",
    "ReadSchema",
    "find_impressions",
    "find_label",
    "log_of_frame",
    "open_log",
    "table_writer",
]
