"""What a file may not exceed. Each limit is far above real use, and is there to refuse a runaway file quickly."""

import json

MB, GB = 10**6, 10**9

MAX_LINE_BYTES = 16 * MB
MAX_COLUMNS = 100_000
MAX_BYTES = 64 * GB

# Logs shrink about 5 to 30 times. A gzip may unpack to MAX_EXPANSION times its size, plus the allowance.
MAX_EXPANSION = 200
EXPANSION_ALLOWANCE = 500 * MB

# A JSON array, a workbook and a gzipped Parquet file cannot be streamed.
MAX_WHOLE_BYTES = 1 * GB
MAX_SHEET_CELLS = 30_000_000

MAX_LINES_IN_A_ROW = 200
MAX_ANSWERS_IN_A_ROW = 1000

# Each format has a response curve, and most a skill, whose cost grows with the square of their number.
MAX_FORMATS = 50


def too_many_formats(formats: list[str], header: str | None = None) -> str:
    question = f"question = {json.dumps(header, ensure_ascii=False)}" if header else "# and name it as `question`"
    return (
        f"There are over {MAX_FORMATS} formats, the limit, such as {', '.join(map(repr, formats[:3]))}. A format is a "
        "kind of question. If the column tells single questions apart, say so in vpdm.toml:\n\n"
        f"[columns]\nformat = false\n{question}"
    )
