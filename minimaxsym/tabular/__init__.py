"""Reading text, workbooks and Parquet into columns. Importing this package loads no library.

`read_table` runs three stages:

1. `delimited`, `workbook` or `parquet` turns bytes into a `CellGrid`. `delimiter` and `header`
   infer the layout from the first rows, and `tokenizer` or `aligned` applies it to every row.
2. `rows` drops the rows that are not data.
3. `Table` parses a column when it is asked for, with `column` and `number_format`. `sample` and
   `censoring` add the bounds and the counts of its values.

`spellings` lists what a cell can mean, for all three stages.
"""

from minimaxsym.tabular.options import ReadOptions
lazy from minimaxsym.tabular.reader import parse_table, read_table
lazy from minimaxsym.tabular.sample import Sample
lazy from minimaxsym.tabular.table import NumericColumn, Records, Table

__all__ = [
    "NumericColumn",
    "ReadOptions",
    "Records",
    "Sample",
    "Table",
    "parse_table",
    "read_table",
]
