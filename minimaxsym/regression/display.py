"""Results that display as a table, in a terminal and in Jupyter."""

import html
from abc import ABC, abstractmethod
from collections.abc import Collection

lazy import pandas as pd

from minimaxsym.formatting import format_number, format_section

type TableColumns = dict[str, Collection[object]]


class ResultTable(ABC):
    """A heading, named columns, and notes under them."""

    decimals: int | None = None  # if None, six significant digits

    @abstractmethod
    def build_columns(self) -> TableColumns:
        """The table, as a sequence of values under each name."""

    @property
    @abstractmethod
    def heading(self) -> str:
        """The line above the printed table."""

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """The sentences under the printed table.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.regress([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1]).notes
        ['sigma is 0.154919 (estimated).']
        """

    @property
    def table(self) -> pd.DataFrame:
        """The table, as a pandas data frame.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.regress([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1]).table.shape
        (2, 3)
        """
        return pd.DataFrame(self.build_columns())

    def format_cells(self) -> dict[str, list[str]]:
        """The table as it is printed."""
        columns = self.build_columns()
        return {name: list(map(self._format_cell, cells)) for name, cells in columns.items()}

    def _format_cell(self, cell: object) -> str:
        if isinstance(cell, list):
            return ", ".join(map(str, cell)) or "(intercept)"
        if not isinstance(cell, float):
            return str(cell)
        is_fixed_point = self.decimals is not None and abs(cell) < 1e12
        return f"{cell:.{self.decimals}f}" if is_fixed_point else format_number(cell)

    def __repr__(self) -> str:
        return format_section(self.heading, self.format_cells(), self.notes)

    def _repr_html_(self) -> str:
        body = pd.DataFrame(self.format_cells()).to_html(index=False, border=0)
        notes = "<br>".join(map(html.escape, self.notes))
        return f"<p><b>{html.escape(self.heading)}</b></p>{body}<p>{notes}</p>"
