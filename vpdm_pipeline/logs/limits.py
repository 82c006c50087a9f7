"""What a file may not exceed. Each limit is far above real use, and is there to refuse a runaway file quickly."""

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
MAX_ANSWERS_IN_A_TRACE = 1000
