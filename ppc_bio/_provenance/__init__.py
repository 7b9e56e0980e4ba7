"""What a result was made from, as text for a reviewer: files, calls, functions and values."""

from ._describing import Describer
from ._files import note_file, reading
from ._following import records_building, records_change, records_reading
from ._numbers import MOST_LISTED, array_text, exact_form, is_typed, number_text
from ._records import Call, FunctionSource, Input, Provenance, SourceFile
