"""What a result was made from, as text for a reviewer: files, calls, functions and values."""

from ._describing import Describer
from ._files import note_file, reading
from ._following import records_change, records_reading
from ._numbers import array_text, number_text
from ._records import Call, FunctionSource, Input, Provenance, SourceFile
