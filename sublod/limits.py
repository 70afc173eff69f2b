"""The largest inputs that are accepted. docs/api.md states them for users."""

CELLS = 20_000_000
COLUMNS = 5_000
SHEET_COLUMNS = 16_384  # of a file, in which they may be samples or flags
UNZIPPED_BYTES = 2**30
WORKBOOK_CELLS = 5_000_000  # read or written
JSON_VALUES = 5_000_000
MAPPING_BYTES = 1_000_000  # of a saved one
IMPUTATIONS = 1_000
ITERATIONS = 10_000
FILLS = 100_000_000  # imputations times unknown cells
UPDATES = 20_000_000  # imputations times iterations times columns, each of which is traced
MODEL_CELLS = 50_000_000  # rows times the columns of the imputation model, levels counted singly
FOREST_CELLS = 5_000_000  # rows times columns, for selective imputation and `train`
FOREST_COLUMNS = 2_000
FOREST_SECONDS = 86_400  # of estimated work
ANALYSES = 100  # and as many panels, and as many derived quantities
PANEL_MEMBERS = 10_000  # over all panels
PER_SAMPLE = 1_000_000  # rows times the quantities that are asked for each
CORRELATED = 1_000  # columns
SUMMARIES = 20_000  # columns times groups
FORMULA_LENGTH = 5_000
MAGNITUDE = 1e100  # of a number, so that its square is still a float
WAIT_SECONDS = 300
